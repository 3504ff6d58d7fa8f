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
_CACHED_POINTS = 512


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
        features, count = np.empty((self.size, len(points))), len(self.centres)
        heights = (self.centres**2).sum(axis=1, keepdims=True) / self.width
        for first in range(0, len(points), _CACHED_POINTS):
            some = slice(first, first + _CACHED_POINTS)
            features[count:, some] = (standard := (points[some] - self.mean) / self.scale).T
            # Only differences between the distances count, so the point's own length drops out.
            bumps = (2 / self.width * self.centres) @ standard.T - heights
            bumps -= bumps.max(axis=0)
            np.exp(np.maximum(bumps, -60, out=bumps), out=bumps)
            np.multiply(bumps, 1 / bumps.sum(axis=0), out=features[:count, some])
        return features.T

    def encode(self, states: Sequence[Any], actions: Sequence[Any] | None = None) -> Rows:
        points = numbers(states, "A state").reshape(len(states), -1)
        if points.shape[1] != len(self.mean):
            raise ArgumentError(f"A state must be {len(self.mean)} numbers, as in the logs.")
        return Rows(np.tile(np.arange(self.size, dtype=np.uint32), (len(points), 1)), self.at(points))


def _distances(points: Floats, centres: Floats) -> Floats:
    """Squared, shaped [points, centres]."""
    squares: Floats = (points**2).sum(axis=1)[:, None] - 2 * points @ centres.T + (centres**2).sum(axis=1)
    return squares.clip(min=0)
