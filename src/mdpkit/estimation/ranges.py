"""What rewards, and the rest of an episode, can be worth."""

import math
from typing import Any, NamedTuple

from mdpkit.experience.access import check_reward_range
from mdpkit.experience.world import World


class Range(NamedTuple):
    """To be maximised. It includes 0."""

    low: float
    high: float


def _range_of(*rewards: float) -> Range:
    return Range(float(min(0, *rewards)), float(max(0, *rewards)))


class Rewards:
    """The range of single rewards: those seen, and those that the model or the user says are possible."""

    def __init__(self, world: World, stated: Any) -> None:
        mdp, stated = world.task.mdp, check_reward_range(stated)
        self._world, self.known = world, mdp is not None or stated is not None
        self._any = self._going_on = _range_of(*(world.task.sign * end for end in stated or (0,)))
        if mdp is not None:
            reward = mdp.sign * mdp.outcomes.reward
            self._any, self._going_on = (
                _range_of(part.min(initial=0), part.max(initial=0))
                for part in (reward, reward[~mdp.outcomes.ends])
            )

    @property
    def single(self) -> Range:
        return _range_of(*self._any, *self._world.reward_range)

    def total(self, steps: float = math.inf) -> Range:
        """Of an episode, or the rest of one, of at most this many steps. Only one reward can end it."""
        cursor, objective = self._world.cursor, self._world.task.objective
        going_on = _range_of(*self._going_on, cursor["least_on"], cursor["most_on"])
        steps = min(steps, objective.horizon or math.inf)
        steps = min(steps, 1 / (1 - objective.discount)) if objective.discount < 1 else steps
        return Range(
            *((each and each * steps) + last for each, last in zip(going_on, self.single, strict=True))
        )


def in_user_units(world: World, low: float, high: float) -> tuple[float, float]:
    return (float(low), float(high)) if world.task.sign > 0 else (0.0 - float(high), 0.0 - float(low))
