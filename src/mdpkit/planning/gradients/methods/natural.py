"""The natural policy gradient."""

from dataclasses import dataclass

import numpy as np

from mdpkit.planning.gradients.climb import GradientMethod, Steps
from mdpkit.planning.gradients.landscape import Landscape, Point
from mdpkit.planning.gradients.steps import doubling


@dataclass(frozen=True, kw_only=True)
class NaturalGradient(GradientMethod):
    """Add the advantages to the logits. Its rate depends on neither the number of states nor `restart`.

    The adaptive step doubles, which makes the error fall geometrically.
    """

    def promised_count(self, land: Landscape, error: float, mismatch: float) -> float:
        return 2 / ((1 - land.discount) ** 2 * error)

    def steps(self, land: Landscape, point: Point, tol: float | None) -> Steps:
        # Any step is covered by the theorem; from this one on, its bound is 2/((1 − γ)²·T).
        theory = (1 - land.discount) ** 2 * np.log(max(land.most_actions, 2)) / land.reward_range
        for size in doubling(self.fixed_step(float(theory)), point.advantage / (1 - land.discount)):
            point = land.softmax(point.logits + size / (1 - land.discount) * point.advantage)
            yield point, size
