"""The softmax gradient with a log barrier."""

from dataclasses import dataclass

import numpy as np

from mdpkit._checks import positive
from mdpkit._jit import Floats
from mdpkit.errors import ArgumentError
from mdpkit.planning.gradients.climb import GradientMethod, Steps
from mdpkit.planning.gradients.exact import mismatch_coefficient
from mdpkit.planning.gradients.landscape import Landscape, Point
from mdpkit.planning.gradients.steps import halvings, secant_step


@dataclass(frozen=True, kw_only=True)
class LogBarrierGradient(GradientMethod):
    """The softmax gradient, with `barrier` times the mean log-probability added so that no action grows rare.

    A fixed barrier keeps the policy short of the best. By default it is halved whenever the gradient is
    small beside it; with the theorem's step size, it is the theorem's for `tol`.
    """

    barrier: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.barrier is not None:
            positive(self.barrier, "barrier")

    def steps(self, land: Landscape, point: Point, tol: float | None) -> Steps:
        barrier = self.barrier or (self._theorems_barrier(land, tol) if self.step_size == "theory" else None)
        pairs = land.deciding * land.most_actions
        weight = barrier or pairs * float(abs(point.logit_gradient(0.0)).max())
        smoothness = 8 * land.reward_range / (1 - land.discount) ** 3 + 2 * weight / land.deciding
        fixed, size = self.fixed_step(1 / smoothness), np.inf
        while weight > 1e-200:
            gradient = point.logit_gradient(weight)
            steepest = float(abs(gradient).max())
            if barrier is None and (gradient <= weight / (2 * land.deciding) * land.uniform).all():
                weight, size = weight / 2, 2 * size
                continue
            if fixed:
                size, point = fixed, land.softmax(point.logits + fixed * gradient)
                yield point, size
            elif steepest and (found := _search(land, point, gradient, weight, min(size, 1 / steepest))):
                point, size = found
                yield point, size
                size = secant_step(size * gradient, gradient - point.logit_gradient(weight), size)
            else:
                return

    def promised_count(self, land: Landscape, error: float, mismatch: float) -> float:
        return 320 * (land.deciding * land.most_actions * mismatch / error) ** 2 / (1 - land.discount) ** 6

    def _theorems_barrier(self, land: Landscape, tol: float | None) -> float:
        if tol is None:
            raise ArgumentError("The theorem's barrier depends on the accuracy. Give tol=, or set barrier.")
        mismatch = mismatch_coefficient(land.mdp, restart=land.restart, discount=land.discount)
        if mismatch == np.inf:
            raise ArgumentError("The theorem needs a restart that covers the best policy's states.")
        return tol * (1 - land.discount) / (2 * mismatch or 1.0)


def _search(
    land: Landscape, point: Point, gradient: Floats, barrier: float, longest: float
) -> tuple[Point, float] | None:
    """Halve the step until it gains a fair part of what the gradient promises."""
    for size in halvings(longest):
        trial = land.softmax(point.logits + size * gradient)
        spread = barrier / land.deciding * float(land.uniform @ (trial.logits - point.logits))
        if trial.gain_over(point) + spread >= 0.3 * size * float(gradient @ gradient):
            return trial, size
    return None
