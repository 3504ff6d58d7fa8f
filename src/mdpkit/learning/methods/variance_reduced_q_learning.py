"""Variance-reduced Q-learning, of Wainwright (2019)."""

import math
from dataclasses import dataclass

import numpy as np

from mdpkit._jit import jitable
from mdpkit.learning.variance_reduction import (
    Effort,
    Round,
    Tables,
    VarianceReduction,
    practical_anchor_sweeps,
)


@jitable()
def step_towards_backup(tables: Tables, iteration: int) -> None:
    step_size = 1 / (1 + (1 - tables.discount) * iteration)
    for state in range(len(tables.values) - 1):
        best = -np.inf
        for pair in range(tables.first_pair[state], tables.first_pair[state + 1]):
            target = tables.base[pair] + tables.discount * tables.sums[0, pair]
            tables.q[pair] += step_size * (target - tables.q[pair])
            best = max(best, tables.q[pair])
        tables.values[state] = best


@dataclass(frozen=True, kw_only=True)
class VarianceReducedQLearning(VarianceReduction):
    """Q-learning on one sample of every pair at a time, which never stores a transition.

    Where the transitions seen would fit in memory, `ModelBased` needs fewer samples.
    """

    revise = step_towards_backup

    def effort(self, round: Round) -> Effort:
        if self.constants == "practical":
            return Effort(practical_anchor_sweeps(round), 24 * round.reach**2, 1)
        # The paper leaves both of its constants open. They are 1 here.
        log, reach = round.log, round.reach
        return Effort(4**round.number * log * reach**2, (log + math.log(reach)) * reach**3, 1)
