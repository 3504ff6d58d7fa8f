"""Finds a label that a typed table spells in two ways.

Typing Worn for worn on the rows of one action would pass every other check, and lose the action.
"""

import re
import unicodedata
from collections.abc import Callable
from itertools import compress, islice

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.files.distinct import number_keys
from mdpkit.model.description import Description
from mdpkit.model.labels import Labels, encode
from mdpkit.model.validate import SUM_TOLERANCE

_SUSPECTS_EXAMINED = 100
_FEW_LABELS = 1000
_SLIPS = ("_", " "), ("  ", " "), (".\0", "\0"), (".0\0", "\0")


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
    families, family = encode(_loosely(model.actions))
    if len(families) < len(family):
        codes, first = number_keys(state * np.int64(len(family)) + family[action])
        for pair in np.flatnonzero(first[codes] != np.arange(len(codes))).tolist():
            twin = first[codes[pair]]
            if incomplete(pair) or incomplete(twin):
                raise refuse(pair, "action", model.actions[action[pair]], model.actions[action[twin]])

    unreached = np.zeros(len(model.states) + 1, np.bool_)
    unreached[state] = True
    unreached[model.successor] = False
    if not (unreached.any() and (loose := _loosely(model.states))):
        return
    suspects = {loose[at]: at for at in np.flatnonzero(unreached).tolist()}
    alike = compress(range(len(loose)), map(suspects.__contains__, loose))
    twins = ((suspects[loose[at]], at) for at in alike if suspects[loose[at]] != at)
    for typo, meant in islice(twins, _SUSPECTS_EXAMINED):
        pairs = np.flatnonzero(state == typo)
        doubtful = not np.isin(action[pairs], action[state == meant]).any() or any(
            map(incomplete, pairs.tolist())
        )
        if doubtful and model.states[typo] != model.options.get("start"):
            raise refuse(pairs[0], "state", model.states[typo], model.states[meant])


def look_alikes(labels: Labels) -> tuple[str, str] | None:
    """Two words among few labels that differ only by a slip. Letters and identifiers may really differ so."""
    if len(labels) > _FEW_LABELS:
        return None
    first: dict[str, str] = {}
    for label, loose in zip(labels, _loosely(labels), strict=False):
        if len(loose) > 2 and first.setdefault(loose, label) != label:
            return first[loose], label
    return None


def _loosely(labels: Labels) -> list[str]:
    """The labels without the differences that are easily overlooked; or none, if that changes none."""
    if not len(labels) or not isinstance(labels[0], str):
        return []
    text = "\0".join(labels) + "\0"  # one long text is much faster than many short ones
    loose = unicodedata.normalize("NFKC", text).casefold()
    for slip, meant in _SLIPS:
        loose = loose.replace(slip, meant)
    loose = re.sub(r",(?<=\d,)(?=\d{3}\x00)", "", loose)  # 1,000
    return [] if loose == text or text.count("\0") > len(labels) else loose[:-1].split("\0")
