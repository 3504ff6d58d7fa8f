"""Descent on a regulator's gain, after Fazel, Ge, Kakade and Mesbahi (2018)."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Literal

import numpy as np

from mdpkit import progress
from mdpkit._checks import whole_number
from mdpkit._jit import Floats
from mdpkit.errors import ArgumentError, ConvergenceError
from mdpkit.planning import request
from mdpkit.planning.analysis.finding import Finding
from mdpkit.planning.gradients.regulator import Control, Regulator
from mdpkit.planning.gradients.steps import StepSize, check_step_size, halvings, secant_step

if TYPE_CHECKING:
    import polars as pl

_RELATIVE_TOLERANCE = 1e-10


@dataclass(frozen=True, kw_only=True)
class DescentMethod(ABC):
    @abstractmethod
    def steps(self, control: Control, rng: np.random.Generator) -> Iterator[Control]:
        """Yield each next iterate, until none is better."""


@dataclass(frozen=True, kw_only=True)
class GainGradient(DescentMethod):
    """K ← K − η∇C, halving η until K is stabilising and cheaper. Slow where states differ much in scale.

    The adaptive η begins from the curvature met in the last step, as Barzilai and Borwein's does.
    """

    step_size: float | Literal["adaptive"] = "adaptive"

    def __post_init__(self) -> None:
        check_step_size(self.step_size, ("adaptive",))

    def steps(self, control: Control, rng: np.random.Generator) -> Iterator[Control]:
        size = 0.5 / (_norm(control.curvature) * _norm(control.spread))
        while True:
            size = size if isinstance(self.step_size, str) else self.step_size
            if not (found := backtrack(control, control.gradient, size, lambda trial: trial.cost)):
                return
            size = secant_step(control.gain - found[0].gain, control.gradient - found[0].gradient, found[1])
            yield (control := found[0])


@dataclass(frozen=True, kw_only=True)
class NaturalGainGradient(DescentMethod):
    """K ← K − ηE, where ∇C = 2EΣ. The adaptive η is 1/‖R + BᵀPB‖, which always descends."""

    step_size: StepSize = "adaptive"

    def __post_init__(self) -> None:
        check_step_size(self.step_size)

    def steps(self, control: Control, rng: np.random.Generator) -> Iterator[Control]:
        system = control.system
        theory = (
            _norm(system.R) + _norm(system.B) ** 2 * control.cost / np.linalg.eigvalsh(system.covariance)[0]
        )
        while True:
            steepness = _norm(control.curvature) if self.step_size == "adaptive" else theory
            size = 1 / steepness if isinstance(self.step_size, str) else self.step_size
            if not (found := backtrack(control, control.natural, size, lambda trial: trial.cost)):
                return
            yield (control := found[0])


@dataclass(frozen=True, kw_only=True)
class GaussNewton(DescentMethod):
    """K ← K − (R + BᵀPB)⁻¹E, which is policy iteration and converges quadratically."""

    def steps(self, control: Control, rng: np.random.Generator) -> Iterator[Control]:
        while found := backtrack(
            control,
            np.linalg.solve(control.curvature, control.natural).astype(float),
            1.0,
            lambda trial: trial.cost,
        ):
            yield (control := found[0])


def _norm(matrix: Floats) -> float:
    return float(np.linalg.norm(matrix, 2))


def backtrack(
    control: Control, direction: Floats, size: float, cost: Callable[[Control], float]
) -> tuple[Control, float] | None:
    """The first of ever shorter steps against `direction` that is cheaper, with its size."""
    now = cost(control)
    for shorter in halvings(size):
        if cost(trial := Control(control.system, control.gain - shorter * direction)) < now:
            return trial, shorter
    return None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Descent(Finding):
    """Every iterate of a descent, from the initial gain on, judged by the exact model."""

    regulator: Regulator
    method: DescentMethod
    gains: Floats  # [iterations + 1, controls, states]
    costs: Floats
    gaps: Floats  # each cost less that of the Riccati solution

    @property
    def gain(self) -> Floats:
        return np.asarray(self.gains[-1])

    @property
    def cost(self) -> float:
        return float(self.costs[-1])

    @property
    def gap(self) -> float:
        return float(self.gaps[-1])

    @property
    def best_cost(self) -> float:
        return self.regulator.best_cost

    @property
    def iterations(self) -> int:
        return len(self.costs) - 1

    def to_frame(self) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame({"iteration": np.arange(len(self.costs)), "cost": self.costs, "gap": self.gaps})

    def __repr__(self) -> str:
        return (
            f"Descent(cost={self.cost:.10g}, gap={self.gap:.2g}, {self.iterations:,} iterations, "
            f"{type(self.method).__name__})"
        )


def descend(
    first: Control,
    method: DescentMethod | None,
    tol: float | None,
    iterations: int | None,
    max_iterations: int,
    seed: int,
) -> Descent:
    method = GaussNewton() if method is None else method
    if not isinstance(method, DescentMethod):
        raise ArgumentError(
            f"{method!r} is no method for a regulator. Use mk.GainGradient(), mk.NaturalGainGradient(), "
            "mk.GaussNewton() or mk.RolloutGradient()."
        )
    tol, iterations = request.check_stop(tol, iterations)
    goal = tol or _RELATIVE_TOLERANCE * (first.system.best_cost or first.cost)
    limit = whole_number(max_iterations, "max_iterations")
    if iterations is not None:
        goal, limit = -1.0, iterations
    path = [(first.gain, first.cost, first.gap)]
    steps = islice(method.steps(first, np.random.default_rng(whole_number(seed, "seed", least=0))), limit)
    while path[-1][2] > goal and (control := next(steps, None)):
        path.append((control.gain, control.cost, control.gap))
        progress.report("Iteration {:,}: cost {:.2g} above the least", len(path) - 1, path[-1][2])
    if iterations is not None:
        path += path[-1:] * (limit + 1 - len(path))  # a method that can go no further stays where it is
    gains, costs, gaps = map(np.array, zip(*path, strict=True))
    descent = Descent(regulator=first.system, method=method, gains=gains, costs=costs, gaps=gaps)
    if iterations is None and descent.gap > goal:
        fix = (
            ". Raise max_iterations or tol"
            if descent.iterations == limit
            else ", and no step helps. Raise tol"
        )
        raise ConvergenceError(
            f"After {descent.iterations:,} iterations the cost is {descent.gap:.3g} above the least{fix}, "
            "or use mk.GaussNewton(). The error's `partial` holds the result.",
            descent,
        )
    return descent
