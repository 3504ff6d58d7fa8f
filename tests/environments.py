"""Small Gymnasium environments whose answers are known."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Corridor(gymnasium.Env):
    """Three cells. Going right from the last pays 1 and ends; every other move pays nothing.

    `show` turns a cell into an observation, and `right` is the action that goes right.
    """

    def __init__(self, observations=None, show=int, actions=None, right=1, info=lambda cell: {}):
        self.observation_space, self.action_space = (
            observations or spaces.Discrete(3),
            actions or spaces.Discrete(2),
        )
        self.show, self.right, self.info = show, right, info

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 0
        return self.show(0), self.info(0)

    def step(self, action):
        assert self.action_space.contains(action), action
        self.cell = self.cell + 1 if np.array_equal(action, self.right) else max(self.cell - 1, 0)
        ended, shown = self.cell == 3, min(self.cell, 2)
        return self.show(shown), float(ended), ended, False, self.info(shown)


class Fountain(gymnasium.Env):
    """One state that pays `reward` at every step, until `stop` says (terminated, truncated) at the third."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(1)

    def __init__(self, stop=(False, True), reward=1.0):
        self.stop, self.reward = stop, reward

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.taken = 0
        return 0, {}

    def step(self, action):
        self.taken += 1
        return 0, self.reward, *(self.stop if self.taken == 3 else (False, False)), {}


def continuous_corridor(**options):
    return Corridor(spaces.Box(0.0, 1.0, (1,)), lambda cell: np.float32([cell / 2]), **options)


def opaque(env):
    """The same environment, which mdpkit can no longer see through."""
    return gymnasium.Wrapper(env)
