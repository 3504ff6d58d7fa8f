"""Measures a run against the true model."""

import math
from functools import cached_property

import numpy as np

from mdpkit._jit import Floats
from mdpkit.experience.fitting import exactly
from mdpkit.learning.method import Learner, Visits
from mdpkit.model.mdp import MDP
from mdpkit.model.objective import Objective
from mdpkit.model.policy import Policy, TablePolicy
from mdpkit.planning.evaluate import evaluate
from mdpkit.planning.lookups import start_mean
from mdpkit.planning.results import Evaluation, Solution
from mdpkit.planning.solve import solve

# In transitions × steps: what is cheap to evaluate at every checkpoint, what is so each time the steps have
# doubled, and what is cheap to solve once.
_TINY_MODEL, _SMALL_MODEL, _MODEST_MODEL = 3000, 50_000, 2_000_000
_STEPS_A_TRANSITION = 10


class Judge:
    def __init__(self, mdp: MDP, objective: Objective) -> None:
        self._mdp, self._objective = mdp, objective
        self._size = (len(mdp.dynamics.successor) + len(mdp.pair_action)) * (objective.horizon or 1)
        self._last: Evaluation | None = None

    @cached_property
    def optimum(self) -> Solution:
        return exactly(solve, self._objective, self._mdp)

    def evaluation(self, policy: Policy) -> Evaluation:
        last = self._last
        if last is None or not _same_choices(last.policy, policy):
            last = exactly(evaluate, self._objective, self._mdp, policy)
        self._last = last
        return last

    def loss(self, policy: Policy) -> float:
        """From the start, or in the worst state if the model has none."""
        lost = self.optimum.losses_of(self.evaluation(policy))
        loss = float(lost.max()) if (mean := start_mean(self._mdp, lost)) is None else mean
        return loss if loss > self.optimum.error_bound + self.evaluation(policy).error_bound else 0.0

    def regret(self, visits: Visits) -> float:
        """Each action taken is charged what it gives up, V* − Q*."""
        taken = visits.times > 0
        return float(self._gaps[:, visits.pair][taken] @ visits.times[taken])

    @cached_property
    def _gaps(self) -> Floats:
        optimum, steps = self.optimum, self._objective.horizon or 1
        best = optimum.step_values[:steps, self._mdp.pair_state]
        q = np.array([optimum.pair_q(step) for step in range(steps)])
        with np.errstate(invalid="ignore"):
            gaps = self._mdp.sign * (best - q)
        return np.where(gaps > 2 * optimum.error_bound, gaps, 0.0)

    def measure(self, learner: Learner, steps_since: int, last: bool) -> tuple[float, float]:
        """The loss and the regret, or NaN where they would cost more than the steps since the last did."""
        cheap = _SMALL_MODEL if last or 2 * steps_since >= learner.tally.steps else _TINY_MODEL
        affordable = self._size <= max(cheap, steps_since // _STEPS_A_TRANSITION)
        visits = learner.visits() if affordable or self._size <= _MODEST_MODEL else None
        loss = self.loss(learner.policy()) if affordable else math.nan
        return loss, math.nan if visits is None else self.regret(visits)


def _same_choices(known: TablePolicy, policy: Policy) -> bool:
    table = getattr(policy, "table", None)
    return isinstance(table, np.ndarray) and not known.stochastic and np.array_equal(known.table, table)
