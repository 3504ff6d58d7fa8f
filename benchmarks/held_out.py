"""Families that the default method was not tuned on. Replace any that it is tuned on later."""

import numpy as np
from models import Pairs, pairs_of, tidy
from scipy import stats
from scipy.sparse import csr_matrix

import mdpkit as mk


def from_moves(state, reward, successors, chances, discount):
    """Pairs, sorted by state, each with a row of successors and their chances."""
    chances = np.broadcast_to(chances, successors.shape)
    rows = np.repeat(np.arange(len(state)), successors.shape[1])
    transitions = csr_matrix((chances.ravel(), (rows, successors.ravel())), (len(state), state[-1] + 1))
    action = np.arange(len(state)) - np.searchsorted(state, state)
    return Pairs(state, action, reward / abs(reward).max(), tidy(transitions), discount)


def renumbered(pairs):
    number = np.random.default_rng(0).permutation(pairs.transitions.shape[1])
    order = np.argsort(number[pairs.states], kind="stable")
    rows = pairs.transitions[order]
    rows = csr_matrix((rows.data, number[rows.indices], rows.indptr), rows.shape)
    return Pairs(
        number[pairs.states][order], pairs.actions[order], pairs.rewards[order], tidy(rows), pairs.discount
    )


def savings(assets=400, incomes=5):
    """A household chooses next year's assets, with a persistent income."""
    grid, wage = np.linspace(0, 20, assets), np.linspace(0.4, 1.6, incomes)
    persistence = 0.1 ** abs(np.arange(incomes)[:, None] - np.arange(incomes))
    spent = 1.03 * np.repeat(grid, incomes)[:, None] + np.tile(wage, assets)[:, None] - grid
    state, kept = np.nonzero(spent > 0)
    chances = (persistence / persistence.sum(axis=1, keepdims=True))[state % incomes]
    return from_moves(
        state, np.log(spent[state, kept]), kept[:, None] * incomes + np.arange(incomes), chances, 0.96
    )


def reservoir(levels=150, weeks=52):
    """Water is released for power, with inflows and prices that follow the year: a period of 52."""
    week, level, release = np.indices((weeks, levels, 12)).reshape(3, -1)
    week, level, release = (each[release <= level] for each in (week, level, release))
    season = np.sin(2 * np.pi * week / weeks)
    after = np.minimum((level - release)[:, None] + np.arange(11), levels - 1)
    chances = stats.binom.pmf(np.arange(11), 10, 0.45 + 0.3 * season[:, None])
    successors = (week[:, None] + 1) % weeks * levels + after
    return from_moves(week * levels + level, (2 - season) * np.sqrt(release), successors, chances, 0.999)


def pendulum(size=201):
    """Swing a pendulum up, on a grid of angles and speeds, with no noise."""
    angle, speed, torque = np.indices((size, size, 3)).reshape(3, -1)
    theta, omega = 2 * np.pi * angle / size, 16 * speed / (size - 1) - 8
    after = np.clip(omega + 0.1 * (10 * np.sin(theta) + 3 * (torque - 1)), -8, 8)
    successor = np.rint((theta + 0.1 * after) * size / 2 / np.pi) % size * size + np.rint(
        (after + 8) * (size - 1) / 16
    )
    reward = np.cos(theta) - 0.01 * omega**2 - 0.01 * (torque - 1) ** 2
    return from_moves(angle * size + speed, reward, successor.astype(int)[:, None], 1.0, 0.99)


def pricing(stock=300, prices=200):
    """Choose one of many prices for a stock that is refilled when it runs out."""
    held, price = np.indices((stock, prices)).reshape(2, -1)
    chances = stats.binom.pmf(np.arange(13), 12, np.exp(-3 * (price[:, None] + 1) / prices))
    sold = np.minimum(np.arange(13), held[:, None])
    reward = (price + 1) / prices * (chances * sold).sum(axis=1) - 0.001 * held - 20 * (held == 0)
    return from_moves(
        held, reward, np.where(held[:, None] > 0, held[:, None] - sold, stock - 1), chances, 0.995
    )


def machines(count=4, wear=9):
    """One mechanic renews at most one of several machines a day."""
    *worn, chosen = np.indices((wear,) * count + (count + 1,)).reshape(count + 1, -1)
    state, worn = np.ravel_multi_index(worn, (wear,) * count), np.array(worn)
    reward = -(worn**2).sum(axis=0) - 40.0 * (chosen < count)
    worn[np.arange(count)[:, None] == chosen] = 0
    steps = np.indices((2,) * count).reshape(count, -1)
    rates = np.linspace(0.05, 0.2, count)[:, None]
    successors = np.ravel_multi_index(
        np.minimum(worn[:, :, None] + steps[:, None], wear - 1), (wear,) * count
    )
    return from_moves(state, reward, successors, np.where(steps, rates, 1 - rates).prod(axis=0), 0.9999)


def epidemic(people=800):
    """Choose how hard to curb an infection that spreads by contact."""
    ill, effort = np.indices((people + 1, 5)).reshape(2, -1)
    up, down = (1.6 - 0.25 * effort) * (ill + 1) * (people - ill) / people**2 / 2, ill / people / 2
    successors = np.stack([np.minimum(ill + 1, people), np.maximum(ill - 1, 0), ill], axis=1)
    chances = np.stack([up, down, 1 - up - down], axis=1)
    return from_moves(ill, -ill / people - 0.02 * effort**2, successors, chances, 0.9999)


def job_search(wages=200):
    """Accept a wage until the job ends, or wait for another offer."""
    offers, wage = stats.betabinom.pmf(np.arange(wages), wages - 1, 6, 9), np.arange(wages)
    waiting = np.tile(np.r_[offers, np.zeros(wages)], (wages, 1))
    working = 0.05 * waiting + 0.95 * np.eye(wages, 2 * wages, wages)
    chances = np.vstack([np.stack([waiting, working], axis=1).reshape(-1, 2 * wages), working])
    reward = np.r_[np.stack([np.full(wages, 50), wage], axis=1).ravel(), wage]
    successors = np.broadcast_to(np.arange(2 * wages), chances.shape)
    return from_moves(np.r_[np.repeat(wage, 2), wages + wage], reward * 1.0, successors, chances, 0.98)


def clusters(count=200, size=100):
    """Random groups of states that are seldom left."""
    rng, state = np.random.default_rng(0), np.repeat(np.arange(count * size), 5)
    inside = (state // size * size)[:, None] + rng.integers(size, size=(len(state), 4))
    successors = np.c_[inside, rng.integers(count * size, size=len(state))]
    chances = np.c_[0.999 * rng.dirichlet(np.ones(4), len(state)), np.full(len(state), 0.001)]
    return from_moves(
        state, rng.random(len(state)) + rng.random(count)[state // size], successors, chances, 0.999
    )


def lake(size):
    from gymnasium.envs.toy_text.frozen_lake import FrozenLakeEnv, generate_random_map

    return pairs_of(mk.MDP.from_gymnasium(FrozenLakeEnv(desc=generate_random_map(size, 0.9, seed=0))), 0.999)


HELD_OUT = {
    "savings (hundreds of actions)": savings,
    "pricing (200 actions, 300 states)": pricing,
    "reservoir (periodic)": reservoir,
    "pendulum (deterministic)": pendulum,
    "machines (0.9999, renumbered)": lambda: renumbered(machines()),
    "epidemic (0.9999, 801 states)": epidemic,
    "job search (400 states)": job_search,
    "clusters (renumbered)": lambda: renumbered(clusters()),
    "frozen lake (renumbered)": lambda: renumbered(lake(100)),
    "taxi (501 states)": lambda: pairs_of(mk.MDP.from_gymnasium("Taxi-v4"), 0.99),
}
