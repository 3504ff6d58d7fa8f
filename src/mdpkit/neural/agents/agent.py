"""What the drivers ask of a neural method."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from mdpkit.neural.actions import BARRED
from mdpkit.neural.network import Networks
from mdpkit.neural.scales import Scales


class Moves(NamedTuple):
    """A rollout. Every field begins [steps, copies]."""

    row: Any
    mask: Any
    action: Any  # a position, or the network's own continuous action before it was placed within bounds
    reward: Any  # to be maximised
    next_row: Any  # what the action led to, even where a new episode has begun since
    next_mask: Any
    terminated: Any
    over: Any  # for any reason
    real: Any  # False for a step that only reset a vector environment's copy

    def flat(self) -> "Moves":
        return Moves(*(field.reshape(-1, *field.shape[2:]) for field in self))


class Training(NamedTuple):
    weights: Any
    optimiser: Any
    kept: Any  # the method's own


class Stage(NamedTuple):
    """Where a run stands at the start of a chunk of rounds."""

    rng: np.random.Generator  # the chunk's own, so that a resumed run draws the same numbers
    first_round: int
    rounds: int
    spent: float  # the share of the annealing
    scales: Scales


@dataclass(frozen=True, kw_only=True)
class Agent(ABC):
    """A round is a rollout of `length` steps in each of `copies` environments, followed by an `update`.

    Random numbers and schedules are worked out in NumPy, a chunk at a time: that compiles far sooner.
    Agents that are equal share compiled code.
    """

    networks: Networks
    settings: Any
    discount: float
    length: int
    copies: int

    adam_epsilon: ClassVar[float] = 1e-5

    @property
    def batch(self) -> int:
        return self.length * self.copies

    def init(self, rng: np.random.Generator) -> Training:
        weights = self.networks.initial(rng)
        optimiser = jax.eval_shape(self._optimiser.init, weights)
        return Training(weights, jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), optimiser), ())

    def noise(self, stage: Stage) -> Any:
        """[rounds, length, copies, outputs] for `choose`. This one draws from the policy."""
        shape = stage.rounds, self.length, self.copies, self.networks.actor.outputs
        draw = stage.rng.standard_normal if self.networks.continuous else stage.rng.gumbel
        return draw(size=shape).astype(np.float32)

    def plan(self, stage: Stage) -> dict[str, Any]:
        """What `update` needs beside the rollout, with a row for each round."""
        step_size = self.settings.step_size * (1 - stage.spent)
        return {
            "rates": np.tile(np.array([step_size, 1 / stage.scales.reward], np.float32), (stage.rounds, 1))
        }

    @abstractmethod
    def update(self, training: Training, moves: Moves, plan: dict[str, Any], scales: Any) -> Training: ...

    def catch_up(
        self, training: Training, tape: Moves, plan: dict[str, Any], played: int, scales: Any
    ) -> tuple[Training, list[Any]]:
        """Update from Python, after round `played` of a chunk whose `tape` begins [rounds, steps, copies].

        Also gives the weights with which to play the next round, and as many more as are settled.
        """
        moves = Moves(*(field[played] for field in tape))
        training = self.compiled("update")(training, moves, {key: plan[key][played] for key in plan}, scales)
        return training, [training.weights]

    @cached_property
    def compiled(self) -> Callable[[str], Any]:
        """A method by its name. It uses up the `Training` that it is given."""
        # The user's own network may close over values that change between runs, so it compiles anew.
        return (_compiler if self.networks.actor.ours else _compiler.__wrapped__)(self)

    def worth_keeping(self, training: Training, rounds: int) -> Training:
        """What an archive stores after so many rounds. Rows that it leaves out are zeros."""
        return training

    def forget_episodes(self, training: Training) -> Training:
        """Called when the episodes under way are lost."""
        return training

    @property
    def _optimiser(self) -> Any:
        most = self.settings.max_gradient_norm
        clip = optax.identity() if most is None else optax.clip_by_global_norm(most)
        return optax.chain(clip, optax.scale_by_adam(eps=self.adam_epsilon))

    def descend(self, training: Training, loss: Callable[[Any], Any], step_size: Any) -> Training:
        direction, optimiser = self._optimiser.update(jax.grad(loss)(training.weights), training.optimiser)
        return training._replace(weights=training.weights - step_size * direction, optimiser=optimiser)

    def values_around(self, weights: Any, scales: Any, moves: Moves) -> Any:
        """[2, steps, copies] the critic's values before and after each step."""
        rows = jnp.stack([moves.row, moves.next_row]).reshape(2 * self.batch, -1)
        return self.networks.values(jnp, weights, scales, rows).reshape(2, self.length, self.copies)

    def likelihood(self, weights: Any, scales: Any, moves: Moves) -> tuple[Any, Any]:
        """The log-probability of each action taken in flat `moves`, and the policy's entropy there."""
        outputs = self.networks.scores(jnp, weights, scales, moves.row)
        if self.networks.continuous:
            log_spread = self.networks.split(jnp, weights)[2]
            distance = (moves.action - outputs) * jnp.exp(-log_spread)
            return -(distance**2 / 2 + log_spread).sum(axis=1), log_spread.sum()  # both up to a constant
        logs = jax.nn.log_softmax(jnp.where(moves.mask, outputs, BARRED))
        return picked(logs, moves.action), -(jnp.exp(logs) * jnp.where(moves.mask, logs, 0)).sum(axis=1)


@lru_cache(16)
def _compiler(agent: Agent) -> Callable[[str], Any]:
    return cache(lambda name: jax.jit(getattr(agent, name), donate_argnums=0))


def sum_backwards(terms: Any, carries: Any) -> Any:
    """x[t] = terms[t] + carries[t] · x[t + 1], from 0 after the last step."""

    def step(later: Any, now: tuple[Any, Any]) -> tuple[Any, Any]:
        total = now[0] + now[1] * later
        return total, total

    return jax.lax.scan(step, jnp.zeros_like(terms[0]), (terms, carries), reverse=True)[1]


def picked(table: Any, column: Any) -> Any:
    """One entry of each row. The gradient of a gather would be a slow scatter."""
    return jnp.where(column[:, None] == np.arange(table.shape[1]), table, 0).sum(axis=1)
