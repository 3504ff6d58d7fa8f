"""Each method against the exact solver."""

import gymnasium
import numpy as np
import pytest
from environments import continuous_corridor, opaque

import mdpkit as mk

LAKE = mk.MDP.from_gymnasium("FrozenLake-v1").with_objective(discount=0.99)
TABULAR = [mk.QLearning(), mk.DoubleQLearning(), mk.SARSA(), mk.ExpectedSARSA(), mk.ModelBased()]


def name(method):
    return type(method).__name__


@pytest.mark.parametrize("method", [*TABULAR, mk.LinearQLearning()], ids=name)
def test_defaults_solve_the_lake_despite_its_time_limit(method):
    run = mk.learn(LAKE.env(max_steps=100), method, steps=2 * 10**6)
    assert run.loss < 0.01
    assert run.policy_value == pytest.approx(0.54202593 - run.loss)
    # SARSA values the policy that it follows, which still explores a little.
    assert run.start_value == pytest.approx(0.542, abs=0.07 if "SARSA" in name(method) else 0.02)


@pytest.mark.parametrize("method", TABULAR, ids=name)
def test_a_horizon_gives_a_policy_for_each_step(method):
    mdp = mk.problems.forest().with_objective(horizon=3)
    run, best = mk.learn(mdp.env(), method, steps=300_000), mk.solve(mdp)
    assert (run.loss, run.policy.horizon) == (0, 3)
    assert run.value(1, step=1) == pytest.approx(best.value(1, step=1), abs=0.15)


@pytest.mark.parametrize("source", ["env", "simulator"])
def test_costs_stay_costs_and_labels_stay_labels(source):
    def outcomes(state, action):
        return {"slow": [(1, None, 5)], "fast": [(0.5, None, 1), (0.5, "out", 1)], "tow": [(1, None, 4)]}[
            action
        ]

    actions = {"home": ["slow", "fast"], "out": ["tow"]}.get
    mdp = mk.MDP.from_function(outcomes, actions=actions, start="home", sense="cost")
    run = mk.learn(getattr(mdp, source)(), discount=1, steps=20_000)
    assert (run.policy("home"), run.policy_value, run.sense) == ("fast", 3, "cost")
    assert (run.value("out"), run.q_value("home", "slow")) == (4, 5)
    assert run.to_frame().row(1) == ("out", "tow", 4)
    assert np.isnan(run.q[1, 0])


def test_sarsa_keeps_away_from_the_cliff_that_q_learning_walks_along():
    def late_return(method):
        env, returns = mk.problems.cliff_walking().env(), []
        for seed in range(20):
            first = mk.learn(env, method(step_size=0.5, exploration=0.1), episodes=400, seed=seed)
            returns.append((first.resume(episodes=100).curve.total[-1] - first.curve.total[-1]) / 100)
        return np.mean(returns)

    assert late_return(mk.QLearning) == pytest.approx(-50, abs=6)
    assert late_return(mk.SARSA) == pytest.approx(-27, abs=5)


def test_double_q_learning_escapes_maximisation_bias():
    def share_going_left(method):
        env = mk.problems.maximisation_bias().env()
        runs = [
            mk.learn(env, method(step_size=0.1, exploration=0.1), episodes=30, seed=s) for s in range(150)
        ]
        return np.mean([run.steps - 30 for run in runs]) / 30

    assert share_going_left(mk.QLearning) > 0.75
    assert share_going_left(mk.DoubleQLearning) < 0.52


def test_the_compiled_loop_and_gymnasiums_give_the_same_table():
    env = mk.problems.cliff_walking().env(max_steps=50)
    fast, slow = (mk.learn(each, mk.SARSA(), discount=0.9, steps=3000) for each in (env, opaque(env)))
    live = ~env.mdp.is_terminal
    np.testing.assert_array_equal(fast.q[live], slow.q[live])
    assert slow.loss is None


def test_regret_is_exact():
    # Going left at every step earns 20 × 0.005, and it is all that a learner that never explores sees.
    stubborn = mk.QLearning(exploration=0, initial_value=-1)
    river = mk.problems.river_swim()
    left = mk.MDP.from_function(
        lambda state, action: [(1, None, {"good": 3, "bad": 1}[action])], actions=["good", "bad"], start=0
    )
    run = mk.learn(left.env(), mk.QLearning(exploration=1), discount=1, steps=1000)
    assert run.regret == 3 * 1000 - run.curve.total[-1] == run.curve.regret[-1]
    run = mk.learn(river.env(), stubborn, episodes=3000)
    assert run.regret == pytest.approx(3000 * 3.39726396 - run.curve.total[-1], rel=0.05)


def test_the_model_based_learner_swims_a_long_river():
    river = mk.problems.river_swim(12).with_objective(discount=0.95)
    assert mk.learn(river.env(), steps=30_000).loss == 0
    assert mk.learn(river.env(), mk.QLearning(), steps=30_000).loss > 1


def test_counts_grow_past_their_first_room():
    mdp = mk.problems.garnet(150, 2, dense=True).with_objective(discount=0.5)
    for source in mdp.env(), mdp.simulator():
        run = mk.learn(source, mk.ModelBased(bonus=3), steps=100_000)
        assert len(run.bookmark.memory["counts"]["pair"]) > 20_000
        assert run.bookmark.memory["counts"]["times"].sum() == 100_000
        assert abs(run.values - run.optimum.values).max() < 0.05


def test_tile_coding_gets_the_car_up_the_mountain():
    env = gymnasium.make("MountainCar-v0")
    run = mk.learn(env, discount=0.99, steps=50_000)
    assert isinstance(run.method, mk.LinearQLearning)
    assert mk.estimate(env, run.policy, horizon=200, episodes=10).value > -190


def test_features_of_the_state_and_action_and_target_weights():
    def features(state, action):
        return np.eye(6)[round(2 * state[0]) * 2 + action]

    method = mk.LinearQLearning(features=features, target_period=50)
    run = mk.learn(continuous_corridor(), method, discount=0.5, steps=4000)
    assert [run.value([x]) for x in (0, 0.5, 1)] == pytest.approx([0.25, 0.5, 1], abs=0.01)
    assert (run.policy([0.0]), run.policy([0.0], mask=[1, 0])) == (1, 0)


def test_linear_q_learning_that_diverges_says_so():
    with pytest.raises(mk.DivergenceError, match=r"deadly triad.*TileCoding"):
        mk.learn(mk.problems.baird().env(), mk.LinearQLearning(step_size=0.5), steps=10**5)


@pytest.mark.parametrize("method", [mk.VarianceReducedValueIteration, mk.VarianceReducedQLearning])
class TestVarianceReduction:
    @pytest.mark.parametrize("mdp", [LAKE, mk.problems.forest(), mk.problems.cliff_walking()], ids=repr)
    def test_it_reaches_its_tolerance(self, method, mdp):
        tol = 0.02 * abs(mdp.dynamics.reward).max()
        run = mk.learn(mdp.simulator(), method(), discount=0.8, tol=tol)
        assert abs(run.values - run.optimum.values).max() < tol
        assert abs(run.evaluation.values - run.optimum.values).max() < tol
        assert "practical" in run.notes["Constants"]

    def test_the_papers_constants_keep_their_promise(self, method):
        run = mk.learn(mk.problems.forest().simulator(), method(constants="paper"), discount=0.5, tol=0.5)
        assert abs(run.values - run.optimum.values).max() < 0.5
        assert run.notes["Constants"] == "the paper's"
        if method is mk.VarianceReducedValueIteration:
            assert (run.values <= run.evaluation.values).all()

    def test_samples_and_memory_go_with_the_pairs(self, method):
        models = [mk.problems.garnet(states, 2, dense=True) for states in (10, 100)]
        small, large = (mk.learn(mdp.simulator(), method(), discount=0.7, tol=0.3) for mdp in models)
        assert 10 <= large.steps / small.steps < 14
        assert sum(np.size(part) for part in large.bookmark.memory.values()) < 6 * 200

    def test_it_takes_the_users_own_simulator(self, method):
        def sample(state, action, rng):
            return ("up" if rng.random() < 0.5 else None, 2.0) if action == "try" else (None, 2.5)

        simulator = mk.Simulator(sample, states=["up"], actions=["quit", "try"], start="up")
        run = mk.learn(simulator, method(), discount=0.6, tol=0.2)
        assert (run.policy("up"), run.loss) == ("try", None)
        assert run.start_value == pytest.approx(2 / 0.7, abs=0.2)


@pytest.mark.parametrize("method", TABULAR, ids=name)
def test_at_discount_1_the_policy_does_not_circle_where_nothing_is_paid(method):
    assert max(mk.learn(LAKE.env(), method, discount=1, seed=seed).loss for seed in range(2)) < 0.1
