"""Features that are placed where the logged states lie, in any number of dimensions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mdpkit._jit import Floats
from mdpkit.errors import ArgumentError
from mdpkit.experience.features import Domain, Features, Rows
from mdpkit.files.storable import storable
from mdpkit.model.validate import numbers

_MOST_BUMPS = 64
_ROWS_A_BUMP = 40
_SAMPLE = 5000


@storable
@dataclass(frozen=True, eq=False)
class Bumps(Features):
    """The standardised state, and Gaussian bumps around cluster centres that are scaled to sum to 1."""

    mean: Floats  # [parts]
    scale: Floats  # [parts]
    centres: Floats  # [bumps, parts]
    width: float

    @classmethod
    def among(cls, points: Floats, actions: int) -> "Bumps":
        rng, count = (
            np.random.default_rng(0),
            min(max(len(points) // (_ROWS_A_BUMP * actions), 1), _MOST_BUMPS),
        )
        mean, scale = points.mean(axis=0), points.std(axis=0)
        scale[scale <= 1e-12 * abs(mean)] = 1.0
        sample = (points[rng.permutation(len(points))[:_SAMPLE]] - mean) / scale
        centres = sample[:count].copy()
        for _ in range(10):  # k-means
            nearest = _distances(sample, centres).argmin(axis=1)[:, None] == np.arange(count)
            centres = (nearest.T @ sample + centres) / (nearest.sum(axis=0) + 1)[:, None]
        gaps = np.sort(_distances(centres, centres), axis=1)[:, min(1, count - 1)]
        return cls(mean, scale, centres, float(np.median(gaps)) or 1.0)

    @property
    def size(self) -> int:
        return len(self.centres) + len(self.mean)

    def settle(self, domain: Domain) -> Self:
        return self

    def at(self, points: Floats) -> Floats:
        standard = (points - self.mean) / self.scale
        bumps = _distances(standard, self.centres)
        bumps -= bumps.min(axis=1, keepdims=True)
        bumps = np.exp(np.maximum(bumps / -self.width, -60, out=bumps), out=bumps)
        return np.hstack([bumps / bumps.sum(axis=1, keepdims=True), standard])

    def encode(self, states: Sequence[Any], actions: Sequence[Any] | None = None) -> Rows:
        points = numbers(states, "A state").reshape(len(states), -1)
        if points.shape[1] != len(self.mean):
            raise ArgumentError(f"A state must be {len(self.mean)} numbers, as in the logs.")
        return Rows(np.tile(np.arange(self.size, dtype=np.uint32), (len(points), 1)), self.at(points))


def _distances(points: Floats, centres: Floats) -> Floats:
    """Squared, shaped [points, centres]."""
    squares: Floats = (points**2).sum(axis=1)[:, None] - 2 * points @ centres.T + (centres**2).sum(axis=1)
    return squares.clip(min=0)
