"""Simulated episodes, against exact values."""

from functools import partial

import exact
import numpy as np
import polars as pl
import pytest

import mdpkit as mk
from mdpkit.planning.analysis.lottery import draw, make_lottery


def test_a_lottery_draws_the_entry_on_which_the_number_falls():
    chances = np.array([1.0, 0, 0.25, 0, 0.7, 0.05])
    lottery = make_lottery(np.array([0, 1, 6]), chances)
    for uniform in [*np.linspace(0, 1, 97)[:-1], 1 - 2.0**-53]:
        assert draw(lottery, 0, uniform) == 0
        assert draw(lottery, 1, uniform) == min(
            1 + np.searchsorted(chances[1:].cumsum(), uniform, "right"), 5
        )


@pytest.mark.parametrize("objective", [{"discount": 0.8}, {"horizon": 6, "discount": 0.9}], ids=str)
def test_intervals_cover_the_exact_value(objective):
    covered = 0
    for seed in range(100):
        rng = np.random.default_rng([8, seed])
        mdp = exact.build(model := exact.random_model(rng), start=0, sense=rng.choice(["reward", "cost"]))
        policy = {s: dict(enumerate(rng.dirichlet(np.ones(len(model[s]))).tolist())) for s in model}
        aim = objective | ({"final_values": rng.normal(size=len(model))} if "horizon" in objective else {})
        truth = mk.evaluate(mdp, policy, **aim)
        low, high = mk.simulate(mdp, policy, episodes=2000, seed=seed, **aim).interval
        covered += low - 10 * truth.error_bound <= truth.start_value <= high + 10 * truth.error_bound
    assert covered >= 88


def test_blackjack_returns_are_whole_stakes_with_the_published_mean():
    game = mk.problems.blackjack()
    played = mk.simulate(game, mk.solve(game).policy, episodes=200_000)
    assert {-1, 0, 1, 2, 4} <= set(played.returns) <= set(range(-4, 5))
    assert abs(played.mean - 0.2960359046) < 4 * played.standard_error
    assert not played.truncated.any()


def test_the_average_is_a_mean_per_step():
    played = mk.simulate(mk.problems.forest(), lambda age: "wait", average=True, episodes=50)
    assert played.mean == pytest.approx(3.24, abs=0.02)


def test_the_frame_holds_the_episodes_that_were_counted():
    walk = mk.problems.random_walk()
    played = mk.simulate(walk, lambda state: "walk", episodes=300, max_steps=8)
    frame = played.to_frame()
    assert frame.columns[:6] == ["episode", "step", "state", "action", "reward", "probability"]
    episodes = frame.group_by("episode", maintain_order=True).agg(
        pl.sum("reward"), pl.len(), pl.last("truncated"), pl.sum("terminated"), pl.last("next_state")
    )
    assert episodes["reward"].to_list() == played.returns.tolist()
    assert episodes["len"].to_list() == played.lengths.tolist()
    assert (episodes["next_state"].is_in([0, 6]) == (episodes["terminated"] == 1)).all()
    assert (episodes["truncated"] == (episodes["terminated"] == 0)).all()
    assert frame.filter(pl.col("step") > 0)["state"].equals(
        frame.filter(~pl.col("terminated") & ~pl.col("truncated"))["next_state"]
    )


def test_logged_probabilities_are_the_policys():
    frame = mk.simulate(mk.problems.forest(), lambda age: {"wait": 0.8, "cut": 0.2}, episodes=100).to_frame()
    assert set(frame.select("action", "probability").rows()) == {("wait", 0.8), ("cut", 0.2)}
    assert (frame["action"] == "cut").mean() == pytest.approx(0.2, abs=0.015)


def test_a_step_dependent_policy_is_followed():
    solution = mk.solve(river := mk.problems.river_swim())
    played = mk.simulate(river, solution.policy, episodes=20_000)
    assert abs(played.mean - 3.39726396) < 4 * played.standard_error
    for step, state, action in played.to_frame().select("step", "state", "action").unique().rows():
        assert action == solution.policy(state, step=step)


def test_a_seed_fixes_each_episode_whatever_the_threads_and_count(monkeypatch):
    def returns(episodes, seed):
        return mk.simulate(mk.problems.forest(), lambda age: "wait", episodes=episodes, seed=seed).returns

    many = returns(5000, 1)
    monkeypatch.setenv("MDPKIT_THREADS", "1")
    assert np.array_equal(returns(700, 1), many[:700])
    assert not np.array_equal(returns(700, 2), many[:700])


def test_what_cannot_be_played_is_refused():
    forest = mk.problems.forest()
    with pytest.raises(mk.ArgumentError, match="had not ended"):
        mk.simulate(forest, lambda age: "wait", discount=1)
    with pytest.raises(mk.PolicyError, match="no action for state 1"):
        mk.simulate(forest, {0: "wait"})
    with pytest.raises(mk.ArgumentError, match="needs a start"):
        mk.simulate(forest.with_start(), lambda age: "wait")


@pytest.mark.parametrize("rare", [(None, -5000), ("broken", 0), (None, 0)], ids=str)
def test_the_interval_allows_for_an_outcome_too_rare_to_have_come_up(rare):
    def outcomes(state, action):
        return [(1, None, -5000)] if state == "broken" else [(0.9995, None, 1), (0.0005, *rare)]

    mdp = mk.MDP.from_function(outcomes, actions=["run"], start="sound").with_objective(discount=1)
    best = mk.solve(mdp)
    played = [mk.simulate(mdp, best, seed=seed) for seed in range(40)]
    assert sum(each.std == 0 for each in played) > 10
    assert all(each.interval[0] <= best.start_value <= each.interval[1] for each in played)
    assert np.ptp(mk.simulate(mdp, best, confidence=0.5).interval) < np.ptp(played[0].interval)


@pytest.mark.parametrize(("mishap", "sense"), [(None, "reward"), ("broken", "reward"), ("broken", "cost")])
def test_intervals_allow_for_a_breakdown_too_rare_to_have_come_up(mishap, sense):
    def outcomes(state, action):
        working = [(0.49995, "sound", 0.9), (0.49995, "sound", 1.1), (0.0001, mishap, 0)]
        return [(1, "broken", -1)] if state == "broken" else working

    mdp = mk.MDP.from_function(outcomes, actions=["run"], start="sound", sense=sense).with_objective(
        horizon=50
    )
    best = mk.solve(mdp)
    for judge in partial(mk.simulate, mdp), partial(mk.estimate, mdp.env()):
        low, high = np.transpose([judge(best, episodes=200, seed=seed).interval for seed in range(40)])
        assert np.mean((low <= best.start_value) & (best.start_value <= high)) > 0.92
