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
    inputs, taken = features.at(points[sample]), action[sample] == np.arange(actions)[:, None]
    # The features overlap. In this basis the loss is about as curved every way, so a few steps settle it.
    curvature, axes = np.linalg.eigh(inputs.T @ inputs / actions + _PENALTY * np.eye(features.size))
    basis = (axes / np.sqrt(curvature)).T

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(actions, -1) @ basis
        logs_of_chances = log_softmax(weights @ inputs.T, axis=0)
        gradient = (np.exp(logs_of_chances) - taken) @ inputs + _PENALTY * weights
        return _PENALTY / 2 * (weights**2).sum() - logs_of_chances[taken].sum(), (gradient @ basis.T).ravel()

    start = np.zeros(features.size * actions)
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 200, "ftol": 1e-7}).x
    weights = found.reshape(actions, -1) @ basis
    chances = np.empty(logs.steps)
    for rows in np.array_split(np.arange(logs.steps), logs.steps // _FITTED_ROWS + 1):
        scores = log_softmax(weights @ features.at(points[rows]).T, axis=0)
        chances[rows] = np.exp(scores[action[rows], np.arange(len(rows))])
    return np.maximum(chances, 1e-12)
