"""The mean of a linear rule's sampled updates, found by feeding the rule every transition in turn."""

import numpy as np

from mdpkit.estimation.method import EstimationTask
from mdpkit.experience.loop import make_loops


def mean_update(mdp, method, parts):
    """The matrix of one expected update, over the rule's weight arrays that `parts` picks from its memory.

    The rewards must be 0, and the states that are not terminal equally likely under the behaviour.
    """
    task = EstimationTask(
        source=mdp.env(), objective=mdp.objective, seed=0, policy=mdp.target, behaviour=mdp.behaviour
    )
    estimator = method.begin(task)
    memory, scene, cursor = estimator.knowledge, estimator.scene, estimator.world.cursor
    arrays, outcomes, react = parts(memory), mdp.outcomes, make_loops(estimator.rule).react
    size = arrays[0].size * len(arrays)
    matrix = np.zeros((size, size))
    for pair in np.flatnonzero(mdp.pair_action >= 0):
        for at in range(*outcomes.start[pair : pair + 2]):
            chance = memory.policies.behaviour[0, pair] * outcomes.probability[at] / (~mdp.is_terminal).sum()
            for column, basis in enumerate(np.eye(size)):
                for array, values in zip(arrays, np.split(basis, len(arrays)), strict=True):
                    array[0] = values
                cursor["state"], cursor["pair"], cursor["step"] = mdp.pair_state[pair], pair, 1
                react(memory, scene, 0.0, int(outcomes.successor[at]), bool(outcomes.ends[at]), False)
                matrix[:, column] += chance * np.ravel(arrays)
    return matrix


def td_matrix(mdp, method):
    return mean_update(mdp, method, lambda memory: [memory.linear.weights])


def tdc_matrix(mdp, method):
    return mean_update(mdp, method, lambda memory: [memory.linear.weights, memory.correction.weights])


def frozen_matrix(mdp, method):
    """Over the weights and their frozen copy. The method's own period must be too long to be reached."""
    return mean_update(mdp, method, lambda memory: [memory.linear.weights, memory.linear.frozen])


def growth_in_a_period(matrix, period):
    """The spectral radius of `period` updates against one frozen copy. At most 1 means no divergence."""
    half = len(matrix) // 2
    whole = np.linalg.matrix_power(matrix, period)
    return abs(np.linalg.eigvals(whole[:half, :half] + whole[:half, half:])).max()


def value_error(mdp, matrix, updates):
    """The root mean square of the values, which should be 0, after so many updates from the usual start."""
    size = len(mdp.weights)
    weights = np.linalg.matrix_power(matrix, updates)[:size, :size] @ mdp.weights
    return np.sqrt(np.mean((mdp.features[~mdp.is_terminal] @ weights) ** 2))
