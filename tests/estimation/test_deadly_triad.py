import numpy as np
import pytest
from expected_updates import frozen_matrix, growth_in_a_period, td_matrix, tdc_matrix, value_error

import mdpkit as mk

BAIRD, TWO_STATES = mk.problems.baird(), mk.problems.tsitsiklis_van_roy()
FROZEN = mk.LinearTD(step_size=0.01, target_period=10**9)


def judge(mdp, method, steps=10**5, **options):
    return mk.estimate(mdp.env(), mdp.target, method, behaviour=mdp.behaviour, steps=steps, **options)


def test_td_on_baird_follows_the_known_path():
    matrix = td_matrix(BAIRD, mk.LinearTD(step_size=0.01))
    assert (np.linalg.matrix_power(matrix, 1000) @ BAIRD.weights)[-1] == pytest.approx(335.0012, abs=1e-4)
    assert np.linalg.eigvals((np.eye(8) - matrix) / 0.01).real.min() == pytest.approx(-0.23925, abs=1e-5)


def test_target_weights_rescue_baird_from_a_period_of_77_and_the_two_states_never():
    baird, two_states = frozen_matrix(BAIRD, FROZEN), frozen_matrix(TWO_STATES, FROZEN)
    assert growth_in_a_period(baird, 76) > 1 + 1e-9 > growth_in_a_period(baird, 77)
    assert growth_in_a_period(two_states, 10**5) == pytest.approx(1.18008)
    assert abs(judge(BAIRD, mk.LinearTD(step_size=0.01, target_period=300), 10**6).value) < 1e-3


def test_tdc_is_stable_but_slow_on_baird():
    matrix = tdc_matrix(BAIRD, mk.TDC(step_size=0.005, correction_step_size=0.05))
    assert [value_error(BAIRD, matrix, n) for n in (10**3, 10**7)] == pytest.approx([1.94, 0.59], abs=0.005)


@pytest.mark.parametrize("mdp", [BAIRD, TWO_STATES], ids=["baird", "two states"])
class TestSampled:
    @pytest.mark.parametrize(
        "method", [mk.LinearTD(), mk.LinearTD(step_size=0.01, target_period=10)], ids=repr
    )
    def test_divergence_is_an_error_that_says_what_to_use(self, mdp, method):
        with pytest.raises(mk.DivergenceError, match=r"deadly triad.*mk\.TDC\(\)"):
            judge(mdp, method)

    def test_overflow_between_checks_is_caught_too(self, mdp):
        with pytest.raises(mk.DivergenceError):
            judge(mdp, mk.LinearTD(step_size=1e200), steps=50)

    def test_the_remedies_work(self, mdp):
        assert not judge(mdp, mk.LSTD()).values.any()
        for found in (judge(mdp, mk.TDC(), seed=seed) for seed in range(20)):
            assert abs(found.value) < 0.12 or (mdp is BAIRD and "Not converged" in found.notes)

    def test_each_leg_is_needed(self, mdp):
        table = mk.LinearTD(features=mk.OneHot(), initial_weights=1, step_size=0.01)
        on_policy = mk.estimate(mdp.env(), mdp.behaviour, mk.LinearTD(step_size=0.01), steps=10**6)
        assert abs(judge(mdp, table, 10**6).value) < 0.01
        assert abs(judge(mdp, mk.LinearTD(), discount=0).value) < 0.01
        assert abs(on_policy.value) < 0.01


def test_a_problem_keeps_its_features_when_saved(tmp_path):
    BAIRD.save(tmp_path / "baird.mdpkit")
    again = mk.load(tmp_path / "baird.mdpkit").with_objective(discount=0.9)
    assert (again.features @ again.weights).tolist() == [3] * 6 + [12]
    assert again.target(1) == "solid"
