import numpy as np
import polars as pl
import pytest
from logged import HABIT, drifting_frame, drifting_value, ending_model, frame_of, holds, tiring_logs

import mdpkit as mk

METHODS = [None, mk.PessimisticPlanning(), mk.ModelBased(), mk.FittedQIteration()]


@pytest.mark.parametrize("objective", [{"discount": 1}, {"discount": 0.9}, {"horizon": 4}], ids=str)
@pytest.mark.parametrize("sense", ["reward", "cost"])
@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_large_logs_give_the_best_policy_and_a_true_estimate(method, sense, objective):
    mdp = ending_model(sense=sense)
    run = mk.learn(mk.Logs.from_table(frame_of(mdp, 5000)), method, **objective)
    worth = mk.evaluate(mdp, run.policy, **objective).start_value
    assert worth == pytest.approx(mk.solve(mdp, **objective).start_value, abs=0.04)
    assert run.start_value == pytest.approx(worth, rel=0.1)
    assert (run.episodes, run.estimate.episodes, run.estimate.verdict) == (4000, 1000, "better")


@pytest.mark.parametrize("behaviour", [None, HABIT], ids=["copied", "given"])
def test_the_default_is_safe_on_small_logs_and_does_not_flatter_itself(behaviour):
    mdp = ending_model(2)
    runs = [
        mk.learn(mk.Logs.from_table(frame_of(mdp, 100, seed=seed)), discount=0.9, behaviour=behaviour)
        for seed in range(30)
    ]
    worth = [mk.evaluate(mdp, run.policy, discount=0.9).start_value for run in runs]
    assert sum(value < mk.evaluate(mdp, HABIT, discount=0.9).start_value - 1e-9 for value in worth) <= 1
    assert sum(holds(run.estimate, value) for run, value in zip(runs, worth, strict=True)) >= 26


def test_rare_actions_keep_their_probability():
    frame = pl.DataFrame(
        {"action": [0] * 100 + [1] * 100 + [2] * 3, "reward": [0] * 100 + [1] * 100 + [9] * 3}
    )
    logs, behaviour = (
        mk.Logs.from_table(frame, one_step=True),
        lambda state: {0: 0.49, 1: 0.49, 2: 0.01, 3: 0.01},
    )
    run = mk.learn(logs, mk.SPIBB(min_count=5), discount=1, behaviour=behaviour)
    assert run.policy.probabilities("any") == pytest.approx({0: 0, 1: 0.98, 2: 0.01, 3: 0.01}, abs=0.004)
    assert run.policy.probabilities("unheard of") == behaviour(None)


def test_pessimism_prefers_what_is_well_known():
    rewards = [*np.tile([0.0, 2.0], 200), *[1.1] * 4]
    logs = mk.Logs.from_table(pl.DataFrame({"action": [0] * 400 + [1] * 4, "reward": rewards}), one_step=True)
    assert mk.learn(logs, mk.ModelBased(), discount=1).policy("any") == 1
    assert mk.learn(logs, mk.PessimisticPlanning(), discount=1).policy("any") == 0


def test_a_hidden_state_does_not_lead_the_default_astray():
    logs = tiring_logs(1000, 0)
    assert mk.learn(logs, mk.PessimisticPlanning(), discount=1).policy(0) == 1
    run = mk.learn(logs, discount=1)
    assert run.policy.probabilities(0) == pytest.approx({0: 0.5, 1: 0.5})
    assert "not Markov" in " ".join(run.cautions)


def test_all_the_logs_decide_whether_the_held_out_estimate_may_trust_the_model():
    run = mk.learn(tiring_logs(200, 0), mk.PessimisticPlanning(holdout=0.05), discount=1)
    assert run.policy(0) == 1
    assert run.estimate.markov_p_value < 0.01
    assert holds(run.estimate, -4)


def test_a_state_seen_once_does_not_trap_the_policy():
    maze = mk.problems.maze(6)
    wander = dict.fromkeys(maze.actions, 0.1)
    best = mk.solve(maze).policy
    for seed in range(5):
        logs = mk.Logs.collect(maze.env(), lambda state: wander | {best(state): 0.7}, episodes=6, seed=seed)
        assert np.isfinite(mk.evaluate(maze, mk.learn(logs, discount=1).policy).start_value)


def test_continuous_states_get_fitted_q_iteration(tmp_path):
    run = mk.learn(mk.Logs.from_table(drifting_frame(500), ending="truncated"), discount=0.7)
    run.save(tmp_path / "run.mdpkit")
    policy = mk.load(tmp_path / "run.mdpkit").policy
    assert [policy(place) for place in (-2, -0.5, 0.5, 2)] == ["right", "right", "left", "left"]
    assert policy.value(1.0) == run.value(1.0) == pytest.approx(-1.19, abs=0.15)
    assert holds(run.estimate, drifting_value(lambda place: place < 0, 0.7, 40))


@pytest.mark.parametrize(
    "method",
    [
        mk.FittedQIteration(),
        mk.FittedQIteration(features=lambda place, move: [1, np.sum(place) * (move == "left")]),
        mk.REINFORCE(epochs=1),
    ],
    ids=["bumps", "by action", "softmax"],
)
def test_a_linear_policy_is_judged_as_if_asked_in_each_state(method):
    logs = mk.Logs.from_table(drifting_frame(40), ending="truncated")
    policy = mk.learn(logs, method, discount=0.7).policy
    at_once, one_by_one = (
        mk.estimate(logs, each, mk.DoublyRobust(), discount=0.7) for each in (policy, policy.probabilities)
    )
    assert at_once.value == pytest.approx(one_by_one.value, rel=1e-9)


def test_a_run_is_saved_whole(tmp_path):
    run = mk.learn(mk.Logs.collect(ending_model().env(), HABIT, episodes=50), discount=1, behaviour=HABIT)
    run.save(tmp_path / "run.mdpkit")
    loaded = mk.load(tmp_path / "run.mdpkit")
    assert loaded.to_frame().equals(run.to_frame())
    assert loaded.estimate.interval == run.estimate.interval


def test_the_held_out_estimate_takes_a_level_and_a_range_of_rewards():
    mdp = ending_model()
    logs = mk.Logs.from_table(frame_of(mdp, 500))
    narrow, usual, wide = (
        np.ptp(mk.learn(logs, mk.ModelBased(), discount=0.9, **options).estimate.interval)
        for options in ({"confidence": 0.5}, {}, {"reward_range": (-500, 500)})
    )
    assert narrow < usual < wide
    with pytest.raises(mk.ArgumentError, match="Only a run on logs"):
        mk.learn(mdp.env(), discount=0.9, confidence=0.9)


def test_a_function_of_features_gets_an_array_however_the_state_is_given(tmp_path):
    def features(state):
        return np.append(1, 2 * state)

    points = np.random.default_rng(0).random((200, 2))
    frame = pl.DataFrame({"state_0": points[:, 0], "state_1": points[:, 1], "action": [0, 1] * 100})
    logs = mk.Logs.from_table(frame.with_columns(reward=pl.col("state_0") * pl.col("action")), one_step=True)
    policy = mk.learn(logs, mk.FittedQIteration(features=features), discount=1).policy
    policy.save(tmp_path / "policy.mdpkit")
    for each in policy, mk.load(tmp_path / "policy.mdpkit").with_features(features):
        assert each.value([0.7, 0.2]) == each.value((0.7, 0.2)) == policy.value(np.array([0.7, 0.2]))
    assert policy.value([0.7, 0.2]) == pytest.approx(0.7, abs=0.01)
