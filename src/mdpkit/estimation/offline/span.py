"""What the rest of an episode can be worth, going by the rewards that the logs show."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mdpkit._jit import Floats
from mdpkit.errors import ArgumentError
from mdpkit.experience.access import check_reward_range
from mdpkit.experience.logs.rows import Extremes
from mdpkit.model.objective import Objective


@dataclass(frozen=True)
class Span:
    """Bounds on the return from a step onwards, and a guess within them that knows nothing of the state."""

    objective: Objective
    extremes: Extremes
    mean_reward: float
    ending: float  # the share of steps that ended an episode before the horizon

    def low(self, step: ArrayLike) -> Floats:
        return self._least(step, self.extremes.onward[0], self.extremes.final[0])

    def high(self, step: ArrayLike) -> Floats:
        return 0.0 - self._least(step, -self.extremes.onward[1], -self.extremes.final[1])

    def guess(self, step: ArrayLike) -> Floats:
        lasting = _geometric(self.objective.discount * (1 - self.ending), self._left(step))
        return np.clip(self.mean_reward * lasting, self.low(step), self.high(step))

    def whole(self) -> tuple[float, float]:
        return float(self.low(0)), float(self.high(0))

    def _left(self, step: ArrayLike) -> Floats:
        return np.maximum((self.objective.horizon or math.inf) - np.asarray(step, np.float64), 0)

    def _least(self, step: ArrayLike, onward: float, final: float) -> Floats:
        """The worst is to end at once, or to go on as long as can be."""
        discount, left = self.objective.discount, self._left(step)
        if onward == math.inf:
            longest = np.full(left.shape, final)
        elif self.objective.horizon:
            before = np.maximum(left - 1, 0)
            longest = onward * _geometric(discount, before) + discount**before * min(onward, final)
        elif discount < 1:
            longest = np.full(left.shape, onward / (1 - discount))
        else:
            longest = np.full(left.shape, final if onward >= 0 else -math.inf)
        return np.where(left > 0, np.minimum(longest, final) if self.ending else longest, 0.0)


def _geometric(ratio: float, terms: Floats) -> Floats:
    return terms if ratio == 1 else (1 - ratio**terms) / (1 - ratio)


def widened(seen: Extremes, reward_range: Any) -> Extremes:
    """The extremes that the user states, which must hold those seen."""
    if (stated := check_reward_range(reward_range)) is None:
        return seen
    (low, high), (least, most) = stated, seen.overall
    if least < low or high < most:
        raise ArgumentError(f"reward_range is {reward_range!r}, but the logs hold {least:g} to {most:g}.")
    return Extremes(*((low, high) if part[0] <= part[1] else part for part in seen))
