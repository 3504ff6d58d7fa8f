"""Four descents on a cart's feedback gain. The cost is not convex, yet each finds the Riccati solution."""

import matplotlib.pyplot as plt
import numpy as np

import mdpkit as mk

METHODS = {
    "gradient": mk.GainGradient(),
    "natural gradient, the theorem's step": mk.NaturalGainGradient(step_size="theory"),
    "Gauss–Newton": mk.GaussNewton(),
    "rollouts only": mk.RolloutGradient(),
}


def main(small=False):
    cart = mk.Regulator(A=[[1, 0.1], [0, 1]], B=[0, 0.1])  # the state is position and speed
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
    grid = np.linspace(0.1, 4, 12 if small else 80)
    costs = np.array([[cart.cost([position, speed]) for position in grid] for speed in grid])
    left.contour(grid, grid, costs, cart.best_cost + np.geomspace(0.2, 200, 10), colors="0.8", linewidths=0.8)
    for name, method in METHODS.items():
        descent = cart.descend(method, initial=[3, 1])
        left.plot(*descent.gains[:, 0].T, ".-", linewidth=1)
        right.semilogy(descent.gaps, ".-", label=name)
    left.plot(*cart.best_gain[0], "k*", markersize=12)
    left.set(title="Paths over the cost's contours", xlabel="gain on position", ylabel="gain on speed")
    right.set(title="Distance from the Riccati solution", xlabel="iteration", ylabel="cost above the least")
    right.set_ylim(bottom=1e-9)
    right.legend(frameon=False)
    return figure


if __name__ == "__main__":
    main()
    plt.show()
