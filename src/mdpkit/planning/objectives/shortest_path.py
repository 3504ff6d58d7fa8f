"""Discount 1 where some policy ends from every state, and every endless one is worth −∞."""

from itertools import islice

import numpy as np

from mdpkit._jit import Flags, Floats
from mdpkit.model.dynamics import UNIT, Dynamics, pair_states
from mdpkit.planning.methods.adaptive import Adaptive
from mdpkit.planning.numerics.bellman import Bellman, Step
from mdpkit.planning.numerics.derived import select
from mdpkit.planning.numerics.end_components import end_components
from mdpkit.planning.numerics.expectation import pair_values, row_means
from mdpkit.planning.objectives.converge import Answer, Job, converge_and_refine


def solve_shortest_path(model: Dynamics, job: Job, start: Floats | None = None) -> Answer:
    return converge_and_refine(model, 1.0, PotentialProof, job, start)


class PotentialProof:
    """Any u ≥ Tu lies above V*, and any l ≤ T_π l lies below the value of a policy π that ends.

    Take u and l to be v ± ε·w, for a potential w that falls along every pair that is nearly best.
    """

    def __init__(self, bellman: Bellman) -> None:
        self._bellman, self._model = bellman, bellman.model
        self._owner = pair_states(bellman.model)
        self.amplification = 1000.0  # about the expected steps to the end; a guess until the first proof

    def estimate(self, step: Step, states: slice) -> Floats:
        return step.values[states]

    def prove(self, step: Step, as_is: bool) -> Answer:
        model, values = self._model, step.values
        q = pair_values(model, 1.0, values)
        advantage = q - values[self._owner]
        error = self._bellman.rounding * np.maximum(abs(q), step.size) + model.reward_error
        rise, fall = advantage + error, (error - advantage)[step.choice]
        residual = max(float(rise.max()), 0.0) + max(float(fall.max()), 0.0)
        bound = self._bound(step, rise, fall, residual)
        self.amplification = max(1.0, bound / residual) if 0 < bound < np.inf else self.amplification * 1000
        return Answer(values, step.choice, bound)

    def _bound(self, step: Step, rise: Floats, fall: Floats, residual: float) -> float:
        """`rise` bounds each pair's advantage from above, and `fall` each chosen pair's from below."""
        model = self._model
        goes_on = model.end[model.row] < 1
        least_cost = -float(model.reward.max(where=goes_on, initial=-np.inf))
        if 0 < least_cost < np.inf and step.size < 1e5 * least_cost:
            # Where every step costs, the values themselves are a potential.
            bound, _ = self._verify(
                step, float(model.reward.max()) + 2 * least_cost - step.values, rise, fall
            )
            if bound < np.inf:
                return bound
        near = rise > -residual * (residual < 1e-3 * step.size)
        near[step.choice] = True
        for _ in range(20):
            potential = self._longest_wait(near)
            if potential is None:
                break
            bound, violated = self._verify(step, potential, rise, fall)
            if not (violated & ~near).any():
                return bound
            near |= violated
        return np.inf

    def _verify(self, step: Step, potential: Floats, rise: Floats, fall: Floats) -> tuple[float, Flags]:
        """The bound that the potential proves, and the pairs for which u ≥ Tu fails."""
        model, size = self._model, float(abs(potential).max())
        drop = potential[self._owner] - row_means(model, potential)[model.row] - self._bellman.rounding * size
        falling = drop > 0
        above = float(np.divide(rise, drop, where=falling, out=np.zeros(len(drop))).max(initial=0.0))
        violated = ~falling & ~(rise <= above * drop * (1 + 8 * UNIT))
        if violated.any() or not falling[step.choice].all():
            return np.inf, violated
        below = float((fall / drop[step.choice]).max(initial=0.0))
        return (above + below) * size * (1 + 16 * UNIT), violated

    def _longest_wait(self, pairs: Flags) -> Floats | None:
        """Roughly the most steps that these pairs can take to end, on average; None if they need not end."""
        if end_components(self._model, pairs).count:
            return None
        kept = np.flatnonzero(pairs)
        bellman = Bellman(select(self._model, self._owner[kept], kept, np.ones(len(kept))), 1.0)
        bellman.target = 0.1
        for step in islice(Adaptive().iterate(bellman, None), 200):
            if bellman.width(step) <= 0.25:
                return step.values
        return None
