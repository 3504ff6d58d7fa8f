"""Discount 1 where some policy ends from every state, and every endless one is worth −∞."""

from itertools import islice

import numpy as np

from mdpkit._hints import greatest
from mdpkit._jit import Flags, Floats, Indices, kernel
from mdpkit._threads import over_blocks
from mdpkit.model.dynamics import UNIT, Dynamics, pair_states
from mdpkit.planning.methods.adaptive import Adaptive
from mdpkit.planning.numerics.bellman import Bellman, Step
from mdpkit.planning.numerics.chain import PolicyChain
from mdpkit.planning.numerics.derived import select
from mdpkit.planning.numerics.end_components import end_components
from mdpkit.planning.numerics.expectation import expect_row, row_means
from mdpkit.planning.numerics.linear import ChainSolver
from mdpkit.planning.objectives.converge import Answer, Job, converge_and_refine

_LONGEST_WAIT = 1e13  # steps, beyond which rounding hides a potential's fall


def solve_shortest_path(model: Dynamics, job: Job, start: Floats | None = None) -> Answer:
    return converge_and_refine(model, 1.0, PotentialProof().about, job, start)


class PotentialProof:
    """Any u ≥ Tu lies above V*, and any l ≤ T_π l lies below the value of a policy π that ends.

    Take u and l to be v ± ε·w, for a potential w that falls along every pair that is nearly best.
    """

    def __init__(self) -> None:
        self.amplification = 1000.0  # about the expected steps to the end; a guess until the first proof
        self._potential: Floats | None = None  # the last that served

    def about(self, bellman: Bellman) -> "PotentialProof":
        """Turn to this model, which has the same rows as any before it."""
        self._bellman, self._model = bellman, bellman.model
        return self

    def estimate(self, step: Step, states: slice) -> Floats:
        return step.improved[states]

    def prove(self, step: Step, as_is: bool) -> Answer:
        bellman = self._bellman
        residual = bellman.width(step) + 2 * (bellman.rounding * step.size + self._model.reward_error)
        bound = self._bound(step, residual) if residual < np.inf else np.inf
        if bound < np.inf:
            self.amplification = max(1.0, bound / residual) if bound else 1.0
        else:
            self.amplification = min(1000 * self.amplification, _LONGEST_WAIT)
        return Answer(step.values, step.choice, bound)

    def _bound(self, step: Step, residual: float) -> float:
        model, potential = self._model, self._potential
        if potential is None:
            least_cost = -float(model.reward.max(where=(model.end < 1).take(model.row), initial=-np.inf))
            if 0 < least_cost < np.inf and step.size < 1e5 * least_cost:
                # Where every step costs, the values themselves are a potential.
                potential = float(model.reward.max()) + 2 * least_cost - step.values
            elif (potential := self._wait(step.choice)) is None:
                return np.inf
        near, rise, allows = None, np.empty(len(model.reward)), np.empty(len(model.reward))
        for _ in range(20):
            size = float(abs(potential).max())
            above, below = self._multiples(step, potential, size, rise, allows)
            if above <= allows.min() and below < np.inf:
                self._potential = potential
                return (above + below) * size * (1 + 16 * UNIT)
            if near is None:
                near = rise > -residual * (residual < 1e-3 * step.size)
                near[step.choice] = True
            elif (near | (above <= allows)).all():
                break
            else:
                near |= above > allows
            if (potential := self._longest_wait(near)) is None:
                break
        return np.inf

    def _multiples(
        self, step: Step, potential: Floats, size: float, rise: Floats, allows: Floats
    ) -> tuple[float, float]:
        """The least ε for u, and for l. Fills each pair's greatest advantage, and the most ε it allows."""
        bellman, model = self._bellman, self._model
        means = (row_means(model, step.values), row_means(model, potential)) if model.shared else (rise, rise)
        arguments = (
            step.values,
            step.choice,
            potential,
            *means,
            bellman.rounding,
            step.size,
            size,
            rise,
            allows,
        )
        found = over_blocks(_multiples, bellman.states, 3 * bellman.work, model, *arguments)
        return max(above for above, _ in found), max(below for _, below in found)

    def _wait(self, choice: Indices) -> Floats | None:
        """Roughly the steps that this policy takes to end, on average; None if it need not end."""
        chain, steps = PolicyChain(self._model, copy_rows=False).follow(choice), np.zeros(len(choice))
        chain.reward[:] = 1.0
        return steps if ChainSolver(len(steps), 1.0).solve(chain, 0.0, steps, 0.1) else None

    def _longest_wait(self, pairs: Flags) -> Floats | None:
        """Roughly the most steps that these pairs can take to end, on average; None if they need not end."""
        if end_components(self._model, pairs).count:
            return None
        kept = np.flatnonzero(pairs)
        bellman = Bellman(select(self._model, pair_states(self._model)[kept], kept, np.ones(len(kept))), 1.0)
        bellman.target = 0.1
        for step in islice(Adaptive().iterate(bellman, None), 200):
            if not step.size < _LONGEST_WAIT:
                break
            if bellman.width(step) <= 0.25:
                return step.values
        return None


@kernel()
def _multiples(
    model: Dynamics,
    values: Floats,
    choice: Indices,
    potential: Floats,
    mean_values: Floats,
    mean_potential: Floats,
    rounding: float,
    size: float,
    potential_size: float,
    rises: Floats,
    allows: Floats,
    lo: int,
    hi: int,
) -> tuple[float, float]:
    above, below = 0.0, 0.0
    for state in range(np.uint32(lo), np.uint32(hi)):
        for pair in range(model.first_pair[state], model.first_pair[state + 1]):
            row = model.row[pair]
            q = model.reward[pair] + (mean_values[row] if model.shared else expect_row(model, row, values))
            later = mean_potential[row] if model.shared else expect_row(model, row, potential)
            error = rounding * greatest(abs(q), size) + model.reward_error
            rise, drop = q - values[state] + error, potential[state] - later - rounding * potential_size
            rises[pair], allows[pair] = rise, np.inf
            if drop > 0:
                above = greatest(above, rise / drop)
            elif not (rise <= 0 and drop == 0):
                allows[pair] = (1 - 8 * UNIT) * rise / drop if rise <= 0 and drop < 0 else -1.0
            if pair == choice[state]:
                below = greatest(below, (values[state] - q + error) / drop) if drop > 0 else np.inf
    return above, below
