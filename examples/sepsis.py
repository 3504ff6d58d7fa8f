"""ICU-Sepsis from model to logs to verdict: can the doctors' records show that the optimal policy is better?

It needs the model of Choudhary, Gupta and Thomas (2024): pip install icu-sepsis.
"""

from importlib.util import find_spec
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import mdpkit as mk


def icu_sepsis():
    """The model, in which a value is the chance of survival, and the doctors' policy."""
    folder = Path(find_spec("icu_sepsis").submodule_search_locations[0])
    data = np.load(folder / "envs" / "assets" / "dynamics.npz")
    transitions, rewards, ends = data["tx_mat"], data["r_mat"], [713, 714, 715]
    transitions[ends] = rewards[ends] = 0
    mdp = mk.MDP.from_arrays(transitions, rewards, axes="san", terminal=ends, start_distribution=data["d_0"])
    return mdp, data["expert_policy"]


def main(small=False):
    # A small random model stands in where the package is not wanted.
    mdp, doctors = (mk.problems.garnet(9, 2).with_start(0), np.full((9, 2), 0.5)) if small else icu_sepsis()
    discount = 0.9 if small else 1
    # The best action among those that the doctors ever take: of any other, no logs could tell.
    best = np.where(doctors > 0, mk.solve(mdp, discount=discount).q, -np.inf).argmax(axis=1)

    def worth(policy):
        return mk.evaluate(mdp, policy, discount=discount).start_value

    sizes = [100, 300] if small else [1000, 3000, 10_000, 30_000, 100_000]
    figure, axes = plt.subplots(figsize=(8, 4.6), layout="constrained")
    learned = []
    for episodes in sizes:
        logs = mk.Logs.collect(mdp.env(), doctors, episodes=episodes, max_steps=500)
        result = mk.estimate(logs, best, discount=discount)
        axes.plot([episodes] * 2, result.interval, color="C0")
        axes.plot(episodes, result.value, "o", color="C0", label=None if learned else "optimal, from logs")
        axes.annotate(result.verdict, (episodes, result.interval[1]), ha="center", va="bottom")
        learned.append(worth(mk.learn(logs, discount=discount).policy))
    axes.plot(sizes, learned, "s-", color="C1", label="learned from the logs, exact")
    axes.axhline(worth(best), color="C0", linestyle=":", label="optimal, exact")
    axes.axhline(worth(doctors), color="k", linestyle=":", label="doctors, exact")
    axes.set(xscale="log", xlabel="patients in the logs", ylabel="value" if small else "chance of survival")
    axes.set_title("Is the optimal policy better than the doctors'?")
    axes.margins(0.1)
    axes.legend(frameon=False, loc="lower right")
    return figure


if __name__ == "__main__":
    main()
    plt.show()
