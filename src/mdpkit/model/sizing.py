"""Judges a function's model from a sample of its states, before the whole is listed."""

import hashlib
import platform
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from mdpkit._ranks import ranks
from mdpkit.errors import LimitError
from mdpkit.model.exploration import MAX_OUTCOMES_OF_A_PAIR, WAY_OUT, Search, in_python
from mdpkit.model.labels import Labels

BYTES_AN_OUTCOME, _BYTES_A_PAIR = 32, 100  # at the peak of building
_BYTES_LISTED = 20  # of an outcome's, as soon as it is listed
_SAMPLED_STATES, _SAMPLED_OUTCOMES = 50, 50_000
_FEW_STATES = 500  # of which a sample would be a large part
_ALWAYS_FREE = 10**8  # bytes


class Sample(NamedTuple):
    pairs: float  # in the whole model, about
    outcomes: float
    identity: str  # tells models apart, as far as the sample can


def sample(search: Search) -> Sample:
    """Ask about one action in each of a few states."""
    count, actions, terminal = len(search.seeds), search.actions, set(search.terminal)
    rng, digest = np.random.default_rng(0), hashlib.blake2b(str(count).encode())
    states = pairs = outcomes = listed = 0
    while states < _SAMPLED_STATES and listed < _SAMPLED_OUTCOMES:
        state, states = search.seeds[rng.integers(count)], states + 1
        digest.update(_text(state))
        if state in terminal:
            continue
        with suppress(Exception):  # listing will meet the fault again, and explain it
            allowed = actions if isinstance(actions, Labels) else sorted(_ask(actions, state), key=_text)
            found = _ask(search.outcomes, state, allowed[rng.integers(len(allowed))])
            if len(found) == MAX_OUTCOMES_OF_A_PAIR:
                return Sample(0, 0, "")
            pairs, outcomes = pairs + len(allowed), outcomes + len(allowed) * len(found)
            listed += len(found)
            digest.update(b";".join(sorted(map(_text, found[:10]))))
    return Sample(pairs * count / states, outcomes * count / states, digest.hexdigest())


def _ask(function: Callable[..., Iterable[Any]], *arguments: Any) -> list[Any]:
    """In Python, which spares compiling, unless the function only runs compiled."""
    with suppress(Exception):
        return list(islice(in_python(function)(*arguments), MAX_OUTCOMES_OF_A_PAIR))
    return list(islice(function(*arguments), MAX_OUTCOMES_OF_A_PAIR))


def _text(value: object) -> bytes:
    """Alike in every process, which the repr of a set or of a plain object is not."""
    if isinstance(value, tuple | list):
        return b",".join(map(_text, value))
    return repr(value).encode() if isinstance(value, str | Real) else b"?"


def require_memory(needed: float, model: str, advice: str, held: float = 0) -> None:
    """Refuse a `model` that needs more bytes than are free, beyond those already `held` for it."""
    if needed > _ALWAYS_FREE:
        import psutil

        if needed > (free := psutil.virtual_memory().available + held):
            raise LimitError(
                f"{model}, which need about {needed / 1e9:,.1f} GB; {free / 1e9:,.1f} GB are free. {advice}"
            )


def ranks_here(search: Search) -> int:
    """How many ranks use this machine's memory."""
    return 1 if search.own is None else ranks().collect(platform.node()).count(platform.node())


def refuse_if_too_large(search: Search, listed: int = 0) -> None:
    """The seeds are all the states, or those that the outcomes `listed` so far have led to."""
    count = len(search.seeds)
    if count < _FEW_STATES and count <= search.max_states:
        return
    found, at_least = sample(search), "" if search.closed else "at least "
    model = f"The model has {at_least}{count:,} states and about {found.outcomes:.2g} outcomes"
    needed = BYTES_AN_OUTCOME * found.outcomes + _BYTES_A_PAIR * found.pairs
    share = 1 if search.own is None else ranks_here(search) / ranks().size
    require_memory(needed * share, model, WAY_OUT, _BYTES_LISTED * listed)
    if count > search.max_states:
        raise LimitError(
            f"{model}, which need about {needed / 1e9:,.1f} GB. "
            f"To store more than {search.max_states:,} states, raise max_states. {WAY_OUT}"
        )
