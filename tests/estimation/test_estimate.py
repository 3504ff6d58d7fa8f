"""Each estimator against the exact value."""

import math

import gymnasium
import numpy as np
import pytest
from environments import Corridor, Fountain, continuous_corridor, opaque

import mdpkit as mk

LAKE = mk.MDP.from_gymnasium("FrozenLake-v1").with_objective(discount=0.99)
BEST = mk.solve(LAKE)
RANDOM = np.full((16, 4), 0.25)
NEAR = 0.1 * RANDOM + 0.9 * np.eye(4)[BEST.policy.table]
BY_STATE = [mk.TD(), mk.TD(trace=0.8), mk.FittedModel(), mk.LinearTD(), mk.TDC(), mk.LSTD()]


def holds(result, truth):
    return result.interval[0] <= truth <= result.interval[1]


@pytest.mark.parametrize("method", [*BY_STATE, mk.TD(trace=1)], ids=repr)
def test_defaults_converge_on_the_random_walk(method):
    found = mk.estimate(mk.problems.random_walk().env(), lambda _: "walk", method, steps=10**6)
    assert found.values == pytest.approx([0, 1 / 6, 2 / 6, 3 / 6, 4 / 6, 5 / 6, 0], abs=0.03)
    assert found.value == found.state_value(3)


@pytest.mark.parametrize("method", [mk.MonteCarlo(), *BY_STATE], ids=repr)
def test_off_policy_gives_the_targets_value_and_not_the_behaviours(method):
    found = mk.estimate(LAKE.env(), BEST.policy, method, behaviour=NEAR, steps=10**7)
    assert found.value == pytest.approx(0.54202593, abs=0.04)
    assert found.interval is None or holds(found, 0.54202593)
    assert mk.evaluate(LAKE, NEAR).start_value < 0.4


@pytest.mark.parametrize("method", [mk.MonteCarlo(), mk.TD(trace=0.5), mk.FittedModel()], ids=repr)
def test_costs_and_a_policy_that_depends_on_the_step(method):
    frame = mk.problems.river_swim().to_frame()
    mdp = mk.MDP.from_table(frame.with_columns(cost=1 - frame["reward"]).drop("reward"), start=0)
    best = mk.solve(mdp, horizon=12)
    found = mk.estimate(mdp.env(), best.policy, method, horizon=12, episodes=100_000, confidence=0.999)
    assert found.value == pytest.approx(best.start_value, abs=0.05)
    assert found.interval is None or holds(found, best.start_value)


@pytest.mark.parametrize(("policy", "episodes"), [(BEST.policy, 20), (RANDOM, 20), (RANDOM, 200)])
def test_monte_carlo_covers_as_often_as_it_claims_even_when_success_is_rare(policy, episodes):
    truth, env = mk.evaluate(LAKE, policy).start_value, LAKE.env()
    assert (
        np.mean([holds(mk.estimate(env, policy, episodes=episodes, seed=s), truth) for s in range(200)])
        > 0.93
    )


@pytest.mark.parametrize("method", [mk.MonteCarlo(), mk.FittedModel()], ids=repr)
def test_intervals_are_no_wider_than_they_need_be(method):
    env, options = LAKE.env(), {"episodes": 300, "confidence": 0.5}
    found = [mk.estimate(env, BEST.policy, method, seed=seed, **options) for seed in range(80)]
    assert 0.35 < np.mean([holds(each, BEST.start_value) for each in found]) < 0.75


def test_cutting_episodes_off_widens_the_interval_on_one_side():
    found = mk.estimate(LAKE.env(max_steps=30), BEST.policy, episodes=20_000)
    assert found.value < BEST.start_value - 0.2 < found.value + found.truncation_bias
    assert holds(found, BEST.start_value)
    assert found.value - found.interval[0] < 0.01
    fitted = mk.estimate(LAKE.env(max_steps=30), BEST.policy, mk.FittedModel(), episodes=20_000)
    assert fitted.value == pytest.approx(BEST.start_value, abs=0.02)


def test_an_unknown_environments_tail_is_judged_by_its_rewards():
    def interval(**options):
        return mk.estimate(Fountain(), lambda _: 0, episodes=2000, **options).interval

    assert interval(discount=0.9)[0] < 10 < interval(discount=0.9)[1] < 11
    assert interval(discount=0.9, reward_range=(-1, 5))[1] > 2.71 + 0.729 * 50
    assert interval(discount=1)[1] == math.inf
    assert interval(horizon=3) == pytest.approx((3, 3), abs=0.01)


def test_samples_that_show_nothing_claim_nothing():
    found = mk.estimate(Corridor(), lambda _: 0, horizon=5, episodes=10)
    assert (found.value, found.interval) == (0, (-math.inf, math.inf))


def test_vanished_weights_widen_the_interval_and_the_default_avoids_them():
    options = {"behaviour": RANDOM, "episodes": 30_000}
    weighted = mk.estimate(LAKE.env(), BEST.policy, mk.MonteCarlo(), **options)
    default = mk.estimate(LAKE.env(), BEST.policy, **options)
    assert holds(weighted, BEST.start_value)
    assert holds(default, BEST.start_value)
    assert np.ptp(default.interval) < 0.1 < 0.5 < np.ptp(weighted.interval)


def test_a_function_is_asked_only_about_states_that_come_up():
    def stay_on_20(hand):
        assert hand[0] >= 4
        return int(hand[0] < 20)

    truth = mk.evaluate(
        mk.problems.ordinary_blackjack(), lambda state: "hit" if state[1] in range(20) else "stay"
    ).start_value
    assert holds(mk.estimate(gymnasium.make("Blackjack-v1"), stay_on_20, discount=1, episodes=1500), truth)


def test_continuous_observations_and_actions():
    tiles = mk.TileCoding(tiles=2, tilings=2)
    found = mk.estimate(continuous_corridor(), lambda _: 1, mk.LSTD(features=tiles), discount=0.5, episodes=5)
    assert found.value == pytest.approx(0.25)
    pendulum = mk.estimate(
        gymnasium.make("Pendulum-v1"), lambda seen: -0.1 * seen[2:], horizon=5, episodes=20
    )
    assert -5 * 16.3 < pendulum.interval[0] < pendulum.interval[1] < 0


def test_the_users_own_simulator_plays_episodes():
    simulator = mk.Simulator(lambda s, a, rng: (None, rng.normal(3)), states=["s"], actions=["a"], start="s")
    found = mk.estimate(simulator, {"s": "a"}, discount=1, episodes=400)
    assert holds(found, 3)
    assert found.standard_error == pytest.approx(0.05, rel=0.15)


@pytest.mark.parametrize("hide", [lambda env: env, opaque], ids=["model", "opaque"])
@pytest.mark.parametrize(
    ("policy", "behaviour", "message"),
    [
        ({0: 1}, None, "policy gives no action for state"),
        ({0: 1}, RANDOM, "policy gives no action for state"),
        (lambda _: 7, None, "unknown action 7"),
        (lambda _: {0: 0.5}, None, "sum to"),
        (lambda _: 1, lambda _: {0: 0.5, 2: 0.5}, "behaviour never does"),
    ],
)
def test_a_policy_that_does_not_fit_is_refused(hide, policy, behaviour, message):
    with pytest.raises(mk.PolicyError, match=message):
        mk.estimate(hide(LAKE.env()), policy, mk.MonteCarlo(), behaviour=behaviour, discount=0.9, episodes=50)


def test_an_estimate_is_saved_whole(tmp_path):
    method = mk.LSTD(features=lambda state: [1.0, state])
    found = mk.estimate(mk.problems.random_walk().env(), lambda _: "walk", method, episodes=5000)
    found.save(tmp_path / "estimate.mdpkit")
    again = mk.load(tmp_path / "estimate.mdpkit")
    assert again.weights == pytest.approx([0, 1 / 6], abs=0.02)
    assert again.to_frame().equals(found.to_frame())
    np.testing.assert_array_equal(again.history, found.history)


@pytest.mark.parametrize("method", [mk.TD(), mk.LinearTD(), mk.LSTD()], ids=repr)
def test_a_total_that_was_never_seen_to_end_is_no_answer(method):
    with pytest.raises(mk.DivergenceError, match="No episode ended"):
        mk.estimate(mk.problems.forest().env(), lambda _: "wait", method, discount=1, steps=1000)


class Pole(gymnasium.Env):
    """Pays 1 a step, and falls at once in one episode of twenty."""

    observation_space = action_space = gymnasium.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.falls = bool(self.np_random.random() < 0.05)
        return 0, {}

    def step(self, action):
        return 0, 1.0, self.falls, False, {}


def test_the_interval_allows_for_an_early_end_that_was_never_seen():
    found = [mk.estimate(Pole(), lambda _: 0, horizon=100, episodes=10, seed=seed) for seed in range(40)]
    assert sum(each.start_value == 100 for each in found) > 15
    assert sum(holds(each, 95.05) for each in found) >= 38


def test_a_total_without_limit_points_to_the_time_limit():
    found = mk.estimate(gymnasium.wrappers.TimeLimit(Pole(), 7), lambda _: 0, discount=1, episodes=10)
    assert found.interval[1] == math.inf
    assert "a horizon of 7" in found.notes["Time limit"]
