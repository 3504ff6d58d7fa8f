"""What `solve`, `evaluate` and the single steps of planning take and return."""

import numpy as np
import pytest

import mdpkit as mk

# Puterman's Example 6.2.1.
TWO_STATES = {
    "a": {"gamble": [(0.5, "a", 5), (0.5, "b", 5)], "cash": [(1, "b", 10)]},
    "b": {"wait": [(1, "b", -1)]},
}


def build(table, **options):
    return mk.MDP.from_function(
        lambda state, action: table[state][action], actions=table.get, states=list(table), **options
    )


@pytest.fixture
def arrays():
    rng = np.random.default_rng(0)
    transitions, rewards = rng.dirichlet(np.ones(6), (6, 3)), rng.normal(size=(6, 3))
    return mk.MDP.from_arrays(transitions, rewards, axes="san", start=0), transitions, rewards


def test_a_solution_speaks_in_labels():
    solution = mk.solve(build(TWO_STATES, start="a"), discount=0.95)
    assert solution.values == pytest.approx([-60 / 7, -20])
    assert solution.start_value == solution.value("a")
    assert solution.to_frame().select("state", "action").rows() == [("a", "gamble"), ("b", "wait")]
    assert solution.q_value("a", "cash") == pytest.approx(-9)
    assert solution.q[1].tolist() == pytest.approx([-np.inf, -np.inf, -20])
    with pytest.raises(ValueError, match="read-only"):
        solution.values[0] = 0


@pytest.mark.parametrize("sense", ["reward", "cost"])
def test_q_at_a_later_step_is_the_first_of_a_shorter_horizon(arrays, sense):
    mdp = mk.MDP.from_arrays(*arrays[1:], axes="san", sense=sense)
    longer, shorter = (mk.solve(mdp, horizon=horizon, discount=0.9) for horizon in (5, 3))
    later = [[longer.q_value(state, action, step=2) for action in mdp.actions] for state in mdp.states]
    assert np.array(later) == pytest.approx(shorter.q)


def test_costs_stay_costs():
    solution = mk.solve(build(TWO_STATES, sense="cost"), discount=0.95)
    assert solution.values == pytest.approx([-9, -20])
    assert solution.policy("a") == "cash"
    assert solution.start_value is None
    assert solution.advantage[0, 0] == pytest.approx(5 + 0.95 * -14.5 + 9)


@pytest.mark.parametrize("damping", [1, 0.4])
@pytest.mark.parametrize("iterations", [0, 1, 5, 200])
def test_iterates_are_the_textbook_ones(arrays, damping, iterations):
    mdp, transitions, rewards = arrays
    values, q = np.zeros(6), np.zeros((6, 3))
    for _ in range(iterations):
        values += damping * ((rewards + 0.97 * transitions @ values).max(axis=1) - values)
        q += damping * (rewards + 0.97 * transitions @ q.max(axis=1) - q)
    best = mk.solve(mdp, discount=0.97, tol=1e-13).values
    for method, expected in (mk.ValueIteration, values), (mk.QValueIteration, q.max(axis=1)):
        solution = mk.solve(mdp, method(damping=damping), discount=0.97, iterations=iterations)
        assert solution.iterations == iterations
        assert solution.values == pytest.approx(expected, abs=1e-11)
        assert abs(solution.values - best).max() <= solution.error_bound


def test_a_stochastic_policys_values_q_and_occupancy(arrays):
    mdp, transitions, rewards = arrays
    policy = np.random.default_rng(1).dirichlet(np.ones(3), 6)
    inverse = np.linalg.inv(np.eye(6) - 0.9 * np.einsum("sa,san->sn", policy, transitions))
    values = inverse @ (policy * rewards).sum(axis=1)
    evaluation = mk.evaluate(mdp, policy, discount=0.9, tol=1e-12)
    assert evaluation.values == pytest.approx(values, abs=1e-11)
    assert evaluation.q == pytest.approx(rewards + 0.9 * transitions @ values, abs=1e-11)
    assert (policy * evaluation.advantage).sum(axis=1) == pytest.approx(np.zeros(6), abs=1e-11)
    assert evaluation.occupancy == pytest.approx(0.1 * inverse[0], abs=1e-12)


def test_the_dual_is_feasible_and_has_no_gap(arrays):
    mdp, transitions, rewards = arrays
    solution = mk.solve(mdp, mk.LinearProgram(), discount=0.9)
    flow = solution.dual_occupancy
    assert flow.sum(axis=1) - 0.9 * np.einsum("sa,san->n", flow, transitions) == pytest.approx(np.ones(6))
    assert (flow * rewards).sum() == pytest.approx(solution.values.sum())


def test_one_backup_and_repeated_improvement(arrays):
    mdp, transitions, rewards = arrays
    values = np.arange(6.0)
    backup = mk.bellman_backup(mdp, values, discount=0.9)
    q = rewards + 0.9 * transitions @ values
    assert backup.values == pytest.approx(q.max(axis=1))
    assert [backup.policy(state) for state in range(6)] == q.argmax(axis=1).tolist()

    policy = rewards.argmin(axis=1)
    assert not mk.is_optimal(mdp, policy, discount=0.9)
    assert mk.is_optimal(mdp, policy, discount=0.9, tol=100)
    for _ in range(6):
        before, policy = mk.evaluate(mdp, policy, discount=0.9), mk.improve(mdp, policy, discount=0.9)
        assert (mk.evaluate(mdp, policy, discount=0.9).values >= before.values - 1e-6).all()
    assert mk.is_optimal(mdp, policy, discount=0.9)


def test_waiting_for_ever_is_not_optimal_though_it_ties():
    mdp = build({"a": {"wait": [(1, "a", 0)], "go": [(1, None, 1)]}})
    assert not mk.is_optimal(mdp, {"a": "wait"}, discount=1)
    assert mk.improve(mdp, {"a": "go"}, discount=1)("a") == "go"


def test_states_that_never_finish_get_their_true_values():
    table = {
        "start": {"risk": [(0.5, "pit", 1), (0.5, None, 1)], "pay": [(1, None, 7)], "park": [(1, "free", 9)]},
        "pit": {"struggle": [(1, "pit", 1)]},
        "free": {"idle": [(1, "free", 0)]},
    }
    solution = mk.solve(build(table, sense="cost"), discount=1)
    assert solution.values.tolist() == pytest.approx([7, np.inf, 0])
    assert solution.policy("start") == "pay"


def test_ties_go_to_the_first_action():
    rng = np.random.default_rng(0)
    transitions = np.repeat(rng.dirichlet(np.ones(30), (30, 1)), 4, axis=1)
    mdp = mk.MDP.from_arrays(transitions, rng.random(30), axes="san")
    for method in None, mk.PolicyIteration(), mk.ModifiedPolicyIteration(), mk.LinearProgram():
        assert not mk.solve(mdp, method, discount=0.99).policy.table.any()


@pytest.mark.parametrize("scale", [1e-200, 1e-12, 1, 1e12, 1e200])
def test_the_default_tolerance_follows_the_scale(arrays, scale):
    mdp, transitions, rewards = arrays
    scaled = mk.MDP.from_arrays(transitions, scale * rewards, axes="san")
    for objective in {"discount": 0.999999}, {"average": True}:
        solution, unit = mk.solve(scaled, **objective), mk.solve(mdp, **objective)
        assert solution.error_bound <= 1e-8 * abs(solution.values).max()
        assert solution.values / scale == pytest.approx(unit.values, rel=2e-8)


@pytest.mark.parametrize("penalty", [1e12, 1e17, 1e22, 1e30, 1e45, 1e100, 1e200])
def test_a_huge_penalty_blurs_no_other_decision(arrays, penalty):
    mdp, transitions, rewards = arrays
    with_ruin = np.zeros((7, 4, 7))
    with_ruin[:6, :3, :6], with_ruin[:, 3, 6], with_ruin[6, :3, 6] = transitions, 1, 1
    paid = np.full((7, 4), -penalty)
    paid[:6] = np.c_[rewards, np.full(6, 20)]
    solution = mk.solve(mk.MDP.from_arrays(with_ruin, paid, axes="san"), discount=0.95)
    assert solution.values[:6] == pytest.approx(mk.solve(mdp, discount=0.95).values, rel=1e-7)


def test_a_run_that_falls_short_raises_with_its_result():
    mdp = mk.problems.maze(30)
    with pytest.raises(mk.ConvergenceError, match="max_iterations") as error:
        mk.solve(mdp, mk.ValueIteration(), max_iterations=10)
    partial = error.value.partial
    assert 1 < abs(partial.values - mk.solve(mdp).values).max() <= partial.error_bound


def test_a_warm_start_saves_iterations_and_changes_no_answer():
    earlier = mk.solve(mk.problems.tandem_queue(30))
    changed = mk.problems.tandem_queue(30, arrival_rate=1.001)
    cold, warm = (mk.solve(changed, mk.PolicyIteration(), warm_start=start) for start in (None, earlier))
    assert warm.iterations < cold.iterations
    for solution in warm, mk.solve(changed, warm_start=np.full(len(changed.states), 1e9)):
        assert solution.values == pytest.approx(cold.values, abs=cold.error_bound + solution.error_bound)


def test_a_policy_may_miss_only_states_that_it_cannot_reach():
    with pytest.raises(mk.PolicyError, match="'b', which it can reach"):
        mk.evaluate(build(TWO_STATES, start="a"), {"a": "cash"}, discount=0.5)
    evaluation = mk.evaluate(build(TWO_STATES, start="b"), {"b": "wait"}, discount=0.5)
    assert evaluation.start_value == pytest.approx(-2)
    assert np.isnan(evaluation.value("a"))
    with pytest.raises(mk.PolicyError, match="allows only 'wait'"):
        mk.evaluate(build(TWO_STATES), lambda state: "cash", discount=0.5)


def test_a_horizon_gives_a_policy_for_each_step():
    solution = mk.solve(build(TWO_STATES), horizon=3, final_values={"a": 1})
    assert [solution.policy("a", step=step) for step in range(3)] == ["gamble", "gamble", "cash"]
    assert [solution.value("a", step=step) for step in range(4)] == [8.75, 9.5, 10, 1]
    with pytest.raises(mk.PolicyError, match="step="):
        solution.policy("a")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "no objective"),
        ({"discount": 1.01}, "from 0 to 1"),
        ({"discount": float("nan")}, "from 0 to 1"),
        ({"discount": 0.9, "average": True}, "one or the other"),
        ({"horizon": 2.5}, "whole number"),
        ({"discount": 0.9, "tol": 0}, "positive"),
        ({"discount": 0.9, "tol": 1e-3, "iterations": 4}, "not both"),
        ({"discount": 0.9, "final_values": [1, 2]}, "need a horizon"),
        ({"discount": 0.9, "warm_start": [1, np.nan]}, "must be finite"),
        ({"horizon": 3, "method": mk.PolicyIteration()}, "BackwardInduction"),
        ({"discount": 0.9, "method": "policy-iteration"}, r"mk\.PolicyIteration\(\)"),
    ],
)
def test_a_wrong_request_names_its_fix(arguments, message):
    with pytest.raises(mk.ArgumentError, match=message):
        mk.solve(build(TWO_STATES), **arguments)


def test_a_horizon_that_would_not_fit_is_refused():
    with pytest.raises(mk.LimitError, match="GB"):
        mk.solve(build(TWO_STATES), horizon=10**10)


@pytest.mark.parametrize("discount", [0.99, 1])
def test_both_solvers_of_the_linear_program_find_the_optimum_themselves(discount, monkeypatch):
    mdp = mk.problems.maze(12)
    for most in 3000, 0:
        monkeypatch.setattr("mdpkit.planning.numerics.simplex.MAX_STATES", most)
        found = mk.solve(mdp, mk.LinearProgram(), discount=discount, iterations=0)
        assert found.values == pytest.approx(mk.solve(mdp, discount=discount).values, abs=1e-5)
