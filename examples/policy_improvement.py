"""Policy improvement, step by step, on Jack's car rental: evaluate, act greedily, and repeat."""

import matplotlib.pyplot as plt
import numpy as np

import mdpkit as mk


def main(small=False):
    cars = 8 if small else 20
    rental = mk.problems.car_rental(cars)
    steps = [mk.evaluate(rental, lambda state: 0)]
    while not mk.is_optimal(rental, steps[-1].policy):
        steps.append(mk.evaluate(rental, mk.improve(rental, steps[-1].policy)))

    figure, panels = plt.subplots(
        1, len(steps), figsize=(2.3 * len(steps) + 1, 3.3), sharey=True, squeeze=False, layout="compressed"
    )
    for count, (axes, step) in enumerate(zip(panels[0], steps, strict=True)):
        moved = [[step.policy((first, second)) for second in range(cars + 1)] for first in range(cars + 1)]
        image = axes.imshow(moved, origin="lower", cmap=plt.get_cmap("RdBu", 11), vmin=-5.5, vmax=5.5)
        axes.set(
            title=f"Step {count}\nmean value {np.mean(step.values):.3f}", xlabel="cars at the second site"
        )
        axes.locator_params(integer=True, nbins=4)
    panels[0, 0].set_ylabel("cars at the first site")
    figure.colorbar(image, ax=panels, label="cars moved to the second site")
    figure.suptitle("From moving nothing to the best policy")
    return figure


if __name__ == "__main__":
    main()
    plt.show()
