"""How often `estimate`'s 95% intervals hold the exact value.

python benchmarks/interval_coverage.py
"""

import numpy as np

import mdpkit as mk

SEEDS = 400


def share(mdp, state):
    actions = mdp.actions_in(state)
    return dict.fromkeys(actions, 1 / len(actions))


def softened(mdp, policy, chance):
    """The policy, taking a random action with this chance."""

    def mixed(state):
        return {a: chance * p + (1 - chance) * (a == policy(state)) for a, p in share(mdp, state).items()}

    return mk.evaluate(mdp, mixed).policy


def cases():
    lake = mk.MDP.from_gymnasium("FrozenLake-v1").with_objective(discount=0.99)
    cliff, cards, river = mk.problems.cliff_walking(), mk.problems.blackjack(), mk.problems.river_swim()
    best = {mdp: mk.solve(mdp).policy for mdp in (lake, cliff, cards, river)}
    yield "Blackjack, best policy", cards, best[cards], {}
    yield "FrozenLake, best policy", lake, best[lake], {}
    yield "FrozenLake, cut off at 100 steps", lake, best[lake], {"max_steps": 100}
    yield "FrozenLake, random policy (1% succeed)", lake, softened(lake, best[lake], 1), {}
    yield "Cliff walking, 1% random (rare falls)", cliff, softened(cliff, best[cliff], 0.01), {}
    yield "RiverSwim, horizon 20", river, best[river], {}
    yield "FrozenLake, behaviour 10% random", lake, best[lake], {"behaviour": softened(lake, best[lake], 0.1)}
    yield "FrozenLake, behaviour random", lake, best[lake], {"behaviour": softened(lake, best[lake], 1)}


def cell(mdp, policy, method, episodes, options):
    truth = mk.evaluate(mdp, policy).start_value
    found = [
        mk.estimate(mdp.env(), policy, method, episodes=episodes, seed=s, **options) for s in range(SEEDS)
    ]
    low, high = np.transpose([each.interval for each in found])
    return f"{np.mean((low <= truth) & (truth <= high)):.1%}, {np.median(high - low):.2g}"


if __name__ == "__main__":
    columns = [(mk.MonteCarlo(), 30), (mk.MonteCarlo(), 3000), (mk.FittedModel(), 3000)]
    heads = [f"{type(method).__name__}, {episodes:,} episodes" for method, episodes in columns]
    print(f"| Coverage, median width | {' | '.join(heads)} |\n|---|---|---|---|")
    for name, mdp, policy, options in cases():
        print(
            f"| {name} | {' | '.join(cell(mdp, policy, *column, options) for column in columns)} |",
            flush=True,
        )
