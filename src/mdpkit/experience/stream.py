"""Random numbers for kernels. A stream is a key and a count, so a saved one goes on where it stopped."""

import math

import numpy as np
from numpy.typing import NDArray

from mdpkit._jit import jitable
from mdpkit.planning.analysis.lottery import uniform_at

Stream = NDArray[np.uint64]


def new_stream(seed: int, purpose: int) -> Stream:
    """Streams of one seed and different purposes are independent."""
    return np.array([np.random.SeedSequence([seed, purpose]).generate_state(1, np.uint64)[0], 0], np.uint64)


@jitable()
def uniform(stream: Stream) -> float:
    stream[1] += np.uint64(1)
    return uniform_at(stream[0], stream[1])


@jitable()
def normal(stream: Stream) -> float:
    """By Marsaglia's polar method."""
    while True:
        x, y = 2 * uniform(stream) - 1, 2 * uniform(stream) - 1
        square = x * x + y * y
        if 0 < square < 1:
            return x * math.sqrt(-2 * math.log(square) / square)


@jitable()
def gamma(stream: Stream, shape: float) -> float:
    """By Marsaglia and Tsang's method, which needs a shape of at least 1."""
    base = shape - 1 / 3
    slope = 1 / math.sqrt(9 * base)
    while True:
        x, luck = normal(stream), uniform(stream)
        cube = (1 + slope * x) ** 3
        if cube > 0 and (
            luck < 1 - 0.0331 * x**4 or math.log(luck) < x * x / 2 + base * (1 - cube + math.log(cube))
        ):
            return base * cube
