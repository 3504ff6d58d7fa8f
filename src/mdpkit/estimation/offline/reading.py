"""An estimate with its sources of error, and the interval that they make."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from mdpkit._jit import Floats

Interval = tuple[float, float]


@dataclass(frozen=True)
class Reading:
    value: float
    influence: Floats  # [episodes] each one's share of the sampling error; they sum to 0
    variance: float
    freedom: float  # the degrees of freedom of the variance
    jumps: Interval = (0.0, 0.0)  # how far one more rare event would move the value, down and up
    bias: Interval = (0.0, 0.0)  # how far the truth may lie below and above, however many episodes there are
    stretch: Interval = (1.0, 1.0)  # of the sampling error, below and above
    grain: float = 0.0  # the weight of one step's reward in the value
    sure: Interval | None = None  # an interval that stands in for all of the above

    def interval(self, level: float) -> Interval:
        if self.sure is not None:
            return min(self.sure[0], self.value), max(self.sure[1], self.value)
        below, above = self.reach(level)
        return self.value - below - self.bias[0], self.value + above + self.bias[1]

    def reach(self, level: float) -> Interval:
        """The sampling error below and above.

        As in Wilson's interval, the variance is taken at the end of the interval: where rare events drive the
        value, a sample with too few of them also understates its own spread.
        """
        if self.freedom <= 0:
            return math.inf, math.inf
        square = float(stdtrit(self.freedom, (1 + level) / 2)) ** 2
        leans = square * np.array(self.jumps) / 2
        below, above = (leans + np.sqrt(square * self.variance + leans**2)) * self.stretch
        return float(below), float(above)

    def with_surprises(self, below: float, above: float) -> "Reading":
        """Allow that a step now and then pays this much less or more than any that was logged."""
        return replace(
            self, jumps=(max(self.jumps[0], self.grain * below), max(self.jumps[1], self.grain * above))
        )

    def minus(self, other: "Reading", level: float) -> "Reading":
        """The difference between two readings of the same episodes, whose errors partly cancel."""
        value, influence = self.value - other.value, self.influence - other.influence
        if self.sure is not None or other.sure is not None:
            ours, theirs = self.interval(level), other.interval(level)
            return replace(self, value=value, sure=(ours[0] - theirs[1], ours[1] - theirs[0]))
        paired = sampled(value, influence)
        unexplained = sum(
            max(part.variance - sampled(0.0, part.influence).variance, 0.0) for part in (self, other)
        )
        if len(influence) < _FEWEST_PAIRED:
            unpaired = (math.sqrt(self.variance) + math.sqrt(other.variance)) ** 2
            paired = replace(paired, variance=unpaired, freedom=min(self.freedom, other.freedom))
        elif unexplained:
            paired = replace(paired, variance=paired.variance + unexplained)
        bias = self.bias[0] + other.bias[1], self.bias[1] + other.bias[0]
        return replace(paired, bias=bias, stretch=self.stretch, grain=self.grain)


_FEWEST_PAIRED = 10


def sampled(value: float, influence: Floats, bias: Interval = (0.0, 0.0)) -> Reading:
    """A reading whose sampling error is that of a sum over independent episodes."""
    count, scale = len(influence), float(abs(influence).max())
    if count < 2 or not 0 < scale < 1e150:
        return Reading(value, influence, 0.0, count - 1 if scale == 0 else 0, bias=bias, grain=1 / count)
    unit = influence / scale
    squares = unit * unit
    second, third, fourth = float(squares.sum()), float(squares @ unit), float(squares @ squares)
    # Satterthwaite: a variance that rests on a few episodes is itself uncertain.
    freedom = min(count - 1, max(2 * second**2 / max(fourth - second**2 / count, 1e-300), _LEAST_FREEDOM))
    skew = scale * third / second
    variance = scale**2 * second * count / (count - 1)
    return Reading(
        value, influence, variance, freedom, (max(-skew, 0.0), max(skew, 0.0)), bias, grain=1 / count
    )


_LEAST_FREEDOM = 10.0


def mean_of(terms: Floats, bias: Interval = (0.0, 0.0)) -> Reading:
    value = float(terms.mean())
    return sampled(value, (terms - value) / len(terms), bias)


def hull(*intervals: Interval) -> Interval:
    return min(low for low, _ in intervals), max(high for _, high in intervals)


def gap(weight: Floats, room: Floats) -> float:
    """Σ weight × room, where no weight on infinite room is nothing."""
    weight, room = np.broadcast_arrays(weight, room)
    some = weight > 0
    return float(weight[some] @ np.maximum(room[some], 0))
