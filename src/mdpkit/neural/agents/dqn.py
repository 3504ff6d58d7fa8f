"""Deep Q-learning."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mdpkit.neural.actions import BARRED, sometimes_random
from mdpkit.neural.agents.agent import Agent, Moves, Stage, Training, picked
from mdpkit.neural.steering import apart

_USUAL_CAPACITY, _USUAL_BYTES = 200_000, 2**30
_STEPS_A_CALL, _WEIGHTS_A_CALL = 32, 2**18


class Replay(NamedTuple):
    """A ring of transitions, packed so that a batch takes few gathers."""

    rows: Any  # [capacity, 2, width] before and after
    facts: Any  # [capacity, 4] action, reward, the weight of the next state, and whether it is real
    masks: Any  # [capacity, 2, actions]


@dataclass(frozen=True, kw_only=True)
class DeepQ(Agent):
    adam_epsilon: ClassVar[float] = 1e-8

    @cached_property
    def _slots(self) -> int:
        """The rollouts that the replay holds. Without replay, that is only the newest."""
        inputs = self.networks.actor.inputs
        each = 2 * inputs.width * np.dtype(inputs.dtype).itemsize + 16 + 2 * self.networks.actor.outputs
        capacity = self.settings.capacity or min(_USUAL_CAPACITY, _USUAL_BYTES // each)
        return max(-(-capacity // self.batch), 1) if self.settings.replay else 1

    @property
    def _updates(self) -> int:
        return max(round(self.settings.updates_per_step * self.batch), 1)

    @cached_property
    def _lead(self) -> int:
        """The most rounds in one call from Python."""
        worthwhile = _STEPS_A_CALL // self.batch, _WEIGHTS_A_CALL // self.networks.size
        return max(min(*worthwhile, self._slots), 1)

    def init(self, rng: np.random.Generator) -> Training:
        training, actor, size = super().init(rng), self.networks.actor, self._slots * self.batch
        replay = Replay(
            np.zeros((size, 2, actor.inputs.width), actor.inputs.dtype),
            np.zeros((size, 4), np.float32),
            np.zeros((size, 2, actor.outputs), np.bool_),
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
        steps, slot = (rounds + 1) * self.batch, rounds % self._slots
        held = np.minimum(steps, self._slots * self.batch)[:, None, None]
        refresh = steps // settings.target_period > (steps - self.batch) // settings.target_period
        drawn = (stage.rng.random((stage.rounds, self._updates, settings.batch_size)) * held).astype(np.int32)
        # No state is worth more than the extreme rewards for ever. Left alone, estimates creep past that.
        possible = stage.scales.extremes / stage.scales.reward / max(1 - self.discount, 1e-20)
        rates = np.hstack([super().plan(stage)["rates"], np.tile(possible, (stage.rounds, 1))], dtype="f")
        return {
            "rates": rates,
            "places": (slot[:, None] * self.batch + np.arange(self.batch)).astype(np.int32),
            "orders": np.array([(steps > settings.warm_up) * self._updates, refresh], np.int32).T,
            "drawn": drawn,
        }

    def update(self, training: Training, moves: Moves, plan: dict[str, Any], scales: Any) -> Training:
        return self._improve(self._record(training, moves.flat(), plan["places"]), plan, scales)

    def catch_up(
        self, training: Training, tape: Moves, plan: dict[str, Any], played: int, scales: Any
    ) -> tuple[Training, list[Any]]:
        """A call costs more than a small update. So it also makes the coming rounds' updates, up to the
        first that draws a step not yet played: the run is the same as with a call for each round."""
        if (lead := self._lead) == 1:
            return super().catch_up(training, tape, plan, played, scales)
        last = len(plan["places"]) - 1  # it gets a call of its own, which leaves nothing unrecorded
        behind, ahead = (
            np.arange(played + 1 - lead, played + 1).clip(0),
            np.arange(played, played + lead).clip(0, last),
        )
        moves = Moves(*(field[behind].reshape(-1, *field.shape[3:]) for field in tape))
        plans, places = {key: plan[key][ahead] for key in plan}, plan["places"][behind].ravel()
        ages = (plans["places"][:, None, :1] // self.batch - plans["drawn"] // self.batch) % self._slots
        settled = (ahead - ages.min(axis=(1, 2)) <= played) & (ahead < last)
        count = max(np.logical_and.accumulate(settled).sum(), 1)
        training, weights = self.compiled("update_ahead")(training, moves, places, plans, int(count), scales)
        return training, list(np.asarray(weights)[:count])

    def update_ahead(
        self, training: Training, moves: Moves, places: Any, plans: dict[str, Any], count: Any, scales: Any
    ) -> tuple[Training, Any]:
        def one_round(number: Any, carried: tuple[Training, Any]) -> tuple[Training, Any]:
            training = self._improve(carried[0], {key: plans[key][number] for key in plans}, scales)
            return training, carried[1].at[number].set(training.weights)

        carried = self._record(training, moves, places), jnp.zeros((self._lead, self.networks.size), "f")
        return jax.lax.fori_loop(0, count, one_round, carried)  # type: ignore[no-any-return]

    def _record(self, training: Training, moves: Moves, places: Any) -> Training:
        target, replay = training.kept
        facts = moves.action, moves.reward, self.discount * ~moves.terminated, moves.real
        rows, masks = jnp.stack([moves.row, moves.next_row], 1), jnp.stack([moves.mask, moves.next_mask], 1)
        new = rows, jnp.stack(facts, 1, dtype="f"), masks
        parts = (
            old.at[places].set(rows, mode="promise_in_bounds") for old, rows in zip(replay, new, strict=True)
        )
        # XLA would otherwise draw the batch from the old replay, and so copy it whole.
        return training._replace(kept=(target, apart(Replay(*parts))))

    def _improve(self, training: Training, plan: dict[str, Any], scales: Any) -> Training:
        (target, replay), (step_size, per_unit, least, most) = training.kept, plan["rates"]
        updates, refresh = plan["orders"]
        target = jnp.where(refresh, training.weights, target)

        def q(weights: Any, rows: Any) -> Any:
            return self.networks.scores(jnp, weights, scales, rows)

        def step(number: Any, training: Training) -> Training:
            drawn = plan["drawn"][number]
            rows, facts, masks = (part.at[drawn].get(mode="promise_in_bounds") for part in replay)
            action, reward, carry, real = facts.T
            judge = target if self.settings.target_network else training.weights
            judged = q(judge, rows[:, 1])
            chooser = q(training.weights, rows[:, 1]) if self.settings.double else judged
            best = jnp.where(masks[:, 1], chooser, BARRED).argmax(axis=1)
            goal = reward * per_unit + carry * picked(judged, best).clip(least, most)
            if self.settings.widening:
                now = q(judge, rows[:, 0])
                gap = jnp.where(masks[:, 0], now, BARRED).max(axis=1) - picked(now, action)
                goal -= self.settings.widening * gap

            # Squared, not Huber: that would learn something between the mean and the median.
            def loss(weights: Any) -> Any:
                return jnp.mean(real * (picked(q(weights, rows[:, 0]), action) - goal) ** 2) / 2

            return self.descend(training, loss, step_size)

        training = jax.lax.fori_loop(0, updates, step, training._replace(kept=()))
        return training._replace(kept=(target, replay))
