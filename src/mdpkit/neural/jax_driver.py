"""Plays a JAX environment and updates, a whole chunk in one compiled call."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mdpkit.errors import ArgumentError
from mdpkit.experience.access import Task
from mdpkit.experience.features import FeaturesLike
from mdpkit.neural.actions import choose
from mdpkit.neural.agents.agent import Agent, Moves, Training
from mdpkit.neural.driver import Driver, Report
from mdpkit.neural.jax_env import Sight, as_key, as_pure, draw_keys
from mdpkit.neural.trees import restored, stored


class Episodes(NamedTuple):
    """Every field begins [copies]."""

    state: Any
    row: Any
    mask: Any
    age: Any


class JaxDriver(Driver):
    def __init__(self, task: Task, features: FeaturesLike | None, copies: int) -> None:
        self._env = env = as_pure(task.source)
        super().__init__(task, env.observation_space, env.action_space, features)
        if self.numbering and not isinstance(self.numbering.element(0), int):
            raise ArgumentError(
                f"A JAX environment's actions must be Discrete or a Box, not {env.action_space}."
            )
        self.copies, self._limit = copies, self.episode_limit(env.time_limit)
        self._episodes: Episodes | None = None
        self._chunk: Callable[..., Any] | None = None

    def rounds_a_chunk(self, batch: int) -> int:
        # A return to Python takes a fifth as long as a small round of PPO.
        return max(super().rounds_a_chunk(batch), min(1024 // batch, 4))

    def _read(self, sight: Sight) -> tuple[Any, Any]:
        mask = jnp.ones((self.copies, self.outputs)) if sight.mask is None else sight.mask
        return self.reader.traced(sight.observation, self.copies), mask.astype(bool)

    def _begin(self, keys: Any) -> Episodes:
        state, sight = jax.vmap(self._env.reset)(as_key(keys))
        # A weakly typed leaf would turn strong in the first chunk, and so compile everything twice.
        state = jax.tree.map(lambda leaf: leaf.astype(leaf.dtype) if leaf.weak_type else leaf, state)
        return Episodes(state, *self._read(sight), jnp.zeros(self.copies, np.int32))

    def _step(self, episodes: Episodes, action: Any, keys: Any) -> tuple[Episodes, Moves]:
        element = (
            self.ranges.place(jnp, action) if self.ranges else action + int(self._env.action_space.start)
        )
        step = jax.vmap(self._env.step)(as_key(keys[0]), episodes.state, element)
        terminated, truncated = step.terminated.astype(bool), step.truncated.astype(bool)
        ended, reward = terminated | truncated, step.reward.astype("f").reshape(self.copies)
        over = ended | (episodes.age + 1 >= self._limit)
        moves = Moves(
            episodes.row, episodes.mask, action, reward, *self._read(step.last), terminated, over, over | True
        )
        state = jax.tree.map(lambda new, old: new.astype(old.dtype), step.state, episodes.state)
        episodes = Episodes(state, *self._read(step.sight), jnp.where(over, 0, episodes.age + 1))
        if not self._env.resets_itself or self._limit != self._env.time_limit:
            episodes = jax.lax.cond(over.any(), self._renew, lambda *given: given[0], episodes, over, keys[1])
        return episodes, moves

    def _renew(self, episodes: Episodes, over: Any, keys: Any) -> Episodes:
        def either(new: Any, old: Any) -> Any:
            return jnp.where(over.reshape(-1, *[1] * (old.ndim - 1)), new, old)

        return jax.tree.map(either, self._begin(keys), episodes)  # type: ignore[no-any-return]

    def _play(self, agent: Agent, carried: tuple[Training, Episodes], rounds: Any, scales: Any) -> Any:
        networks = agent.networks

        def one_round(carried: tuple[Training, Episodes], given: Any) -> Any:
            (training, episodes), (noise, keys, plan) = carried, given
            layers, spread = networks.split(jnp, training.weights)[0], networks.spread(jnp, training.weights)

            def one_step(episodes: Episodes, luck: Any) -> tuple[Episodes, Moves]:
                scores = networks.actor.apply(jnp, layers, scales, episodes.row)
                return self._step(episodes, choose(jnp, scores, luck[0], episodes.mask, spread), luck[1])

            episodes, moves = jax.lax.scan(one_step, episodes, (noise, keys))
            seen = moves.next_row[..., : self.reader.inputs.checked]
            # As one array, since each output is a task for XLA's threads.
            facts = moves.reward, moves.over, ~moves.mask.all(axis=2), ~moves.mask.any(axis=2)
            record = jnp.concatenate([jnp.stack(facts, 2, dtype="f"), seen], 2, dtype="f")
            return (agent.update(training, moves, plan, scales), episodes), record

        return jax.lax.scan(one_round, carried, rounds)

    def play(
        self, agent: Agent, training: Training, noise: Any, plan: dict[str, Any], scales: Any, rng: Any
    ) -> tuple[Training, Report]:
        if self._episodes is None:
            self._episodes = jax.jit(self._begin)(draw_keys(rng.spawn(1)[0], self.copies))
        if self._chunk is None:
            self._chunk = jax.jit(partial(self._play, agent), donate_argnums=0)
        keys = draw_keys(rng, *noise.shape[:2], 2, self.copies)
        (training, self._episodes), record = self._chunk(
            (training, self._episodes), (noise, keys, plan), scales
        )
        record = np.asarray(record).reshape(len(noise) * agent.length, self.copies, -1)
        over, barred, stuck = np.moveaxis(record[..., 1:4] > 0, 2, 0)
        return training, Report(record[..., 4:], record[..., 0], over, np.ones_like(over), barred, stuck)

    def snapshot(self) -> dict[str, Any]:
        return {"episodes": None if self._episodes is None else stored(self._episodes)}

    def restore(self, memory: dict[str, Any], steps: int) -> bool:
        like = jax.eval_shape(self._begin, np.zeros((self.copies, 2), np.uint32))
        self._episodes = None if memory.get("episodes") is None else restored(memory["episodes"], like)
        return self._episodes is not None
