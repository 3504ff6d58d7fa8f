"""An interval for the mean of independent returns."""

import math

import numpy as np

from mdpkit.model.mdp import MDP
from mdpkit.model.objective import Objective


def mean_interval(
    count: int, mean: float, scatter: float, extremes: tuple[float, float], confidence: float
) -> tuple[float, float]:
    """Student's t, with each end found as if a couple more returns had been at that extreme.

    Alone, t covers too seldom where returns are skewed. For returns of 0 or 1 this is close to the exact
    binomial interval. `scatter` is the sum of the returns' squared distances from their mean.
    """
    from scipy.special import ndtri, stdtrit

    if count < 2 or math.isinf(extremes[1] - extremes[0]):
        return -math.inf, math.inf
    level = (1 + confidence) / 2
    extra, factor = float(ndtri(level)) ** 2 / 2, float(stdtrit(count - 1, level))
    total = count + extra

    def end(side: int, distance: float) -> float:
        wider = scatter + distance * distance * count * extra / total
        return mean + distance * extra / total + side * factor * math.sqrt(wider / (total - 1) / total)

    return end(-1, extremes[0] - mean), end(1, extremes[1] - mean)


def mishap_returns(mdp: MDP, objective: Objective, *, equally_long: bool) -> tuple[float, ...]:
    """Extreme returns, to be maximised, that one rare step can bring about although it pays nothing special.

    It may enter a state that is never left, or end the episode where no other ended early.
    """
    if mdp.part is not None:
        return ()
    model, discount = mdp.dynamics, objective.discount
    single = np.flatnonzero(((np.diff(model.row_start) == 1) & (model.end == 0)).take(model.row))
    stays = single[model.successor[model.row_start[model.row[single]]] == mdp.pair_state[single]]
    state = mdp.pair_state[stays]
    paid = model.reward[stays[np.bincount(state)[state] == np.diff(model.first_pair)[state]]]
    steps = 1 if objective.average else objective.horizon or math.inf
    steps = (1 - discount**steps) / (1 - discount) if discount < 1 else steps
    # An infinite total would open the interval even if the policy never goes there.
    paid = paid * steps if steps < math.inf else paid[paid == 0]
    found = [*paid.tolist(), *([0.0] if equally_long and model.can_end else [])]
    return (min(found), max(found)) if found else ()
