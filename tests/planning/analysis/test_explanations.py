"""Explanations and audits, against rational arithmetic."""

import math
from fractions import Fraction

import exact
import numpy as np
import pytest

import mdpkit as mk

SEEDS = range(60)
ENDLESS = [{"discount": 0.9}, {"discount": 0.9999}, {"discount": 1}, {"average": True}]


def exact_q(model, state, action, discount, values):
    row, reward = exact.exact_pair(model[state][action], len(model))
    return reward + sum(Fraction(discount) * p * value for p, value in zip(row, values, strict=True) if p)


def solvable(objective, salt):
    for seed in SEEDS:
        print("seed", seed)
        rng = np.random.default_rng([salt, seed])
        model = exact.random_model(rng)
        try:
            yield rng, model, exact.best_values(model, **objective)
        except exact.NoFiniteTotal:
            continue


def check_decisions(model, explanation, discount, values):
    for state, actions in model.items():
        q = sorted((exact_q(model, state, action, discount, values) for action in actions), reverse=True)
        if len(q) == 1:
            assert explanation.runner_up[state] == -1
            assert np.isnan(explanation.deviation_cost[state])
            continue
        cost = 0 if q[0] == q[1] else q[0] - q[1]
        assert explanation.runner_up[state] not in (-1, explanation.action[state])
        found = explanation.deviation_cost[state]
        assert found == pytest.approx(float(cost), abs=explanation.error_bound, rel=1e-14)
        assert cost > 0 or explanation.tie[state]
        assert cost <= 2 * explanation.error_bound or not explanation.tie[state]


@pytest.mark.parametrize("discount", [0, 0.9, 0.9999, 1])
def test_the_cost_of_deviating_is_the_gap_between_the_two_best_exact_q(discount):
    for _, model, best in solvable({"discount": discount}, 0):
        explanation = mk.solve(exact.build(model, start=0), discount=discount).explain()
        check_decisions(model, explanation, discount, best)
        assert explanation.share.sum() == pytest.approx(1)


def test_a_horizon_is_explained_step_by_step():
    for rng, model, _ in solvable({"discount": 0.5}, 1):
        final, step = rng.normal(size=len(model)), int(rng.integers(4))
        solution = mk.solve(exact.build(model), horizon=4, final_values=final)
        check_decisions(
            model, solution.explain(step=step), 1, exact.horizon_values(model, 3 - step, 1, final)
        )
    with pytest.raises(mk.ArgumentError, match="from 0 to 3"):
        solution.explain(step=4)


def test_under_the_average_a_deviation_costs_bias_or_else_gain():
    for _, model, gain in solvable({"average": True}, 2):
        explanation = mk.solve(exact.build(model), average=True).explain()
        bias = exact.biases(*exact.exact_chain(model, explanation.action.tolist()))
        for state in np.flatnonzero(explanation.runner_up >= 0):
            action = explanation.runner_up[state]
            row, _ = exact.exact_pair(model[state][action], len(model))
            lowered = gain[state] - sum(p * value for p, value in zip(row, gain, strict=True))
            if explanation.deviation_cost[state] == math.inf:
                assert lowered > 0
                continue
            assert lowered <= 2 * explanation.error_bound
            cost = gain[state] + bias[state] - exact_q(model, state, action, 1, bias)
            margin = 10 * explanation.error_bound
            assert explanation.deviation_cost[state] == pytest.approx(float(cost), abs=margin, rel=1e-12)


def test_the_forest_is_explained_in_its_own_labels():
    frame = mk.solve(mk.problems.forest()).explain().to_frame()
    assert frame["action"].to_list() == ["wait"] * 3
    assert frame["runner_up"].to_list() == ["cut"] * 3
    cut = np.array([0, 1, 2]) + 0.9 * 26.244
    assert frame["deviation_cost"].to_numpy() == pytest.approx([26.244, 29.484, 33.484] - cut)
    assert frame["share"].to_numpy() == pytest.approx([0.19, 0.81 * 0.19, 0.81**2])


def test_symmetric_moves_tie_and_terminal_states_take_no_time():
    world = mk.problems.gridworld("S./.G")
    explanation = mk.solve(world).explain()
    assert [world.states[state] for state in np.flatnonzero(explanation.tie)] == [(0, 0)]
    assert sorted(explanation.share) == pytest.approx([0, 0, 0.5, 0.5])
    assert explanation.close_calls().tolist() in ([0, 1], [0, 2])


def test_only_a_solution_is_explained():
    with pytest.raises(mk.ArgumentError, match="use audit"):
        mk.explain(mk.evaluate(mk.problems.forest(), lambda age: "cut"))


def some_policy(rng, model):
    if rng.random() < 0.5:
        return {state: int(rng.integers(len(model[state]))) for state in model}
    return {s: dict(enumerate(rng.dirichlet(np.ones(len(model[s]))).tolist())) for s in model}


@pytest.mark.parametrize("objective", ENDLESS, ids=str)
def test_contributions_add_up_to_the_exact_loss(objective):
    for rng, model, best in solvable(objective, 3):
        policy, mdp = some_policy(rng, model), exact.build(model, start=0)
        if best[0] == -math.inf:
            with pytest.raises(mk.UnboundedError, match="every policy"):
                mk.audit(mdp, policy, **objective)
            continue
        loss = float(best[0] - exact.policy_values(model, policy.values(), **objective)[0])
        audit = mk.audit(mdp, policy, **objective)
        assert audit.loss == pytest.approx(loss, abs=audit.error_bound, rel=1e-14)
        size = abs(mdp.dynamics.reward).max()
        assert audit.contribution.sum() == pytest.approx(loss, abs=4 * audit.error_bound + 1e-7 * size)
        assert "average" in objective or (audit.contribution >= 0).all()


def test_each_contribution_is_exact_visits_times_exact_cost():
    for rng, model, best in solvable({"discount": 0.9}, 4):
        policy = some_policy(rng, model)
        rows, rewards = exact.exact_chain(model, policy.values())
        visits = exact.total_until(list(zip(*rows, strict=True)), [k == 0 for k in model], {}, Fraction(0.9))
        q = exact.backed_up(rows, rewards, 0.9, best)
        audit = mk.audit(exact.build(model, start=0), policy, discount=0.9)
        truth = [visits[state] * (best[state] - q[state]) for state in model]
        exact.assert_within(audit.contribution, truth, 20 * audit.error_bound + 1e-12 * float(max(truth)))


def test_contributions_add_up_over_a_horizon():
    for rng, model, _ in solvable({"discount": 0.5}, 5):
        final, policy = rng.normal(size=len(model)), {s: int(rng.integers(len(model[s]))) for s in model}
        own = exact.horizon_values(model, 5, 0.9, final, lambda state, _, fixed=policy: fixed[state])
        loss = float(exact.horizon_values(model, 5, 0.9, final)[0] - own[0])
        audit = mk.audit(exact.build(model, start=0), policy, horizon=5, discount=0.9, final_values=final)
        assert audit.contribution.sum() == pytest.approx(loss, abs=50 * audit.error_bound)
        for state in audit.worst():
            assert audit.best_action[state] == audit.solution.policy(state, step=audit.step[state])
            assert audit.action[state] == policy[state] != audit.best_action[state]


def test_mixed_and_step_dependent_policies_are_audited_over_a_horizon():
    walk = mk.problems.gambler(10)
    hasty = mk.solve(walk, horizon=6, final_values={3: 20}).policy
    for policy in (
        hasty,
        lambda capital: dict.fromkeys(walk.actions_in(capital), 1 / min(capital, 10 - capital)),
    ):
        audit = mk.audit(walk, policy, horizon=6)
        assert audit.contribution.sum() == pytest.approx(audit.loss)
        assert audit.loss > 0.01
    assert np.isnan(mk.audit(mk.problems.forest(), {0: "cut"}, horizon=3).deviation_cost[1:]).all()


def test_a_cost_is_lost_as_a_positive_amount():
    model = {0: {0: [(1, 0, 2.0)], 1: [(1, 0, 5.0)]}}
    audit = mk.audit(exact.build(model, start=0, sense="cost"), {0: 1}, discount=0.5)
    assert audit.to_frame().row(0) == pytest.approx((0, 1, 0, 10, 4, 6, 3, 2, 6))


def test_waiting_for_ever_is_blamed_where_it_happens():
    model = {0: {0: [(1, 1, 1.0)]}, 1: {0: [(1, 1, 0.0)], 1: [(1, None, 7.0)]}}
    audit = mk.audit(exact.build(model, start=0), {0: 0, 1: 0}, discount=1)
    assert audit.contribution == pytest.approx([0, 7])


def test_without_a_start_states_are_ranked_by_their_cost_a_visit():
    audit = mk.audit(mk.problems.forest().with_start(), lambda age: "cut")
    assert audit.loss is None
    assert audit.worst().tolist() == [2, 1, 0]
    assert "contribution" not in audit.to_frame().columns


def test_states_that_a_policy_never_reaches_need_no_action():
    audit = mk.audit(mk.problems.forest(), {0: "cut"})
    assert audit.contribution == pytest.approx([26.244, 0, 0])
    assert audit.to_frame()["loss"].null_count() == 2


def test_the_best_policy_has_nothing_to_answer_for():
    game = mk.problems.blackjack()
    assert not len(mk.audit(game, mk.solve(game).policy).worst())


def test_findings_are_saved_whole(tmp_path):
    forest, path = mk.problems.forest(10), tmp_path / "finding.mdpkit"
    cutting = mk.audit(forest, {0: "cut"})
    for finding in (
        cutting,
        cutting.solution.explain(),
        mk.sweep_discount(forest),
        mk.simulate(forest, {0: "cut"}),
    ):
        finding.save(path)
        assert mk.load(path).to_frame().equals(finding.to_frame())
        assert repr(mk.load(path)) == repr(finding)
