"""The strategy card of open blackjack, in which the dealer plays first, and its closest calls."""

import matplotlib.pyplot as plt

import mdpkit as mk


def main(small=False):
    solution = mk.solve(mk.problems.blackjack(split=not small))
    print(f"The best play wins {solution.start_value:.4f} of the stake a hand. Its closest calls:")
    explanation = solution.explain()
    print(explanation.to_frame().filter(~explanation.tie).drop_nulls().sort("deviation_cost").head(5))
    return solution.plot()


if __name__ == "__main__":
    main()
    plt.show()
