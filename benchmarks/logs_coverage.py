"""How often the default interval for logs holds the exact value, and how the default learner fares.

python benchmarks/logs_coverage.py [--logs 100] [--learn] [--unplanned] [PART OF A NAME ...]
"""

import argparse

import numpy as np
from logs_cases import FRESH, TUNED, unplanned
from racing import heading, row

import mdpkit as mk

TARGETS = "near", "far", "deterministic"


def judge(case, episodes, seeds):
    """Shaped [logs, targets]: the error, the width, and whether the two intervals and the model's cover."""
    usual, found = case.value(case.logging), []
    targets = [(case.as_logged(case.targets[name]), case.value(case.targets[name])) for name in TARGETS]
    for seed in seeds:
        logs = case.logs(episodes, seed)
        for policy, truth in targets:
            result = mk.estimate(logs, policy, **case.objective)
            pairs = (
                (result, truth),
                (result.difference, truth - usual),
                (result.estimators["fitted model"], truth),
            )
            covers = [each.interval[0] <= value <= each.interval[1] for each, value in pairs]
            found.append((result.value - truth, result.interval[1] - result.interval[0], *covers))
    return np.array(found).reshape(-1, len(TARGETS), 5).transpose(2, 0, 1)


def cells(numbers, form):
    return " / ".join(format(number, form) for number in numbers)


def coverage(cases, count):
    columns = (
        "Problem",
        "Episodes",
        "Coverage, %",
        "RMSE",
        "Median width",
        "Near: width ÷ RMSE",
        "Model alone, %",
    )
    heading("Near / far / deterministic target", *columns)
    covered, differences = [], []
    for name, make in cases.items():
        case = make()
        for episodes in case.sizes:
            error, width, covers, of_difference, of_model = judge(case, episodes, range(count))
            rmse, typical = np.sqrt((error**2).mean(axis=0)), np.quantile(width, 0.5, axis=0, method="higher")
            covered += [*covers.mean(axis=0)]
            differences += [*of_difference.mean(axis=0)]
            figures = cells(100 * covers.mean(axis=0), ".0f"), cells(rmse, ".3g"), cells(typical, ".3g")
            row(
                name,
                f"{episodes:,}",
                *figures,
                f"{typical[0] / rmse[0]:.1f}",
                cells(100 * of_model.mean(axis=0), ".0f"),
            )
    for what, shares in ("value", covered), ("difference", differences):
        print(f"\nThe {what}: {np.mean(shares):.1%} in all, {min(shares):.0%} in the worst of {len(shares)}.")


def unplanned_coverage(count):
    heading("A new random model for each log", "State", "Episodes", "Coverage, %", "Model alone, %")
    for hidden in 0, 1:
        cases = [unplanned(2 * seed + hidden) for seed in range(count)]
        for episodes in cases[0].sizes:
            found = np.hstack([judge(case, episodes, [seed]) for seed, case in enumerate(cases)])
            shares = (cells(100 * found[part].mean(axis=0), ".0f") for part in (2, 4))
            row("partly hidden" if hidden else "Markov", f"{episodes:,}", *shares)


def learning(cases, count):
    columns = "Problem", "Episodes", "Logging policy", "Learned, mean", "Worse, %", "Held-out coverage, %"
    heading("The default learner", *columns)
    shares = []
    for name, make in cases.items():
        case = make()
        usual = case.value(case.logging)
        for episodes in case.sizes:
            runs = (mk.learn(case.logs(episodes, seed), **case.objective) for seed in range(count))
            worth, low, high = np.array(
                [(case.learned_value(run.policy), *run.estimate.interval) for run in runs]
            ).T
            shares.append(np.mean(case.mdp.sign * (worth - usual) < -1e-6))
            covers = np.mean((low <= worth) & (worth <= high))
            row(
                name,
                f"{episodes:,}",
                f"{usual:.4g}",
                f"{worth.mean():.4g}",
                f"{100 * shares[-1]:.0f}",
                f"{100 * covers:.0f}",
            )
    print(f"\nWorse than the logging policy in {np.mean(shares):.1%} of all logs.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--logs", type=int, default=100)
    parser.add_argument("--learn", action="store_true")
    parser.add_argument("--unplanned", action="store_true")
    options = parser.parse_args()
    chosen = {
        name: make
        for name, make in (TUNED | FRESH).items()
        if any(part in name for part in options.names or [""])
    }
    if options.unplanned:
        unplanned_coverage(options.logs)
    else:
        (learning if options.learn else coverage)(chosen, options.logs)
