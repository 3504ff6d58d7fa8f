"""Projected gradient ascent."""

from dataclasses import dataclass
from typing import ClassVar

from mdpkit.planning.gradients.climb import GradientMethod, Steps
from mdpkit.planning.gradients.landscape import Landscape, Point
from mdpkit.planning.gradients.steps import doubling


@dataclass(frozen=True, kw_only=True)
class ProjectedGradient(GradientMethod):
    """Step along the gradient in the probabilities, then return to the nearest policy.

    No step is too long to improve every state, so the adaptive one doubles, and ends as policy iteration.
    """

    uses_logits: ClassVar[bool] = False

    def promised_count(self, land: Landscape, error: float, mismatch: float) -> float:
        pairs = land.deciding * land.most_actions
        return 64 * (land.discount or 1) * pairs * (mismatch / error) ** 2 / (1 - land.discount) ** 6

    def steps(self, land: Landscape, point: Point, tol: float | None) -> Steps:
        theory = (1 - land.discount) ** 3 / (2 * (land.discount or 1) * land.most_actions * land.reward_range)
        for size in doubling(self.fixed_step(theory), point.visits * point.advantage):
            point = land.project(point.chances + size * point.visits * land.below_top(point.advantage))
            yield point, size
