"""Gymnasium's vector environments, under each autoreset mode."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from mdpkit.errors import ArgumentError
from mdpkit.experience.access import Task
from mdpkit.experience.features import FeaturesLike
from mdpkit.experience.masks import MASK_KEY
from mdpkit.neural.agents.agent import Moves
from mdpkit.neural.gym_driver import GymDriver


class VectorEnvironment(GymDriver):
    def __init__(self, task: Task, features: FeaturesLike | None) -> None:
        self._env = env = task.source
        super().__init__(task, env.single_observation_space, env.single_action_space, features)
        if task.max_steps is not None:
            raise ArgumentError(
                "A vector environment ends its own episodes, so max_steps= cannot. "
                "Give gymnasium.make_vec max_episode_steps= instead."
            )
        self.copies, core = env.num_envs, env.unwrapped
        # Vector environments of one class may share their metadata, so the attribute is the safer.
        mode = getattr(core, "autoreset_mode", env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._mode = AutoresetMode(mode)
        self._asks = hasattr(core, "call") and all(core.call("has_wrapper_attr", "action_masks"))
        self._resting = np.zeros(self.copies, np.bool_)  # their next step only resets them
        self._all_allowed = np.ones((self.copies, self.outputs), np.bool_)
        simple = isinstance(self.numbering and self.elements[0], int)
        self._numbers = np.array(self.elements) if simple else None

    def begin(self) -> None:
        # Copies take consecutive seeds, so neighbouring runs must start far apart.
        seed = int(np.random.default_rng(self.seed).integers(2**31))
        seen, info = self._env.reset(seed=seed)
        self.row, self.mask = self._see(seen, info, self._resting)

    def _see(self, seen: Any, info: dict[str, Any], ended: Any) -> tuple[Any, Any]:
        mask, given = self._all_allowed, self._given(info)
        if given is None and self._asks:
            given = self._env.unwrapped.call("action_masks")
        if given is not None or self.reader.features or (isinstance(seen, dict) and MASK_KEY in seen):
            each = list(iterate(self._env.observation_space, seen))
            mask = np.array(list(map(self.mask_of, each, given or [None] * self.copies, ended)))
            if self.reader.features:
                return self.reader.each(each, mask), mask
        return np.array(self.reader.inputs.encode(np, seen, self.copies)), mask

    def _given(self, info: dict[str, Any]) -> Any:
        """Each copy's mask, or None for a copy that gave none."""
        if MASK_KEY not in info:
            return None
        gave = info.get(f"_{MASK_KEY}", [True] * self.copies)
        return [mask if has else None for mask, has in zip(info[MASK_KEY], gave, strict=True)]

    def _batch(self, actions: Any) -> Any:
        if self.ranges:
            return self.ranges.place(np, actions)
        if self._numbers is not None:
            return self._numbers[actions]
        space = self._env.single_action_space
        batch: Any = create_empty_array(space, self.copies)
        return concatenate(space, [self.elements[at] for at in actions], batch)

    def step(self, actions: Any, tape: Moves, at: int) -> None:
        seen, tape.reward[at], terminated, truncated, info = self._env.step(self._batch(actions))
        over, mode = terminated | truncated, self._mode
        ended = self._resting if mode is AutoresetMode.SAME_STEP else terminated
        self.row, self.mask = tape.next_row[at], tape.next_mask[at] = self._see(seen, info, ended)
        tape.terminated[at], tape.over[at] = terminated | self._resting, over | self._resting
        if mode is AutoresetMode.NEXT_STEP:
            tape.real[at], self._resting = ~self._resting, over
        elif mode is AutoresetMode.DISABLED and over.any():
            seen, info = self._env.reset(options={"reset_mask": over})
            row, mask = self._see(seen, info, ~over)
            self.row, self.mask = (
                np.where(over[:, None], *pair) for pair in ((row, self.row), (mask, self.mask))
            )
        elif over.any():
            given = self._given(info.get("final_info", {}))
            for copy in np.flatnonzero(over):
                last = info["final_obs"][copy]
                tape.next_mask[at, copy] = mask = self.mask_of(last, given and given[copy], terminated[copy])
                tape.next_row[at, copy] = self.read(last, mask)
