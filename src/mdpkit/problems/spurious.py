"""A problem on which policy gradients can stop short."""

import numpy as np

from mdpkit.model.labels import as_labels
from mdpkit.model.mdp import MDP
from mdpkit.problems._build import build


def spurious_maximum() -> MDP:
    """Bhandari and Russo's two states, where a policy gradient in a restricted class stops at a poor maximum.

    An action moves to the state that it names. Staying in L pays −1, staying in R nothing, and switching −2.
    Playing R with probability θ in both states is worth −5.4 − 7.8θ + 12θ².
    """
    successor, reward = np.arange(2)[:, None], [[-1.0, -2.0], [-2.0, 0.0]]
    model = build(
        as_labels(["L", "R"], "state"), ["L", "R"], successor, [1.0], reward, start=np.array([0.6, 0.4])
    )
    return model.with_objective(discount=0.8)
