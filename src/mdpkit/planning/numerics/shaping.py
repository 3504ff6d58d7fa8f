"""Restates a model relative to values already found, in twice the working precision.

With rewards r + γPv − v, every policy is worth what it was, less v. If v is nearly right those values are
tiny, so solving the restated model adds the digits that rounding took from the first solve.
"""

import numpy as np

from mdpkit._arithmetic import add, add_product, divide
from mdpkit._jit import Floats, kernel, signed
from mdpkit._threads import over_blocks
from mdpkit.model.dynamics import UNIT, Dynamics, state_count

_RELATIVE = 8 * UNIT


def shape(model: Dynamics, discount: float, values: Floats) -> Dynamics:
    """The model whose rewards are the advantages under `values`, with their errors recorded."""
    rows, reward = len(model.end), np.empty(len(model.reward))
    means = np.empty((rows, 3))
    over_blocks(_precise_means, rows, 6 * len(model.successor), model, values, means)
    errors = over_blocks(
        _advantages, state_count(model), 8 * len(reward), model, discount, values, means, reward
    )
    return model._replace(reward=reward, reward_error=max(errors), reward_rounding=_RELATIVE)


@kernel()
def _precise_means(model: Dynamics, values: Floats, means: Floats, lo: int, hi: int) -> None:
    """Each row's mean, with the row divided by its exact sum: a high part, a low part, and the error."""
    for row in range(lo, hi):
        start, stop = model.row_start[row], model.row_start[row + 1]
        high, low, mass, mass_low = 0.0, 0.0, model.end[row], 0.0
        for k in range(start, stop):
            high, low = add_product(high, low, model.probability[k], values[model.successor[k]])
            mass, mass_low = add(mass, mass_low, model.probability[k])
        high, low = divide(high, low, mass, mass_low)
        size, deviation = 0.0, model.end[row] * abs(high + low)
        for k in range(start, stop):
            size += model.probability[k] * abs(values[model.successor[k]])
            deviation += model.probability[k] * abs(values[model.successor[k]] - high - low)
        arithmetic = 8 * ((signed(stop - start) + 4) * UNIT) ** 2 * size
        means[row, 0], means[row, 1] = high, low
        means[row, 2] = arithmetic + 1.01 * model.probability_error * deviation


@kernel()
def _advantages(
    model: Dynamics, discount: float, values: Floats, means: Floats, reward: Floats, lo: int, hi: int
) -> float:
    worst = 0.0
    for state in range(lo, hi):
        for pair in range(model.first_pair[state], model.first_pair[state + 1]):
            row, given = model.row[pair], model.reward[pair]
            high, low = add(given, discount * means[row, 1], -values[state])
            high, low = add_product(high, low, discount, means[row, 0])
            reward[pair] = high + low
            error = means[row, 2] + model.reward_rounding * abs(given)
            error += 16 * UNIT**2 * (abs(given) + abs(values[state]))
            worst = max(worst, error - (_RELATIVE - 2 * UNIT) * abs(reward[pair]))
    return worst + model.reward_error
