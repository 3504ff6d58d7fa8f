"""Deep Q-learning against exact Q*."""

import gymnasium
import numpy as np
import pytest
from neural_cases import machine

import mdpkit as mk


def exact_q(mdp, discount):
    solution = mk.solve(mdp, discount=discount)
    table = np.full((len(mdp.states), len(mdp.actions)), np.nan)
    table[mdp.pair_state, mdp.pair_action] = solution.pair_q(0)
    return table


@pytest.mark.parametrize(
    "settings",
    [{}, {"replay": False, "target_network": False, "double": False, "widening": 0}],
    ids=["all", "none"],
)
def test_q_matches_the_exact_one_in_the_users_labels_and_costs(settings):
    mdp = machine()
    method = mk.DQN(hidden=16, exploration=0.5, step_size=3e-3, target_period=64, **settings)
    run = mk.learn(mdp.env(), method, discount=0.8, steps=16_000)
    np.testing.assert_allclose(run.q, exact_q(mdp, 0.8), rtol=0.06)
    assert run.policy("worn") == "repair"
    assert run.loss == 0
    assert run.start_value == pytest.approx(run.optimum.start_value, rel=0.05)


def test_features_of_state_and_action(tmp_path):
    mdp = machine()

    def features(state, action):
        assert action in mdp.actions_in(state)
        return [["new", "worn", "broken"].index(state), action == "repair"]

    method = mk.DQN(features=features, hidden=32, exploration=0.5, step_size=1e-2, target_period=64)
    run = mk.learn(mdp.simulator(), method, discount=0.8, steps=6000)
    np.testing.assert_allclose(run.q, exact_q(mdp, 0.8), rtol=0.12)
    run.save(tmp_path / "run.mdpkit")
    with pytest.raises(mk.ArgumentError, match="holds no code"):
        mk.load(tmp_path / "run.mdpkit").resume(steps=256)
    assert mk.load(tmp_path / "run.mdpkit").resume(method=method, steps=256).steps == run.steps + 256


def test_double_q_learning_overestimates_less():
    """Every action is worth 0, so whatever the first state is thought to be worth is bias."""

    def outcomes(state, action):
        return [(1.0, "noisy", 0.0)] if state == "first" else [(0.5, None, 1.0), (0.5, None, -1.0)]

    mdp = mk.MDP.from_function(
        outcomes, actions=lambda state: range(1 if state == "first" else 20), start="first"
    )
    assert mk.solve(mdp, discount=1).start_value == 0

    def bias(double):
        method = mk.DQN(
            double=double,
            hidden=16,
            replay=False,
            anneal=False,
            exploration=1,
            step_size=0.02,
            target_period=1000,
            widening=0,
        )
        return np.mean(
            [mk.learn(mdp.env(), method, discount=1, steps=2600, seed=seed).start_value for seed in range(16)]
        )

    plain, double = bias(False), bias(True)
    assert plain > 0.3
    assert abs(double) < plain / 2


def test_a_full_replay_forgets_the_oldest_and_an_archive_holds_only_what_was_filled():
    def held(**settings):
        run = mk.learn(machine().env(), mk.DQN(hidden=16, **settings), discount=0.8, steps=512)
        return run.bookmark.memory["training"][-2]

    whole, ring = held(), held(capacity=128)
    assert len(whole) == 512
    np.testing.assert_array_equal(ring, whole[-128:])


@pytest.mark.parametrize("capacity", [None, 300], ids=["growing", "ring"])
def test_updates_made_ahead_of_their_steps_change_nothing(capacity, monkeypatch):
    from mdpkit.neural.agents.agent import Agent
    from mdpkit.neural.agents.dqn import DeepQ

    method = mk.DQN(rollout=1, hidden=8, batch_size=4, warm_up=100, target_period=50, capacity=capacity)

    def memory(catch_up):
        calls = []
        monkeypatch.setattr(DeepQ, "catch_up", lambda *given: calls.append(1) or catch_up(*given))
        run = mk.learn(gymnasium.make("CartPole-v1"), method, discount=0.9, steps=768)
        return run.bookmark.memory["training"], len(calls)

    (ahead, few), (one_by_one, many) = memory(DeepQ.catch_up), memory(Agent.catch_up)
    assert many == 768 > 5 * few
    for left, right in zip(ahead, one_by_one, strict=True):
        np.testing.assert_allclose(left, right, rtol=1e-3, atol=1e-5)
