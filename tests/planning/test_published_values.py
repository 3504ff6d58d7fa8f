"""Gymnasium's toy problems and ICU-Sepsis have their known values, and the policies earn them."""

from importlib.util import find_spec
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import mdpkit as mk

TAXI = max(name for name in gym.registry if name.startswith("Taxi-"))
VALUES = [
    ("FrozenLake-v1", {"discount": 0.99}, 0.54202593),
    ("FrozenLake-v1", {"discount": 1}, 14 / 17),
    ("FrozenLake-v1", {"horizon": 100}, 0.74419029),
    ("FrozenLake8x8-v1", {"discount": 0.99}, 0.41464036),
    ("FrozenLake8x8-v1", {"discount": 1}, 1),
    ("FrozenLake8x8-v1", {"horizon": 200}, 0.91322015),
    (TAXI, {"discount": 0.99}, 6.32746431),
    (TAXI, {"discount": 1}, 7.93),
    (TAXI, {"horizon": 200}, 7.93),
    ("CliffWalking-v1", {"discount": 0.99}, -12.24789770),
    ("CliffWalking-v1", {"discount": 1}, -13),
]


def play(env, solution):
    state, _ = env.reset()
    total = 0.0
    for step in range(100_000):
        state, reward, terminated, truncated, _ = env.step(solution.policy(state, step=step))
        total += solution.objective.discount**step * reward
        if terminated or truncated:
            return total
    raise AssertionError("The policy never finishes.")


@pytest.mark.parametrize(("name", "objective", "value"), VALUES, ids=str)
def test_the_policy_earns_its_value_in_gymnasium(name, objective, value):
    env = gym.make(name)
    solution = mk.solve(mk.MDP.from_gymnasium(env), **objective)
    assert solution.start_value == pytest.approx(value, abs=1e-8 + solution.error_bound)
    assert solution.error_bound < 1e-6

    # Only a horizon answers for the environment's time limit.
    env = env if "horizon" in objective else env.unwrapped
    env.reset(seed=0)
    returns = np.array([play(env, solution) for _ in range(300)])
    assert abs(returns.mean() - value) <= 4 * returns.std() / len(returns) ** 0.5 + 1e-7


@pytest.mark.skipif(not find_spec("icu_sepsis"), reason="needs the icu-sepsis package for its data")
def test_icu_sepsis():
    folder = Path(find_spec("icu_sepsis").submodule_search_locations[0])
    data = np.load(folder / "envs" / "assets" / "dynamics.npz")
    transitions, rewards, terminal = data["tx_mat"], data["r_mat"], [713, 714, 715]
    transitions[terminal], rewards[terminal] = 0, 0
    mdp = mk.MDP.from_arrays(
        transitions, rewards, axes="san", terminal=terminal, start_distribution=data["d_0"]
    )
    assert mk.solve(mdp, discount=1).start_value == pytest.approx(0.875142, abs=1e-6)
    for policy, value in (data["expert_policy"], 0.781845), (np.full((716, 25), 1 / 25), 0.780071):
        assert mk.evaluate(mdp, policy, discount=1).start_value == pytest.approx(value, abs=1e-6)
