import numpy as np
import polars as pl
import pytest
from logged import HABIT, best_array, ending_model, frame_of, holds, tiring_logs, width

import mdpkit as mk


@pytest.mark.parametrize("episodes", [15, 300])
@pytest.mark.parametrize("share", [0.2, 1.0])
def test_the_interval_covers_without_being_wide(episodes, share):
    mdp = ending_model(1)
    target = share * best_array(mdp, discount=1) + (1 - share) * HABIT
    truth, usual = (mk.evaluate(mdp, policy, discount=1).start_value for policy in (target, HABIT))
    results = [
        mk.estimate(mk.Logs.collect(mdp.env(), HABIT, episodes=episodes, seed=seed), target, discount=1)
        for seed in range(50)
    ]
    assert np.mean([holds(result, truth) for result in results]) >= 0.92
    assert np.mean([holds(result.difference, truth - usual) for result in results]) >= 0.92
    assert np.mean([result.markov_p_value < 0.02 for result in results]) <= 0.06
    error = np.sqrt(np.mean([(result.value - truth) ** 2 for result in results]))
    assert np.median([width(result) for result in results]) <= 8 * error


@pytest.mark.parametrize(("sense", "verdict"), [("reward", "better"), ("cost", "worse")])
def test_the_verdict_knows_a_cost_from_a_reward(sense, verdict):
    logs = mk.Logs.collect(ending_model(sense=sense).env(), HABIT, episodes=2000)
    result = mk.estimate(logs, best_array(ending_model(), discount=1), discount=1)
    assert (result.verdict, result.sense) == (verdict, sense)
    assert result.difference.interval[0] > 0


@pytest.mark.parametrize("offering", [0.4, 0.9])
def test_a_hidden_state_moves_the_interval_off_the_wrong_model(offering):
    policy, truth = [[1 - offering, offering]], -4 * offering
    results = [mk.estimate(tiring_logs(2000, seed), policy, discount=1) for seed in range(15)]
    assert sum(holds(result, truth) for result in results) >= 14
    assert not any(holds(result.estimators["fitted model"], truth) for result in results)
    assert all(width(result) < 1 and "not Markov" in " ".join(result.cautions) for result in results)


def test_a_first_action_that_sways_the_last_reward():
    rng = np.random.default_rng(0)
    action = rng.integers(2, size=(2000, 15))
    episode, step = np.indices(action.shape)
    reward = 0.02 * action + (step == 14) * (rng.random((2000, 1)) < 0.3 + 0.3 * action[:, :1])
    columns = {"episode": episode, "step": step, "state": step, "action": action, "reward": reward}
    frame = pl.DataFrame({name: cells.ravel() for name, cells in columns.items()}).with_columns(
        probability=0.5
    )
    result = mk.estimate(mk.Logs.from_table(frame, ending="terminated"), lambda state: 1, discount=1)
    assert holds(result, 0.9)
    assert width(result) < 1.4
    assert "the first action" in " ".join(result.cautions)


def test_a_logging_policy_that_saw_more_than_the_state():
    """The sick get the drug, which does nothing. The frequencies say that it kills."""
    rng = np.random.default_rng(0)
    sick = rng.random(5000) < 0.5
    chance = np.where(sick, 0.9, 0.1)
    drug = rng.random(5000) < chance
    frame = pl.DataFrame(
        {"action": drug * 1, "reward": ~sick * 1.0, "probability": np.where(drug, chance, 1 - chance)}
    )
    result = mk.estimate(mk.Logs.from_table(frame, one_step=True), lambda state: 1, discount=1)
    assert holds(result, 0.5)
    assert width(result) < 0.2
    assert result.estimators["fitted model"].value < 0.15


def test_wrong_probabilities_widen_the_interval_to_hold_both_answers():
    mdp, target = ending_model(), np.tile([0.3, 0.3, 0.4], (6, 1))
    frame = frame_of(mdp, 5000).with_columns(probability=1 / 3)
    result = mk.estimate(mk.Logs.from_table(frame), target, discount=1)
    assert holds(result, mk.evaluate(mdp, target, discount=1).start_value)
    assert holds(result, result.estimators["weighted doubly robust"].value)


@pytest.mark.parametrize("given", [True, False], ids=["true probabilities", "estimated"])
def test_missing_support_widens_the_interval_and_names_the_state(given):
    rng = np.random.default_rng(0)
    rewards = rng.random((6, 3))
    rewards[4] = 1, 1, rewards.min()
    transitions, ends = np.full((6, 3, 6), 0.1), np.full((6, 3), 0.4)
    mdp = mk.MDP.from_arrays(transitions, rewards, axes="san", end_probability=ends, start=0)
    logging, target = HABIT.copy(), HABIT.copy()
    logging[4], target[4] = (0.5, 0.5, 0), (0, 0, 1)
    frame = frame_of(mdp, 20_000, logging)
    result = mk.estimate(
        mk.Logs.from_table(frame if given else frame.drop("probability")), target, discount=0.9
    )
    assert holds(result, mk.evaluate(mdp, target, discount=0.9).start_value)
    assert result.worst_states[0][:2] == (4, (2,))
    assert result.unsupported_chance == pytest.approx(0.09 / (1 - 0.45), rel=0.1)
    assert result.mean_weight < 0.9


def test_a_clock_that_ends_episodes_is_taken_as_a_horizon():
    mdp = ending_model(end=0.1)
    target = best_array(mdp, discount=1)
    frame = frame_of(mdp, 3000, max_steps=4).drop("terminated", "truncated", "next_state")
    result = mk.estimate(mk.Logs.from_table(frame, ending="terminated"), target, discount=1)
    assert holds(result, mk.evaluate(mdp, target, horizon=4).start_value)
    assert width(result) < 0.3


def test_cut_off_episodes_without_next_states():
    mdp = ending_model(end=0.1)
    target, frame = best_array(mdp, discount=1), frame_of(mdp, 5000, max_steps=3).drop("next_state")
    result = mk.estimate(mk.Logs.from_table(frame), target, discount=1)
    assert holds(result, truth := mk.evaluate(mdp, target, discount=1).start_value)
    assert holds(result.logged, mk.evaluate(mdp, HABIT, discount=1).start_value)
    assert width(result) < 0.3 * truth


def test_a_stated_range_covers_rewards_that_were_never_seen():
    logs = mk.Logs.from_table(
        pl.DataFrame({"action": [0, 1] * 50, "reward": 0, "probability": 0.5}), one_step=True
    )
    assert "reward_range" in mk.estimate(logs, lambda state: 1, discount=1).cautions[0]
    for method in None, mk.FittedModel(), mk.ImportanceSampling(weighted=True):
        for policy in (lambda state: 1), (lambda state: {0: 0.5, 1: 0.5}):
            low, high = mk.estimate(logs, policy, method, discount=1, reward_range=(0, 1)).interval
            assert low == 0
            assert 0.029 < high < 0.35
    with pytest.raises(mk.ArgumentError, match="the logs hold 0 to 0"):
        mk.estimate(logs, lambda state: 1, discount=1, reward_range=(1, 2))


@pytest.mark.parametrize("episodes", [3, 5])
def test_tiny_logs_give_wide_intervals(episodes):
    mdp = ending_model()
    target = best_array(mdp, discount=0.9)
    truth = mk.evaluate(mdp, target, discount=0.9).start_value
    results = [
        mk.estimate(
            mk.Logs.collect(mdp.env(), HABIT, episodes=episodes, seed=seed),
            target,
            discount=0.9,
            reward_range=(0, 1),
        )
        for seed in range(30)
    ]
    assert sum(holds(result, truth) for result in results) >= 27


def test_one_long_trajectory_is_enough_for_the_model():
    mdp = ending_model(end=0.0)
    target = best_array(mdp, discount=0.9)
    result = mk.estimate(
        mk.Logs.collect(mdp.env(), HABIT, episodes=1, max_steps=20_000), target, discount=0.9
    )
    assert holds(result, mk.evaluate(mdp, target, discount=0.9).start_value)
    assert (result.verdict, width(result) < 0.3) == ("better", True)


def test_every_form_of_policy_gives_the_same_answer(tmp_path):
    mdp = ending_model()
    logs, solution = mk.Logs.collect(mdp.env(), HABIT, episodes=200), mk.solve(mdp, discount=1)
    solution.policy.to_table(tmp_path / "policy.csv")
    mapping = {state: solution.policy(state) for state in mdp.states}
    forms = (
        solution.policy,
        tmp_path / "policy.csv",
        mapping | {"other": 0},
        mapping.get,
        list(mapping.values()),
    )
    assert len({mk.estimate(logs, policy, discount=1).interval for policy in forms}) == 1
    with pytest.raises(mk.PolicyError, match="no action for state"):
        mk.estimate(logs, {0: 0}, discount=1)
    with pytest.raises(mk.ArgumentError, match="steps= does not apply"):
        mk.estimate(logs, mapping, discount=1, steps=10)


def test_a_result_is_saved_whole(tmp_path):
    result = mk.estimate(
        mk.Logs.collect(ending_model().env(), HABIT, episodes=8), lambda state: 2, discount=1
    )
    result.save(tmp_path / "result.mdpkit")
    assert result.worst_states
    assert vars(mk.load(tmp_path / "result.mdpkit")) == vars(result)


def test_logs_that_never_pay_do_not_prove_that_nothing_can(tmp_path):
    rows = {
        "state": ["s"] * 10,
        "action": ["offer", "none"] * 5,
        "reward": [0] * 10,
        "probability": [0.5] * 10,
    }
    logs = mk.Logs.from_table(pl.DataFrame(rows), one_step=True)
    result = mk.estimate(logs, {"s": "offer"}, discount=1)
    assert (result.value, result.interval, result.verdict) == (0, (-np.inf, np.inf), "cannot tell")
    result.report(tmp_path / "verdict.html")
    low, high = mk.estimate(logs, {"s": "offer"}, discount=1, reward_range=(0, 1)).interval
    assert low == 0 < 0.2 < high <= 1
