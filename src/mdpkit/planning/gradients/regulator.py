"""The linear quadratic regulator, on which policy gradients provably find the optimum."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from mdpkit._blas import one_blas_thread
from mdpkit._frozen import frozen
from mdpkit._jit import Floats
from mdpkit.errors import ArgumentError, ModelError, PolicyError
from mdpkit.files.archive import Saveable
from mdpkit.model.validate import numbers

if TYPE_CHECKING:
    from mdpkit.planning.gradients.descent import Descent, DescentMethod

_ROUNDING = 1e-12
_UNTHREADED_STATES = 40  # up to which BLAS uses one thread by itself


class Regulator(Saveable):
    """Dynamics x′ = Ax + Bu, control u = −Kx, and the cost Σ xᵀQx + uᵀRu from a first x of mean 0.

    `covariance` is that of the first x, by default the identity. A number stands for that multiple of the
    identity, and a vector B for one control.
    """

    def __init__(
        self, A: ArrayLike, B: ArrayLike, Q: ArrayLike = 1, R: ArrayLike = 1, *, covariance: ArrayLike = 1
    ) -> None:
        self.A, moves = np.atleast_2d(_finite(A, "A")), _finite(B, "B")
        self.B = moves.reshape(-1, 1) if moves.ndim < 2 else moves
        size = len(self.A)
        if self.A.shape != (size, size) or self.B.ndim != 2 or len(self.B) != size or not self.B.size:
            raise ModelError(
                f"A has shape {self.A.shape} and B {self.B.shape}. A must be square, and B have as many rows."
            )
        self.Q = _weights(Q, "Q", size, definite=False)
        self.R = _weights(R, "R", self.B.shape[1], definite=True)
        self.covariance = _weights(covariance, "covariance", size, definite=True)

    def cost(self, gain: ArrayLike) -> float:
        """The expected total cost of the gain K. It is infinite unless A − BK is stable."""
        return Control(self, self.as_gain(gain)).cost

    def gradient(self, gain: ArrayLike) -> Floats:
        """The gradient of the cost in K."""
        return self.stabilising(gain).gradient

    @property
    def best_gain(self) -> Floats:
        """From the Riccati equation."""
        return self.best.gain

    @property
    def best_cost(self) -> float:
        return self.best.cost

    @cached_property
    def best(self) -> "Control":
        try:
            riccati = linalg.solve_discrete_are(self.A, self.B, self.Q, self.R)
            gain = np.linalg.solve(self.R + self.B.T @ riccati @ self.B, self.B.T @ riccati @ self.A)
            return self.stabilising(gain)
        except (ValueError, np.linalg.LinAlgError):
            raise ModelError(
                "No stabilising gain is best: B cannot steer a mode of A that does not decay, or Q puts no "
                "cost on one that neither decays nor grows. Change B or Q."
            ) from None

    def descend(
        self,
        method: "DescentMethod | None" = None,
        *,
        initial: ArrayLike | None = None,
        tol: float | None = None,
        iterations: int | None = None,
        max_iterations: int = 100_000,
        seed: int = 0,
    ) -> "Descent":
        """Improve a stabilising gain, by default 0, until its cost is within `tol` of the least.

        The default `tol` is 1e-10 of the cost. With `iterations`, the method runs that many instead.
        """
        from mdpkit.planning.gradients.descent import descend

        # NumPy and SciPy each have a pool of BLAS threads, and one spins while the other works.
        with one_blas_thread() if len(self.A) > _UNTHREADED_STATES else nullcontext():
            first = self.stabilising(np.zeros(self.B.T.shape) if initial is None else initial)
            return descend(first, method, tol, iterations, max_iterations, seed)

    def as_gain(self, gain: ArrayLike) -> Floats:
        matrix = np.atleast_2d(_finite(gain, "The gain"))
        if matrix.shape != self.B.T.shape:
            raise ArgumentError(
                f"The gain has shape {matrix.shape}, not {self.B.T.shape}: controls × states."
            )
        return matrix

    def stabilising(self, gain: ArrayLike) -> "Control":
        control = Control(self, self.as_gain(gain))
        if not control.radius < 1:
            raise PolicyError(
                f"This gain has an infinite cost: A − BK has spectral radius {control.radius:.6g}. "
                "Give a gain K for which that is below 1."
            )
        return control

    def to_stored(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("A", "B", "Q", "R", "covariance")}

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        return cls(**fields)

    def __repr__(self) -> str:
        return f"Regulator(states={len(self.A)}, controls={self.B.shape[1]})"


@dataclass(frozen=True, eq=False)
class Control:
    """One gain, with what follows from it. All but `radius` and `cost` need it to be stabilising."""

    system: Regulator
    gain: Floats

    @cached_property
    def loop(self) -> Floats:
        return self.system.A - self.system.B @ self.gain

    @cached_property
    def radius(self) -> float:
        return float(abs(np.linalg.eigvals(self.loop)).max()) if np.isfinite(self.loop).all() else np.inf

    @cached_property
    def cost_to_go(self) -> Floats:
        """P = Q + KᵀRK + FᵀPF."""
        each_step = self.system.Q + self.gain.T @ self.system.R @ self.gain
        return np.asarray(linalg.solve_discrete_lyapunov(self.loop.T, each_step))

    @cached_property
    def spread(self) -> Floats:
        """Σ = Σ₀ + FΣFᵀ, the sum over time of the state's covariance."""
        return np.asarray(linalg.solve_discrete_lyapunov(self.loop, self.system.covariance))

    @cached_property
    def cost(self) -> float:
        return float(np.trace(self.cost_to_go @ self.system.covariance)) if self.radius < 1 else np.inf

    @cached_property
    def curvature(self) -> Floats:
        """G = R + BᵀPB."""
        return self.system.R + self.system.B.T @ self.cost_to_go @ self.system.B

    @cached_property
    def natural(self) -> Floats:
        """E = GK − BᵀPA."""
        return self.curvature @ self.gain - self.system.B.T @ self.cost_to_go @ self.system.A

    @property
    def gradient(self) -> Floats:
        return 2 * self.natural @ self.spread

    @property
    def gap(self) -> float:
        """The cost above the least, in a form that loses no digits to the size of either."""
        if not self.radius < 1:
            return np.inf
        off = self.gain - self.system.best.gain
        return float(np.trace(self.spread @ off.T @ self.system.best.curvature @ off))


def _finite(given: ArrayLike, name: str) -> Floats:
    matrix = np.array(numbers(given, name))
    if not np.isfinite(matrix).all():
        raise ArgumentError(f"{name} holds {matrix[~np.isfinite(matrix)].flat[0]}; it must be finite.")
    return frozen(matrix)


def _weights(given: ArrayLike, name: str, size: int, *, definite: bool) -> Floats:
    matrix = _finite(given, name)
    matrix = matrix * np.eye(size) if matrix.ndim == 0 else matrix
    if matrix.shape != (size, size):
        raise ModelError(f"{name} has shape {matrix.shape}; it must be a number, or {size} × {size}.")
    noise = _ROUNDING * abs(matrix).max()
    if abs(matrix - matrix.T).max() > noise:
        raise ModelError(f"{name} is not symmetric. Give ({name} + {name}ᵀ)/2, if that is what is meant.")
    least = np.linalg.eigvalsh(matrix)[0]
    if least <= 0 if definite else least < -noise:
        kind = "definite" if definite else "semidefinite"
        raise ModelError(f"{name} has the eigenvalue {least:.6g}; it must be positive {kind}.")
    return frozen((matrix + matrix.T) / 2)
