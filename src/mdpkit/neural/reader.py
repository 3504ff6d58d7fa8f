"""What stands between an observation and a network: the user's features, if any, and the encoding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdpkit.errors import ArgumentError
from mdpkit.experience.features import Domain, Features, FeaturesLike, FunctionFeatures, as_features
from mdpkit.files.storable import storable
from mdpkit.model.labels import Labels
from mdpkit.neural.inputs import Inputs, Part, parts_of


@storable
@dataclass(frozen=True, eq=False)
class Reader:
    inputs: Inputs
    features: Features | None = None
    actions: Labels | None = None  # None if they are continuous

    @classmethod
    def of(cls, space: Any, given: FeaturesLike | None, domain: Domain) -> "Reader":
        if given is None:
            return cls(Inputs(tuple(parts_of(space))), None, domain.actions)
        features = as_features(given, domain)
        shape = (len(domain.actions or ()), features.size) if features.by_action else (features.size,)
        return cls(Inputs((Part("features", (), shape),), features.by_action), features, domain.actions)

    def one(self, observation: Any) -> Any:
        """[1, width]"""
        return self.inputs.encode(np, observation, 1) if self.features is None else self.each([observation])

    def each(self, states: Sequence[Any], allowed: Any = None) -> Any:
        """The features of several states. Those of an action that is not `allowed` are not asked for."""
        assert self.features is not None
        if not self.inputs.per_action:
            return self.features.matrix(states).toarray().astype(np.float32)
        assert self.actions is not None
        rows = np.zeros((len(states), len(self.actions), self.features.size), np.float32)
        state, action = np.nonzero(np.ones(rows.shape[:2]) if allowed is None else allowed)
        if len(state):
            pairs = [states[at] for at in state.tolist()], [self.actions[at] for at in action.tolist()]
            rows[state, action] = self.features.matrix(*pairs).toarray()
        return rows.reshape(len(states), -1)

    def traced(self, observations: Any, count: int) -> Any:
        """[count, width], inside a compiled loop."""
        import jax
        import jax.numpy as jnp

        if self.features is None:
            return self.inputs.encode(jnp, observations, count)
        if not isinstance(self.features, FunctionFeatures) or (function := self.features.function) is None:
            raise ArgumentError("On a JAX environment, features must be a function written with jax.numpy.")

        def read(seen: Any) -> Any:
            if not self.inputs.per_action:
                return jnp.asarray(function(seen))
            return jax.vmap(lambda action: jnp.asarray(function(seen, action)))(
                jnp.array(list(self.actions or ()))
            )

        return jax.vmap(read)(observations).astype(np.float32).reshape(count, -1)
