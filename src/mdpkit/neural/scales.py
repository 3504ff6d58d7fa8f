"""Running sizes of observations and rewards, so that their units do not matter."""

from typing import Any

import numpy as np

_LEAST_SPREAD = 1e-6  # relative to the mean: below it, differences are rounding


class Scales:
    def __init__(self, numbers: int, active: bool) -> None:
        self.active = active
        self.moments = np.zeros((3, numbers))  # count, mean, scatter
        self.rewards = np.zeros(2)  # the count and the sum of squares of those that are not 0
        self.extremes = np.zeros(2)  # the least and the most of the rewards and 0

    def add(self, rows: Any, rewards: Any) -> None:
        self.extremes[:] = rewards.min(initial=self.extremes[0]), rewards.max(initial=self.extremes[1])
        if not self.active or not len(rows):
            return
        count, mean, scatter = self.moments
        rows = rows[:, : len(mean)].astype(np.float64)
        centre, total = rows.mean(axis=0), count + len(rows)
        scatter += np.square(rows - centre).sum(axis=0) + (centre - mean) ** 2 * count * len(rows) / total
        mean += (centre - mean) * len(rows) / total
        count += len(rows)
        self.rewards += np.count_nonzero(rewards), np.square(rewards, dtype=np.float64).sum()

    @property
    def inputs(self) -> Any:
        """[2, numbers] what is taken from each, and what it is then multiplied by."""
        count, mean, scatter = self.moments
        spread = np.sqrt(scatter / np.maximum(count, 1))
        return np.array([mean, 1 / np.where(spread > _LEAST_SPREAD * abs(mean), spread, 1)], np.float32)

    @property
    def reward(self) -> float:
        """The unit in which networks count values."""
        return float(np.sqrt(self.rewards[1] / self.rewards[0])) if self.rewards[0] else 1.0
