"""Any Gymnasium environment, with one compiled call for each of its steps."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numba
import numpy as np
from gymnasium import spaces

from mdpkit._jit import Ints
from mdpkit.errors import ArgumentError, ModelError
from mdpkit.experience.access import Task
from mdpkit.experience.features import Domain
from mdpkit.experience.loop import BETWEEN_EPISODES, NO_CHOICE, Rule, make_loops
from mdpkit.experience.masks import MASK_KEY, environment_mask, mask_method
from mdpkit.experience.simulator import Simulator
from mdpkit.experience.spaces import example_of, number_space, size_of
from mdpkit.experience.world import Watcher, World

MAX_ACTIONS = 10**6


class GymWorld(World):
    """States are listed if that makes at most `most_pairs` pairs. Actions that cannot be count as one."""

    def __init__(self, task: Task, max_steps: int, most_pairs: int) -> None:
        self._env = task.source.env() if isinstance(task.source, Simulator) else task.source
        self._position: Callable[[Any], int] | None = None
        self._watchers: list[Watcher] = []
        self._reaction: Any = None
        self._seen: Any = None
        self._seeded = False
        self.obeys_masks = task.simulator is None
        self.choose: Callable[[Any], Any] | None = None  # acts on an observation, if actions are not listed
        if task.simulator is None:
            domain, first_pair, pair_action = self._read_spaces(most_pairs)
        else:
            own = task.simulator
            domain = Domain(own.states[0], own.states, own.actions)
            first_pair, pair_action = own.first_pair, own.pair_action
            self._position = number_space(self._env.observation_space).position
            self._elements = np.maximum(pair_action, 0).tolist()
        super().__init__(task, domain, first_pair, pair_action, max_steps)
        self._met = bytearray(len(first_pair))

    def _read_spaces(self, most_pairs: int) -> tuple[Domain, Any, Any]:
        seen, done = self._env.observation_space, self._env.action_space
        states, actions, self._elements = None, None, [None]
        if size_of(done) <= MAX_ACTIONS:
            actions, _, element = number_space(done)
            self._elements = [element(action) for action in range(len(actions))]
        width = len(self._elements)
        if size_of(seen) * width <= most_pairs:
            states, self._position, _ = number_space(seen)
        box = (seen.low, seen.high) if isinstance(seen, spaces.Box) else (None, None)
        domain = Domain(example_of(seen) if states is None else states[0], states, actions, *box)
        rows = 2 if states is None else len(states)
        first_pair = np.arange(rows + 1, dtype=np.uint32) * np.uint32(width)
        return domain, first_pair, np.tile(np.arange(width, dtype=np.int32), rows)

    def watch(self, watcher: Watcher) -> None:
        """Call it on each listed state's first visit, or on every observation if states are not listed."""
        self._watchers.append(watcher)

    @cached_property
    def model_pairs(self) -> Ints:
        mdp = self.task.mdp
        assert mdp is not None
        return mdp.find_pairs(self.pair_state, self.pair_action)

    def play(self, rule: Rule, memory: Any, steps: int, episodes: int) -> None:
        scene, cursor, elements, choose = self.scene, self.cursor, self._elements, self.choose
        if self._reaction is None:  # the entry point itself: matching types on each call takes microseconds
            kinds = tuple(map(numba.typeof, (memory, scene, 0.0, 0, False, False)))
            self._reaction = make_loops(rule).react.compile(kinds)  # type: ignore[attr-defined]
        react, step, observe, width = self._reaction, self._env.step, self._observer(), len(elements)
        pair, episodes_left, finite = int(cursor["pair"]), episodes - int(cursor["episodes"]), math.isfinite
        seen = self._seen
        for _ in range(steps - int(cursor["steps"])):
            if pair < 0:
                if pair == NO_CHOICE or episodes_left <= 0:
                    break
                seen, info = self._reset()
                pair = react(memory, scene, 0.0, observe(seen, info), False, False)
                if pair == NO_CHOICE:
                    break
            seen, reward, terminated, truncated, info = step(
                choose(seen) if choose else elements[pair % width]
            )
            if not finite(reward):
                raise ModelError(f"The environment gave the reward {reward}. It must be a finite number.")
            pair = react(
                memory, scene, reward, 0 if terminated else observe(seen, info), terminated, truncated
            )
            if pair < 0:
                episodes_left -= 1
        self._seen = seen

    def _reset(self) -> tuple[Any, dict[str, Any]]:
        seed, self._seeded = None if self._seeded else self.task.seed + int(self.cursor["steps"]), True
        return self._env.reset(seed=seed)

    def _observer(self) -> Callable[[Any, dict[str, Any]], int]:
        position, met, watchers, obeys_masks = self._position, self._met, self._watchers, self.obeys_masks
        ask = mask_method(self._env) if self.task.simulator is None else None
        allowed, width = self.scene.allowed, len(self._elements)

        def observe(seen: Any, info: dict[str, Any]) -> int:
            if position is None:
                state = 1 - int(self.cursor["state"])
            elif (state := position(seen)) < 0:
                raise ModelError(f"The observation {seen!r} lies outside {self._env.observation_space}.")
            mask = ask() if ask else info.get(MASK_KEY)
            if mask is not None and obeys_masks:
                allowed[state * width : (state + 1) * width] = mask = environment_mask(mask, width, seen)
            if watchers and not met[state]:
                met[state] = position is not None
                for watcher in watchers:
                    watcher(state, seen, mask)
            return state

        return observe

    def restore(self, stored: dict[str, Any]) -> None:
        super().restore(stored)
        self.cursor["state"], self.cursor["pair"] = 0, BETWEEN_EPISODES

    def require_listed_actions(self, name: str) -> None:
        if self.domain.actions is None:
            raise ArgumentError(
                f"{name} needs actions that can be listed, but these are {self._env.action_space}. "
                "Use a policy gradient method, such as mk.PPO()."
            )
