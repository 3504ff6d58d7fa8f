"""Gradients against difference quotients in rational arithmetic, and the inequalities built on them."""

from fractions import Fraction

import exact
import numpy as np
import pytest

import mdpkit as mk

NUDGE = Fraction(1, 10**25)


def cases(count, salt, **options):
    for seed in range(count):
        print("seed", seed)
        rng = np.random.default_rng([salt, seed])
        model = exact.random_model(rng)
        policy = {s: dict(enumerate(rng.dirichlet(np.ones(len(model[s]))).tolist())) for s in model}
        yield model, exact.build(model, start=0, **options), policy


def start_value(model, policy, objective):
    if "horizon" not in objective:
        return exact.policy_values(model, policy.values(), **objective)[0]
    values = [0] * len(model)
    for _ in range(objective["horizon"]):
        values = exact.backed_up(*exact.exact_chain(model, policy.values()), 1, values)
    return values[0]


@pytest.mark.parametrize(
    "objective", [{"discount": 0.9}, {"discount": 1}, {"horizon": 4}, {"average": True}], ids=str
)
def test_both_gradients_are_difference_quotients(objective):
    checked = 0
    for model, mdp, policy in cases(40, 10, sense="cost"):
        try:
            direct = mk.policy_gradient(mdp, policy, **objective)
        except (mk.PolicyError, mk.UnboundedError):
            assert objective in ({"discount": 1}, {"average": True})
            continue
        logits, checked = mk.policy_gradient(mdp, policy, softmax=True, **objective), checked + 1
        value, margin = start_value(model, policy, objective), 1e-6 * abs(direct).max()
        for state, chances in policy.items():
            mean = sum(chance * direct[state, action] for action, chance in chances.items())
            for action, chance in chances.items():
                # The chances are normalised afterwards, so this raises one logit.
                raised = policy | {state: chances | {action: Fraction(chance) * (1 + NUDGE)}}
                slope = float((start_value(model, raised, objective) - value) / NUDGE)
                assert logits[state, action] == pytest.approx(slope, abs=margin)
                assert chance * (direct[state, action] - mean) == pytest.approx(slope, abs=margin)
    assert checked >= 10


def test_the_direct_gradient_is_occupancy_times_q():
    gradient = mk.policy_gradient(mk.problems.forest(), lambda age: "wait")
    assert gradient[:, 0] == pytest.approx(np.array([0.19, 0.81 * 0.19, 0.81**2]) * [262.44, 294.84, 334.84])


def test_the_gradient_dominates_the_gap():
    for model, mdp, policy in cases(60, 11):
        found = mk.gradient_domination(mdp, policy, discount=0.8)
        gap = exact.best_values(model, discount=0.8)[0] - start_value(model, policy, {"discount": 0.8})
        margin = 1e-6 * abs(mdp.dynamics.reward).max()
        assert found.gap == pytest.approx(float(gap), abs=margin)
        assert found.gap - margin <= found.bound <= found.loose_bound + margin


def test_domination_is_tight_with_one_state():
    bandit = exact.build({0: {0: [(1, 0, 0.0)], 1: [(1, 0, 1.0)]}}, start=0)
    assert mk.gradient_domination(bandit, {0: 0}, discount=0.5) == pytest.approx((2, 2, 4, 2, 1))


def test_the_mismatch_is_the_greatest_ratio():
    forest = mk.problems.forest()
    assert mk.mismatch_coefficient(forest) == pytest.approx(3 * 0.81**2)
    assert mk.mismatch_coefficient(forest, restart={0: 0.01, 1: 0.49, 2: 0.5}) == pytest.approx(19)
    assert mk.mismatch_coefficient(forest, restart="start") == np.inf
    with pytest.raises(mk.ArgumentError, match="discount below 1"):
        mk.mismatch_coefficient(mk.problems.river_swim())


def test_a_gradient_needs_a_whole_policy():
    with pytest.raises(mk.PolicyError, match="no action for state 1"):
        mk.policy_gradient(mk.problems.forest(), {0: "cut"})
