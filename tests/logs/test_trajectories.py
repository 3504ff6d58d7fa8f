"""Episodes' probabilities, ratios and scores, against every episode that a small model has."""

from itertools import product

import numpy as np
import polars as pl
import pytest

import mdpkit as mk

RNG = np.random.default_rng(0)
MOVES, PAID = RNG.dirichlet(np.ones(3), (2, 2)), RNG.normal(size=(2, 2))  # the third outcome is the end
POLICY, START = RNG.dirichlet(np.ones(2), 2), [0.3, 0.7]
AIM = {"discount": 0.9, "horizon": 2}


@pytest.fixture(scope="module")
def model():
    ending = {"end_probability": MOVES[..., 2], "start_distribution": START}
    return mk.MDP.from_arrays(MOVES[..., :2], PAID, axes="san", **ending)


def every_episode():
    paths = [[(*first, None)] for first in product(range(2), repeat=2)]
    for state, action, later, second, last in product(*[range(2)] * 4, [0, 1, None]):
        paths.append([(state, action, later), (later, second, last)])
    rows = [
        (episode, step, state, action, later, PAID[state, action], 0.5, later is None)
        for episode, path in enumerate(paths)
        for step, (state, action, later) in enumerate(path)
    ]
    names = "episode", "step", "state", "action", "next_state", "reward", "probability", "terminated"
    return mk.Logs.from_table(pl.DataFrame(rows, names, orient="row"))


def test_all_episodes_give_the_exact_value_and_gradient(model):
    logs = every_episode()
    found = mk.trajectories(logs, POLICY, mdp=model, **AIM)
    chances = np.exp(found.log_probability)
    assert chances[0] == pytest.approx(START[0] * POLICY[0, 0] * MOVES[0, 0, 2])
    assert chances.sum() == pytest.approx(1)
    assert chances @ found.returns == pytest.approx(mk.evaluate(model, POLICY, **AIM).start_value)
    gradient = sum(weight * found.score(at) for at, weight in enumerate(chances * found.returns))
    assert gradient == pytest.approx(mk.policy_gradient(model, POLICY, softmax=True, **AIM))
    logged = mk.trajectories(logs, np.full((2, 2), 0.5), mdp=model, **AIM)
    assert found.ratios == pytest.approx(chances / np.exp(logged.log_probability))


def test_the_gradient_sampled_off_policy_nears_the_exact_one(model):
    logs = mk.Logs.collect(model.env(), np.full((2, 2), 0.5), episodes=100_000, max_steps=3)
    exact = mk.policy_gradient(model, POLICY, softmax=True, **AIM)
    assert mk.trajectories(logs, POLICY, **AIM).gradient() == pytest.approx(
        exact, abs=0.05 * abs(exact).max()
    )
