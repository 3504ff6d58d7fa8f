"""What a sweep of the discount finds and costs, and how the exact policy gradients converge.

python benchmarks/explanations.py [sweeps] [gradients] [regulator]
"""

import sys
import time

import numpy as np
from racing import duration, heading, row

import mdpkit as mk

LARGE = "garnet(10**6, 4, branching=5)", lambda: mk.problems.garnet(10**6, 4, branching=5)


def timed(call, budget=0.3):
    """The result, and the least time of as many calls as fit the budget."""
    laps = []
    while sum(laps) < budget:
        start = time.perf_counter()
        result = call()
        laps.append(time.perf_counter() - start)
    return result, min(laps)


def load_kernels():
    mk.Regulator(0.5, 1).descend(mk.RolloutGradient(), iterations=1)
    for mdp in mk.problems.garnet(3000, 4, branching=5), mk.problems.maze(40), mk.problems.inventory():
        mk.sweep_discount(mdp, low=0.89, high=0.9)
        for method in mk.ProjectedGradient(), mk.NaturalGradient():
            mk.solve(mdp, method, iterations=1)


def sweeps():
    heading("Discount sweeps", "Model", "States", "Range", "Resolution", "Discounts", "Changes", "Time")
    for name, mdp, low, high in [
        ("forest()", mk.problems.forest(), 0, 0.999),
        ("inventory()", mk.problems.inventory(), 0, 0.999),
        ("car_rental()", mk.problems.car_rental(), 0, 0.999),
        ("blackjack()", mk.problems.blackjack(), 0, 0.999),
        (LARGE[0], LARGE[1](), 0.95, 0.99),
    ]:
        sweep, seconds = timed(lambda m=mdp, lo=low, hi=high: mk.sweep_discount(m, low=lo, high=hi))
        assert mk.is_optimal(mdp, sweep.policy_at(low), discount=low)
        counts = f"{len(sweep.discounts):,}", f"{len(sweep.changes.state):,}"
        row(
            f"`{name}`",
            f"{len(mdp.states):,}",
            f"{low} to {high}",
            sweep.resolution,
            *counts,
            duration(seconds),
        )


def gradients():
    methods = mk.ProjectedGradient, mk.NaturalGradient, mk.SoftmaxGradient, mk.LogBarrierGradient
    heading("Iterations to the default tolerance", "Model", *(f"`{each.__name__}`" for each in methods))
    for name, mdp in {
        "jump_gridworld()": mk.problems.jump_gridworld(),
        "garnet()": mk.problems.garnet(),
        "tandem_queue(15)": mk.problems.tandem_queue(15),
        "inventory(60, 30, demand=8)": mk.problems.inventory(60, 30, demand=8),
    }.items():
        best, cells = mk.solve(mdp), []
        for method in methods:
            ascent, seconds = timed(lambda m=mdp, kind=method: mk.solve(m, kind()))
            assert abs(ascent.values - best.values).max() <= ascent.error_bound + best.error_bound
            cells.append(f"{ascent.iterations:,} in {duration(seconds)}")
        row(f"`{name}`", *cells)
    mdp = LARGE[1]()
    ascent, seconds = timed(lambda: mk.solve(mdp, mk.NaturalGradient()))
    row(f"`{LARGE[0]}`", "", f"{ascent.iterations} in {duration(seconds)}", "", "")


def regulator():
    rng = np.random.default_rng(0)
    larger = mk.Regulator(rng.normal(size=(20, 20)) / 6, rng.normal(size=(20, 5)))
    cart = mk.Regulator([[1, 0.1], [0, 1]], [0, 0.1])
    heading("Iterations to 1e-10 of the least cost", "Method", "The cart", "20 states, 5 controls")
    for method in mk.GaussNewton(), mk.NaturalGainGradient(), mk.GainGradient(), mk.RolloutGradient():
        runs = [
            timed(lambda s=s, k=k, m=method: s.descend(m, initial=k))
            for s, k in ((cart, [1, 1]), (larger, None))
        ]
        row(f"`{type(method).__name__}`", *(f"{run.iterations:,} in {duration(lap)}" for run, lap in runs))


if __name__ == "__main__":
    parts = {"sweeps": sweeps, "gradients": gradients, "regulator": regulator}
    load_kernels()
    for part in sys.argv[1:] or parts:
        parts[part]()
