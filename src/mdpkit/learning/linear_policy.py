"""The greedy policy of a linear Q."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mdpkit._jit import Floats
from mdpkit.errors import ArgumentError
from mdpkit.experience.features import Features, FunctionFeatures
from mdpkit.experience.masks import policy_mask
from mdpkit.files.archive import Saveable
from mdpkit.files.storable import require, stored_array
from mdpkit.model.labels import Labels
from mdpkit.model.policy import Policy


@dataclass(frozen=True, eq=False, repr=False)
class LinearPolicy(Policy, Saveable):
    """Takes the action whose weights times the features are best, among those that `mask` allows."""

    features: Features
    actions: Labels
    weights: Floats  # [actions, features], or one row if the features take the action; to be maximised
    sign: float = 1.0  # -1 if the user's units are costs

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        features, actions = fields["features"], fields["actions"]
        require(isinstance(features, Features) and isinstance(actions, Labels), "features and actions")
        shape = 1 if features.by_action else len(actions), features.size
        return cls(
            features, actions, stored_array(fields, "weights", np.float64, shape), float(fields["sign"])
        )

    def with_features(self, function: Callable[..., ArrayLike]) -> Self:
        """A loaded policy, given back the function of features that a file cannot hold."""
        if not isinstance(self.features, FunctionFeatures):
            raise ArgumentError("This policy's features are not a function, so it has them already.")
        return dataclasses.replace(self, features=dataclasses.replace(self.features, function=function))

    def _scores_in(self, states: Sequence[Any]) -> Floats:
        """Shaped [states, actions]."""
        if self.features.by_action:
            each = [state for state in states for _ in self.actions]
            index, value = self.features.encode(each, list(self.actions) * len(states))
        else:
            index, value = self.features.encode(states)
        scores: Floats = (self.weights.take(index, axis=1) * value).sum(axis=2)
        return scores.T.reshape(len(states), -1)

    def chances_in(self, states: Sequence[Any]) -> Floats:
        """The probability of each of `actions` in many states at once, shaped [states, actions]."""
        best = self._scores_in(states).argmax(axis=1)
        return np.asarray(np.equal.outer(best, np.arange(len(self.actions))), np.float64)

    def _scores(self, state: Any, mask: ArrayLike | None = None) -> Floats:
        scores: Floats = self._scores_in([state])[0]
        return scores if mask is None else np.where(policy_mask(mask, len(scores)), scores, -np.inf)

    def __call__(
        self,
        state: Any,
        *,
        step: int | None = None,
        rng: np.random.Generator | None = None,
        mask: ArrayLike | None = None,
    ) -> Any:
        return self.actions[self._scores(state, mask).argmax()]

    def probabilities(
        self, state: Any, *, step: int | None = None, mask: ArrayLike | None = None
    ) -> dict[Any, float]:
        return {self(state, mask=mask): 1.0}

    def value(self, state: Any, *, mask: ArrayLike | None = None) -> float:
        return self.sign * float(self._scores(state, mask).max()) + 0.0

    def q_value(self, state: Any, action: Any) -> float:
        return self.sign * float(self._scores(state)[self.actions.locate(action, "action")]) + 0.0

    def __repr__(self) -> str:
        return f"Policy(linear, {self.features.size:,} features, {len(self.actions):,} actions)"
