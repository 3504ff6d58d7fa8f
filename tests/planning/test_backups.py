"""One step at a time, against the same formulas in dense arrays."""

import numpy as np
import pytest

import mdpkit as mk


@pytest.mark.parametrize(("sense", "best"), [("reward", np.max), ("cost", np.min)])
def test_the_operators_on_values_and_on_q(sense, best):
    rng = np.random.default_rng(0)
    moves, paid, q = rng.dirichlet(np.ones(5), (5, 3)), *rng.normal(size=(2, 5, 3))
    mdp = mk.MDP.from_arrays(moves, paid, axes="san", sense=sense).with_objective(discount=0.9)
    policy, other = rng.dirichlet(np.ones(3), (2, 5))
    assert mk.bellman_backup_q(mdp, q) == pytest.approx(paid + 0.9 * moves @ best(q, axis=1))
    assert mk.bellman_backup_q(mdp, q, policy=policy) == pytest.approx(
        paid + 0.9 * moves @ (policy * q).sum(1)
    )
    own = mk.evaluate(mdp, policy)
    assert mk.bellman_backup(mdp, own.values, policy=other).values == pytest.approx((other * own.q).sum(1))


def test_the_best_q_is_a_fixed_point_with_barred_actions_and_terminal_states():
    mdp = mk.problems.gambler(8)
    best = mk.solve(mdp)
    assert mk.bellman_backup_q(mdp, best.q) == pytest.approx(best.q)
    assert mk.bellman_backup_q(mdp, best.q, policy=best) == pytest.approx(best.q)
    partial = mk.bellman_backup(mdp, best.values, policy={4: 4}).values
    assert partial == pytest.approx([0, *[np.nan] * 3, 0.4, *[np.nan] * 3, 0], nan_ok=True)
    with pytest.raises(mk.ArgumentError, match="states × actions"):
        mk.bellman_backup_q(mdp, best.values)


def test_a_linear_model_fits_its_features_and_no_fewer():
    mdp = mk.problems.linear_mdp(30, 3, dimension=5)
    fit = mk.fit_linear(mdp)
    assert max(fit.q_error, fit.transition_error) < 1e-12
    assert mdp.features @ fit.weights[0] == pytest.approx(mk.solve(mdp).q)
    assert fit.measures == pytest.approx((np.arange(30) % 5 == np.arange(5)[:, None]) / 6)
    assert min(mk.fit_linear(mdp, mdp.features[..., :4], discount=0.9)[2:]) > 0.1


def test_the_iterations_that_the_theorems_ask_for():
    mdp = mk.problems.spurious_maximum()  # its rewards span 2; the optimum spends 0.88 of its time in R
    mismatch, error = 0.88 / 0.5, 0.5 / 2
    expected = {
        mk.ProjectedGradient: 64 * 0.8 * 4 * mismatch**2 / (0.2**6 * error**2),
        mk.LogBarrierGradient: 320 * 16 * mismatch**2 / (0.2**6 * error**2),
        mk.NaturalGradient: 2 / (0.2**2 * error),
        mk.SoftmaxGradient: np.inf,
    }
    for method, count in expected.items():
        assert method().iterations_needed(mdp, 0.5) == pytest.approx(count, abs=1.01)
    natural = mk.NaturalGradient(step_size="theory")
    assert mk.solve(mdp, natural, iterations=natural.iterations_needed(mdp, 0.5)).start_value > -1.2 - 0.5
