"""Small problems and their logs, shared by the tests of logs."""

import numpy as np
import polars as pl

import mdpkit as mk

HABIT = np.tile([0.5, 0.3, 0.2], (6, 1))


def ending_model(seed=0, end=0.2, sense="reward"):
    """Six states and three actions, all of which may end the episode."""
    rng = np.random.default_rng(seed)
    transitions = rng.dirichlet(np.full(6, 0.5), (6, 3)) * (1 - end)
    ends = np.full((6, 3), end)
    return mk.MDP.from_arrays(
        transitions, rng.random((6, 3)), axes="san", end_probability=ends, start=0, sense=sense
    )


def best_array(mdp, **objective):
    policy = mk.solve(mdp, **objective).policy
    return np.eye(3)[[policy(state, step=0) for state in mdp.states]]


def frame_of(mdp, episodes, policy=HABIT, **options):
    return mk.Logs.collect(mdp.env(), policy, episodes=episodes, **options).to_frame()


def tiring_logs(episodes, seed):
    """An offer pays 0.5 now and lowers every later reward by 1, which the one logged state does not show.

    Episodes last four steps, and half of the steps have an offer. Offering with chance p is worth 2p − 6p.
    """
    rng = np.random.default_rng(seed)
    offer = rng.integers(2, size=(episodes, 4))
    reward = 0.5 * offer - (offer.cumsum(axis=1) - offer) + rng.normal(0, 0.3, offer.shape)
    episode, step = np.indices(offer.shape).reshape(2, -1)
    columns = {
        "episode": episode,
        "step": step,
        "state": 0,
        "action": offer.ravel(),
        "reward": reward.ravel(),
    }
    return mk.Logs.from_table(pl.DataFrame(columns | {"probability": 0.5}), ending="terminated")


def drifting_frame(episodes, seed=0, length=10):
    """A point on a line, pushed left or right at random. A step pays minus its squared distance from 0."""
    rng = np.random.default_rng(seed)
    place, rows = rng.normal(size=episodes), []
    for step in range(length):
        right = rng.random(episodes) < 0.5
        after = 0.8 * place + np.where(right, 0.3, -0.3) + rng.normal(0, 0.1, episodes)
        columns = {"episode": np.arange(episodes), "step": step, "state": place, "next_state": after}
        columns |= {"action": np.where(right, "right", "left"), "reward": -(place**2), "probability": 0.5}
        rows.append(pl.DataFrame(columns))
        place = after
    return pl.concat(rows)


def drifting_value(right_chance, discount, steps=100):
    """By simulation, to within about 0.02."""
    rng = np.random.default_rng(1)
    place, total = rng.normal(size=40_000), 0.0
    for step in range(steps):
        total -= discount**step * (place**2).mean()
        push = np.where(rng.random(len(place)) < right_chance(place), 0.3, -0.3)
        place = 0.8 * place + push + rng.normal(0, 0.1, len(place))
    return total


def holds(result, truth):
    return result.interval[0] <= truth <= result.interval[1]


def width(result):
    return result.interval[1] - result.interval[0]
