"""The gradient of a softmax policy."""

from dataclasses import dataclass

from mdpkit.planning.gradients.climb import GradientMethod, Steps
from mdpkit.planning.gradients.landscape import Landscape, Point


@dataclass(frozen=True, kw_only=True)
class SoftmaxGradient(GradientMethod):
    """Step along the gradient in the logits. Slow where visits are uneven, or the best action has grown rare.

    The adaptive step moves no logit by more than 1.
    """

    def steps(self, land: Landscape, point: Point, tol: float | None) -> Steps:
        fixed = self.fixed_step((1 - land.discount) ** 3 / (8 * land.reward_range))
        while (steepest := float(abs(gradient := point.logit_gradient(0.0)).max())) > 1e-300:
            size = fixed or 1 / steepest
            point = land.softmax(point.logits + size * gradient)
            yield point, size
