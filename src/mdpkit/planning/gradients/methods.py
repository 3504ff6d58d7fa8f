"""The four exact policy gradients of Agarwal, Kakade, Lee and Mahajan (2021), as methods of `solve`.

Their theorems assume rewards from 0 to 1, so a step size from "theory" is divided by the rewards' range.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import ClassVar

import numpy as np

from mdpkit._checks import positive
from mdpkit._jit import Floats
from mdpkit.errors import ArgumentError
from mdpkit.planning.gradients.climb import GradientMethod, Steps
from mdpkit.planning.gradients.exact import mismatch_coefficient
from mdpkit.planning.gradients.landscape import Landscape, Point
from mdpkit.planning.gradients.steps import halvings, secant_step

_DOUBLINGS = 400  # of an adaptive step; beyond that it could overflow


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
        for size in _doubling(self.fixed_step(theory), point.visits * point.advantage):
            point = land.project(point.chances + size * point.visits * land.below_top(point.advantage))
            yield point, size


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
        for size in _doubling(self.fixed_step(float(theory)), point.advantage / (1 - land.discount)):
            point = land.softmax(point.logits + size / (1 - land.discount) * point.advantage)
            yield point, size


@dataclass(frozen=True, kw_only=True)
class SoftmaxGradient(GradientMethod):
    """Step along the gradient in the logits. Slow where visits are uneven, or the best action has grown rare.

    The adaptive step moves no logit by more than 1.
    """

    def steps(self, land: Landscape, point: Point, tol: float | None) -> Steps:
        fixed = self.fixed_step((1 - land.discount) ** 3 / (8 * land.reward_range))
        while (steepest := float(abs(gradient := _logit_gradient(land, point, 0.0)).max())) > 1e-300:
            size = fixed or 1 / steepest
            point = land.softmax(point.logits + size * gradient)
            yield point, size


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
        weight = barrier or pairs * float(abs(_logit_gradient(land, point, 0.0)).max())
        smoothness = 8 * land.reward_range / (1 - land.discount) ** 3 + 2 * weight / land.deciding
        fixed, size = self.fixed_step(1 / smoothness), np.inf
        while weight > 1e-200:
            gradient = _logit_gradient(land, point, weight)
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
                size = secant_step(size * gradient, gradient - _logit_gradient(land, point, weight), size)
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


def _doubling(fixed: float | None, direction: Floats) -> Iterator[float]:
    """The fixed step for ever; or steps that begin by moving no entry more than 1, and double."""
    if fixed:
        yield from repeat(fixed)
    first = 1 / max(float(abs(direction).max()), 1e-100)
    for count in range(_DOUBLINGS):
        yield first * 2.0**count


def _logit_gradient(land: Landscape, point: Point, barrier: float) -> Floats:
    gradient = point.visits * point.chances * point.advantage
    return gradient + barrier / land.deciding * (land.uniform - point.chances) if barrier else gradient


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
