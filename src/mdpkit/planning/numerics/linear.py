"""Solves v = r − shift + γPv for a chain, one strongly connected component at a time.

Good policies leave most states transient, and those need only substitution. A component with a narrow
profile is eliminated exactly; a wide one goes to a Krylov method.
"""

from typing import NamedTuple

import numpy as np

from mdpkit._jit import Floats, Indices, Ints, jitable, kernel, signed, unsigned
from mdpkit.planning.numerics.chain import Chain, expect_next
from mdpkit.planning.numerics.graph import Components, Graph, strong_components
from mdpkit.planning.numerics.krylov import SMALLEST_PIVOT, iteration_cost, solve_block

_WORK_A_CALL = 2e8  # in nanoseconds, roughly; keeps Ctrl-C prompt
_LARGEST_PROFILE = 30_000_000
_ARRANGING = 20  # for each entry and state
_SUBSTITUTING = 30  # for each state
_TRAPPED = -1


class _Scratch(NamedTuple):
    place: Indices  # [states] each state's position within its component
    queue: Indices  # [states + 1]
    row_from: Indices  # [states] the first column in each row of L
    column_from: Indices  # [states] the first row in each column of U
    row_at: Ints  # [states] where column 0 of that row would lie in the profile
    column_at: Ints  # [states] likewise for row 0 of that column
    change: Floats  # [states]


class ChainSolver:
    """Holds the working space for solving one chain after another.

    In a `transposed` chain, `end` holds each state's probability of not staying put.
    """

    def __init__(self, states: int, discount: float, *, transposed: bool = False) -> None:
        self._discount, self._transposed = discount, transposed
        place, queue, row_from, column_from = np.empty((4, states + 1), np.uint32)
        row_at, column_at = np.empty((2, states), np.int64)
        self._scratch = _Scratch(place, queue, row_from, column_from, row_at, column_at, np.empty(states))
        self._profile = np.empty(min(states * states, 8 * states + 50_000))
        self.work = 0.0

    def solve(self, chain: Chain, shift: float, values: Floats, residual: float) -> bool:
        """Improve `values` in place until no equation is off by more than `residual`.

        Returns False, part of the way through, if at discount 1 some states never end.
        """
        components = strong_components(Graph(chain.start, chain.stop, chain.successor))
        component, insist = 0, False
        while component < len(components.first) - 1:
            component, room, cost, work = _eliminate(
                chain,
                self._discount,
                shift,
                values,
                components,
                self._scratch,
                self._profile,
                component,
                insist,
                self._transposed,
            )
            self.work, insist = self.work + work, False
            if room == _TRAPPED:
                return False
            if room > len(self._profile):
                self._profile, insist = np.empty(room), True
            elif cost:
                members = components.order[components.first[component] : components.first[component + 1]]
                can_insist = cost < 2 * _WORK_A_CALL
                solved, work = solve_block(
                    chain,
                    self._discount,
                    shift,
                    values,
                    members,
                    components.of,
                    self._scratch.place,
                    residual,
                    patience=cost if can_insist else None,
                    compensate=not self._transposed,
                )
                self.work += work
                insist, component = not solved, component + solved
        return True


def expected_work(chain: Chain, entries: int, *, look: bool) -> float:
    """What a solve would cost. Unless it may `look` at the components, the least that it can."""
    states, wide = len(chain.reward), 0.0
    if look:
        sizes = np.diff(strong_components(Graph(chain.start, chain.stop, chain.successor)).first)
        wide = float(sizes[sizes > 50].sum()) / states
    iterating = _ARRANGING * (entries + states) + 20 * iteration_cost(states, entries)
    return _SUBSTITUTING * states + 5 * entries + wide * iterating


@kernel()
def _eliminate(
    chain: Chain,
    discount: float,
    shift: float,
    values: Floats,
    components: Components,
    scratch: _Scratch,
    profile: Floats,
    component: int,
    insist: bool,
    transposed: bool,
) -> tuple[int, int, float, float]:
    """Solve components in turn, up to one that needs more room or that costs less to iterate on.

    Returns that component; the room that it needs, or _TRAPPED; or else its cost; and the work done.
    """
    work = 0.0
    while component < len(components.first) - 1 and work < _WORK_A_CALL:
        first, stop = components.first[component], components.first[component + 1]
        if stop == first + 1:
            state = components.order[first]
            total, moves = 0.0, chain.end[state]
            for k in range(chain.start[state], chain.stop[state]):
                if chain.successor[k] != state:
                    total += chain.probability[k] * values[chain.successor[k]]
                    moves += chain.probability[k]
            pivot = 1 - discount + discount * (chain.end[state] if transposed else moves)
            if pivot == 0:
                return component, _TRAPPED, 0.0, work
            values[state] = (chain.reward[state] - shift + discount * total) / pivot
            work += _SUBSTITUTING + 5 * signed(chain.stop[state] - chain.start[state])
        else:
            members = components.order[first:stop]
            layers, entries, leaks = _arrange(chain, members, components.of, scratch)
            if discount == 1 and not leaks:
                return component, _TRAPPED, 0.0, work
            lower, upper = _outline(chain, members, components.of, scratch)
            room = lower + upper + len(members)
            cost = room * (4 + 0.12 * min(lower, upper) / len(members)) if room < _LARGEST_PROFILE else np.inf
            iterating = (10 + min(layers, 400) / 6) * iteration_cost(len(members), entries) + 30_000
            if cost > min(iterating, 2 * _WORK_A_CALL) and not insist:
                return component, 0, cost, work + _ARRANGING * (entries + len(members))
            if room > len(profile):
                return component, room, 0.0, work
            _solve_profile(chain, discount, shift, values, members, components.of, scratch, profile[:room])
            work += cost + _ARRANGING * (entries + len(members))
            insist = False
        component += 1
    return component, 0, 0.0, work


@jitable()
def _arrange(chain: Chain, members: Indices, component: Indices, scratch: _Scratch) -> tuple[int, int, bool]:
    """Order the members by falling distance from the last one, which keeps the profile narrow.

    Returns the number of distances, the entries, and whether any probability leaves the component.
    """
    size, place, queue = len(members), scratch.place, scratch.queue
    for k in range(size):
        place[members[k]] = size
    queue[0], own = members[size - 1], component[members[0]]
    place[queue[0]] = size - 1
    found, layers, layer_stop, entries, leaks = 1, 0, 0, 0, False
    for position in range(size):
        if position == layer_stop:
            layers, layer_stop = layers + 1, found
        state = queue[position]
        members[size - 1 - position] = state
        entries += signed(chain.stop[state] - chain.start[state])
        leaks |= chain.end[state] > 0
        for k in range(chain.start[state], chain.stop[state]):
            successor = chain.successor[k]
            if component[successor] != own:
                leaks = True
            elif place[successor] == size:
                queue[found], place[successor] = successor, size - 1 - found
                found += 1
    return layers, entries, leaks


@jitable()
def _outline(chain: Chain, members: Indices, component: Indices, scratch: _Scratch) -> tuple[int, int]:
    """Find where the rows of L and the columns of U begin; elimination fills nothing before that."""
    own = component[members[0]]
    for i in range(len(members)):
        scratch.row_from[i] = scratch.column_from[i] = i
    lower, upper = 0, 0
    for i in range(np.uint32(len(members))):
        for k in range(chain.start[members[i]], chain.stop[members[i]]):
            if component[chain.successor[k]] == own:
                j = scratch.place[chain.successor[k]]
                scratch.row_from[i] = min(scratch.row_from[i], j)
                scratch.column_from[j] = min(scratch.column_from[j], i)
        scratch.row_at[i] = lower + upper + signed(i) - signed(scratch.row_from[i])
        lower += signed(i - scratch.row_from[i])
        scratch.column_at[i] = lower + upper + signed(i) - signed(scratch.column_from[i])
        upper += signed(i - scratch.column_from[i])
    return lower, upper


@jitable(reorder=True)
def _dot(a: Floats, a_at: int, b: Floats, b_at: int, lo: int, hi: int) -> float:
    total, a_first, b_first = 0.0, unsigned(a_at + lo), unsigned(b_at + lo)
    for k in range(unsigned(hi - lo)):
        total += a[a_first + k] * b[b_first + k]
    return total


@jitable()
def _solve_profile(
    chain: Chain,
    discount: float,
    shift: float,
    values: Floats,
    members: Indices,
    component: Indices,
    scratch: _Scratch,
    profile: Floats,
) -> None:
    """LU within the profile. It solves for the change in `values`, so that a repeat refines the answer."""
    size, own, change = len(members), component[members[0]], scratch.change
    row_from, column_from, row_at, column_at = (
        scratch.row_from,
        scratch.column_from,
        scratch.row_at,
        scratch.column_at,
    )
    for k in range(len(profile)):
        profile[k] = 0.0
    for i in range(size):
        state = members[i]
        change[i] = chain.reward[state] - shift + discount * expect_next(chain, state, values) - values[state]
        profile[column_at[i] + i] = 1.0
        for k in range(chain.start[state], chain.stop[state]):
            if component[chain.successor[k]] == own:
                j = signed(scratch.place[chain.successor[k]])
                profile[row_at[i] + j if j < i else column_at[j] + i] -= discount * chain.probability[k]
    for i in range(size):
        left, top = signed(row_from[i]), signed(column_from[i])
        for j in range(left, i):
            overlap = _dot(profile, row_at[i], profile, column_at[j], max(left, signed(column_from[j])), j)
            profile[row_at[i] + j] = (profile[row_at[i] + j] - overlap) * profile[column_at[j] + j]
        for j in range(top + 1, i + 1):
            overlap = _dot(profile, row_at[j], profile, column_at[i], max(top, signed(row_from[j])), j)
            profile[column_at[i] + j] -= overlap
        profile[column_at[i] + i] = 1 / max(profile[column_at[i] + i], SMALLEST_PIVOT)
        change[i] -= _dot(profile, row_at[i], change, 0, left, i)
    for i in range(size - 1, -1, -1):
        found = change[i] * profile[column_at[i] + i]
        values[members[i]] += found
        for j in range(column_from[i], np.uint32(i)):
            change[j] -= found * profile[unsigned(column_at[i] + j)]
