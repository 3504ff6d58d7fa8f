"""Regret over 10,000 episodes with default settings, and beside rlberry-scool's UCBVI on RiverSwim.

python benchmarks/exploration.py [PYTHON_WITH_RLBERRY]
"""

import sys

import numpy as np
from learning_peer import ask

import mdpkit as mk

EPISODES, SEEDS, PEER_SEEDS = 10_000, 15, 5
PROBLEMS = {
    "RiverSwim": mk.problems.river_swim(),
    "Deep sea, 12": mk.problems.deep_sea(12),
    "Combination lock": mk.problems.combination_lock(),
}
METHODS = {
    "UCBVI, Bernstein": mk.UCBVI(),
    "UCBVI, Hoeffding": mk.UCBVI(bonus="hoeffding"),
    "Posterior sampling": mk.PosteriorSampling(),
    "Optimistic Q-learning, Bernstein": mk.OptimisticQLearning(),
    "Optimistic Q-learning, Hoeffding": mk.OptimisticQLearning(bonus="hoeffding"),
    "UCB-Advantage": mk.UCBAdvantage(),
    "UCBVI, Bernstein, the paper's constants": mk.UCBVI(constants="paper"),
    "Q-learning": mk.QLearning(),
}


def spread(regrets):
    return f"{np.median(regrets):,.0f} ({max(regrets):,.0f})"


def peer_regrets(python, mdp):
    """Charged as ours is: V* − Q* for each action taken."""
    best, horizon = mk.solve(mdp), mdp.objective.horizon
    gaps = [best.step_values[step, mdp.pair_state] - best.pair_q(step) for step in range(horizon)]
    visits = np.array(ask(python, "ucbvi_visits", mdp, episodes=EPISODES, horizon=horizon, seeds=PEER_SEEDS))
    assert visits.sum() == PEER_SEEDS * EPISODES * horizon
    return visits.reshape(PEER_SEEDS, -1) @ np.ravel(gaps)


if __name__ == "__main__":
    print(f"| Median (worst) regret | {' | '.join(PROBLEMS)} |\n|---|{'---|' * len(PROBLEMS)}")
    for name, method in METHODS.items():
        cells = [
            spread(
                [mk.learn(mdp.env(), method, episodes=EPISODES, seed=seed).regret for seed in range(SEEDS)]
            )
            for mdp in PROBLEMS.values()
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    if len(sys.argv) > 1:
        print(f"| rlberry-scool's UCBVI | {spread(peer_regrets(sys.argv[1], PROBLEMS['RiverSwim']))} | | |")
