"""Plays Gymnasium environments in Python, and updates in compiled code."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax
import numpy as np
from gymnasium import spaces

from mdpkit.errors import ModelError
from mdpkit.experience.access import Task
from mdpkit.experience.features import FeaturesLike
from mdpkit.experience.masks import MASK_KEY, environment_mask, mask_method
from mdpkit.experience.simulator import Simulator
from mdpkit.experience.spaces import number_space
from mdpkit.files.storable import stored_array
from mdpkit.neural.actions import choose
from mdpkit.neural.agents.agent import Agent, Moves, Training
from mdpkit.neural.driver import Driver, Report
from mdpkit.neural.policy import evaluator

_MOST_TABLE_CELLS = 10**7


class GymDriver(Driver):
    row: Any = None  # [copies, width] where the episodes stand; None before the first
    mask: Any = None

    def __init__(self, task: Task, seen: Any, done: Any, features: FeaturesLike | None) -> None:
        super().__init__(task, seen, done, features)
        self.seed = task.seed
        self._scores: Any = None
        self._everything = np.ones(self.outputs, np.bool_)
        if (own := task.simulator) is not None:
            self.states, real = own.states, own.real_pairs
            self.allowed = np.zeros((len(own.states), self.outputs), np.bool_)
            self.allowed[own.outline.pair_state[real], own.pair_action[real]] = True
        elif (
            isinstance(seen, spaces.Discrete)
            and not self.ranges
            and seen.n * self.outputs <= _MOST_TABLE_CELLS
        ):
            self.states = number_space(seen).labels
            self.allowed = np.ones((len(self.states), self.outputs), np.bool_)
        if self.numbering:
            self.elements = [self.numbering.element(action) for action in range(self.outputs)]

    @abstractmethod
    def begin(self) -> None:
        """Start episodes from `seed`."""

    @abstractmethod
    def step(self, actions: Any, tape: Moves, at: int) -> None:
        """Record what the actions lead to, and move `row` and `mask` on."""

    def mask_of(self, seen: Any, given: Any, ended: bool = False) -> Any:
        """One copy's flags, from the mask that came with the observation or is a part of it."""
        if given is None and isinstance(seen, Mapping):
            given = seen.get(MASK_KEY)
        if given is None or ended:
            return self._everything
        mask = environment_mask(given, self.outputs, seen)
        if self.states is not None and self.task.simulator is None and (state := self.states.find(seen)) >= 0:
            self.allowed[state] = mask
        return mask

    def read(self, seen: Any, mask: Any) -> Any:
        """One copy's row."""
        if self.reader.features is None:
            try:
                return self.reader.one(seen)
            except (ValueError, TypeError, LookupError):
                raise ModelError(f"The observation {repr(seen)[:80]} does not fit its space.") from None
        own = self.task.simulator
        if own is not None:
            return self.reader.each([own.states[seen]], self.allowed[seen][None])
        return self.reader.each([seen], mask[None])

    def play(
        self, agent: Agent, training: Training, noise: Any, plan: dict[str, Any], scales: Any, rng: Any
    ) -> tuple[Training, Report]:
        tape, weights = self._new_tape(len(noise) * agent.length), np.empty(agent.networks.size, np.float32)
        rounds = Moves(*(field.reshape(len(noise), -1, *field.shape[1:]) for field in tape))
        scores, on_device = self._scorer(agent, weights, scales), jax.device_put(scales)
        settled = [training.weights]
        for number, luck in enumerate(noise):
            weights[:] = settled.pop(0)
            if self.ranges and not np.isfinite(weights).all():
                break  # the learner says so; no NaN is sent to the environment
            self._roll_out(scores, agent.networks.spread(np, weights), luck, tape, number * agent.length)
            if not settled:
                training, settled = agent.catch_up(training, rounds, plan, number, on_device)
        seen = tape.next_row[..., : self.reader.inputs.checked]
        return training, Report(seen, tape.reward, tape.over, tape.real, ~tape.mask.all(axis=2), False)

    def _roll_out(
        self, scores: Callable[[Any], Any], spread: Any, noise: Any, tape: Moves, first: int
    ) -> None:
        if self.row is None:
            self.begin()
            self.reader.inputs.check(self.row)
        rows, masks, taken, step = tape.row, tape.mask, tape.action, self.step
        for at, luck in enumerate(noise, first):
            rows[at], masks[at] = self.row, self.mask
            taken[at] = actions = choose(np, scores(self.row), luck, self.mask, spread)
            step(actions, tape, at)

    def _scorer(self, agent: Agent, weights: Any, scales: Any) -> Callable[[Any], Any]:
        """Follows `weights` as they change in place."""
        actor = agent.networks.actor
        if actor.runs_in_numpy:
            return partial(actor.apply, np, agent.networks.split(np, weights)[0], scales)
        self._scores = self._scores or evaluator(agent.networks)
        return partial(self._scores, weights, scales)

    def _new_tape(self, steps: int) -> Moves:
        shape, inputs = (steps, self.copies), self.reader.inputs
        return Moves(
            row=np.zeros((*shape, inputs.width), inputs.dtype),
            mask=np.ones((*shape, self.outputs), np.bool_),
            action=np.zeros((*shape, self.outputs), np.float32) if self.ranges else np.zeros(shape, np.int32),
            reward=np.zeros(shape, np.float32),
            next_row=np.zeros((*shape, inputs.width), inputs.dtype),
            next_mask=np.ones((*shape, self.outputs), np.bool_),
            terminated=np.zeros(shape, np.bool_),
            over=np.zeros(shape, np.bool_),
            real=np.ones(shape, np.bool_),
        )

    def snapshot(self) -> dict[str, Any]:
        return {"allowed": None if self.task.simulator else self.allowed}

    def restore(self, memory: dict[str, Any], steps: int) -> bool:
        self.seed = self.task.seed + steps
        if self.allowed is not None and memory.get("allowed") is not None:
            self.allowed[:] = stored_array(memory, "allowed", np.bool_, self.allowed.shape)
        return False


class OneEnvironment(GymDriver):
    """To resume, it sets the generator back to the start of the episode and repeats the actions taken."""

    copies = 1

    def __init__(self, task: Task, features: FeaturesLike | None) -> None:
        self._env = env = task.source.env() if isinstance(task.source, Simulator) else task.source
        super().__init__(task, env.observation_space, env.action_space, features)
        self._limit = self.episode_limit(task.time_limit)
        self._ask = mask_method(env)
        self._taken: list[Any] = []
        self._origin: Any = None  # the episode's seed, or the state of the generator before it

    def begin(self) -> None:
        self._reset(self.seed)

    def _reset(self, seed: int | None = None) -> None:
        self._origin = self._env.np_random.bit_generator.state if seed is None else seed
        self._taken = []
        self._see(*self._env.reset(seed=seed))

    def _see(self, seen: Any, info: dict[str, Any], ended: bool = False) -> None:
        given = info.get(MASK_KEY)
        self.mask = self.mask_of(seen, self._ask() if given is None and self._ask else given, ended)
        self.row = self.read(seen, self.mask)

    def _act(self, action: Any) -> tuple[float, bool, bool]:
        self._taken.append(action)
        element = self.ranges.place(np, action)[0] if self.ranges else self.elements[action]
        seen, reward, terminated, truncated, info = self._env.step(element)
        self._see(seen, info, terminated)
        return reward, terminated, terminated or truncated or len(self._taken) >= self._limit

    def step(self, actions: Any, tape: Moves, at: int) -> None:
        tape.reward[at], terminated, over = self._act(actions[0])
        tape.next_row[at], tape.next_mask[at] = self.row, self.mask
        if over:
            tape.terminated[at], tape.over[at] = terminated, True
            self._reset()

    def snapshot(self) -> dict[str, Any]:
        row = None if self.row is None else np.array(self.row)
        return super().snapshot() | {"origin": self._origin, "taken": np.array(self._taken), "row": row}

    def restore(self, memory: dict[str, Any], steps: int) -> bool:
        super().restore(memory, steps)
        if (origin := memory.get("origin")) is None:
            return False
        self._reset(origin if isinstance(origin, int) else self.seed)
        if not isinstance(origin, int):
            self._env.np_random.bit_generator.state = origin
            self._reset()
        ended = any(self._act(action)[2] for action in memory["taken"])
        if ended or not np.array_equal(self.row, memory["row"]):
            self.row = None
        return self.row is not None
