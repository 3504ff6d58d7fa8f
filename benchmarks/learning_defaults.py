"""How close the default settings come to the optimum in 10⁷ steps, over ten seeds.

python benchmarks/learning_defaults.py [METHOD ...]
"""

import sys

import gymnasium

import mdpkit as mk

STEPS, SEEDS = 10**7, 10


def environments():
    """Each with the time limit that Gymnasium gives it."""
    for name in "FrozenLake-v1", "FrozenLake8x8-v1", "Taxi-v4", "CliffWalking-v1":
        mdp = mk.MDP.from_gymnasium(name).with_objective(discount=0.99)
        yield name, mdp.env(max_steps=gymnasium.spec(name).max_episode_steps)
    yield "blackjack", mk.problems.blackjack().env()


def cell(env, method):
    runs = [mk.learn(env, method, steps=STEPS, seed=seed) for seed in range(SEEDS)]
    best = runs[0].optimum.start_value
    errors = [(run.loss, abs(run.start_value - best)) for run in runs]
    close = sum(max(pair) <= max(0.02 * abs(best), 0.01) for pair in errors)
    return f"{close} of {SEEDS}; " + ", ".join(f"{max(each):.4f}" for each in zip(*errors, strict=True))


if __name__ == "__main__":
    names = sys.argv[1:] or ["QLearning", "ModelBased"]
    print(
        "Seeds on which the policy and its estimated value are both within 2% (or 0.01); the worst of each.\n"
    )
    print(f"| Problem | Optimum | {' | '.join(names)} |\n|---|---|{'---|' * len(names)}")
    for name, env in environments():
        cells = [cell(env, getattr(mk, method)()) for method in names]
        print(f"| {name} | {mk.solve(env.mdp).start_value:.4f} | {' | '.join(cells)} |", flush=True)
