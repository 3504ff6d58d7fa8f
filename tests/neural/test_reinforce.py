"""Sampled policy gradients against the exact one, for tables, features and networks."""

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium import spaces
from neural_cases import Quiz

import mdpkit as mk
from mdpkit.learning.method import LearningTask
from mdpkit.learning.softmax_policy import softmax
from mdpkit.neural.agents.agent import Stage

DISCOUNT = 0.7


def model():
    rng = np.random.default_rng(5)
    transitions, rewards = 0.7 * rng.dirichlet(np.ones(3), (3, 2)), [[1, -1], [0, 3], [2, 0]]
    return mk.MDP.from_arrays(transitions, rewards, axes="san", end_probability=np.full((3, 2), 0.3), start=0)


def exact(logits):
    return mk.policy_gradient(model(), softmax(logits), softmax=True, discount=DISCOUNT)


@pytest.mark.parametrize("settings", [{}, {"baseline": False}, {"exploration": 1}], ids=str)
def test_the_mean_tabular_gradient_is_the_exact_one(settings):
    logits, step, episodes = np.array([[0.5, 0], [0, -0.5], [-0.3, 0.3]]), 1e-9, 300_000
    method = mk.REINFORCE(step_size=step, initial_weights=logits.T, **settings)
    run = mk.learn(model().env(), method, discount=DISCOUNT, episodes=episodes)
    np.testing.assert_allclose((run.weights.T - logits) / step / episodes, exact(logits), atol=0.006)


def test_the_mean_gradient_over_features_of_state_and_action_is_the_exact_one():
    features, weights = np.random.default_rng(0).normal(size=(3, 2, 2)), np.array([0.3, -0.4])
    method = mk.REINFORCE(features=features, step_size=1e-9, initial_weights=weights)
    run = mk.learn(model().env(), method, discount=DISCOUNT, episodes=300_000)
    truth = np.einsum("sa,saf->f", exact(features @ weights), features)
    np.testing.assert_allclose((run.weights[0] - weights) / 1e-9 / 300_000, truth, atol=0.01)


@pytest.fixture(scope="module")
def logs():
    return mk.Logs.collect(model().env(), np.tile([0.3, 0.7], (3, 1)), episodes=40_000)


def test_the_mean_gradient_from_logs_is_the_exact_one(logs):
    run = mk.learn(logs, mk.REINFORCE(step_size=1e-8, epochs=1), discount=DISCOUNT)
    logits = np.log([[run.policy.probabilities(state)[action] for action in (0, 1)] for state in range(3)])
    moved = (logits - logits.mean(axis=1, keepdims=True)) / 1e-8 / run.episodes
    np.testing.assert_allclose(moved, exact(np.zeros((3, 2))), atol=0.015)


@pytest.mark.parametrize("exploration", [0, 0.7])
def test_the_mean_neural_gradient_is_the_exact_one(exploration):
    method = mk.NeuralREINFORCE(hidden=(), rollout=30_000, exploration=exploration)
    learner = method.begin(
        LearningTask(source=model().env(), objective=mk.Objective(discount=DISCOUNT), seed=0)
    )
    agent, driver, scales = learner.agent, learner.driver, learner.scales
    stage = Stage(np.random.default_rng(0), 0, 1, 0.0, scales)
    weights, noise = stage.rng.normal(0, 0.4, agent.networks.size).astype("f"), agent.noise(stage)
    training = learner.training._replace(weights=weights)
    moves = driver._new_tape(agent.length)
    driver._roll_out(driver._scorer(agent, weights, scales.inputs), None, noise[0], moves, 0)

    @jax.jit
    def gradient(moves):
        gain, _ = agent.objective(training, moves, {"rates": [0, 1]}, scales.inputs)
        return jax.grad(lambda weights: gain(weights)[0])(weights)

    table, bias = agent.networks.split(np, weights)[0]
    found = agent.networks.split(np, np.asarray(gradient(moves)))[0][0] / moves.over.sum()
    np.testing.assert_allclose(found, exact(table + bias), atol=0.025)


@pytest.mark.parametrize(
    "method",
    [
        mk.REINFORCE(),
        mk.REINFORCE(exploration=0.5),
        mk.NeuralREINFORCE(hidden=8, rollout=128, step_size=0.03),
    ],
    ids=["table", "off-policy", "network"],
)
def test_it_learns_the_best_policy(method):
    assert mk.learn(model().env(), method, discount=DISCOUNT, steps=20_000).loss < 0.05


@pytest.mark.parametrize(
    "method", [mk.REINFORCE(), mk.NeuralREINFORCE(hidden=8, step_size=0.03)], ids=["table", "network"]
)
def test_it_learns_the_best_policy_from_logs(logs, method):
    run = mk.learn(logs.select(slice(2000)), method, discount=DISCOUNT)
    best = mk.solve(model(), discount=DISCOUNT).start_value
    assert mk.evaluate(model(), run.policy, discount=DISCOUNT).start_value > best - 0.05
    assert run.estimate.verdict == "better"


@pytest.mark.parametrize(
    "method", [mk.REINFORCE(), mk.NeuralREINFORCE(hidden=8, step_size=0.03)], ids=["linear", "network"]
)
def test_it_learns_from_logs_of_measurements(method):
    points = list(np.random.default_rng(0).normal(size=(1000, 1)).astype("f"))
    env = Quiz(
        spaces.Box(-9, 9), spaces.Discrete(2), points, lambda asked, action: action == (points[asked][0] > 0)
    )
    run = mk.learn(mk.Logs.collect(env, lambda seen: {0: 0.8, 1: 0.2}, episodes=1000), method, discount=1)
    assert mk.estimate(env, run.policy, discount=1, episodes=300).value > 0.85


def test_it_finds_the_random_policy_of_the_short_corridor():
    """Sutton and Barto's Example 13.1: the states look alike, and the middle one swaps the actions."""

    def outcomes(state, action):
        after = max(state + (1 if (action == "right") != (state == 1) else -1), 0)
        return [(1.0, None if after == 3 else after, -1.0)]

    mdp = mk.MDP.from_function(outcomes, actions=["left", "right"], start=0)
    method = mk.REINFORCE(features=lambda state: [1.0], initial_weights=[[2], [0]], step_size=1e-5)
    run = mk.learn(mdp.env(), method, discount=1, episodes=100_000)
    assert run.policy.probabilities(0)["right"] == pytest.approx(2 - 2**0.5, abs=0.02)


def test_a_linear_policy_balances_the_pole_and_is_saved(tmp_path):
    env, tiles = (
        gymnasium.make("CartPole-v1"),
        mk.TileCoding(tiles=2, low=[-3, -3, -0.2, -2], high=[3, 3, 0.2, 2]),
    )
    mk.learn(env, mk.REINFORCE(features=tiles), discount=0.99, steps=20_000).save(tmp_path / "run.mdpkit")
    assert mk.estimate(env, mk.load(tmp_path / "run.mdpkit").policy, discount=1, episodes=10).value > 80


def test_a_run_resumes_exactly_in_the_middle_of_a_long_episode(tmp_path):
    env = mk.problems.river_swim().env(max_steps=700)
    mk.learn(env, mk.REINFORCE(), discount=0.99, steps=1200).save(tmp_path / "run.mdpkit")
    resumed = mk.load(tmp_path / "run.mdpkit").resume(steps=1000)
    np.testing.assert_array_equal(
        resumed.weights, mk.learn(env, mk.REINFORCE(), discount=0.99, steps=2200).weights
    )
