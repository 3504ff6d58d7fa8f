"""How a network's outputs become an environment's actions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from mdpkit.errors import ArgumentError, LimitError
from mdpkit.experience.spaces import size_of
from mdpkit.files.storable import storable

MOST_CHOICES = 100_000
BARRED = -1e30  # the score of an action that is not allowed; finite, so that 0 × it is 0


@storable
@dataclass(frozen=True, eq=False)
class Ranges:
    """Continuous actions. The network's −1 and 1 stand for the bounds, where both are finite."""

    low: Any
    high: Any

    @cached_property
    def _line(self) -> tuple[Any, Any]:
        bounded = (abs(self.low) < 1e20) & (abs(self.high) < 1e20)
        low, high = np.where(bounded, self.low, -1), np.where(bounded, self.high, 1)
        return (low + high) / 2, (high - low) / 2

    def place(self, xp: Any, outputs: Any) -> Any:
        """[count, size] → [count, *shape], within the bounds."""
        centre, reach = self._line
        action = centre + reach * outputs.reshape(-1, *self.low.shape)
        return xp.minimum(xp.maximum(action, self.low), self.high)


def ranges_of(space: Any) -> Ranges | None:
    """None if the actions can be listed."""
    if isinstance(space, spaces.Box) and space.dtype.kind == "f":
        return Ranges(np.array(space.low), np.array(space.high))
    if size_of(space) == np.inf:
        raise ArgumentError(
            f"The actions are {str(space)[:80]}. They must be all discrete, or one Box of floats: "
            "flatten them with a wrapper."
        )
    if size_of(space) > MOST_CHOICES:
        raise LimitError(
            f"There are {size_of(space):,} combinations of actions, and a network scores at most "
            f"{MOST_CHOICES:,}. Make the choice in several steps."
        )
    return None


def choose(xp: Any, outputs: Any, noise: Any, mask: Any, spread: Any) -> Any:
    """Every way to explore is noise on the outputs. `spread` is None unless actions are continuous."""
    if spread is not None:
        return outputs + spread * noise
    return xp.where(mask, outputs + noise, BARRED).argmax(axis=-1)


def sometimes_random(rng: np.random.Generator, shape: tuple[int, ...], chance: float) -> Any:
    """Noise that now and then drowns the outputs, which makes all allowed actions equally likely."""
    drowns = rng.random((*shape[:-1], 1), np.float32) < chance
    return drowns * (1 + rng.random(shape, np.float32)) * np.float32(1e20)
