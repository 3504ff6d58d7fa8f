"""Judges a function's model from a sample of its states, before the whole is listed."""

import hashlib
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from mdpkit.errors import LimitError
from mdpkit.model.exploration import MAX_OUTCOMES_OF_A_PAIR, Search, in_python
from mdpkit.model.labels import Labels

_SAMPLED_STATES, _SAMPLED_OUTCOMES = 50, 200_000
_BYTES_AN_OUTCOME, _BYTES_A_PAIR = 32, 100  # at the peak of building
WAY_OUT = (
    "With grid= and outcomes compiled by numba.njit, stored=False computes transitions on the fly instead."
)


class Sample(NamedTuple):
    pairs: float  # in the whole model, about
    outcomes: float
    identity: str  # tells models apart, as far as the sample can

    @property
    def bytes(self) -> float:
        return _BYTES_AN_OUTCOME * self.outcomes + _BYTES_A_PAIR * self.pairs


def sample(search: Search) -> Sample:
    outcomes, actions, count = in_python(search.outcomes), in_python(search.actions), len(search.seeds)
    digest, terminal, states, pairs, listed = (
        hashlib.blake2b(str(count).encode()),
        set(search.terminal),
        0,
        0,
        0,
    )
    for position in np.random.default_rng(0).integers(count, size=_SAMPLED_STATES):
        state, states = search.seeds[position], states + 1
        digest.update(_text(state))
        with suppress(Exception):  # listing will meet the fault again, and explain it
            for action in (
                () if state in terminal else actions if isinstance(actions, Labels) else actions(state)
            ):
                found = list(islice(outcomes(state, action), MAX_OUTCOMES_OF_A_PAIR))
                pairs, listed = pairs + 1, listed + len(found) % MAX_OUTCOMES_OF_A_PAIR
                digest.update(_text([(float(p), search.seeds.find(s), float(r)) for p, s, r in found[:100]]))
                if len(found) == MAX_OUTCOMES_OF_A_PAIR:
                    return Sample(0, 0, "")
        if listed > _SAMPLED_OUTCOMES:
            break
    return Sample(pairs * count / states, listed * count / states, digest.hexdigest())


def _text(value: object) -> bytes:
    """Alike in every process, which the repr of a set or of a plain object is not."""
    if isinstance(value, tuple | list):
        return b",".join(map(_text, value))
    return repr(value).encode() if isinstance(value, str | int | float) else b"?"


def refuse_if_too_large(search: Search) -> None:
    """For a model whose states are given."""
    count = len(search.seeds)
    if count < 20_000 and count <= search.max_states:
        return
    import psutil

    found, free = sample(search), psutil.virtual_memory().available
    needed = found.bytes * (1 if search.own is None else len(search.own) / count)
    size = f"{count:,} states and about {found.outcomes:.2g} outcomes, which need {needed / 1e9:.3g} GB"
    if needed > free:
        raise LimitError(f"The model has {size}; {free / 1e9:.3g} GB are free. {WAY_OUT}")
    if count > search.max_states:
        raise LimitError(
            f"The model has more than {search.max_states:,} states: {size}. "
            f"To store it, raise max_states. {WAY_OUT}"
        )
