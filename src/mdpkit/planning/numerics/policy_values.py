"""The values of one policy after another."""

from functools import cached_property

import numpy as np

from mdpkit._jit import Floats, Indices
from mdpkit.model.dynamics import Dynamics, state_count
from mdpkit.planning.numerics import gauss_seidel
from mdpkit.planning.numerics.bellman import Bellman
from mdpkit.planning.numerics.chain import PolicyChain, Sweeper
from mdpkit.planning.numerics.graph import Graph, reached, reverse, search, state_graph
from mdpkit.planning.numerics.linear import ChainSolver
from mdpkit.planning.numerics.matrix_free import SweptValues


def policy_values(bellman: Bellman, chain: Sweeper | None = None) -> "PolicyValues | SweptValues":
    """What evaluates this operator's policies."""
    if bellman.whole:
        return PolicyValues(
            bellman.model, bellman.discount, chain if isinstance(chain, PolicyChain) else None
        )
    return SweptValues(bellman, chain or bellman.policy_chain())


class PolicyValues:
    def __init__(self, model: Dynamics, discount: float, chain: PolicyChain | None = None) -> None:
        self._model, self._chain = model, chain or PolicyChain(model, copy_rows=False)
        self.solver = ChainSolver(state_count(model), discount)
        self._charges = discount == 1 and len(model.reward) > state_count(model)
        # Long rows tend to mix in a few sweeps, and cost the most to eliminate.
        self._discount = discount
        self._may_mix = (
            discount <= 0.9999 and not model.can_end and len(model.successor) > 32 * len(model.end)
        )
        self.charge = 0.0  # for each step, in the last solve

    @property
    def work(self) -> float:
        return self.solver.work

    def solve(self, choice: Indices, values: Floats, residual: float, shift: float = 0.0) -> None:
        """Overwrite `values`, a first guess, with the policy's own when each reward is lowered by `shift`.

        At discount 1, states from which `choice` never ends are first given a pair that does. Each step
        is also charged more than the residual, or ties would let the next policy wait for 10²⁰ steps.
        """
        if self._may_mix and self._settles(choice, values, residual, shift):
            return
        self.charge = 2 * residual * self._charges
        while not self.solver.solve(
            chain := self._chain.follow(choice), shift + self.charge, values, residual
        ):
            trapped = ~reached(reverse(Graph(chain.start, chain.stop, chain.successor)), chain.end > 0)
            choice[trapped] = self.ending_policy[trapped]

    def _settles(self, choice: Indices, values: Floats, residual: float, shift: float) -> bool:
        """Whether a few sweeps solve the chain. Once they have failed to, they are not tried again."""
        self._chain.follow(choice)
        for _ in range(4):
            values[:], low, high = self._chain.sweep(self._discount, shift, values, 4)
            if high - low <= residual:
                values += self._discount / (1 - self._discount) * (low + high) / 2
                return True
        self._may_mix = False
        return False

    @cached_property
    def ending_policy(self) -> Indices:
        """A policy that surely ends: in each state, the best of the pairs that can move nearer an exit."""
        model = self._model
        layers = search(reverse(state_graph(model)), gauss_seidel.exits(model, 1.0))
        choice = model.first_pair[:-1].copy()
        gauss_seidel.sweep(model, 1.0, np.full(len(choice), np.nan), choice, layers.order)
        return choice
