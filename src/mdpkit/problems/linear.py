"""Problems that come with linear features."""

from typing import Any

import numpy as np

from mdpkit._checks import number, whole_number
from mdpkit._jit import Floats
from mdpkit.files.storable import require, stored_array
from mdpkit.model.as_policy import PolicyLike, as_policy
from mdpkit.model.labels import ArrayLabels
from mdpkit.model.mdp import MDP
from mdpkit.model.policy import TablePolicy
from mdpkit.problems._build import build, check_size


class FeaturedMDP(MDP):
    """A model whose `features` and first `weights` are the linear methods' defaults.

    A counterexample also has the `target` policy to judge, and the `behaviour` that shows the fault.
    """

    features: Floats  # [states, features] or [states, actions, features]
    weights: Floats
    target: TablePolicy | None
    behaviour: TablePolicy | None

    def to_stored(self) -> dict[str, Any]:
        names = "features", "weights", "target", "behaviour"
        return super().to_stored() | {name: getattr(self, name) for name in names}

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> "FeaturedMDP":
        features = stored_array(fields, "features", np.float64, (None,) * np.ndim(fields["features"]))
        weights = stored_array(fields, "weights", np.float64, features.shape[-1:])
        policies = fields["target"], fields["behaviour"]
        require([isinstance(policy, TablePolicy | None) for policy in policies], "policies")
        return _featured(MDP.from_stored(fields), features, weights, *policies)


def _featured(
    mdp: MDP, features: Floats, weights: Floats, target: PolicyLike | None, behaviour: PolicyLike | None
) -> FeaturedMDP:
    model = FeaturedMDP.__new__(FeaturedMDP)
    vars(model).update(vars(mdp), features=features, weights=weights)
    model.target, model.behaviour = (
        None if policy is None else as_policy(policy, mdp.states, mdp.actions)
        for policy in (target, behaviour)
    )
    return model


def baird() -> FeaturedMDP:
    """Baird's counterexample: every value is 0 and the features can say so, yet off-policy TD diverges."""
    chance = np.array([[1 / 6] * 6 + [0], [0] * 6 + [1]])
    states, start = ArrayLabels(np.arange(1, 8)), np.full(7, 1 / 7)
    mdp = build(states, ["dashed", "solid"], np.arange(7), chance, 0.0, start=start)
    features = np.column_stack([np.diag([2.0] * 6 + [1]), [1] * 6 + [2]])
    weights, behaviour = np.array([1.0] * 6 + [10, 1]), {"dashed": 6 / 7, "solid": 1 / 7}
    return _featured(
        mdp.with_objective(discount=0.99), features, weights, lambda _: "solid", lambda _: behaviour
    )


def tsitsiklis_van_roy(*, end: float = 0.01) -> FeaturedMDP:
    """Two states, valued w and 2w, on which even exact fitting diverges. Every true value is 0.

    Going on leads to the second state, from which it ends the episode with probability `end`. The
    behaviour goes back half the time, so that it sees both states equally often.
    """
    end = number(end, "end", 0, 1)
    successor = np.array([[[1, 1], [0, 0]], [[1, 2], [0, 0]], [[2, 2], [2, 2]]])
    start = np.array([0.5, 0.5, 0])
    mdp = build(3, ["on", "back"], successor, [1 - end, end], 0.0, terminal=[2], start=start)
    onward = 1 / (2 - end / 2)  # makes up for the episodes that begin again
    behaviour = {"on": onward, "back": 1 - onward}
    return _featured(
        mdp.with_objective(discount=0.99), np.c_[[1.0, 2, 0]], np.ones(1), lambda _: "on", lambda _: behaviour
    )


def linear_mdp(states: int = 100, actions: int = 4, *, dimension: int = 6, seed: int = 0) -> FeaturedMDP:
    """A random model whose transitions and rewards are linear in `dimension` features of state and action.

    Each pair mixes two of that many factors, and each factor has a reward and leads to its own share of the
    states. The states of a share have like mixtures, so that where a pair leads matters at any size.
    """
    dimension, actions = whole_number(dimension, "dimension", 2), whole_number(actions, "actions")
    states = whole_number(states, "states", dimension)
    share = -(-states // dimension)
    check_size(states, actions, 2 * share + dimension)
    rng = np.random.default_rng(whole_number(seed, "seed", 0))
    # Drawn first, so that a seed gives a like problem at any number of states.
    pay, leaning = rng.random(dimension), rng.random((dimension, actions))
    factors = rng.random((dimension, actions, dimension)).argsort()[:, :, :2]
    kind = np.arange(states) % dimension
    first = np.clip(leaning[kind] + rng.uniform(-0.2, 0.2, (states, actions)), 0, 1)
    mixture, factors = np.stack([first, 1 - first], axis=2), factors[kind]
    features = np.zeros((states, actions, dimension))
    np.put_along_axis(features, factors, mixture, axis=2)
    members = np.arange(share * dimension).reshape(share, dimension).T
    spread = (members < states) / (members < states).sum(axis=1, keepdims=True)
    mdp = build(
        states,
        range(actions),
        (members % states).astype(np.int32)[factors].reshape(states, actions, -1),
        (mixture[..., None] * spread[factors]).reshape(states, actions, -1),
        features @ pay,
        start=np.full(states, 1 / states),
    )
    return _featured(mdp.with_objective(horizon=5), features, np.zeros(dimension), None, None)
