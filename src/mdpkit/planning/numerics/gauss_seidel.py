"""Backups in place, in an order that carries values far in one pass."""

import numpy as np
from numpy.typing import NDArray

from mdpkit._hints import after, prefetch
from mdpkit._jit import Flags, Floats, Indices, Ints, jitable, kernel, unsigned
from mdpkit.model.dynamics import Dynamics, state_count
from mdpkit.planning.numerics.expectation import AHEAD, prefetch_row
from mdpkit.planning.numerics.graph import Graph, Layers

_LAYERS_A_ROUND = 8
_HELD_SWEEPS = 4  # in each round, after one sweep that chooses
_PATIENCE = 32  # rounds that a layer may take to settle
_CACHED_STATES = 4000
_WORK_A_CALL = 30_000_000


@jitable()
def _relax(
    model: Dynamics, discount: float, shift: float, values: Floats, choice: Indices, state: int, holds: bool
) -> float:
    """Give the state its best value and pair, or if it `holds` its pair's value. Returns the rise in value.

    Staying put is solved exactly. A successor whose value is still NaN counts as staying put.
    """
    old, values[state] = values[state], np.nan
    best, chosen = -np.inf, choice[state]
    first, last = model.first_pair[state], model.first_pair[state + 1]
    if holds:
        first, last = chosen, np.uint32(chosen + 1)
    for pair in range(first, last):
        row = model.row[pair]
        start, stop = model.row_start[row], model.row_start[row + 1]
        total, moves = 0.0, model.end[row] if model.can_end else 0.0
        k = unsigned(start)
        while k < stop:
            value = values[model.successor[k]]
            known = value == value
            total += model.probability[k] * (value if known else 0.0)
            moves += model.probability[k] if known else 0.0
            k = after(k)
        q = (model.reward[pair] - shift + discount * total) / (1 - discount + discount * moves)
        if q > best and (moves > 0 or (stop == start + 1 and model.successor[start] == state)):
            best, chosen = q, pair
    values[state], choice[state] = best if best > -np.inf else old, chosen
    return float(values[state] - old)


def exits(model: Dynamics, discount: float) -> Ints:
    """The states whose value can be found first: those that can end, and those that never move."""
    found = np.empty(state_count(model), np.bool_)
    _find_exits(model, discount < 1, found)
    return found.nonzero()[0]


@kernel()
def _find_exits(model: Dynamics, may_stay: bool, found: Flags) -> None:
    for state in range(len(found)):
        ends, stays = False, may_stay
        for pair in range(model.first_pair[state], model.first_pair[state + 1]):
            row = model.row[pair]
            start = model.row_start[row]
            ends |= model.can_end and model.end[row] > 0
            stays = stays and model.row_start[row + 1] == start + 1 and model.successor[start] == state
            if ends or not (stays or model.can_end):
                break
        found[state] = ends or stays


def sweep(model: Dynamics, discount: float, values: Floats, choice: Indices, order: Indices) -> None:
    """Back up the states once, in this order."""
    batch = _batch(model)
    for lo in range(0, len(order), batch):
        _sweep(model, discount, values, choice, order[lo : lo + batch], 0.0, False)


def _batch(model: Dynamics) -> int:
    """How many states to back up between looks at Ctrl-C."""
    row_length = len(model.successor) / len(model.end) + 4
    return int(_WORK_A_CALL * state_count(model) / (len(model.reward) * row_length)) + 1


@jitable()
def _fetch_ahead(model: Dynamics, values: Floats, choice: Indices, order: Indices, place: int) -> None:
    """Each array tells where to look in the next, so each is asked for a little nearer its use."""
    far = order[place + 4 * AHEAD]
    prefetch(choice, far)
    prefetch(values, far)
    prefetch(model.first_pair, far)
    pair = choice[order[place + 3 * AHEAD]]
    prefetch(model.row, pair)
    prefetch(model.reward, pair)
    row = model.row[choice[order[place + 2 * AHEAD]]]
    prefetch(model.row_start, row)
    prefetch(model.end, row)
    prefetch_row(model, choice[order[place + AHEAD]])


@kernel()
def _sweep(
    model: Dynamics,
    discount: float,
    values: Floats,
    choice: Indices,
    order: Indices,
    calm: float,
    holds: bool,
) -> int:
    """Returns how many of the leading states moved by no more than `calm`."""
    settled = len(order)
    scattered = len(order) > _CACHED_STATES
    for place in range(len(order)):
        if scattered and place + 4 * AHEAD < len(order):
            _fetch_ahead(model, values, choice, order, place)
        change = _relax(model, discount, 0.0, values, choice, order[place], holds)
        if place < settled and not abs(change) <= calm:
            settled = place
    return settled


def sweep_outwards(
    model: Dynamics, discount: float, values: Floats, choice: Indices, layers: Layers, calm: float
) -> bool:
    """Settle the layers from the exits outwards, sweeping only a moving window of them.

    A state depends mostly on those nearer the exits, so it settles after a few dozen backups however far
    out it lies. Returns False if the window stopped moving, as it does where the process diffuses.
    """
    tail, head, waited, count = 0, 0, 0, len(layers.first) - 1
    while tail < count and waited < _PATIENCE:
        tail, head, waited = _advance(
            model, discount, values, choice, layers, calm, tail, head, waited, _batch(model)
        )
    if head < count:
        sweep(model, discount, values, choice, layers.order[layers.first[head] :])
    return tail == count


@kernel()
def _advance(
    model: Dynamics,
    discount: float,
    values: Floats,
    choice: Indices,
    layers: Layers,
    calm: float,
    tail: int,
    head: int,
    waited: int,
    budget: int,
) -> tuple[int, int, int]:
    count = len(layers.first) - 1
    while tail < count and waited < _PATIENCE and budget > 0:
        head, waited = min(head + _LAYERS_A_ROUND, count), waited + 1
        for done in range(1 + _HELD_SWEEPS):
            window = layers.order[layers.first[tail] : layers.first[head]]
            settled = layers.first[tail] + _sweep(model, discount, values, choice, window, calm, done > 0)
            budget -= len(window) // 2 + 1
            # A layer is left behind only once the next one is calm too.
            while done == 0 and tail < head and layers.first[min(tail + 2, count)] <= settled:
                tail, waited = tail + 1, max(0, waited - _PATIENCE // 4)
    return tail, head, waited


def spread_improvement(
    model: Dynamics,
    discount: float,
    shift: float,
    values: Floats,
    choice: Indices,
    sources: Ints,
    predecessors: Graph,
    calm: float,
    budget: int,
) -> None:
    """Pass a policy's improvement at `sources` back to the states that lead there, and so on.

    Policy iteration alone moves such a front by one step for each evaluation. At most `budget` states are
    backed up.
    """
    queue, marks = np.empty(len(values), np.uint32), np.zeros(len(values), np.uint8)
    queue[: len(sources)], marks[sources] = sources, _QUEUED
    budget = min(budget, 10 * _batch(model))
    _spread(model, discount, shift, values, choice, predecessors, calm, queue, marks, len(sources), budget)


_QUEUED, _PASSED_ON = 1, 2


@kernel()
def _spread(
    model: Dynamics,
    discount: float,
    shift: float,
    values: Floats,
    choice: Indices,
    predecessors: Graph,
    calm: float,
    queue: Indices,
    marks: NDArray[np.uint8],
    waiting: int,
    budget: int,
) -> None:
    front, back = 0, waiting % len(queue)
    while waiting and budget:
        state = queue[front]
        front, waiting, budget = front + 1 if front + 1 < len(queue) else 0, waiting - 1, budget - 1
        held = choice[state]
        rise = _relax(model, discount, shift, values, choice, state, False)
        marks[state] &= _PASSED_ON
        if rise > calm and (choice[state] != held or not marks[state]):
            marks[state] = _PASSED_ON
            for k in range(predecessors.start[state], predecessors.stop[state]):
                earlier = predecessors.target[k]
                if not marks[earlier] & _QUEUED:
                    marks[earlier] |= _QUEUED
                    queue[back] = earlier
                    back, waiting = back + 1 if back + 1 < len(queue) else 0, waiting + 1
