"""The revised simplex method on a model's linear program, whose bases are its policies."""

import numpy as np

from mdpkit._jit import Floats, Indices, kernel
from mdpkit.model.dynamics import Dynamics
from mdpkit.planning.numerics.expectation import expect_row

MAX_STATES = 3000  # the basis's inverse is dense
_WORK_A_CALL = 200_000_000


def simplex(model: Dynamics, discount: float, choice: Indices) -> Floats:
    """The best values, but for rounding, from the basis `choice`. At discount 1 that policy must end."""
    states = len(choice)
    inverse, values, weights = np.eye(states), np.zeros(states), np.empty(states)
    batch = _WORK_A_CALL // (states**2 + len(model.successor) + len(model.reward)) + 1
    for done in range(0, 50 * states + 1000, batch):
        if _pivot(model, discount, choice, inverse, values, weights, done, done + batch):
            break
    return values


@kernel(reorder=True)
def _pivot(
    model: Dynamics,
    discount: float,
    choice: Indices,
    inverse: Floats,
    values: Floats,
    weights: Floats,
    lo: int,
    hi: int,
) -> bool:
    """Bring in `choice`, and then each time the pair of greatest advantage. Returns whether none is left."""
    for pivot in range(lo, hi):
        state, pair, advantage = pivot, choice[0], 0.0
        if pivot < len(values):
            pair = choice[state]
            advantage = (
                model.reward[pair] + discount * expect_row(model, model.row[pair], values) - values[state]
            )
        else:
            for owner in range(len(values)):
                for rival in range(model.first_pair[owner], model.first_pair[owner + 1]):
                    q = model.reward[rival] + discount * expect_row(model, model.row[rival], values)
                    if q - values[owner] > max(advantage, 1e-12 * abs(q)):
                        state, pair, advantage = owner, rival, q - values[owner]
            if advantage == 0:
                return True
        for column in range(len(values)):
            weights[column] = inverse[state, column]
        for k in range(model.row_start[model.row[pair]], model.row_start[model.row[pair] + 1]):
            successor, weight = model.successor[k], discount * model.probability[k]
            for column in range(len(values)):
                weights[column] -= weight * inverse[successor, column]
        if not weights[state] > 1e-14:  # rounding has led to a policy that all but never ends
            return True
        for row in range(len(values)):
            factor = inverse[row, state] / weights[state]
            if factor != 0:
                for column in range(len(values)):
                    inverse[row, column] -= factor * weights[column]
                inverse[row, state] = factor
                values[row] += factor * advantage
    return False
