"""Problems whose states lie on a line."""

from typing import Literal

import numpy as np

from mdpkit._checks import number, one_of, whole_number
from mdpkit.model.mdp import MDP
from mdpkit.problems._build import build, check_size


def gambler(goal: int = 100, *, win: float = 0.4) -> MDP:
    """Stake capital on coin flips, to reach a goal before ruin. A value is the chance of reaching it."""
    goal, win = whole_number(goal, "goal", 2), number(win, "win", 0, 1)
    check_size(goal, goal)
    capital, stake = np.arange(goal + 1)[:, None], np.arange(1, goal // 2 + 1)
    successor = np.stack([capital - stake, capital + stake], axis=2)
    return build(
        goal + 1,
        stake.tolist(),
        successor,
        [1 - win, win],
        successor == goal,
        allowed=stake <= np.minimum(capital, goal - capital),
        terminal=[0, goal],
        start=goal // 2,
    ).with_objective(discount=1)


def random_walk(states: int = 5, *, right: float = 0.5) -> MDP:
    """A walk with no choices on states 1 to `states`. Leaving on the right pays 1, on the left nothing."""
    states, right = whole_number(states, "states"), number(right, "right", 0, 1)
    check_size(states, 2)
    successor = np.arange(states + 2)[:, None, None] + np.array([-1, 1])
    return build(
        states + 2,
        ["walk"],
        successor,
        [1 - right, right],
        successor == states + 1,
        terminal=[0, states + 1],
        start=(states + 1) // 2,
    ).with_objective(discount=1)


def river_swim(states: int = 6, *, version: Literal["osband", "strehl"] = "osband") -> MDP:
    """Hard exploration: a small reward is at hand on the left, a large one far upstream on the right.

    The versions are those of Osband, Russo and Van Roy, and of Strehl and Littman.
    """
    states = whole_number(states, "states", 2)
    check_size(states, 6)
    osband = one_of(version, "version", ("osband", "strehl")) == "osband"
    successor = np.clip(np.arange(states)[:, None, None] + np.array([-1, 0, 1]), 0, states - 1)
    chance, reward = np.zeros((2, states, 2, 3))
    chance[:, 0, 0] = 1
    chance[:, 1] = (0.05, 0.6, 0.35) if osband else (0.1, 0.6, 0.3)
    chance[0, 1] = (0, 0.4, 0.6) if osband else (0, 0.7, 0.3)
    chance[-1, 1] = (0.4, 0.6, 0) if osband else (0.7, 0.3, 0)
    reward[0, 0] = 0.005 if osband else 5
    reward[-1, 1] = 1 if osband else (0, 10_000, 0)
    return build(states, ["left", "right"], successor, chance, reward).with_objective(horizon=20)


def forest(ages: int = 3, *, fire: float = 0.1, wait_reward: float = 4.0, cut_reward: float = 2.0) -> MDP:
    """Cut a forest or let it grow, at the risk of fire.

    Cutting pays 1, or nothing at age 0. At the greatest age, waiting pays `wait_reward` and cutting
    `cut_reward`.
    """
    ages, fire = whole_number(ages, "ages", 2), number(fire, "fire", 0, 1)
    check_size(ages, 4)
    successor, reward = np.zeros((ages, 2, 2), np.int32), np.zeros((ages, 2))
    successor[:, 0, 1] = np.minimum(np.arange(1, ages + 1), ages - 1)
    reward[1:, 1] = 1
    reward[-1] = number(wait_reward, "wait_reward"), number(cut_reward, "cut_reward")
    chance = [[fire, 1 - fire], [1.0, 0.0]]
    return build(ages, ["wait", "cut"], successor, chance, reward).with_objective(discount=0.9)
