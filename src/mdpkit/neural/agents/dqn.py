"""Deep Q-learning."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mdpkit.neural.actions import BARRED, sometimes_random
from mdpkit.neural.agents.agent import Agent, Moves, Stage, Training, picked

_USUAL_CAPACITY, _USUAL_BYTES = 200_000, 2**30


class Replay(NamedTuple):
    """A ring of transitions, packed so that a batch takes few gathers."""

    rows: Any  # [capacity, 2, width] before and after
    facts: Any  # [capacity, 4] action, reward, the weight of the next state, and whether it is real
    next_mask: Any  # [capacity, actions]


@dataclass(frozen=True, kw_only=True)
class DeepQ(Agent):
    adam_epsilon: ClassVar[float] = 1e-8

    @cached_property
    def _slots(self) -> int:
        """The rollouts that the replay holds. Without replay, that is only the newest."""
        inputs = self.networks.actor.inputs
        each = 2 * inputs.width * np.dtype(inputs.dtype).itemsize + 16 + self.networks.actor.outputs
        capacity = self.settings.capacity or min(_USUAL_CAPACITY, _USUAL_BYTES // each)
        return max(-(-capacity // self.batch), 1) if self.settings.replay else 1

    @property
    def _updates(self) -> int:
        return max(round(self.settings.updates_per_step * self.batch), 1)

    def init(self, rng: np.random.Generator) -> Training:
        training, actor, size = super().init(rng), self.networks.actor, self._slots * self.batch
        replay = Replay(
            np.zeros((size, 2, actor.inputs.width), actor.inputs.dtype),
            np.zeros((size, 4), np.float32),
            np.zeros((size, actor.outputs), np.bool_),
        )
        return training._replace(kept=(training.weights.copy(), replay))

    def worth_keeping(self, training: Training, rounds: int) -> Training:
        target, replay = training.kept
        return training._replace(kept=(target, [np.asarray(part)[: rounds * self.batch] for part in replay]))

    def noise(self, stage: Stage) -> Any:
        settings = self.settings
        falls = settings.anneal and settings.exploration_share
        left = max(1 - stage.spent / settings.exploration_share, 0) if falls else 0
        warming = stage.first_round * self.batch < settings.warm_up
        chance = 1.0 if warming else settings.exploration + (1 - settings.exploration) * left
        shape = stage.rounds, self.length, self.copies, self.networks.actor.outputs
        return sometimes_random(stage.rng, shape, chance)

    def plan(self, stage: Stage) -> dict[str, Any]:
        settings, rounds = self.settings, stage.first_round + np.arange(stage.rounds)
        steps = (rounds + 1) * self.batch
        held = np.minimum(steps, self._slots * self.batch)[:, None, None]
        refresh = steps // settings.target_period > (steps - self.batch) // settings.target_period
        orders = rounds % self._slots * self.batch, (steps > settings.warm_up) * self._updates, refresh
        drawn = stage.rng.random((stage.rounds, self._updates, settings.batch_size)) * held
        # No state is worth more than the extreme rewards for ever. Left alone, estimates creep past that.
        possible = stage.scales.extremes / stage.scales.reward / max(1 - self.discount, 1e-20)
        rates = np.hstack([super().plan(stage)["rates"], np.tile(possible, (stage.rounds, 1))], dtype="f")
        return {"rates": rates, "orders": np.array(orders, np.int32).T, "drawn": drawn.astype(np.int32)}

    def update(self, training: Training, moves: Moves, plan: dict[str, Any], scales: Any) -> Training:
        (target, replay), (step_size, per_unit, least, most) = training.kept, plan["rates"]
        place, updates, refresh = plan["orders"]
        moves = moves.flat()
        facts = moves.action, moves.reward, self.discount * ~moves.terminated, moves.real
        new = jnp.stack([moves.row, moves.next_row], 1), jnp.stack(facts, 1, dtype="f"), moves.next_mask
        replay = Replay(
            *map(lambda old, rows: jax.lax.dynamic_update_slice_in_dim(old, rows, place, 0), replay, new)
        )
        target = jnp.where(refresh, training.weights, target)

        def q(weights: Any, rows: Any) -> Any:
            return self.networks.scores(jnp, weights, scales, rows)

        def step(number: Any, training: Training) -> Training:
            drawn = plan["drawn"][number]
            rows, facts, next_mask = (part.at[drawn].get(mode="promise_in_bounds") for part in replay)
            action, reward, carry, real = facts.T
            judged = q(target if self.settings.target_network else training.weights, rows[:, 1])
            chooser = q(training.weights, rows[:, 1]) if self.settings.double else judged
            best = jnp.where(next_mask, chooser, BARRED).argmax(axis=1)
            goal = reward * per_unit + carry * picked(judged, best).clip(least, most)

            # Squared, not Huber: that would learn something between the mean and the median.
            def loss(weights: Any) -> Any:
                return jnp.mean(real * (picked(q(weights, rows[:, 0]), action) - goal) ** 2) / 2

            return self.descend(training, loss, step_size)

        training = jax.lax.fori_loop(0, updates, step, training._replace(kept=()))
        return training._replace(kept=(target, replay))
