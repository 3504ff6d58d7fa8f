"""Problems that mislead a learner."""

import numpy as np

from mdpkit._checks import number, whole_number
from mdpkit.model.labels import GridLabels, Labels
from mdpkit.model.mdp import MDP
from mdpkit.problems._build import build, check_size


def deep_sea(size: int = 10, *, seed: int = 0) -> MDP:
    """Hard exploration: a diver sinks a row each step, and only going right every time finds the treasure.

    It is worth 1, and going right costs 0.01 in all. Which action goes right differs from cell to cell.
    """
    size = whole_number(size, "size", 2)
    check_size(size, size, 2)
    row, column = np.indices((size + 1, size)).reshape(2, -1, 1)
    right = np.random.default_rng(whole_number(seed, "seed", 0)).integers(2, size=row.shape) == np.arange(2)
    successor = np.minimum(row + 1, size) * size + np.clip(column + 2 * right - 1, 0, size - 1)
    return build(
        GridLabels((size + 1, size)),
        range(2),
        successor[:, :, None],
        1.0,
        right * ((column == size - 1) - 0.01 / size),
        terminal=range(size * size, (size + 1) * size),
        component_names=("depth", "column"),
    ).with_objective(horizon=size)


def combination_lock(length: int = 8, actions: int = 4, *, slip: float = 0.1, seed: int = 0) -> MDP:
    """Hard exploration: in each state one action goes on, and the others go back to the start for 0.01.

    The right one stays put with probability `slip`. In the last state it pays 1, and starts again.
    """
    length, actions = whole_number(length, "length", 2), whole_number(actions, "actions", 2)
    check_size(length, actions, 2)
    slip, state = number(slip, "slip", 0, 1), np.arange(length)[:, None]
    keys = np.random.default_rng(whole_number(seed, "seed", 0)).integers(actions, size=state.shape)
    right = keys == np.arange(actions)
    successor = np.stack([right * (state + 1) % length, right * state], axis=2)
    reward = np.stack([np.where(right, state == length - 1, 0.01), np.where(right, 0, 0.01)], axis=2)
    model = build(length, range(actions), successor, [1 - slip, slip], reward)
    return model.with_objective(horizon=2 * length)


def maximisation_bias(choices: int = 10, *, levels: int = 101) -> MDP:
    """Going left leads to a choice among gambles that each lose 0.1 on average. Going right pays nothing.

    The best of several noisy estimates looks like a gain, which fools Q-learning. A gamble pays one of
    `levels` equally likely quantiles of the normal distribution, scaled to variance 1.
    """
    from scipy.special import ndtri

    choices, levels = whole_number(choices, "choices"), whole_number(levels, "levels", 2)
    check_size(3, choices + 2, levels)
    noise = ndtri((np.arange(levels) + 0.5) / levels)
    state, action = np.arange(3)[:, None], np.arange(choices + 2)
    return build(
        Labels(["A", "B", "end"]),
        ["left", "right", *(f"gamble {each + 1}" for each in range(choices))],
        np.where(action == 0, 1, 2)[:, None],
        np.full(levels, 1 / levels),
        (state == 1)[:, :, None] * (noise / noise.std() - 0.1),
        allowed=(state == 0) == (action < 2),
        terminal=[2],
    ).with_objective(discount=1)
