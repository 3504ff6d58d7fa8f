"""On RiverSwim, random exploration never finds the reward upstream. Optimism and posterior sampling do."""

import matplotlib.pyplot as plt
import numpy as np

import mdpkit as mk

METHODS = {
    "Q-learning, exploring at random": mk.QLearning(),
    "UCBVI, the paper's constants": mk.UCBVI(constants="paper"),
    "UCB-Advantage": mk.UCBAdvantage(),
    "optimistic Q-learning": mk.OptimisticQLearning(),
    "posterior sampling": mk.PosteriorSampling(),
    "UCBVI": mk.UCBVI(),
}


def main(small=False):
    river = mk.problems.river_swim()
    episodes, seeds = (200, 2) if small else (20_000, 11)
    figure, axes = plt.subplots(figsize=(7.5, 4.4), layout="constrained")
    for name, method in METHODS.items():
        curves = [mk.learn(river.env(), method, episodes=episodes, seed=seed).curve for seed in range(seeds)]
        low, middle, high = np.percentile([curve.regret for curve in curves], [10, 50, 90], axis=0)
        [line] = axes.loglog(curves[0].episodes, middle, label=name)
        axes.fill_between(curves[0].episodes, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set(title="Regret on RiverSwim: the median, and 80% of runs", xlabel="episodes", ylabel="regret")
    axes.legend(frameon=False)
    return figure


if __name__ == "__main__":
    main()
    plt.show()
