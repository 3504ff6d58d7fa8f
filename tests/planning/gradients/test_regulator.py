"""The linear quadratic regulator, against reference values and SciPy's Riccati solution."""

import numpy as np
import pytest
from scipy.linalg import solve_discrete_are

import mdpkit as mk

CART = mk.Regulator([[1, 0.1], [0, 1]], [0, 0.1])
METHODS = [
    mk.GainGradient(),
    mk.NaturalGainGradient(),
    mk.GaussNewton(),
    mk.RolloutGradient(),
    mk.RolloutGradient(natural=True),
]


def random_system(seed):
    rng = np.random.default_rng(seed)
    a, b, q, r, spread = (rng.normal(size=shape) for shape in [(4, 4), (4, 2), (4, 4), (2, 2), (4, 4)])
    a *= 0.9 / abs(np.linalg.eigvals(a)).max()
    return mk.Regulator(a, b, q @ q.T, r @ r.T + np.eye(2), covariance=spread @ spread.T + np.eye(4))


def test_reference_values():
    assert CART.cost([1, 1]) == pytest.approx(44.444444, abs=1e-6)
    assert CART.gradient([1, 1]) == pytest.approx(np.array([[16.020220, -26.577233]]), abs=1e-6)
    assert CART.best_gain == pytest.approx(np.array([[0.917042, 1.682052]]), abs=1e-6)
    assert CART.best_cost == pytest.approx(37.253143, abs=1e-6)
    assert CART.cost([-1, 0]) == np.inf


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_every_method_reaches_the_riccati_solution(method):
    for system, initial in (CART, [1, 1]), (random_system(0), None), (random_system(1), None):
        a, b, descent = system.A, system.B, system.descend(method, initial=initial)
        riccati = solve_discrete_are(a, b, system.Q, system.R)
        gain = np.linalg.solve(system.R + b.T @ riccati @ b, b.T @ riccati @ a)
        assert descent.gain == pytest.approx(gain, abs=1e-4)
        assert descent.costs - np.trace(riccati @ system.covariance) == pytest.approx(descent.gaps, abs=1e-9)
        assert isinstance(method, mk.RolloutGradient) or (np.diff(descent.costs) < 0).all()


def test_the_theorems_contractions_hold():
    best_spread = np.linalg.norm(CART.best.spread, 2)
    step = 1 / (1 + 0.1**2 * CART.cost([1, 1]))
    for method, pace in (mk.NaturalGainGradient(step_size="theory"), step), (mk.GaussNewton(), 1):
        gaps = CART.descend(method, initial=[1, 1], iterations=3).gaps
        assert (gaps[1:] <= (1 - pace / best_spread) * gaps[:-1]).all()
    assert gaps[-1] < 1e-6


def test_rollouts_estimate_the_exact_gradient():
    rng, control = np.random.default_rng(0), CART.stabilising([1, 1])
    estimate = mk.RolloutGradient().estimate(control, rng.normal(size=(20_000, 2)), rng)
    assert estimate == pytest.approx(control.gradient, rel=0.05)


def test_a_descent_repeats_from_its_seed_and_is_saved(tmp_path):
    first, again, other = (
        CART.descend(mk.RolloutGradient(), initial=[1, 1], iterations=3, seed=seed) for seed in (1, 1, 2)
    )
    first.save(tmp_path / "descent.mdpkit")
    assert mk.load(tmp_path / "descent.mdpkit").to_frame().equals(again.to_frame())
    assert first.cost != other.cost


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (CART.descend, "spectral radius 1"),
        (lambda: CART.cost([1, 1, 1]), r"not \(1, 2\)"),
        (lambda: CART.descend(mk.NaturalGradient(), initial=[1, 1]), "no method for a regulator"),
        (lambda: CART.descend(mk.GainGradient(), initial=[1, 1], max_iterations=2), "Raise max_iterations"),
        (lambda: CART.descend(mk.RolloutGradient(radius=50), initial=[1, 1]), "Lower radius"),
        (lambda: mk.Regulator(np.eye(2), [1, 2, 3]), "as many rows"),
        (lambda: mk.Regulator(1, 1, R=0), "positive definite"),
        (lambda: mk.Regulator(np.eye(2), [1, 2], [[1, 1], [0, 1]]), "not symmetric"),
        (lambda: mk.Regulator(np.nan, 1), "finite"),
        (lambda: mk.Regulator(2, 0).best_gain, "cannot steer"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(mk.Error, match=message):
        call()
