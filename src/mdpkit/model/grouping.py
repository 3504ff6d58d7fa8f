"""Brings together the rows of a table that belong to one state and action."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdpkit._jit import Codes, Ints, kernel
from mdpkit._threads import over_blocks
from mdpkit.model.labels import encode


def group_rows(state: Codes, action: Codes, actions: int) -> tuple[tuple[Codes, Codes], Ints, Ints | None]:
    """Each pair's state and action; where its rows start; and where each row must move to, if any must."""
    starts, keys = np.empty(len(state) + 1, np.int64), np.empty(len(state) + 1, np.int64)
    runs = _find_runs(state, action, actions, starts, keys)
    starts, keys = starts[: runs + 1], keys[:runs]
    if not (keys[1:] > keys[:-1]).all():
        distinct, pair = encode(keys)
        if len(distinct) < runs:
            offsets, position = np.zeros(len(distinct) + 2, np.int64), np.empty(len(state), np.int64)
            _sort_by_counting(starts, pair, offsets, position)
            pair_state, pair_action = np.divmod(np.asarray(distinct.integers()), actions)
            return (pair_state.astype(np.int32), pair_action.astype(np.int32)), offsets[:-1], position
    return (state[starts[:-1]], action[starts[:-1]]), starts.copy(), None


def moved(column: NDArray[Any], position: Ints | None) -> NDArray[Any]:
    """The column with each entry at its position."""
    if position is None:
        return column
    target = np.empty_like(column)

    def move(lo: int, hi: int) -> None:
        target[position[lo:hi]] = column[lo:hi]

    over_blocks(move, len(column), 10 * len(column))
    return target


@kernel()
def _find_runs(state: Codes, action: Codes, actions: int, starts: Ints, keys: Ints) -> int:
    runs, previous = 0, -1
    for row in range(len(state)):
        key = int(state[row]) * actions + action[row]
        starts[runs], keys[runs] = row, key  # without a branch, which runs of uneven length would mislead
        runs += key != previous
        previous = key
    starts[runs] = len(state)
    return runs


@kernel()
def _sort_by_counting(starts: Ints, pair: Codes, offsets: Ints, position: Ints) -> None:
    for run in range(len(pair)):
        offsets[pair[run] + 2] += starts[run + 1] - starts[run]
    for at in range(2, len(offsets)):
        offsets[at] += offsets[at - 1]
    for run in range(len(pair)):
        for row in range(starts[run], starts[run + 1]):
            position[row] = offsets[pair[run] + 1]
            offsets[pair[run] + 1] += 1
