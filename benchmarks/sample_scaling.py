"""How the samples, and the regret, grow with the number of states.

python benchmarks/sample_scaling.py
"""

import numpy as np

import mdpkit as mk

TOL, EPISODES, SEEDS = 0.5, 10_000, 5


def sublinear():
    print(f"Dense random models with 4 actions, discount 0.9, tol={TOL}\n")
    print(
        "| States | Transitions | Method | Samples | For each pair | Largest error | Loss |\n"
        + "|---" * 7
        + "|"
    )
    for states in 20, 200, 2000:
        mdp = mk.problems.garnet(states, 4, dense=True).with_objective(discount=0.9)
        for method in mk.VarianceReducedValueIteration(), mk.VarianceReducedQLearning():
            run = mk.learn(mdp.simulator(), method, tol=TOL)
            error = abs(run.values - run.optimum.values).max()
            print(
                f"| {states:,} | {4 * states**2:,} | {type(method).__name__} | {run.steps:,} | "
                f"{run.steps // (4 * states):,} | {error:.3f} | {run.loss:.3f} |"
            )


def linear():
    print(f"\nMedian regret over {EPISODES:,} episodes, on {SEEDS} linear MDPs of dimension 6\n")
    print("| States | LSVI-UCB | UCBVI, with a table |\n|---|---|---|")
    for states in 12, 120, 1200:
        models = [mk.problems.linear_mdp(states, seed=seed) for seed in range(SEEDS)]
        cells = [
            np.median([mk.learn(mdp.env(), method, episodes=EPISODES).regret for mdp in models])
            for method in (mk.LSVIUCB(), mk.UCBVI())
        ]
        print(f"| {states:,} | {cells[0]:,.0f} | {cells[1]:,.0f} |", flush=True)


if __name__ == "__main__":
    sublinear()
    linear()
