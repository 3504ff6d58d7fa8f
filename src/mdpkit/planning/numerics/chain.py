"""The Markov chain of one policy, and plain sweeps over it."""

from typing import NamedTuple, Protocol

import numpy as np

from mdpkit._hints import greatest, least
from mdpkit._jit import Floats, Indices, jitable, kernel, signed
from mdpkit._ranks import Strips, over_own
from mdpkit.model.dynamics import Dynamics, state_count
from mdpkit.planning.numerics.blocks import Summary, over_states
from mdpkit.planning.numerics.expectation import AHEAD, expect, prefetch_row

_COPIED_ROW = 32  # rows shorter than this are read faster from a compact copy
_SWEPT_IN_ONE_CALL = 500_000


class Chain(NamedTuple):
    start: Indices  # [states]
    stop: Indices  # [states]
    successor: Indices  # [entries]
    probability: Floats  # [entries]
    reward: Floats  # [states]
    end: Floats  # [states]
    ascending: bool


class Sweeper(Protocol):
    """A policy's chain, as far as sweeps need it."""

    work: int

    def follow(self, choice: Indices) -> object: ...
    def sweep(
        self, discount: float, shift: float, values: Floats, count: int, paid: Floats | None = None
    ) -> tuple[Floats, float, float]: ...


class PolicyChain:
    """Holds the chain of a changing policy, touching only the states whose choice changed."""

    def __init__(self, model: Dynamics, *, copy_rows: bool = True, own: Strips | None = None) -> None:
        self._model, self._states, self._own = model, state_count(model), own
        rows, entries, states = len(model.end), len(model.successor), self._states
        owned = states if own is None else sum(map(len, own))
        self._copies = copy_rows and rows > 2 * owned + 1 and 50_000 < entries < _COPIED_ROW * rows
        self._held = np.full(states, len(model.reward), np.uint32)
        start, successor, probability = np.empty(states, np.uint32), model.successor, model.probability
        if self._copies:
            room = _reserve(model, start)
            successor, probability = np.empty(room, np.uint32), np.empty(room)
        stop, reward, end = np.empty(states, np.uint32), np.empty(states), np.zeros(states)
        self.chain = Chain(start, stop, successor, probability, reward, end, model.ascending)
        self.entries = states * entries // rows  # about
        self.work = 3 * states + self.entries  # of one sweep, in half nanoseconds

    def follow(self, choice: Indices) -> Chain:
        work = self.work if self._copies else self._states
        arguments = self._model, choice, self._held, self._copies, self.chain
        over_own(_gather, self._states, self._own, work, *arguments)
        return self.chain

    def sweep(
        self, discount: float, shift: float, values: Floats, count: int, paid: Floats | None = None
    ) -> tuple[Floats, float, float]:
        """Apply v ← r − shift + γPv `count` times. Returns v, and the range of its last change.

        `paid` replaces r. With a count above 1, `values` is used as scratch space.
        """
        chain = self.chain if paid is None else self.chain._replace(reward=paid)
        other, low, high = np.empty(self._states), 0.0, 0.0
        while count > 0:
            if self.work < _SWEPT_IN_ONE_CALL and self._own is None:
                batch = min(count, 100 * _SWEPT_IN_ONE_CALL // self.work)
                low, high, _, _ = _sweep(chain, discount, shift, values, other, batch, 0, self._states)
            else:
                batch, arguments = 1, (chain, discount, shift, values, other, 1)
                low, high, _, _ = over_states(_sweep, other, self._own, self.work, *arguments)
            if batch % 2:
                values, other = other, values
            count -= batch
        return values, low, high


@kernel()
def _reserve(model: Dynamics, start: Indices) -> int:
    """Give each state room for its longest row."""
    room = 0
    for state in range(len(start)):
        longest = 0
        for pair in range(model.first_pair[state], model.first_pair[state + 1]):
            row = model.row[pair]
            longest = max(longest, signed(model.row_start[row + 1] - model.row_start[row]))
        start[state] = room
        room += longest
    return room


@kernel()
def _gather(
    model: Dynamics, choice: Indices, held: Indices, copies: bool, chain: Chain, lo: int, hi: int
) -> None:
    for state in range(np.uint32(lo), np.uint32(hi)):
        pair, later = choice[state], min(state + AHEAD, hi - 1)
        if copies and choice[later] != held[later]:
            prefetch_row(model, choice[later])
        if pair == held[state]:
            continue
        row = model.row[pair]
        start, stop = model.row_start[row], model.row_start[row + 1]
        held[state], chain.reward[state] = pair, model.reward[pair]
        if model.can_end:
            chain.end[state] = model.end[row]
        if copies:
            to = chain.start[state]
            for k in range(stop - start):
                chain.successor[to + k] = model.successor[start + k]
                chain.probability[to + k] = model.probability[start + k]
            chain.stop[state] = to + (stop - start)
        else:
            chain.start[state], chain.stop[state] = start, stop


@jitable()
def expect_next(chain: Chain, state: int, values: Floats) -> float:
    return expect(
        chain.successor, chain.probability, chain.ascending, chain.start[state], chain.stop[state], values
    )


@kernel()
def _sweep(
    chain: Chain, discount: float, shift: float, values: Floats, other: Floats, count: int, lo: int, hi: int
) -> Summary:
    low, high = np.inf, -np.inf
    for _ in range(count):
        low, high = np.inf, -np.inf
        for state in range(np.uint32(lo), np.uint32(hi)):
            value = chain.reward[state] - shift + discount * expect_next(chain, state, values)
            other[state] = value
            low, high = least(low, value - values[state]), greatest(high, value - values[state])
        values, other = other, values
    return low, high, 0.0, 0
