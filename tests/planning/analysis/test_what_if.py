"""Warm starts, as a user who changes a model and solves again meets them."""

import numpy as np
import pytest

import mdpkit as mk

problems = mk.problems
OBJECTIVES = [{"discount": 0.99}, {"average": True}]


def assert_same(warm, cold):
    assert abs(warm.values - cold.values).max() <= warm.error_bound + cold.error_bound


@pytest.mark.parametrize("before", OBJECTIVES, ids=str)
@pytest.mark.parametrize("after", OBJECTIVES, ids=str)
def test_a_warm_start_changes_no_answer(before, after):
    earlier = mk.solve(problems.inventory(30, 20, demand=6), **before)
    for changed in (
        problems.inventory(30, 20, demand=7),
        problems.inventory(45, 20),
        problems.perishable(2, 3),
    ):
        assert_same(mk.solve(changed, **after, warm_start=earlier), mk.solve(changed, **after))


def test_a_warm_start_serves_at_discount_one():
    earlier, changed = mk.solve(problems.gambler(win=0.4)), problems.gambler(120, win=0.45)
    assert_same(mk.solve(changed, warm_start=earlier), mk.solve(changed))


@pytest.mark.parametrize("method", [mk.ValueIteration(), mk.PolicyIteration()], ids=str)
def test_a_small_change_takes_fewer_iterations(method, tmp_path):
    mk.solve(problems.tandem_queue(12, fast_cost=0.1)).save(tmp_path / "today.mdpkit")
    changed = problems.tandem_queue(12, fast_cost=0.1001)
    warm, cold = (
        mk.solve(changed, method, warm_start=mk.load(tmp_path / "today.mdpkit")),
        mk.solve(changed, method),
    )
    assert_same(warm, cold)
    assert warm.iterations < 0.8 * cold.iterations


def test_the_earlier_result_is_left_alone():
    earlier = mk.solve(problems.forest(20))
    values = earlier.values.copy()
    for start in earlier, values:
        mk.solve(problems.forest(20, fire=0.3), warm_start=start)
    assert np.array_equal(earlier.values, values)
