"""Solving, evaluating and explaining a known model."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

import mdpkit as mk
from feature_cases import families as f
from feature_cases.case import case, states, steps

OBJECTIVES = [
    (f.battery, {"discount": 0.98}),
    (f.battery, {"discount": 0.9999}),
    (f.battery, {"horizon": 24}),
    (f.battery, {"average": True}),
    (f.shop, {"discount": 0.9}),
    (f.shop, {"discount": 1}),
    (f.shop, {"average": True}),
]


def fresh(family, n, **objective):
    """A solution that has computed nothing beyond its values."""
    return replace(f.best(family, n, **objective))


def agrees(result, truth):
    return abs(result.values - truth.values).max() <= result.error_bound + truth.error_bound + 1e-12


def is_best(solution, _):
    return solution.start_value >= solution.mdp.dynamics.reward.min() and solution.error_bound < 1e-3


for family, objective in OBJECTIVES:
    on = f"{family.__name__}, {mk.Objective(**{'discount': 1} | objective)}"
    sizes, solved = (
        states(2000 if family is f.battery and "average" in objective else 20_000),
        partial(fresh, family, **objective),
    )
    case(f"solve, {on}", sizes, family, partial(mk.solve, **objective), is_best)
    case(f"evaluate, {on}", sizes, solved, lambda s, o=objective: mk.evaluate(s.mdp, s.policy, **o), agrees)
    if objective.get("discount") in (0.9, 0.9999):
        continue
    case(f"explain, {on}", sizes, solved, mk.explain, lambda found, _: np.isclose(found.share.sum(), 1))
    case(
        f"audit, {on}",
        sizes,
        lambda n, family=family: f.at_random(family, n),
        lambda logging, o=objective: mk.audit(logging.mdp, logging.policy, **o),
        lambda found, _: np.isclose(found.contribution.sum(), found.loss, atol=1e-4),
    )
    case(f"occupancy, {on}", sizes, solved, lambda s: s.occupancy, lambda shares, _: shares.sum() > 0.999)

for method, large, objective in [
    (mk.Adaptive, 20_000, {}),
    (mk.ValueIteration, 2000, {}),
    (mk.QValueIteration, 2000, {}),
    (mk.PolicyIteration, 2000, {}),
    (mk.ModifiedPolicyIteration, 2000, {}),
    (mk.LinearProgram, 200, {}),
    (mk.BackwardInduction, 20_000, {"horizon": 24}),
    (mk.ProjectedGradient, 2000, {}),
    (mk.NaturalGradient, 2000, {}),
    (mk.SoftmaxGradient, 200, {}),
    (mk.LogBarrierGradient, 200, {}),
]:
    case(
        f"solve, {method.__name__}",
        states(large, 27),
        partial(fresh, f.battery, **objective),
        lambda s, method=method, o=objective: mk.solve(s.mdp, method(), **o),
        agrees,
    )

for family in f.battery, f.shop:
    on = family.__name__
    case(
        f"solve, warm_start=, {on}",
        states(20_000),
        partial(fresh, family),
        lambda s: mk.solve(s.mdp, discount=s.objective.discount - 0.001, warm_start=s),
        is_best,
    )
    case(
        f"solve, warm_start= from fewer states, {on}",
        states(20_000),
        lambda n, family=family: (family(n), f.best(family, n * 9 // 10)),
        lambda given: mk.solve(given[0], warm_start=given[1]),
        is_best,
    )
    case(
        f"sweep_discount, {on}",
        states(100, 27),
        family,
        partial(mk.sweep_discount, low=0.9, high=0.99),
        lambda sweep, mdp: mk.is_optimal(mdp, sweep.policy_at(0.9), discount=0.9),
    )
    case(
        f"simulate, {on}",
        (10, 1000 if family is f.battery else 100_000, "episode"),
        lambda n, family=family: (f.best(family, 2000), n),
        lambda given: mk.simulate(given[0].mdp, given[0].policy, episodes=given[1]),
        lambda played, given: abs(played.mean - given[0].start_value) < 9 * played.standard_error,
    )
case(
    "simulate, 100 episodes",
    states(20_000),
    partial(fresh, f.shop),
    lambda s: mk.simulate(s.mdp, s.policy, episodes=100),
    lambda played, s: abs(played.mean - s.start_value) < 6 * played.standard_error,
)
case(
    "sweep_discount, a horizon",
    states(27, 12),
    f.battery,
    partial(mk.sweep_discount, low=0.9, horizon=6),
    lambda sweep, _: (sweep.discounts >= 0.9).all(),
)
case(
    "solve, stored=False",
    states(10_000, 10_000),
    cache(lambda n: mk.MDP.from_function(f.kiln, actions=[0, 1], grid=(n // 10_000, 100, 100), stored=False)),
    partial(mk.solve, discount=0.9),
    lambda solution, _: solution.error_bound < 1e-3,
)


@cache
def policy_frame(n):
    return f.best(f.battery, n).policy.to_frame()


@cache
def mapping(n):
    solution = f.best(f.battery, n)
    return dict(zip(solution.mdp.states, policy_frame(n)["action"], strict=True))


for form, policy in {
    "a mapping": mapping,
    "a function with chances": lambda n: lambda state: {mapping(n)[state]: 1.0},
    "a frame": policy_frame,
    "a CSV file": partial(f.file_of, policy_frame, ending="csv"),
    "a TablePolicy read from a frame": cache(lambda n: mk.Policy.from_table(policy_frame(n))),
}.items():
    case(
        f"evaluate, {form}",
        states(20_000),
        lambda n, policy=policy: (f.best(f.battery, n), policy(n)),
        lambda given: mk.evaluate(given[0].mdp, given[1]),
        lambda found, given: agrees(found, given[0]),
    )

for name, call, check in [
    ("Policy, called in every state", lambda s: list(map(s.policy, s.mdp.states)), lambda a, _: "sell" in a),
    (
        "Solution.value in every state",
        lambda s: list(map(s.value, s.mdp.states)),
        lambda v, s: v[5] == s.values[5],
    ),
    (
        "Solution.q_value in 1,000 states",
        lambda s: [s.q_value(state, "hold") for state in s.mdp.states[:1000]],
        lambda q, s: q[5] <= s.values[5] + 1e-6,
    ),
    ("Solution.advantage", lambda s: s.advantage, lambda table, _: abs(table.max(axis=1)).max() < 1e-5),
    ("Solution.dual_occupancy", lambda s: s.dual_occupancy, lambda d, s: np.isclose(d.sum(), 50 * len(d))),
    (
        "bellman_backup",
        lambda s: mk.bellman_backup(s.mdp, s.values),
        lambda b, s: np.allclose(b.values, s.values),
    ),
    ("bellman_backup_q", lambda s: mk.bellman_backup_q(s.mdp, s.q), lambda q, s: np.allclose(q, s.q)),
    (
        "improve",
        lambda s: mk.improve(s.mdp, s.policy),
        lambda p, s: (p.table == s.policy.table).mean() > 0.99,
    ),
    ("is_optimal", lambda s: mk.is_optimal(s.mdp, s.policy), lambda verdict, _: verdict),
    ("policy_gradient", lambda s: mk.policy_gradient(s.mdp, s.policy), lambda g, _: np.isfinite(g).all()),
    ("mismatch_coefficient", lambda s: mk.mismatch_coefficient(s.mdp), lambda ratio, _: ratio >= 1),
    (
        "gradient_domination",
        lambda s: mk.gradient_domination(s.mdp, s.policy),
        lambda found, _: found.gap < 1e-5,
    ),
]:
    case(name, states(20_000), partial(fresh, f.battery), call, check)

case(
    "Solution.q_value at a later step, in every state",
    states(2000),
    partial(fresh, f.battery, horizon=24),
    lambda s: [s.q_value(state, "hold", step=2) for state in s.mdp.states],
    lambda q, s: (q <= s.step_values[2] + 1e-9).all(),
)
case(
    "evaluate, a long horizon",
    steps(10_000, 100),
    lambda n: fresh(f.battery, 100, horizon=n),
    lambda s: mk.evaluate(s.mdp, s.policy, horizon=s.objective.horizon),
    agrees,
)
case(
    "fit_linear",
    (400, 400_000, "transition"),
    lambda n: mk.problems.linear_mdp(round((n / 4) ** 0.5)),
    mk.fit_linear,
    lambda fitted, _: fitted.transition_error < 1e-9,
)

THRESHOLD = mk.PolicyClass(
    lambda theta: lambda state: {"buy" if state[0] == "night" else "sell": theta, "hold": 1 - theta},
    low=0,
    high=1,
)
case(
    "PolicyClass.ascend",
    states(2000),
    f.battery,
    lambda mdp: THRESHOLD.ascend(mdp, 0.5, iterations=5),
    lambda ascent, _: ascent.path_values[-1] >= ascent.path_values[0],
)


@cache
def rod(entries):
    """Heat along a rod, with a heater in every fourth piece. A has this many entries."""
    size = round(entries**0.5)
    return mk.Regulator(
        0.5 * np.eye(size) + 0.2 * (np.eye(size, k=1) + np.eye(size, k=-1)), np.eye(size)[:, ::4]
    )


for method in mk.GaussNewton, mk.NaturalGainGradient, mk.GainGradient, mk.RolloutGradient:
    case(
        f"Regulator.descend, {method.__name__}, 5 iterations",
        (9, 900, "coefficient"),
        rod,
        lambda system, method=method: system.descend(method(), iterations=5),
        lambda descent, _: descent.costs[-1] < descent.costs[0],
    )
