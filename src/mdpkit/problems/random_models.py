"""Random models."""

import numpy as np

from mdpkit._checks import one_of, whole_number
from mdpkit.model.mdp import MDP
from mdpkit.problems._build import build, check_size


def garnet(
    states: int = 100, actions: int = 10, *, branching: int = 10, dense: bool = False, seed: int = 0
) -> MDP:
    """A random model, with rewards uniform on [0, 1).

    Each pair draws `branching` successors, with replacement, and Dirichlet(1) probabilities. With `dense`
    it reaches every state instead, with normalised uniform weights.
    """
    states, actions = whole_number(states, "states"), whole_number(actions, "actions")
    shape = (states, actions, states if one_of(dense, "dense") else whole_number(branching, "branching"))
    check_size(*shape)
    rng = np.random.default_rng(whole_number(seed, "seed", 0))
    successor = np.arange(states) if dense else rng.integers(states, size=shape, dtype=np.int32)
    chance = rng.random(shape) if dense else rng.standard_exponential(shape)
    chance /= chance.sum(axis=2, keepdims=True)
    model = build(states, range(actions), successor, chance, rng.random(shape[:2]))
    return model.with_objective(discount=0.95 if dense else 0.99)
