"""Exact policy gradients find the optimum among all policies, but can stop short in a restricted class."""

import matplotlib.pyplot as plt
import numpy as np

import mdpkit as mk


def draw_convergence(axes, iterations):
    world = mk.problems.garnet(30, 4, branching=3).with_objective(discount=0.9)
    best = mk.solve(world, tol=1e-12).start_value
    for name, method in {
        "projected": mk.ProjectedGradient(),
        "natural": mk.NaturalGradient(),
        "softmax": mk.SoftmaxGradient(),
        "log barrier": mk.LogBarrierGradient(),
        "projected, the theorem's step": mk.ProjectedGradient(step_size="theory"),
    }.items():
        values = mk.solve(world, method, iterations=iterations).path_values
        axes.semilogy(np.maximum(best - values, 1e-12), label=name)
    axes.set(title="Among all policies", xlabel="iteration", ylabel="value below the optimum")
    axes.set_ylim(1e-9, 10)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=3, frameon=False)


def draw_spurious_maximum(axes):
    problem = mk.problems.spurious_maximum()
    same_in_both = mk.PolicyClass(lambda theta: lambda state: {"L": 1 - theta, "R": theta}, low=0, high=1)
    thetas = np.linspace(0, 1, 51)
    axes.plot(thetas, [mk.evaluate(problem, same_in_both.rule(theta)).start_value for theta in thetas], "0.7")
    for theta, colour in (0.3, "C3"), (0.35, "C0"):
        ascent = same_in_both.ascend(problem, theta)
        axes.plot(ascent.parameters, ascent.path_values, "o", color=colour, label=f"ascent from θ = {theta}")
        axes.plot(ascent.parameters[-1], ascent.start_value, "*", color=colour, markersize=16)
    axes.set(
        title="One shared θ: a spurious maximum at 0", xlabel="θ, the chance of playing R", ylabel="value"
    )
    axes.legend(frameon=False)


def main(small=False):
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
    draw_convergence(left, 10 if small else 60)
    draw_spurious_maximum(right)
    return figure


if __name__ == "__main__":
    main()
    plt.show()
