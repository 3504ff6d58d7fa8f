"""The mean of a vector over a row of successors: the innermost loop of planning."""

import numpy as np

from mdpkit._hints import after, prefetch
from mdpkit._jit import Floats, Indices, jitable, kernel, unsigned
from mdpkit._threads import over_blocks
from mdpkit.model.dynamics import Dynamics

_LONG_ROW = 16
AHEAD = 4  # states between asking for a row and reading it


@jitable()
def expect(
    successor: Indices, probability: Floats, ascending: bool, start: int, stop: int, values: Floats
) -> float:
    if stop >= start + _LONG_ROW:
        return _expect_long(successor, probability, ascending, start, stop, values)
    total, k = 0.0, unsigned(start)
    while k < stop:
        total += probability[k] * values[successor[k]]
        k = after(k)
    return total


@jitable(reorder=True)
def _expect_long(
    successor: Indices, probability: Floats, ascending: bool, start: int, stop: int, values: Floats
) -> float:
    total, length, first = 0.0, unsigned(stop - start), successor[start]
    if ascending and successor[stop - 1] - first + unsigned(1) == length:
        for k in range(length):  # consecutive successors need no indices, and vectorise
            total += probability[start + k] * values[first + k]
    else:
        for k in range(start, stop):
            total += probability[k] * values[successor[k]]
    return total


@jitable()
def expect_row(model: Dynamics, row: int, values: Floats) -> float:
    start, stop = model.row_start[row], model.row_start[row + 1]
    return expect(model.successor, model.probability, model.ascending, start, stop, values)


@jitable()
def prefetch_row(model: Dynamics, pair: int) -> None:
    """Rows that are read here and there defeat the processor's own guesses."""
    start, stop = model.row_start[model.row[pair]], model.row_start[model.row[pair] + 1]
    prefetch(model.successor, start)
    prefetch(model.successor, stop - 1)
    prefetch(model.probability, start)
    prefetch(model.probability, stop - 1)


@kernel()
def _expect_rows(model: Dynamics, values: Floats, means: Floats, lo: int, hi: int) -> None:
    for row in range(np.uint32(lo), np.uint32(hi)):
        means[row] = expect_row(model, row, values)


def row_means(model: Dynamics, values: Floats) -> Floats:
    """The mean of `values` after each row, counting 0 where the episode ends."""
    means = np.empty(len(model.end))
    over_blocks(_expect_rows, len(means), len(model.successor) + 2 * len(means), model, values, means)
    return means


def pair_values(model: Dynamics, discount: float, values: Floats) -> Floats:
    """Q = r + γ·P·values, for every pair."""
    means = row_means(model, values)
    means *= discount
    q = means.take(model.row)
    q += model.reward
    return q
