"""Spaces, masks, truncation and autoreset, in each kind of environment."""

from functools import partial
from types import SimpleNamespace

import equinox as eqx
import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from neural_cases import Fork, GymnaxFork, PgxRows, Quiz

import mdpkit as mk

DQN = mk.DQN(hidden=16, step_size=1e-2, warm_up=0, target_period=32, exploration=0.5)
PPO = mk.PPO(hidden=16, step_size=1e-2, rollout=128, epochs=4)
FORKS = {"one": Fork} | {
    mode.value: partial(SyncVectorEnv, [Fork] * 4, autoreset_mode=mode) for mode in AutoresetMode
}


@pytest.mark.parametrize("kind", FORKS)
def test_dqn_bootstraps_through_truncation_over_allowed_actions(kind):
    run = mk.learn(FORKS[kind](), DQN, discount=0.8, steps=2500)
    found = [
        run.policy.q_value([state], action, mask=[1, not state]) for state, action in [(0, 0), (0, 1), (1, 0)]
    ]
    assert found == pytest.approx([1, 4, 5], abs=0.15)
    assert run.episodes == run.steps  # a step that only resets is not counted
    assert run.policy([1], mask=[1, 0]) == 0
    with pytest.raises(mk.PolicyError, match="trained with action masks"):
        run.policy([1])
    with pytest.raises(mk.PolicyError, match="does not allow the action 1"):
        run.policy.q_value([1], 1, mask=[1, 0])


@pytest.mark.parametrize("kind", FORKS)
def test_ppo_bootstraps_through_truncation(kind):
    run = mk.learn(FORKS[kind](), PPO, discount=0.8, steps=8000)
    assert [run.value([0]), run.value([1])] == pytest.approx([4, 5], abs=0.15)
    assert run.policy([0], mask=[1, 1]) == 1


def test_a_barred_action_is_left_out_of_targets():
    class Costly(Fork):
        def step(self, action):
            seen, reward, *rest = super().step(action)
            return seen, -reward, *rest

    # The barred action's score stays near 0, far above the allowed one's.
    policy = mk.learn(Costly(), DQN, discount=0.8, steps=2500).policy
    assert policy.q_value([1], 0, mask=[1, 0]) == pytest.approx(-5, abs=0.05)


def test_gymnax_interface_with_parameters_of_ones_own():
    source = GymnaxFork(), SimpleNamespace(max_steps_in_episode=1, pay=10.0)
    run = mk.learn(source, DQN, discount=0.8, steps=2500)
    first = {"state": 0, "action_mask": [1, 1]}
    assert [run.q_value(first, 0), run.q_value(first, 1)] == pytest.approx([10, 40], abs=0.5)
    assert run.value({"state": 1, "action_mask": [1, 0]}) == pytest.approx(50, abs=0.5)
    assert 0 < run.curve.points()[-1][2] < 10 * run.steps


def test_pgx_interface_with_the_convolutional_default(tmp_path):
    run = mk.learn(PgxRows(), PPO, discount=1, steps=1024)
    assert run.policy.networks.actor.shapes[0] == (3, 3, 1, 16)
    run.save(tmp_path / "run.mdpkit")
    loaded = mk.load(tmp_path / "run.mdpkit")
    assert mk.estimate(PgxRows(), loaded.policy, discount=1, episodes=30).value == 1


def test_a_game_of_two_players_is_refused():
    env = PgxRows()
    env.num_players = 2
    with pytest.raises(mk.ArgumentError, match="Fold the opponent"):
        mk.learn(env, discount=1)


def test_nested_observations_and_actions_that_start_elsewhere():
    inner = spaces.Tuple([spaces.Discrete(2, start=10**9), spaces.MultiDiscrete([2, 3], start=[-1, 1])])
    seen = spaces.Dict(place=inner, speed=spaces.Box(-np.inf, np.inf, (1,)))
    questions = [
        {"place": (10**9 + first, np.array([-1, last])), "speed": np.array([speed], np.float32)}
        for first, last, speed in [(0, 1, 5000), (1, 1, 5000), (0, 3, 5000), (0, 1, 5001)]
    ]
    env = Quiz(seen, spaces.Discrete(4, start=-2), questions, lambda asked, action: action == asked - 2)
    run = mk.learn(env, PPO, discount=1, steps=4000)
    assert [run.policy(question) for question in questions] == [-2, -1, 0, 1]
    with pytest.raises(mk.PolicyError, match="holds 7, where its space allows 1 to 3"):
        run.policy({"place": (10**9, [0, 7]), "speed": [0]})
    with pytest.raises(mk.PolicyError, match="takes one observation"):
        run.policy([1, 2])


def test_discrete_observations_give_a_table_that_keeps_to_their_masks():
    env = Quiz(spaces.Discrete(2, start=5), spaces.Discrete(2), [5, 6], lambda *_: -1, masks=[[1, 0], [0, 1]])
    run = mk.learn(env, DQN, discount=1, steps=512)
    assert run.to_frame().select("state", "action").rows() == [(5, 0), (6, 1)]


def test_actions_of_several_parts_in_a_vector_environment():
    make = partial(
        Quiz,
        spaces.Box(0, 1),
        spaces.MultiDiscrete([2, 3]),
        [np.zeros(1, "f")],
        lambda _, action: sum(action),
    )
    assert mk.learn(SyncVectorEnv([make] * 4), PPO, discount=1, steps=1000).policy([0]) == (1, 2)


def test_continuous_actions_keep_to_their_bounds():
    questions, best = [np.array([0], "f"), np.array([1], "f")], [[12, 1], [18, -0.5]]
    done = spaces.Box(np.array([10, -1], "f"), np.array([20, 1], "f"))
    env = Quiz(
        spaces.Box(0, 1), done, questions, lambda asked, action: -abs((action - best[asked]) / [5, 1]).sum()
    )
    run = mk.learn(env, PPO, discount=1, steps=10_000)
    np.testing.assert_allclose([run.policy(question) for question in questions], best, rtol=0.1)
    greedy, drawn = (
        mk.estimate(env, each, discount=1, episodes=100) for each in (run.policy, run.policy.sampling())
    )
    assert -0.2 < greedy.value > drawn.value
    with pytest.raises(mk.ArgumentError, match="PPO"):
        mk.learn(env, DQN, discount=1)


def test_images_with_their_channels_first_are_kept_as_bytes():
    questions = np.zeros((2, 3, 16, 14), np.uint8)
    questions[0, :, :8], questions[1, :, 8:] = 255, 255
    env = Quiz(spaces.Box(0, 255, (3, 16, 14), np.uint8), spaces.Discrete(2), questions, np.equal)
    run = mk.learn(env, mk.DQN(hidden=8, warm_up=0, batch_size=8, capacity=256), discount=1, steps=256)
    assert [run.policy(question) for question in questions] == [0, 1]
    assert run.policy.networks.actor.shapes[0] == (3, 3, 3, 16)
    assert run.bookmark.memory["training"][-3].dtype == np.uint8


def test_a_network_of_ones_own(tmp_path):
    def build(example, outputs, key):
        return eqx.nn.MLP(example.size, outputs, 16, 1, key=key)

    method = mk.DQN(network=build, step_size=1e-2, warm_up=0, target_period=32, exploration=0.5)
    run = mk.learn(Fork(), method, discount=0.8, steps=2500)
    assert (value := run.policy.value([0], mask=[1, 1])) == pytest.approx(4, abs=0.1)
    run.save(tmp_path / "run.mdpkit")
    loaded = mk.load(tmp_path / "run.mdpkit")
    for use in lambda: loaded.policy([0], mask=[1, 1]), lambda: loaded.resume(Fork(), steps=1):
        with pytest.raises(mk.ArgumentError, match="holds no code"):
            use()
    assert loaded.policy.with_network(build).value([0], mask=[1, 1]) == value
    with pytest.raises(mk.ArgumentError, match="gives 3 outputs, where 2"):
        mk.learn(Fork(), mk.DQN(network=lambda example, _, key: build(example, 3, key)), discount=0.8)


def test_learn_picks_ppo_for_cartpole_and_it_balances():
    env = gymnasium.make("CartPole-v1")
    run = mk.learn(env, discount=0.99, steps=15_000)
    assert isinstance(run.method, mk.PPO)
    assert mk.estimate(env, run.policy, discount=1, episodes=5).value > 200


@pytest.mark.parametrize("features", [None, lambda seen: seen[2:]], ids=["observations", "features"])
def test_a_policy_asked_about_many_states_answers_as_for_each(features):
    method = mk.PPO(hidden=8, features=features)
    greedy = mk.learn(gymnasium.make("CartPole-v1"), method, discount=0.9, steps=512).policy
    states = np.random.default_rng(0).normal(size=(20, 4))
    for policy in greedy, greedy.sampling():
        each = [[policy.probabilities(state).get(action, 0) for action in (0, 1)] for state in states]
        np.testing.assert_allclose(policy.chances_in(states), each, atol=1e-6)
