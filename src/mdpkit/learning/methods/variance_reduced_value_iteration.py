"""Variance-reduced value iteration, of Sidford, Wang, Wu, Yang and Ye (2018)."""

import math
from dataclasses import dataclass

import numpy as np

from mdpkit._jit import Floats, jitable
from mdpkit.learning.variance_reduction import (
    Effort,
    Round,
    Tables,
    VarianceReduction,
    practical_anchor_sweeps,
)


@jitable()
def back_up(tables: Tables, iteration: int) -> None:
    for state in range(len(tables.values) - 1):
        pairs, best = range(tables.first_pair[state], tables.first_pair[state + 1]), -np.inf
        for pair in pairs:
            best = max(best, tables.base[pair] + tables.discount * tables.sums[0, pair])
        # The paper's values only rise, which keeps them below those of their own policy.
        if best > tables.values[state] or not tables.paper:
            tables.values[state] = best
            for pair in pairs:
                tables.q[pair] = tables.base[pair] + tables.discount * tables.sums[0, pair]


@dataclass(frozen=True, kw_only=True)
class VarianceReducedValueIteration(VarianceReduction):
    """Value iteration on samples, which never stores a transition.

    Where the transitions seen would fit in memory, `ModelBased` needs fewer samples.
    """

    revise = back_up

    def effort(self, round: Round) -> Effort:
        if self.constants == "practical":
            return Effort(practical_anchor_sweeps(round), 3 * round.reach, 8 * round.reach)
        iterations = math.ceil(round.reach * math.log(4 * round.reach / round.error))
        return Effort(
            64 * round.log * round.reach**3 / min(round.error, 1) ** 2,
            iterations,
            128 * (round.log + math.log(iterations / 4)) * round.reach**2,
        )

    def caution(self, round: Round, variance: Floats, spread: float) -> Floats | float:
        if self.constants == "practical":
            return 0.0
        x = round.log / self.effort(round).anchor_sweeps
        margin = (
            np.sqrt(2 * x * variance) + (4 * x**0.75 + 2 * x / 3) * spread + round.error / round.reach / 8
        )
        return np.asarray(margin)
