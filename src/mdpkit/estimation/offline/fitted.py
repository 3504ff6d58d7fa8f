"""The model that the logs' frequencies make, and a policy's values in it.

An action that was seen n times in a state leans by PRIOR / (n + PRIOR) on all that was logged in that state,
and an unseen one wholly. That is the same as following, in the plain frequencies, a policy that sometimes
does as the logging policy did.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mdpkit._jit import Flags, Floats
from mdpkit.errors import LimitError
from mdpkit.estimation.offline.question import Episodes, graph_of
from mdpkit.experience.logs.rows import UNKNOWN
from mdpkit.experience.logs.tally import Tally, move_chances
from mdpkit.model.dynamics import END
from mdpkit.planning.numerics.chain import Chain
from mdpkit.planning.numerics.graph import reached, reverse
from mdpkit.planning.numerics.linear import ChainSolver

PRIOR = 0.5
_LARGEST_PLAN = 10**8  # steps × pairs


class Values(NamedTuple):
    """Each has a row for every step up to the horizon, or else one row."""

    taken: Floats  # [rows, pairs] the chances after leaning
    state: Floats  # [rows, nodes]
    after: Floats  # [rows, nodes] the values one step later
    pair: Floats  # [rows, pairs] in the plain frequencies


class Fitted:
    """Its nodes are the states, and one more for wherever an episode went when the logs do not say.

    At a `lost` node the logs show no way on, and it is worth the span's guess.
    """

    def __init__(self, episodes: Episodes, tally: Tally) -> None:
        moves, self.nodes = episodes.logs.moves, len(episodes.logs.states) + 1
        self.episodes, self.tally, self.state = episodes, tally, moves.pair_state
        self.discount, self.rows, pairs = episodes.discount, episodes.horizon or 1, len(moves.pair_state)
        moved = tally.count - tally.timed_out
        placed = moved * (moves.successor != UNKNOWN)
        paid, known = (np.bincount(moves.pair, part, pairs) for part in (tally.count, placed))
        # A pair that never shows where it leads counts as unseen, unless its state has no better one.
        self.count = np.where((known > 0) | (self.by_state(known.astype(float)) == 0)[self.state], paid, 0.0)
        self.share = self.count / np.maximum(self.by_state(self.count), 1)[self.state]
        self.reward = tally.origin + np.bincount(moves.pair, tally.total, pairs) / np.maximum(paid, 1)
        self.chance = move_chances(moves, moved, placed)  # [moves]
        self.ending = np.bincount(moves.pair, self.chance * (moves.successor == END), pairs)
        astray = np.flatnonzero(np.bincount(moves.pair, self.chance, pairs) < 1 - 1e-9)
        onward = np.flatnonzero((moves.successor >= 0) & (self.chance > 0))
        entries = (
            np.append(moves.pair[onward], astray),
            np.append(moves.successor[onward], np.full(len(astray), self.nodes - 1)),
        )
        chances = np.append(self.chance[onward], 1 - self.ending[astray])
        self.transition = sparse.csr_array((chances, entries), (pairs, self.nodes))
        self._first_pair = np.searchsorted(self.state, np.arange(self.nodes + 1))
        self.lost = self._lost()

    def check_size(self, pairs: int) -> None:
        if self.rows * max(pairs, 100) > _LARGEST_PLAN:
            raise LimitError(
                f"{self.rows:,} steps of {pairs:,} state-action pairs are over {_LARGEST_PLAN:,} values. "
                "Use a discount in place of the horizon, or ImportanceSampling."
            )

    def by_state(self, by_pair: Floats) -> Floats:
        return np.bincount(self.state, by_pair, self.nodes).astype(np.float64, copy=False)

    @cached_property
    def guess(self) -> Floats:
        self.check_size(1)
        return self.episodes.span.guess(np.arange(self.rows))

    @cached_property
    def start(self) -> Floats:
        first = self.episodes.first_state
        return np.bincount(first, minlength=self.nodes) / len(first)

    @cached_property
    def trust(self) -> Floats:
        """How far each pair stands on its own counts. Where repeats seldom differ, one visit tells all."""
        tally, pair, repeated = self.tally, self.episodes.logs.moves.pair, self.count > 1
        steady = tally.squares - tally.total**2 / np.maximum(tally.count, 1) <= 1e-9 * tally.squares
        alike = np.bincount(pair, steady * tally.count * (tally.count - 1), len(self.state))[repeated]
        differing = 1 - alike / (self.count * (self.count - 1))[repeated]
        prior = PRIOR * np.clip(3 * (differing.sum() + 1) / (len(differing) + 1), 0.01, 1)
        return np.asarray(self.count / (self.count + prior))

    def _lost(self) -> Flags:
        lost: Flags = self.by_state(self.count) == 0
        if self.discount < 1 or self.episodes.horizon or not self.episodes.cut.any():
            return lost
        exits = lost | (self.by_state(self.share * self.ending) > 0)
        return lost | ~reached(reverse(graph_of(self._chain(self.share))), exits)

    def _chain(self, taken: Floats) -> Any:
        choice = sparse.csr_array((taken, np.arange(len(taken)), self._first_pair), (self.nodes, len(taken)))
        return choice @ self.transition

    def leaning(self, chance: Floats) -> Floats:
        """The chances, shaped [steps or 1, pairs], that stand for a policy's in the plain frequencies."""
        own = chance * self.trust
        spare = np.array([np.maximum(1 - self.by_state(row), 0)[self.state] for row in own])
        return np.asarray((own + spare * self.share) * ~self.lost[self.state])

    def leaned(self, pair_values: Floats) -> Floats:
        """Values of pairs that average, under a policy's own chances, to its values of states."""
        pooled = np.array([self.by_state(self.share * row)[self.state] for row in pair_values])
        leaned = pooled + (pair_values - pooled) * self.trust
        return np.where(self.lost[self.state], self.guess[:, None], leaned)

    def backup(self, after: Floats) -> Floats:
        return np.asarray(self.reward + self.discount * (self.transition @ after))

    def values(self, taken: Floats) -> Values:
        if not self.episodes.horizon:
            # Counting from the guess makes the answer follow a shift of the rewards to the last digit.
            guess = np.full(self.nodes, self.guess[0])
            surprise = self.by_state(taken[0] * (self.backup(guess) - self.guess[0]))
            chain = self._chain(taken[0])
            state = guess + self._solve(chain, surprise, self.by_state(taken[0] * self.ending) + self.lost)
            return Values(taken, state[None], state[None], self.backup(state)[None])
        self.check_size(max(len(self.state), self.nodes))
        taken = np.broadcast_to(taken[: self.rows], (self.rows, len(self.state)))
        state, pair = np.zeros((self.rows + 1, self.nodes)), np.empty(taken.shape)
        for step in reversed(range(self.rows)):
            pair[step] = self.backup(state[step + 1])
            state[step] = np.where(self.lost, self.guess[step], self.by_state(taken[step] * pair[step]))
        return Values(taken, state[:-1], state[1:], pair)

    def visits(self, taken: Floats) -> Floats:
        """The discounted visits to each node, shaped [rows, nodes]. What `taken` leaves out stops there."""
        if not self.episodes.horizon:
            chain = self._chain(taken[0])
            return np.maximum(self._solve(chain.T.tocsr(), self.start, 1 - chain.diagonal(), True), 0)[None]
        visits, inflow = np.tile(self.start, (self.rows, 1)), self.transition.T.tocsr()
        for step in range(self.rows - 1):
            visits[step + 1] = self.discount * (
                inflow @ (visits[step, self.state] * taken[min(step, len(taken) - 1)])
            )
        return visits

    def _solve(self, matrix: Any, source: Floats, end: Floats, transposed: bool = False) -> Floats:
        matrix.sort_indices()
        chain = Chain(*graph_of(matrix), matrix.data, source, end, True)
        solver, found = ChainSolver(self.nodes, self.discount, transposed=transposed), np.zeros(self.nodes)
        if source.any():
            solver.solve(chain, 0.0, found, 1e-11 * float(abs(source).max()))
        return found
