"""REINFORCE with a network, on-policy or off."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mdpkit.neural.actions import sometimes_random
from mdpkit.neural.agents.agent import Agent, Moves, Stage, Training, sum_backwards


@dataclass(frozen=True, kw_only=True)
class ScoreFunction(Agent):
    """It keeps, for each copy, the discount times the importance weight of its episode so far."""

    def init(self, rng: np.random.Generator) -> Training:
        return self.forget_episodes(super().init(rng))

    def forget_episodes(self, training: Training) -> Training:
        return training._replace(kept=np.ones(self.copies, np.float32))

    def noise(self, stage: Stage) -> Any:
        noise, chance = super().noise(stage), self.settings.exploration
        return noise + sometimes_random(stage.rng, noise.shape, chance) if chance else noise

    def objective(
        self, training: Training, moves: Moves, plan: dict[str, Any], scales: Any
    ) -> tuple[Any, Any]:
        """A function of the weights whose gradient in the actor's is Σ γᵗ wₜ (Gₜ − b) ∇log π; and `kept`."""
        flat, shape, chance = moves.flat(), moves.reward.shape, self.settings.exploration
        own = jnp.exp(self.likelihood(training.weights, scales, flat)[0]).reshape(shape)
        if "behaviour" in plan:
            ratio = own / plan["behaviour"]
        elif chance:
            ratio = own / ((1 - chance) * own + chance / jnp.maximum(moves.mask.sum(axis=2, dtype="f"), 1))
        else:
            ratio = jnp.ones(shape, "f")
        value, next_value = self.values_around(training.weights, scales, moves)
        stops = moves.over.at[-1].set(True)
        rest = jnp.where(stops & ~moves.terminated, next_value, 0)
        carries = self.discount * jnp.where(stops, 0, jnp.roll(ratio, -1, axis=0))
        returns = sum_backwards(moves.reward * plan["rates"][1] + self.discount * rest, carries)

        def onward(before: Any, now: tuple[Any, Any]) -> tuple[Any, Any]:
            weight = before * now[0]
            return jnp.where(now[1], 1, weight * self.discount), weight

        kept, weight = jax.lax.scan(onward, training.kept, (ratio, moves.over))
        credit = (moves.real * weight * (returns - value if self.settings.baseline else returns)).ravel()
        heed = (moves.real * ratio).ravel()

        def gain(weights: Any) -> tuple[Any, Any]:
            error = self.networks.values(jnp, weights, scales, flat.row) - returns.ravel()
            return (credit * self.likelihood(weights, scales, flat)[0]).sum(), (heed * error**2).sum() / 2

        return gain, kept

    def update(self, training: Training, moves: Moves, plan: dict[str, Any], scales: Any) -> Training:
        gain, kept = self.objective(training, moves, plan, scales)

        def loss(weights: Any) -> Any:
            policy, error = gain(weights)
            return (error - policy) / self.batch

        return self.descend(training, loss, plan["rates"][0])._replace(kept=kept)
