"""Means over seeds, with their intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from mdpkit._jit import Floats, Ints
from mdpkit.learning.curve import Curve


class Interval(NamedTuple):
    """NaN is unmeasured. One seed, or an infinite mean, has no ends."""

    mean: float
    low: float
    high: float


class Band(NamedTuple):
    """A mean curve. Each point's interval holds by itself, not all at once."""

    steps: Ints
    mean: Floats
    low: Floats
    high: Floats


def _student(values: Floats, confidence: float, least: float) -> tuple[Floats, Floats, Floats]:
    """For each column of seeds × points."""
    count = len(values)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = values.sum(axis=0) / np.float64(count)
        variance = ((values - mean) ** 2).sum(axis=0) / np.float64(count * (count - 1))
        reach = stdtrit(count - 1, (1 + confidence) / 2) * np.sqrt(variance)
        return mean, np.maximum(mean - reach, least), mean + reach


def interval_of(values: Sequence[float | None], confidence: float, least: float = -np.inf) -> Interval:
    column = np.array(values, np.float64).reshape(-1, 1)
    return Interval(*(float(part[0]) for part in _student(column, confidence, least)))


def band_of(curves: Sequence[Curve], measure: str, confidence: float, least: float = -np.inf) -> Band:
    """At the steps of the shortest run. Each run gives its latest figure, so every point has all seeds."""
    steps = min((curve.steps for curve in curves), key=lambda steps: steps[-1], default=np.zeros(0, np.int64))
    values, fresh = np.empty((len(curves), len(steps))), np.zeros(len(steps), np.bool_)
    for row, curve in zip(values, curves, strict=True):
        figures = getattr(curve, measure)
        known = ~np.isnan(figures)
        latest = np.searchsorted(curve.steps[known], steps, side="right")
        row[:] = np.append(np.nan, figures[known])[latest]
        fresh |= np.diff(latest, prepend=0) > 0
    kept = fresh & ~np.isnan(values).any(axis=0)
    return Band(steps[kept], *_student(values[:, kept], confidence, least))
