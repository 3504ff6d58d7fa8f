"""On Baird's example, features, bootstrapping and off-policy samples diverge together. Any two are safe."""

import matplotlib.pyplot as plt
import numpy as np

import mdpkit as mk

BAIRD = mk.problems.baird()
FIRST_VALUES = BAIRD.features @ BAIRD.weights  # every true value is 0
TABLE = mk.LinearTD(features=mk.OneHot(), initial_weights=FIRST_VALUES, step_size=0.01)
# Each is a method, the policy that it judges, and the discount. At discount 0 nothing bootstraps.
CASES = {
    "all three": (mk.LinearTD(step_size=0.01), BAIRD.target, 0.99),
    "a table, not features": (TABLE, BAIRD.target, 0.99),
    "no bootstrapping": (mk.LinearTD(step_size=0.01), BAIRD.target, 0),
    "on-policy": (mk.LinearTD(step_size=0.01), BAIRD.behaviour, 0.99),
    "all three, with TDC's correction": (
        mk.TDC(step_size=0.005, correction_step_size=0.05),
        BAIRD.target,
        0.99,
    ),
}


def error_after(steps, method, policy, discount):
    """The same seed gives the same samples, so longer runs trace out one path."""
    found = mk.estimate(
        BAIRD.env(), policy, method, behaviour=BAIRD.behaviour, discount=discount, steps=steps
    )
    return np.sqrt(np.mean(found.values**2))


def main(small=False):
    figure, axes = plt.subplots(figsize=(7.5, 4.4), layout="constrained")
    budgets = np.geomspace(10, 10**6, 8 if small else 70).astype(int)
    for name, case in CASES.items():
        errors = []
        try:
            errors.extend(error_after(int(steps), *case) for steps in budgets)
        except mk.DivergenceError:
            axes.annotate(" DivergenceError", (budgets[len(errors) - 1], errors[-1]), va="center")
        axes.loglog(budgets[: len(errors)], errors, label=name)
    axes.set(
        title="The deadly triad, less one leg", xlabel="steps", ylabel="error of the values", ylim=(1e-3, 200)
    )
    axes.legend(frameon=False, loc="lower left")
    return figure


if __name__ == "__main__":
    main()
    plt.show()
