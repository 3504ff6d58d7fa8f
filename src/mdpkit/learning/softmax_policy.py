"""A softmax policy over linear features."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mdpkit._jit import Floats
from mdpkit.errors import PolicyError
from mdpkit.files.archive import Saveable
from mdpkit.files.storable import require
from mdpkit.learning.linear_policy import LinearPolicy
from mdpkit.model.labels import Labels
from mdpkit.model.policy import Policy


def softmax(scores: Any) -> Any:
    chances = np.exp(scores - scores.max(axis=-1, keepdims=True), dtype=np.float64)
    return chances / chances.sum(axis=-1, keepdims=True)


@dataclass(frozen=True, eq=False, repr=False)
class SoftmaxPolicy(Policy, Saveable):
    """Draws among the actions that `mask` allows, in proportion to exp(weights · features)."""

    scores: LinearPolicy
    critic: LinearPolicy

    stochastic = True

    def __post_init__(self) -> None:
        require(isinstance(self.scores, LinearPolicy) and isinstance(self.critic, LinearPolicy), "weights")

    @property
    def actions(self) -> Labels:
        return self.scores.actions

    def greedy(self) -> Policy:
        """The policy that always takes its likeliest action."""
        return self.scores

    def with_features(self, function: Callable[..., ArrayLike]) -> Self:
        """A loaded policy, given back the function of features that a file cannot hold."""
        return dataclasses.replace(
            self, scores=self.scores.with_features(function), critic=self.critic.with_features(function)
        )

    def __call__(
        self,
        state: Any,
        *,
        step: int | None = None,
        rng: np.random.Generator | None = None,
        mask: ArrayLike | None = None,
    ) -> Any:
        if not isinstance(rng, np.random.Generator):
            raise PolicyError("This policy is stochastic. Pass rng=np.random.default_rng(), or use greedy().")
        scores = self.scores._scores(state, mask)
        return self.actions[(scores + rng.gumbel(size=len(scores))).argmax()]

    def probabilities(
        self, state: Any, *, step: int | None = None, mask: ArrayLike | None = None
    ) -> dict[Any, float]:
        chances = softmax(self.scores._scores(state, mask)).tolist()
        return {action: chance for action, chance in zip(self.actions, chances, strict=True) if chance}

    def chances_in(self, states: Sequence[Any]) -> Floats:
        """The same for many states at once, shaped [states, actions]."""
        return np.asarray(softmax(self.scores._scores_in(states)))

    def value(self, state: Any) -> float:
        return sum(
            chance * self.q_value(state, action) for action, chance in self.probabilities(state).items()
        )

    def q_value(self, state: Any, action: Any) -> float:
        return self.critic.q_value(state, action)

    def __repr__(self) -> str:
        return repr(self.scores).replace("linear", "softmax", 1)
