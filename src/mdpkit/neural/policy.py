"""A trained network as a policy."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mdpkit.errors import ArgumentError, ModelError, PolicyError
from mdpkit.experience.features import FunctionFeatures
from mdpkit.experience.masks import MASK_KEY, policy_mask
from mdpkit.files.archive import Saveable
from mdpkit.files.storable import require, stored_array
from mdpkit.learning.softmax_policy import softmax
from mdpkit.model.labels import Labels
from mdpkit.model.policy import Policy
from mdpkit.neural.actions import Ranges
from mdpkit.neural.extra import require_extra
from mdpkit.neural.network import Networks
from mdpkit.neural.own_network import Builder, OwnNetwork
from mdpkit.neural.reader import Reader


def evaluator(networks: Networks, output: str = "scores") -> Callable[[Any, Any, Any], Any]:
    """`scores` or `values` outside a compiled loop. On one observation NumPy is the faster."""
    if networks.actor.runs_in_numpy:
        return partial(getattr(networks, output), np)
    require_extra("This network")
    compiled = (_compiled if networks.actor.ours else _compiled.__wrapped__)(networks, output)
    return lambda *arguments: np.asarray(compiled(*arguments))


@lru_cache(16)
def _compiled(networks: Networks, output: str) -> Any:
    import jax

    return jax.jit(partial(getattr(networks, output), jax.numpy))


@dataclass(frozen=True, eq=False, repr=False)
class NeuralPolicy(Policy, Saveable):
    """Takes the best-scored action among those that `mask` allows or, if `stochastic`, draws one.

    With the default dense network it needs only NumPy, also when it is loaded from a file.
    """

    reader: Reader
    networks: Networks
    weights: Any  # [networks.size]
    scales: Any  # [2, numbers] see `Scales.inputs`
    unit: float  # of the network's values, in the user's units; negative for costs
    ranges: Ranges | None = None
    masked: bool = False  # some action was barred in training, and what it scores there means nothing
    stochastic: bool = False
    widening: float = 0.0  # DQN's: the gaps between scores are 1 / (1 − this) times those between Q

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        policy = cls(**fields)
        require(isinstance(policy.reader, Reader) and isinstance(policy.networks, Networks), "a network")
        stored_array(fields, "weights", np.float32, (policy.networks.size,))
        stored_array(fields, "scales", np.float32, (2, policy.reader.inputs.numbers))
        return policy

    @property
    def actions(self) -> Labels | None:
        return self.reader.actions

    def sampling(self) -> Self:
        """The policy that draws its actions, as it did in training."""
        if self.networks.critic is None:
            raise ArgumentError("This network gives values, not probabilities, so its policy is greedy.")
        return dataclasses.replace(self, stochastic=True)

    def greedy(self) -> Self:
        """The policy that always takes its likeliest action."""
        return dataclasses.replace(self, stochastic=False)

    def with_network(self, build: Builder) -> Self:
        """A loaded policy, given back the function that builds its network, which a file cannot hold."""
        old = self.networks
        if not isinstance(old.actor, OwnNetwork):
            raise ArgumentError("This policy has the default network, so it needs no function.")
        actor, critic = (
            net and OwnNetwork(net.inputs, net.outputs, build) for net in (old.actor, old.critic)
        )
        assert actor is not None
        if actor.shapes != old.actor.shapes:
            raise ArgumentError("That function builds a network with other shapes than the one trained.")
        return dataclasses.replace(self, networks=Networks(actor, critic, old.continuous))

    def with_features(self, function: Callable[..., ArrayLike]) -> Self:
        """A loaded policy, given back its function of features."""
        if not isinstance(self.reader.features, FunctionFeatures):
            raise ArgumentError("This policy's features are not a function, so it needs none.")
        features = dataclasses.replace(self.reader.features, function=function)
        return dataclasses.replace(self, reader=dataclasses.replace(self.reader, features=features))

    @cached_property
    def _evaluate(self) -> Callable[[Any, Any, Any], Any]:
        return evaluator(self.networks)

    def _row(self, state: Any, mask: Any = None) -> Any:
        if self.reader.features is not None:
            return self.reader.each([state], None if mask is None else [mask])
        try:
            row = self.reader.one(state)
            self.reader.inputs.check(row, "The policy was given")
        except ModelError as error:
            raise PolicyError(str(error)) from None
        except (ValueError, TypeError, LookupError):
            shapes = ", ".join(str(part.shape) for part in self.reader.inputs.parts)
            raise PolicyError(
                f"The policy takes one observation, of shape {shapes}, but was given {repr(state)[:80]}."
            ) from None
        return row

    def _scores(self, state: Any, mask: ArrayLike | None) -> Any:
        if mask is None and isinstance(state, Mapping):
            mask = state.get(MASK_KEY)
        if mask is None and self.masked:
            raise PolicyError(
                "This policy was trained with action masks, so it needs one: "
                "policy(observation, mask=info['action_mask']), and likewise policy.value and policy.q_value."
            )
        mask = None if mask is None else policy_mask(mask, self.networks.actor.outputs)
        scores = self._evaluate(self.weights, self.scales, self._row(state, mask))[0]
        return scores if mask is None else np.where(mask, scores, -np.inf)

    def __call__(
        self,
        state: Any,
        *,
        step: int | None = None,
        rng: np.random.Generator | None = None,
        mask: ArrayLike | None = None,
    ) -> Any:
        if self.stochastic and not isinstance(rng, np.random.Generator):
            raise PolicyError("This policy is stochastic. Pass rng=np.random.default_rng(), or use greedy().")
        scores, noise = self._scores(state, mask), rng if self.stochastic else None
        if self.ranges is not None:
            if noise:
                scores = scores + self.networks.spread(np, self.weights) * noise.standard_normal(len(scores))
            return self.ranges.place(np, scores)[0].astype(self.ranges.low.dtype)
        assert self.actions is not None
        return self.actions[(scores + noise.gumbel(size=len(scores)) if noise else scores).argmax()]

    def probabilities(
        self, state: Any, *, step: int | None = None, mask: ArrayLike | None = None
    ) -> dict[Any, float]:
        if self.actions is None:
            raise PolicyError("The actions are continuous, so they cannot be listed. Call the policy.")
        if not self.stochastic:
            return {self(state, mask=mask): 1.0}
        chances = softmax(self._scores(state, mask)).tolist()
        return {action: chance for action, chance in zip(self.actions, chances, strict=True) if chance}

    def chances_in(self, states: Sequence[Any]) -> Any:
        """The same for many states at once, shaped [states, actions]."""
        self.probabilities(states[0])  # refuses continuous actions, or the lack of a mask
        rows = self.reader.each(states) if self.reader.features else np.vstack(list(map(self._row, states)))
        scores = self._evaluate(self.weights, self.scales, rows)
        if self.stochastic:
            return softmax(scores)
        return np.equal.outer(scores.argmax(axis=1), np.arange(scores.shape[1])).astype(np.float64)

    def value(self, state: Any, *, mask: ArrayLike | None = None) -> float:
        """The network's own belief. A critic's is about the policy that draws its actions."""
        if self.networks.critic is None:
            return self.unit * float(self._scores(state, mask).max())
        row = self._row(state, mask)
        return self.unit * float(evaluator(self.networks, "values")(self.weights, self.scales, row)[0])

    def q_value(self, state: Any, action: Any, *, mask: ArrayLike | None = None) -> float:
        if self.networks.critic is not None or self.actions is None:
            raise ArgumentError("This method learns no Q. Ask for value(state), or use mk.DQN().")
        found = float(self.q_of(self._scores(state, mask))[self.actions.locate(action, "action")])
        if math.isinf(found):
            raise PolicyError(f"The mask does not allow the action {action!r}, so it has no value here.")
        return found

    def q_of(self, scores: Any) -> Any:
        """In the user's units. The last axis has the actions, with −∞ for those not allowed."""
        best = scores.max(axis=-1, keepdims=True)
        return self.unit * (best + (1 - self.widening) * (scores - best))

    def __repr__(self) -> str:
        actions = "continuous" if self.actions is None else f"{len(self.actions):,}"
        kind = "stochastic" if self.stochastic else "deterministic"
        return f"Policy(neural, {kind}, {len(self.weights):,} weights, {actions} actions)"
