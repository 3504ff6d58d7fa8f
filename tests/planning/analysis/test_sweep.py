"""The discounts at which the best policy changes, against closed forms and rational arithmetic."""

import itertools

import exact
import numpy as np
import pytest

import mdpkit as mk


def stream_or_nothing(rewards):
    """In state 0, action 0 ends at once and action 1 collects these rewards in turn."""
    model = {k: {1: [(1, k + 1 if k + 1 < len(rewards) else None, float(r))]} for k, r in enumerate(rewards)}
    model[0] = {0: [(1, None, 0.0)], **model[0]}
    return exact.build(model, start=0)


@pytest.mark.parametrize("roots", [[0.5], [0.2, 0.6, 0.95], [0.7, 0.70001], [0.1, 0.3, 0.5, 0.7, 0.9]])
def test_changes_are_the_roots_of_a_streams_present_value(roots):
    sweep = mk.sweep_discount(stream_or_nothing(np.poly(roots)[::-1]))
    assert sweep.discounts == pytest.approx(roots, abs=1e-9)
    assert sweep.to_frame()["above"].to_list()[-1] == 1
    assert sweep.stable_range(0.97) == pytest.approx((roots[-1], 0.999))


def test_putermans_example_changes_at_ten_elevenths():
    model = {0: {0: [(0.5, 0, 5.0), (0.5, 1, 5.0)], 1: [(1, 1, 10.0)]}, 1: {0: [(1, 1, -1.0)]}}
    sweep = mk.sweep_discount(exact.build(model, start=0))
    assert sweep.to_frame().rows() == [(pytest.approx(10 / 11, abs=1e-12), 0, 1, 0)]
    for discount, value in sweep.curve:
        assert value == pytest.approx(float(exact.best_values(model, discount=discount)[0]))


def loss(model, policy, discount):
    own = exact.policy_values(model, [policy(state) for state in model], discount=discount)
    return max(b - v for b, v in zip(exact.best_values(model, discount=discount), own, strict=True))


def test_the_policy_is_best_between_changes_and_not_beyond():
    changes = 0
    for seed in range(80):
        print("seed", seed)
        model = exact.random_model(np.random.default_rng([6, seed]))
        mdp = exact.build(model)
        sweep, size = mk.sweep_discount(mdp), abs(mdp.dynamics.reward).max()
        for low, high in itertools.pairwise([0, *sweep.discounts, 0.999]):
            policy, margin = sweep.policy_at((low + high) / 2), min(1e-6, (high - low) / 4)
            for discount in low + margin, (low + high) / 2, high - margin:
                assert loss(model, policy, discount) <= 1e-11 * size
            assert low == 0 or loss(model, policy, max(low - 1e-8, 0)) > 0
        changes += len(sweep.discounts)
    assert changes > 30


def test_a_horizon_is_swept_up_to_discount_one():
    changes = 0
    for seed in range(30):
        print("seed", seed)
        rng = np.random.default_rng([7, seed])
        model = exact.random_model(rng)
        mdp = exact.build(model)
        size = abs(mdp.dynamics.reward).max()
        final = size * rng.normal(size=len(model))
        sweep = mk.sweep_discount(mdp, horizon=4, final_values=final)
        for discount in [0, 1, *np.clip([*(sweep.discounts - 1e-6), *(sweep.discounts + 1e-6)], 0, 1)]:
            policy = sweep.policy_at(discount)
            own = exact.horizon_values(model, 4, discount, final, lambda s, k, p=policy: p(s, step=k))
            exact.assert_within(own, exact.horizon_values(model, 4, discount, final), 1e-11 * size)
        changes += len(sweep.discounts)
    assert changes > 30


def test_a_dense_model_changes_where_the_solver_says():
    model = mk.problems.garnet(60, 3, dense=True, seed=1)
    sweep = mk.sweep_discount(model)
    assert len(sweep.discounts)
    for discount, state, below, above in sweep.to_frame().rows():
        sides = [mk.solve(model, discount=discount + by, tol=1e-12).policy(state) for by in (-1e-7, 1e-7)]
        assert sides == [below, above]


def test_a_far_reward_fading_below_rounding_is_no_change():
    corridor = mk.problems.gridworld("S" + "." * 40 + "G/" + "." * 42, step_reward=0, rewards={"G": 1})
    assert not len(mk.sweep_discount(corridor).discounts)


def test_a_huge_penalty_elsewhere_blurs_nothing():
    model = {0: {0: [(1, 0, 1.0)], 1: [(1, 1, 0.0)], 2: [(1, 2, 0.0)]}, 1: {0: [(1, 1, 1.25)]}}
    model[2] = {0: [(1, 0, -1e15)]}
    assert mk.sweep_discount(exact.build(model)).discounts == pytest.approx([0.8], abs=1e-9)


def test_a_tie_at_either_end_is_no_change():
    model = stream_or_nothing([-1, 2])
    for ends, action in ({"high": 0.5}, 0), ({"low": 0.5}, 1):
        sweep = mk.sweep_discount(model, **ends)
        assert not len(sweep.discounts)
        assert sweep.policy_at(0.5)(0) == action


def test_a_coarse_sweep_tells_a_narrow_lead_from_a_tie():
    crowd = mk.problems.garnet(300, 3, branching=3)
    model = {s: {} for s in range(302)}
    for state, action, successor, probability, reward in (
        crowd.to_frame().select("state", "action", "next_state", "probability", "reward").rows()
    ):
        model[state].setdefault(action, []).append((probability, successor, reward))
    model[300] = {0: [(1, 301, 0.0)], 1: [(1, None, 1 + 1e-10)]}
    model[301] = {0: [(1, None, 2.0)]}
    assert mk.sweep_discount(exact.build(model), low=0.5, high=0.9, resolution=0.5).policy_at(0.5)(300) == 1


def test_a_coarse_resolution_lists_each_change_within_it():
    model = mk.problems.garnet(150, 3, branching=3)
    fine, coarse = mk.sweep_discount(model), mk.sweep_discount(model, resolution=0.1)
    assert len(coarse.discounts) < len(fine.discounts)
    for discount, state in zip(coarse.changes.discount, coarse.changes.state, strict=True):
        below = (discount - fine.changes.discount[fine.changes.state == state]) / (1 - discount)
        assert ((below >= -1e-9) & (below <= 0.1 + 1e-9)).any()
    for discount in 0, 0.999:
        assert mk.is_optimal(model, coarse.policy_at(discount), discount=discount)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"high": 1}, "below 1"),
        ({"low": 0.9, "high": 0.5}, "rising"),
        ({"resolution": 0}, "above 0"),
        ({"horizon": 10**9}, "limit"),
    ],
)
def test_bad_ranges_are_refused(options, message):
    with pytest.raises(mk.Error, match=message):
        mk.sweep_discount(mk.problems.forest(), **options)
