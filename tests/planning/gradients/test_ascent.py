"""The four gradient methods of `solve`, and restricted classes."""

import exact
import numpy as np
import pytest

import mdpkit as mk
from mdpkit.planning.gradients import ascent as ascent_module

METHODS = [mk.ProjectedGradient, mk.SoftmaxGradient, mk.LogBarrierGradient, mk.NaturalGradient]
GARNET = mk.problems.garnet(6, 3, branching=2).with_objective(discount=0.8)


def table(policy):
    return np.array([[policy.probabilities(s).get(a, 0.0) for a in policy.actions] for s in policy.states])


@pytest.mark.parametrize("method", METHODS)
def test_bounds_hold_early_and_the_default_run_finds_the_optimum(method):
    for seed in range(20):
        print("seed", seed)
        model = exact.random_model(np.random.default_rng([12, seed]))
        mdp, best = exact.build(model), exact.best_values(model, discount=0.9)
        for iterations in seed % 4, None:
            ascent = mk.solve(mdp, method(), discount=0.9, iterations=iterations)
            earned = exact.policy_values(model, map(ascent.policy.probabilities, model), discount=0.9)
            exact.assert_within(ascent.values, best, ascent.error_bound)
            exact.assert_within(earned, best, ascent.error_bound)
            assert iterations in (None, ascent.iterations)
        assert ascent.error_bound <= 1e-6 * abs(mdp.dynamics.reward).max()


@pytest.mark.parametrize("method", METHODS)
def test_the_forest_has_its_published_values(method):
    ascent = mk.solve(mk.problems.forest(), method(), tol=1e-6)
    assert ascent.values == pytest.approx([26.244, 29.484, 33.484], abs=1e-6)
    assert ascent.explain().to_frame()["action"].to_list() == ["wait"] * 3


@pytest.mark.parametrize("method", METHODS)
def test_a_best_value_of_zero_is_reached(method):
    idle = exact.build({0: {0: [(1, 0, -1.0)], 1: [(1, 0, 0.0)]}})
    assert mk.solve(idle, method(), discount=0.9).values == pytest.approx([0], abs=1e-14)


def test_each_step_follows_its_formula():
    first = np.random.default_rng(0).dirichlet(np.ones(3), 6)

    def after(method, **settings):
        return table(mk.solve(GARNET, method(step_size=0.7, initial=first, **settings), iterations=1).policy)

    def softmax(change):
        weights = first * np.exp(0.7 * change)
        return weights / weights.sum(axis=1, keepdims=True)

    gradient = mk.policy_gradient(GARNET, first, restart="uniform", softmax=True)
    assert after(mk.SoftmaxGradient) == pytest.approx(softmax(gradient))
    assert after(mk.LogBarrierGradient, barrier=2) == pytest.approx(
        softmax(gradient + 2 / 6 * (1 / 3 - first))
    )
    assert after(mk.NaturalGradient) == pytest.approx(softmax(mk.evaluate(GARNET, first).advantage / 0.2))
    target = first + 0.7 * mk.policy_gradient(GARNET, first, restart="uniform")
    level = ((np.sort(target)[:, ::-1].cumsum(axis=1) - 1) / [1, 2, 3]).max(axis=1, keepdims=True)
    assert after(mk.ProjectedGradient) == pytest.approx(np.maximum(target - level, 0), abs=1e-7)


@pytest.mark.parametrize("method", [mk.ProjectedGradient, mk.SoftmaxGradient])
def test_the_theorems_steps_climb_slowly(method):
    trace = mk.solve(GARNET, method(step_size="theory"), iterations=20).trace()
    unit = 0.2**3 / np.ptp(GARNET.dynamics.reward)
    assert trace["step_size"][1] == pytest.approx(unit / (8 if method is mk.SoftmaxGradient else 2 * 0.8 * 3))
    assert (np.diff(trace["value"]) > 0).all()


@pytest.mark.parametrize("step_size", [0.01, 1, 100])
def test_the_natural_gradient_keeps_its_rate(step_size):
    ascent, done = mk.solve(GARNET, mk.NaturalGradient(step_size=step_size), iterations=60), np.arange(1, 61)
    gaps = mk.solve(GARNET).start_value - ascent.path_values[1:]
    assert (gaps <= np.log(3) / (step_size * done) + 1 / (0.2**2 * done)).all()


def test_a_fixed_barrier_stops_within_its_theorems_distance():
    ascent = mk.solve(GARNET, mk.LogBarrierGradient(barrier=0.01), iterations=400)
    gap = mk.solve(GARNET).start_value - ascent.start_value
    assert 1e-4 < gap <= 2 * 0.01 * mk.mismatch_coefficient(GARNET) / 0.2
    with pytest.raises(mk.ArgumentError, match="Give tol=, or set barrier"):
        mk.solve(GARNET, mk.LogBarrierGradient(step_size="theory"), iterations=5)
    with pytest.raises(mk.ConvergenceError, match="Raise max_iterations") as error:
        mk.solve(GARNET, mk.LogBarrierGradient(step_size="theory"), tol=0.1, max_iterations=5)
    assert (np.diff(error.value.partial.path_values) > 0).all()


def test_iterates_can_be_inspected_and_saved(tmp_path):
    shop = mk.problems.perishable(2, 2)
    method = mk.NaturalGradient(initial=lambda state: {0: 0.5, 1: 0.3, 2: 0.2})
    mk.solve(shop, method, discount=0.9, iterations=6).save(tmp_path / "ascent.mdpkit")
    ascent = mk.load(tmp_path / "ascent.mdpkit")
    values = [mk.evaluate(shop, ascent.policy_at(k), discount=0.9).start_value for k in range(7)]
    assert ascent.trace()["value"].to_numpy() == pytest.approx(values)
    assert values == sorted(values, reverse=True)  # they are costs


def test_a_long_run_keeps_evenly_spaced_policies(monkeypatch):
    monkeypatch.setattr(ascent_module, "_KEPT_NUMBERS", 5 * 18)
    ascent = mk.solve(GARNET, mk.SoftmaxGradient(), iterations=35)
    assert ascent.kept.tolist() == [0, 8, 16, 24, 32, 35]
    assert mk.evaluate(GARNET, ascent.policy_at(16)).start_value == pytest.approx(ascent.path_values[16])
    with pytest.raises(mk.ArgumentError, match="0, 8, 16"):
        ascent.policy_at(3)


def test_what_does_not_fit_is_refused():
    with pytest.raises(mk.ArgumentError, match="not a method that solves for the long-run average"):
        mk.solve(GARNET, mk.NaturalGradient(), average=True)
    with pytest.raises(mk.PolicyError, match="softmax cannot express"):
        mk.solve(GARNET, mk.SoftmaxGradient(initial=[0] * 6))
    with pytest.raises(mk.ArgumentError, match="step_size is -1"):
        mk.ProjectedGradient(step_size=-1)


SPURIOUS = mk.problems.spurious_maximum()
SAME_IN_BOTH = mk.PolicyClass(lambda theta: lambda state: {"L": 1 - theta, "R": theta}, low=0, high=1)


@pytest.mark.parametrize("theta", [0, 0.1, 0.325, 0.9, 1])
def test_bhandari_and_russos_polynomial(theta):
    value = mk.evaluate(SPURIOUS, SAME_IN_BOTH.rule(theta)).start_value
    assert value == pytest.approx(-5.4 - 7.8 * theta + 12 * theta**2)
    assert SAME_IN_BOTH.gradient(SPURIOUS, theta) == pytest.approx(24 * theta - 7.8, abs=1e-6)


@pytest.mark.parametrize("step_size", ["adaptive", 0.01])
def test_ascent_in_their_class_can_end_at_the_spurious_maximum(step_size):
    stuck, free = (SAME_IN_BOTH.ascend(SPURIOUS, theta, step_size=step_size) for theta in (0.32, 0.33))
    assert (stuck.parameters[-1], stuck.start_value) == pytest.approx((0, -5.4))
    assert stuck.error_bound == pytest.approx(6)
    assert free.parameters[-1] == 1
    assert free.values == pytest.approx([-2, 0], abs=1e-7)
    assert mk.solve(SPURIOUS, mk.ProjectedGradient(initial=stuck.policy)).start_value == pytest.approx(-1.2)


def test_the_short_corridor_is_best_at_two_less_root_two():
    def outcomes(cell, action):
        moved = max(cell + (1 if (action == "right") != (cell == 1) else -1), 0)
        yield 1, None if moved == 3 else moved, -1

    corridor = mk.MDP.from_function(outcomes, actions=["left", "right"], start=0)
    blind = mk.PolicyClass(lambda p: lambda cell: {"right": p, "left": 1 - p}, low=0, high=1)
    ascent = blind.ascend(corridor, 0.05, discount=1)
    assert ascent.parameters[-1] == pytest.approx(2 - 2**0.5, abs=1e-5)
    assert ascent.start_value == pytest.approx(-6 - 4 * 2**0.5)


def test_a_jacobian_and_differences_agree_on_an_array_of_logits():
    def rule(logits):
        return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)

    def jacobian(logits):
        chances = rule(logits)
        return np.einsum("st,sb,sab->satb", np.eye(6), chances, np.eye(3) - chances[:, :, None])

    logits = np.random.default_rng(1).normal(size=(6, 3))
    truth = mk.policy_gradient(GARNET, rule(logits), softmax=True)
    for family in mk.PolicyClass(rule), mk.PolicyClass(rule, jacobian=jacobian):
        assert family.gradient(GARNET, logits) == pytest.approx(truth, abs=1e-8)
    with pytest.raises(mk.ArgumentError, match=r"from 0 to 1"):
        SAME_IN_BOTH.ascend(SPURIOUS, 1.5)
