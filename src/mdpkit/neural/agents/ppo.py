"""Proximal policy optimisation."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mdpkit.neural.agents.agent import Agent, Moves, Stage, Training, sum_backwards


@dataclass(frozen=True, kw_only=True)
class Proximal(Agent):
    def plan(self, stage: Stage) -> dict[str, Any]:
        epochs, parts = self.settings.epochs, max(round(self.batch / self.settings.batch_size), 1)
        order = np.broadcast_to(np.arange(self.batch, dtype=np.int32), (stage.rounds, epochs, self.batch))
        drawn = stage.rng.permuted(order, axis=2)[..., : self.batch // parts * parts]
        return super().plan(stage) | {"drawn": drawn.reshape(stage.rounds, epochs * parts, -1)}

    def update(self, training: Training, moves: Moves, plan: dict[str, Any], scales: Any) -> Training:
        settings, flat, (step_size, per_unit) = self.settings, moves.flat(), plan["rates"]
        value, next_value = self.values_around(training.weights, scales, moves)
        surprise = (
            moves.reward * per_unit + self.discount * jnp.where(moves.terminated, 0, next_value) - value
        )
        advantage = sum_backwards(
            surprise, (self.discount * settings.trace * ~moves.over).astype("f")
        ).ravel()
        old = self.likelihood(training.weights, scales, flat)[0]
        facts = jnp.stack([old, advantage, advantage + value.ravel(), flat.real], 1, dtype="f")

        def step(training: Training, drawn: Any) -> tuple[Training, None]:
            batch, known = jax.tree.map(
                lambda field: field.at[drawn].get(mode="promise_in_bounds"), (flat, facts)
            )
            old, advantage, goal, real = known.T
            share = real / jnp.maximum(real.sum(), 1)
            advantage -= (share * advantage).sum()
            advantage /= jnp.sqrt((share * advantage**2).sum()) + 1e-8

            def loss(weights: Any) -> Any:
                new, entropy = self.likelihood(weights, scales, batch)
                ratio = jnp.exp(jnp.minimum(new - old, 20))
                gain = jnp.minimum(
                    ratio * advantage, ratio.clip(1 - settings.clip, 1 + settings.clip) * advantage
                )
                if settings.entropy:
                    gain += settings.entropy * entropy
                error = self.networks.values(jnp, weights, scales, batch.row) - goal
                return (share * (settings.value_weight * error**2 - gain)).sum()

            return self.descend(training, loss, step_size), None

        return jax.lax.scan(step, training, plan["drawn"])[0]
