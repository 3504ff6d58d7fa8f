"""On random small models, every bound holds against rational arithmetic."""

import os
from fractions import Fraction

import exact
import numpy as np
import pytest

import mdpkit as mk

SEEDS = range(int(os.environ.get("MDPKIT_TEST_SEEDS", "120")))
SWEEPING = [
    mk.ValueIteration(),
    mk.ValueIteration(damping=0.6),
    mk.QValueIteration(damping=0.8),
    mk.ModifiedPolicyIteration(sweeps=7),
]
OBJECTIVES = [{"discount": each} for each in (0, 0.5, 0.95, 0.9999, 0.999999, 1)] + [{"average": True}]


def check_solution(model, solution, best, objective):
    exact.assert_within(solution.values, best, solution.error_bound)
    earned = exact.policy_values(model, [solution.policy(state) for state in model], **objective)
    exact.assert_within(earned, best, solution.error_bound)


def largest(values, model):
    rewards = [reward for actions in model.values() for row in actions.values() for _, _, reward in row]
    return float(max(abs(value) for value in [*values, *rewards] if value != -np.inf))


@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
def test_every_method_keeps_its_bound(objective):
    for seed in SEEDS:
        print("seed", seed)
        model = exact.random_model(np.random.default_rng(seed))
        mdp = exact.build(model)
        try:
            best = exact.best_values(model, **objective)
        except exact.NoFiniteTotal:
            with pytest.raises(mk.UnboundedError):
                mk.solve(mdp, **objective)
            continue
        for method in [None, mk.PolicyIteration()] + ([] if "average" in objective else [mk.LinearProgram()]):
            solution = mk.solve(mdp, method, **objective)
            check_solution(model, solution, best, objective)
            assert solution.error_bound <= 1e-7 * largest(best, model)
        for method in SWEEPING:
            try:
                solution = mk.solve(mdp, method, **objective, max_iterations=300)
            except mk.ConvergenceError as error:
                solution = error.partial
                assert solution.iterations >= 300
            check_solution(model, solution, best, objective)
        for method in [None, mk.PolicyIteration(), *SWEEPING]:
            solution = mk.solve(mdp, method, **objective, iterations=seed % 4)
            if solution.error_bound < np.inf:
                check_solution(model, solution, best, objective)


@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
def test_bounds_hold_at_the_limit_of_rounding(objective):
    for seed in SEEDS:
        print("seed", seed)
        model = exact.random_model(np.random.default_rng([1, seed]))
        try:
            best = exact.best_values(model, **objective)
        except exact.NoFiniteTotal:
            continue
        tol = 10.0 ** -(12 + seed % 8) * (largest(best, model) or 1)
        try:
            solution = mk.solve(exact.build(model), **objective, tol=tol)
            assert solution.error_bound <= tol
        except mk.ConvergenceError as error:
            solution = error.partial
            assert tol < solution.error_bound < np.inf
        check_solution(model, solution, best, objective)


@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
def test_stochastic_policies_are_evaluated_within_the_bound(objective):
    for seed in SEEDS:
        print("seed", seed)
        rng = np.random.default_rng([2, seed])
        model = exact.random_model(rng)
        policy = {s: dict(enumerate(rng.dirichlet(np.ones(len(model[s]))).tolist())) for s in model}
        try:
            truth = exact.policy_values(model, policy.values(), **objective)
        except exact.NoFiniteTotal:
            with pytest.raises(mk.UnboundedError):
                mk.evaluate(exact.build(model), policy, **objective)
            continue
        evaluation = mk.evaluate(exact.build(model), policy, **objective)
        exact.assert_within(evaluation.values, truth, evaluation.error_bound)
        assert evaluation.error_bound <= 1e-7 * largest(truth, model)


@pytest.mark.parametrize("discount", [0, 0.9, 1])
def test_a_horizon_keeps_its_bound(discount):
    for seed in SEEDS:
        rng = np.random.default_rng([3, seed])
        model, horizon = exact.random_model(rng), int(rng.integers(1, 9))
        mdp, final = exact.build(model), rng.normal(size=len(model))
        best = exact.horizon_values(model, horizon, discount, final)
        objective = {"horizon": horizon, "discount": discount, "final_values": final}
        plain = mk.solve(mdp, **objective)
        with pytest.raises(mk.ConvergenceError) as precise:
            mk.solve(mdp, **objective, tol=1e-300)
        for solution in plain, precise.value.partial:
            exact.assert_within(solution.values, best, solution.error_bound)
            earned = exact.horizon_values(
                model, horizon, discount, final, lambda s, k, p=solution.policy: p(s, step=k)
            )
            exact.assert_within(earned, best, solution.error_bound)
            evaluation = mk.evaluate(mdp, solution.policy, **objective)
            exact.assert_within(evaluation.values, earned, evaluation.error_bound)


def test_bias_and_long_run_shares_are_those_of_the_returned_policy():
    for seed in SEEDS:
        print("seed", seed)
        model = exact.random_model(np.random.default_rng([4, seed]))
        solution = mk.solve(exact.build(model, start=0), average=True)
        rows, rewards = exact.exact_chain(model, [solution.policy(state) for state in model])
        bias = exact.biases(rows, rewards)
        exact.assert_within(solution.bias, bias, 1e-6 * largest(bias, model))
        shares = [exact.gains(rows, [Fraction(k == state) for k in model])[0] for state in model]
        exact.assert_within(solution.occupancy, shares, 1e-8)
