"""The known results on Baird's and Tsitsiklis and Van Roy's examples, and on maximisation bias.

python benchmarks/counterexamples.py
"""

import sys
from pathlib import Path

import numpy as np

import mdpkit as mk

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("tests", "examples")]
from expected_updates import frozen_matrix, growth_in_a_period, td_matrix, tdc_matrix, value_error
from maximisation_bias import share_going_left

TD, TDC = mk.LinearTD(step_size=0.01), mk.TDC(step_size=0.005, correction_step_size=0.05)
STEPS, SEEDS = 10**6, 10


def expected(mdp):
    weights = np.linalg.matrix_power(td_matrix(mdp, TD), 1000) @ mdp.weights
    frozen, tdc = frozen_matrix(mdp, mk.LinearTD(step_size=0.01, target_period=10**9)), tdc_matrix(mdp, TDC)
    stable = [period for period in range(1, 3000) if growth_in_a_period(frozen, period) <= 1 + 1e-9]
    yield f"last weight {weights[-1]:.4f} after 1,000"
    yield (
        f"stable from period {stable[0]}"
        if stable
        else f"× {growth_in_a_period(frozen, 10**5):.5f} a long period"
    )
    yield f"error {value_error(mdp, tdc, 10**3):.3g} after 10³, {value_error(mdp, tdc, 10**7):.2g} after 10⁷"


def sampled(mdp, method):
    errors = []
    for seed in range(SEEDS):
        try:
            found = mk.estimate(
                mdp.env(), mdp.target, method, behaviour=mdp.behaviour, steps=STEPS, seed=seed
            )
            errors.append(np.sqrt(np.mean(found.values[~mdp.is_terminal] ** 2)))
        except mk.DivergenceError:
            pass
    return f"{SEEDS - len(errors)} of {SEEDS} diverge" + (
        f", error {np.median(errors):.2g}" if errors else ""
    )


if __name__ == "__main__":
    models = mk.problems.baird(), mk.problems.tsitsiklis_van_roy()
    print("| | Baird | Tsitsiklis–Van Roy |\n|---|---|---|")
    for name, *cells in zip(["TD", "Target weights", "TDC"], *map(expected, models), strict=True):
        print(f"| {name}, expected updates | {' | '.join(cells)} |")
    for name, method in {
        "TD": TD,
        "Target weights, period 10": mk.LinearTD(step_size=0.01, target_period=10),
        "Target weights, period 1,000": mk.LinearTD(step_size=0.01, target_period=1000),
        "TDC": TDC,
        "TDC, default step sizes": mk.TDC(),
        "LSTD": mk.LSTD(),
    }.items():
        print(f"| {name}, 10⁶ samples | {' | '.join(sampled(mdp, method) for mdp in models)} |", flush=True)
    print("\n| Going left, of 1,000 runs | Peak | At episode | Episodes 291 to 300 |\n|---|---|---|---|")
    for method in mk.QLearning, mk.DoubleQLearning:
        left = share_going_left(method, 1000)
        print(f"| {method.__name__} | {left.max():.0%} | {left.argmax() + 1} | {left[-10:].mean():.0%} |")
