"""Importance weights average 1 at every horizon, yet the typical one vanishes. A fitted model is unmoved."""

import matplotlib.pyplot as plt
import numpy as np

import mdpkit as mk


def main(small=False):
    mdp = mk.problems.garnet(10, 2, branching=3).with_start(0)
    logging, target = np.full((10, 2), 0.5), np.tile([0.85, 0.15], (10, 1))
    horizons = [1, 10, 40] if small else [1, 2, 3, 5, 7, 10, 15, 20, 30, 45, 70, 100]
    rows = []
    for horizon in horizons:
        truth = mk.evaluate(mdp, target, horizon=horizon).start_value
        for seed in range(2 if small else 30):
            logs = mk.Logs.collect(mdp.env(), logging, episodes=1000, max_steps=horizon, seed=seed)
            result = mk.estimate(logs, target, horizon=horizon)
            names = "importance sampling", "weighted importance sampling", "fitted model"
            errors = [abs(result.estimators[name].value / truth - 1) for name in names]
            rows.append([result.mean_weight, result.effective_sample_size / 1000, *errors])
    typical = np.median(np.reshape(rows, (len(horizons), -1, 5)), axis=1)

    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
    left.loglog(horizons, typical[:, :2], ".-", label=["mean weight", "effective share of the episodes"])
    left.set(title="The weights of 1,000 episodes", xlabel="horizon", ylabel="median over the logs")
    right.loglog(horizons, typical[:, 2:], ".-", label=names)
    right.set(title="What that does to the estimates", xlabel="horizon", ylabel="median relative error")
    for axes in left, right:
        axes.legend(frameon=False)
    return figure


if __name__ == "__main__":
    main()
    plt.show()
