"""Descent on a regulator's gain that only ever runs the system."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from mdpkit._checks import positive, whole_number
from mdpkit._jit import Floats, kernel
from mdpkit.errors import ArgumentError
from mdpkit.planning.gradients.descent import DescentMethod, backtrack
from mdpkit.planning.gradients.regulator import Control, Regulator

_FADED = 1e-14  # of the state's first squared size
_EXPLODED = 1e30
_PATIENCE = 5  # estimates in a row that find no cheaper gain


@dataclass(frozen=True, kw_only=True)
class RolloutGradient(DescentMethod):
    """Estimate the gradient from `rollouts` runs with gains K ± U, for random U of norm `radius`.

    The two runs of a pair share their first state, so the noise fades near the optimum. `natural` divides by
    the states' measured spread. A run lasts until its state fades, and counts as unstable after `length`
    steps. By default the radius is a ten-thousandth of the gain's norm.
    """

    rollouts: int = 200
    radius: float | None = None
    length: int = 100_000
    natural: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "rollouts", whole_number(self.rollouts, "rollouts", least=2))
        object.__setattr__(self, "length", whole_number(self.length, "length"))
        if self.radius is not None:
            positive(self.radius, "radius")

    def steps(self, control: Control, rng: np.random.Generator) -> Iterator[Control]:
        system, size, failures = control.system, 0.0, 0
        while failures < _PATIENCE:
            starts = rng.multivariate_normal(np.zeros(len(system.A)), system.covariance, self.rollouts // 2)
            direction = self.estimate(control, starts, rng)
            if not direction.any():
                return
            size = size or 0.1 * _norm(control.gain) / _norm(direction)
            found = backtrack(control, direction, 2 * size, partial(self._mean_cost, starts))
            control, size = found or (control, size)
            failures = 0 if found else failures + 1
            yield control

    def estimate(self, control: Control, starts: Floats, rng: np.random.Generator) -> Floats:
        radius = self.radius or 1e-4 * _norm(control.gain)
        nudges = rng.standard_normal((len(starts), *control.gain.shape))
        nudges *= radius / np.linalg.norm(nudges, axis=(1, 2), keepdims=True)
        up, spread = self._run(control.system, control.gain + nudges, starts)
        down, _ = self._run(control.system, control.gain - nudges, starts)
        if not np.isfinite(up + down).all():
            raise ArgumentError(
                f"A run within radius {radius:.3g} of the gain had not settled after {self.length:,} steps. "
                "Lower radius, or raise length."
            )
        gradient = control.gain.size / (2 * radius**2 * len(starts)) * np.tensordot(up - down, nudges, 1)
        return np.asarray(gradient @ np.linalg.pinv(spread, hermitian=True) if self.natural else gradient)

    def _mean_cost(self, starts: Floats, control: Control) -> float:
        return float(
            self._run(control.system, np.repeat(control.gain[None], len(starts), 0), starts)[0].mean()
        )

    def _run(self, system: Regulator, gains: Floats, starts: Floats) -> tuple[Floats, Floats]:
        """Each run's cost, and the mean of Σ x·xᵀ."""
        loops, weights = system.A - system.B @ gains, system.Q + gains.mT @ system.R @ gains
        costs, spread = np.zeros(len(starts)), np.zeros(system.A.shape)
        _roll_out(loops, weights, starts.copy(), np.empty(len(spread)), self.length, costs, spread)
        return costs, spread / len(starts)


def _norm(matrix: Floats) -> float:
    return float(np.linalg.norm(matrix)) or 1.0


@kernel(reorder=True)
def _roll_out(
    loops: Floats, weights: Floats, states: Floats, after: Floats, length: int, costs: Floats, spread: Floats
) -> None:
    """Stops at the first run that does not settle, giving it an infinite cost."""
    for run in range(len(costs)):
        x, first, size = states[run], 0.0, 0.0
        for step in range(length):
            size = 0.0
            for i in range(len(x)):
                moved, weighted = 0.0, 0.0
                for j in range(len(x)):
                    moved += loops[run, i, j] * x[j]
                    weighted += weights[run, i, j] * x[j]
                    spread[i, j] += x[i] * x[j]
                costs[run] += x[i] * weighted
                after[i], size = moved, size + moved * moved
                first += x[i] * x[i] if step == 0 else 0.0
            for i in range(len(x)):
                x[i] = after[i]
            if not _FADED * first < size < _EXPLODED * first:
                break
        if not size <= _FADED * first:
            costs[run] = np.inf
            return
