import numpy as np
import pytest

import mdpkit as mk

RIVER = mk.problems.river_swim()


def median_regret(mdp, method, episodes, seeds=3):
    return np.median([mk.learn(mdp.env(), method, episodes=episodes, seed=s).regret for s in range(seeds)])


@pytest.mark.parametrize(
    ("method", "most"),
    [
        (mk.UCBVI(), 100),
        (mk.UCBVI(bonus="hoeffding"), 100),
        (mk.PosteriorSampling(), 120),
        (mk.OptimisticQLearning(), 2000),
        (mk.OptimisticQLearning(bonus="hoeffding"), 2000),
        (mk.UCBAdvantage(), 3000),
    ],
    ids=repr,
)
class TestDefaults:
    def test_they_swim_the_river(self, method, most):
        assert median_regret(RIVER, method, 10_000) < most

    @pytest.mark.parametrize("mdp", [mk.problems.deep_sea(8), mk.problems.combination_lock(6)], ids=repr)
    def test_they_find_a_hidden_reward(self, method, most, mdp):
        run = mk.learn(mdp.env(), method, episodes=4000)
        assert run.loss < 0.05
        assert run.regret < 1000
        assert "practical" in run.notes["Constants"]

    def test_they_are_the_same_in_any_units(self, method, most):
        frame = RIVER.to_frame()
        costs = frame.with_columns(cost=-1024 * frame["reward"]).drop("reward")
        scaled = mk.MDP.from_table(costs, start=0).with_objective(horizon=20)
        assert median_regret(scaled, method, 10_000, 1) / 1024 < 1.5 * most


@pytest.mark.parametrize(
    ("method", "regret"),
    [
        (mk.UCBVI(constants="paper", bonus="hoeffding"), 33_537),
        (mk.UCBVI(constants="paper"), 25_193),
        (mk.UCBVI(constants="paper", bonus="hoeffding", bonus_scale=0.01), 5556),
        (mk.OptimisticQLearning(constants="paper", bonus="hoeffding"), 33_677),
        (mk.OptimisticQLearning(constants="paper", bonus="hoeffding", bonus_scale=0.01), 5138),
        (mk.UCBAdvantage(constants="paper"), 33_537),
        (mk.UCBAdvantage(constants="paper", bonus_scale=0.01, reference_visits=1000), 10_451),
    ],
    ids=repr,
)
def test_the_papers_constants_give_the_regret_of_an_independent_implementation(method, regret):
    run = mk.learn(RIVER.env(), method, episodes=10_000)
    assert run.regret == pytest.approx(regret, rel=0.15)
    assert run.notes["Constants"].startswith("the paper's")


def test_a_rare_large_reward_is_found():
    river = mk.problems.river_swim(version="strehl")
    assert max(mk.learn(river.env(), episodes=3000, seed=seed).loss for seed in range(5)) < 40


def test_the_regret_of_lsvi_ucb_does_not_grow_with_the_states():
    few, many = (median_regret(mk.problems.linear_mdp(states), mk.LSVIUCB(), 3000) for states in (12, 240))
    assert many < 2 * few < 200
    assert median_regret(mk.problems.linear_mdp(240), mk.QLearning(), 3000, 1) > 10 * many


def test_a_linear_mdp_is_linear_in_its_features():
    mdp = mk.problems.linear_mdp(31, 3, dimension=4)
    features, q = mdp.features.reshape(-1, 4), mk.solve(mdp).q.ravel()
    assert features @ np.linalg.lstsq(features, q)[0] == pytest.approx(q)


def test_exploring_needs_a_horizon():
    with pytest.raises(mk.ArgumentError, match="horizon"):
        mk.learn(RIVER.env(), mk.UCBVI(), discount=0.9)


def test_the_hard_problems_are_worth_what_their_rules_say():
    assert mk.solve(mk.problems.deep_sea(7)).start_value == pytest.approx(0.99)
    assert mk.solve(mk.problems.combination_lock(5, slip=0)).start_value == pytest.approx(2)
