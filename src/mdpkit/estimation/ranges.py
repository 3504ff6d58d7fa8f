"""What rewards, and the rest of an episode, can be worth."""

import math
from typing import NamedTuple

from mdpkit.experience.world import World


class Range(NamedTuple):
    """To be maximised. It includes 0."""

    low: float
    high: float


class Rewards:
    """The range of single rewards: the model's where it is known, or else that of those seen."""

    def __init__(self, world: World) -> None:
        self._world, self._known, mdp = world, None, world.task.mdp
        if mdp is not None:
            reward = mdp.sign * mdp.outcomes.reward
            self._known = [
                Range(float(part.min(initial=0)), float(part.max(initial=0)))
                for part in (reward, reward[~mdp.outcomes.ends])
            ]

    @property
    def known(self) -> bool:
        return self._known is not None

    @property
    def single(self) -> Range:
        return self._known[0] if self._known else Range(*self._world.reward_range)

    def total(self, steps: float = math.inf) -> Range:
        """Of an episode, or the rest of one, of at most this many steps. Only one reward can end it."""
        cursor, objective = self._world.cursor, self._world.task.objective
        going_on = self._known[1] if self._known else (float(cursor["least_on"]), float(cursor["most_on"]))
        steps = min(steps, objective.horizon or math.inf)
        steps = min(steps, 1 / (1 - objective.discount)) if objective.discount < 1 else steps
        return Range(
            *((each and each * steps) + last for each, last in zip(going_on, self.single, strict=True))
        )


def in_user_units(world: World, low: float, high: float) -> tuple[float, float]:
    return (float(low), float(high)) if world.task.sign > 0 else (0.0 - float(high), 0.0 - float(low))
