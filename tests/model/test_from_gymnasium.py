import gymnasium as gym
import numpy as np
import pytest
from model_contents import rows_of

import mdpkit as mk
from mdpkit.model.from_gymnasium import time_limit


@pytest.mark.parametrize("name", ["FrozenLake-v1", "CliffWalking-v1"])
def test_the_model_is_the_environments_table(name):
    env = gym.make(name).unwrapped
    mdp = mk.MDP.from_gymnasium(name)
    assert np.array_equal(mdp.start_distribution, env.initial_state_distrib)
    for (state, action), (reward, chances) in rows_of(mdp).items():
        outcomes, expected = env.P[state][action], {}
        for probability, successor, _, ends in outcomes:
            key = None if ends else successor
            expected[key] = expected.get(key, 0) + probability
        assert chances == pytest.approx(expected)
        assert reward == pytest.approx(sum(outcome[0] * outcome[2] for outcome in outcomes))
    assert len(rows_of(mdp)) == env.observation_space.n * env.action_space.n


def test_termination_belongs_to_the_transition():
    assert mk.solve(mk.MDP.from_gymnasium("CliffWalking-v1"), discount=1).start_value == pytest.approx(-13)
    assert mk.solve(mk.MDP.from_gymnasium("CliffWalking-v1", start=35), discount=1).start_value == -1


def test_time_limits():
    assert [time_limit(name) for name in ("FrozenLake-v1", "CliffWalking-v1")] == [100, None]


def test_an_environment_whose_table_is_missing_or_untrue_is_refused():
    doubled = gym.wrappers.TransformReward(gym.make("FrozenLake-v1"), lambda reward: 2 * reward)
    for env, message in [
        ("CartPole-v1", "no transition table"),
        (doubled, "wrapper TransformReward"),
        ("FrozenLak-v1", "cannot make"),
        (3, "single Gymnasium environment"),
    ]:
        with pytest.raises(mk.Error, match=message):
            mk.MDP.from_gymnasium(env)
