"""A model as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from mdpkit._checks import whole_number
from mdpkit.errors import ArgumentError
from mdpkit.experience.simulator import Simulator
from mdpkit.model.dynamics import END, NO_ACTION
from mdpkit.model.mdp import MDP
from mdpkit.planning.analysis.lottery import draw


class ModelEnv(gymnasium.Env[int, int]):
    """Observations and actions are positions in `states` and `actions`. A cost comes as a negative reward.

    `info["action_mask"]` marks the actions that the state allows. Gymnasium requires every action to do
    something, so any other stands for the first one allowed, and `info["action"]` is the one taken.
    """

    def __init__(self, source: MDP | Simulator, *, max_steps: int | None = None) -> None:
        self.simulator = source.simulator() if isinstance(source, MDP) else source
        self.mdp, self.states, self.actions = self.simulator.mdp, source.states, source.actions
        self.max_steps = None if max_steps is None else whole_number(max_steps, "max_steps")
        self.observation_space: Any = gymnasium.spaces.Discrete(len(self.states))
        self.action_space: Any = gymnasium.spaces.Discrete(max(len(self.actions), 1))
        self._starts = self.simulator.starts
        self._state, self._left = END, 0

    def defining_parts(self) -> tuple[Simulator, int | None]:
        """All that its fingerprint depends on."""
        return self.simulator, self.max_steps

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._state, self._left = int(draw(self._starts, 0, self.np_random.random())), self.max_steps or -1
        return self._state, {"action_mask": self.action_masks()}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if self._state == END:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        plainly_valid = type(action) in (int, np.int64) and 0 <= action < len(self.actions)
        if not (plainly_valid or self.action_space.contains(action)):
            raise ArgumentError(
                f"The action is {action!r}. It must be a position in env.actions, from 0 to "
                f"{self.action_space.n - 1}."
            )
        first, allowed = self._allowed()
        place = allowed.index(action) if action in allowed else 0
        successor, reward, ended = self.simulator.draw_one(first + place, self.np_random)
        self._state, self._left = self._state if successor == END else successor, self._left - 1
        info = {"action_mask": self.action_masks(), "action": max(allowed[place], 0)}
        return self._state, self.simulator.sign * reward + 0.0, ended, self._left == 0 and not ended, info

    def action_masks(self) -> NDArray[np.int8]:
        """1 for each action that the present state allows. In a terminal state, any action just ends."""
        allowed, mask = self._allowed()[1], np.zeros(self.action_space.n, np.int8)
        mask[slice(None) if allowed[0] == NO_ACTION or len(allowed) == len(mask) else allowed] = 1
        return mask

    def _allowed(self) -> tuple[int, list[int]]:
        first, stop = self.simulator.first_pair[self._state : self._state + 2].tolist()
        return first, self.simulator.pair_action[first:stop].tolist()
