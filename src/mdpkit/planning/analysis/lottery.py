"""Draws one entry from a run of probabilities, such as an outcome of a pair, in constant time."""

from typing import NamedTuple

import numpy as np

from mdpkit._jit import Floats, Indices, Ints, jitable, kernel, plain
from mdpkit._threads import over_blocks

STRIDE = np.uint64(0x9E3779B97F4A7C15)  # between the counters of a stream


class Lottery(NamedTuple):
    start: Ints  # [runs + 1]
    cumulative: Floats  # [entries] within the run; its last is 1
    guide: Indices  # [entries] for each equal slice of [0, 1), the first place in the run that it can draw


def make_lottery(start: Ints, probability: Floats) -> Lottery:
    """Runs that begin at `start` and each sum to 1, as in `mdp.outcomes` or a stochastic policy."""
    lottery = Lottery(
        plain(start, np.int64), np.empty(len(probability)), np.empty(len(probability), np.uint32)
    )
    over_blocks(_accumulate, len(start) - 1, 4 * len(probability), lottery, plain(probability, np.float64))
    return lottery


def single_lottery(probability: Floats) -> Lottery:
    """One run. It stops at its last positive entry, which takes whatever rounding leaves."""
    return make_lottery(np.array([0, np.flatnonzero(probability)[-1] + 1]), probability)


@jitable()
def draw(lottery: Lottery, run: int, uniform: float) -> int:
    """The entry, among those of all runs, on which a number from [0, 1) falls. The run must not be empty."""
    first = lottery.start[run]
    entry = first + lottery.guide[first + int(uniform * (lottery.start[run + 1] - first))]
    while lottery.cumulative[entry] <= uniform:
        entry += 1
    return entry  # type: ignore[no-any-return]


@jitable()
def scramble(counter: np.uint64) -> np.uint64:
    """SplitMix64's output function."""
    bits = (counter ^ (counter >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@jitable()
def uniform_at(stream: np.uint64, place: int) -> float:
    """The number from [0, 1) at this place in a stream."""
    return float(np.int64(scramble(stream + np.uint64(place) * STRIDE) >> np.uint64(11))) * 2.0**-53


@kernel()
def _accumulate(lottery: Lottery, probability: Floats, lo: int, hi: int) -> None:
    for run in range(lo, hi):
        first, length = lottery.start[run], lottery.start[run + 1] - lottery.start[run]
        total, guided = 0.0, 0
        for place in range(length):
            total = total + probability[first + place] if place < length - 1 else 1.0
            lottery.cumulative[first + place] = total
            while guided < length and guided <= total * length:
                lottery.guide[first + guided] = place
                guided += 1
