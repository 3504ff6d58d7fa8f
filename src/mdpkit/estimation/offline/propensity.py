"""Estimates the logging policy's probabilities where states are continuous."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from mdpkit._jit import Floats
from mdpkit.estimation.offline.bumps import Bumps
from mdpkit.experience.logs.logs import Logs
from mdpkit.experience.logs.vectors import as_matrix

_PENALTY = 0.1
_FITTED_ROWS = 100_000


def fitted_probabilities(logs: Logs) -> Floats:
    """Multinomial logistic regression of the action on features of the state."""
    points, action, actions = as_matrix(logs.states)[logs.state_at()], logs.action_at(), len(logs.actions)
    features = Bumps.among(points, 4 * actions)
    sample = np.random.default_rng(0).permutation(logs.steps)[:_FITTED_ROWS]
    inputs, taken = features.at(points[sample]), action[sample, None] == np.arange(actions)

    def loss(flat: Floats) -> tuple[float, Floats]:
        logs_of_chances = log_softmax(inputs @ flat.reshape(-1, actions), axis=1)
        gradient = inputs.T @ (np.exp(logs_of_chances) - taken)
        return _PENALTY / 2 * flat @ flat - logs_of_chances[taken].sum(), gradient.ravel() + _PENALTY * flat

    start = np.zeros(features.size * actions)
    weights = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 200, "ftol": 1e-7}).x
    chances = np.empty(logs.steps)
    for rows in np.array_split(np.arange(logs.steps), logs.steps // _FITTED_ROWS + 1):
        scores = log_softmax(features.at(points[rows]) @ weights.reshape(-1, actions), axis=1)
        chances[rows] = np.exp(scores[np.arange(len(rows)), action[rows]])
    return np.maximum(chances, 1e-12)
