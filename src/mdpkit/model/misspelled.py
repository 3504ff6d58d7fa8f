"""Finds a label that a typed table spells in two ways. It imports Polars, so import it on first use.

Typing Worn for worn on the rows of one action would pass every other check, and lose the action.
"""

from collections.abc import Callable
from itertools import islice

import numpy as np
import polars as pl

from mdpkit._jit import Codes
from mdpkit.errors import ModelError
from mdpkit.files.distinct import number_cells, number_keys
from mdpkit.files.spelling import loosely
from mdpkit.model.description import Description
from mdpkit.model.labels import Labels
from mdpkit.model.validate import SUM_TOLERANCE

_SUSPECTS_EXAMINED = 100


def refuse_misspelled(model: Description, place: Callable[[int], str]) -> None:
    """Labels that look alike are different only if each has complete rows of its own."""

    def incomplete(pair: int) -> bool:
        total = model.probability[model.offsets[pair] : model.offsets[pair + 1]].sum()
        return bool(abs(total - 1) > SUM_TOLERANCE)

    def refuse(pair: int, kind: str, typed: str, other: str) -> ModelError:
        return ModelError(
            f"In {place(int(model.offsets[pair]))}, the {kind} {typed!r} looks like another spelling of "
            f"{other!r}. Spell them alike, or rename one."
        )

    state, action = model.pair_state, model.pair_action
    if (family := _families(model.actions)) is not None:
        codes, first = number_keys(state * np.int64(len(family)) + family[action])
        for pair in np.flatnonzero(first[codes] != np.arange(len(codes))).tolist():
            if incomplete(pair) or incomplete(first[codes[pair]]):
                raise refuse(
                    pair, "action", model.actions[action[pair]], model.actions[action[first[codes[pair]]]]
                )

    if not isinstance(model.states[0], str):
        return
    unreached = np.zeros(len(model.states) + 1, np.bool_)
    unreached[state] = True
    unreached[model.successor] = False
    if unreached.any() and (start := model.options.get("start")) is not None:
        unreached[model.states.find(start)] = False
    if not unreached.any() or (family := _families(model.states)) is None:
        return
    suspects = np.flatnonzero(unreached[:-1] & (np.bincount(family)[family] > 1))
    for typo in islice(suspects, _SUSPECTS_EXAMINED):
        meant = next(other for other in np.flatnonzero(family == family[typo]) if other != typo)
        pairs = np.flatnonzero(state == typo)
        if not np.isin(action[pairs], action[state == meant]).any() or any(map(incomplete, pairs.tolist())):
            raise refuse(pairs[0], "state", model.states[typo], model.states[meant])


def _families(labels: Labels) -> Codes | None:
    """A number for each label that those which look alike share, or None if none do."""
    if not len(labels) or not isinstance(labels[0], str):
        return None
    family, distinct = number_cells(loosely(pl.Series(list(labels), dtype=pl.String)))
    return family if len(distinct) < len(labels) else None
