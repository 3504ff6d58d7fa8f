"""What each pair gives up against the best policy's choice in its state."""

from typing import NamedTuple

import numpy as np

from mdpkit._jit import Codes, Floats, Indices, kernel, plain
from mdpkit._threads import over_blocks
from mdpkit.model.dynamics import Dynamics
from mdpkit.model.policy import TablePolicy
from mdpkit.planning.following import chances_by_pair, pairs_taken
from mdpkit.planning.numerics.bellman import Bellman, relative_rounding
from mdpkit.planning.numerics.expectation import expect_row, row_means
from mdpkit.planning.results import Solution

_BIAS_PRECISION = 1e-8  # of its largest size; the bias has no proven bound


class Deviations(NamedTuple):
    choice: Indices  # [states] the solution's pair
    cost: Floats  # [pairs] of taking the pair once; under the average, in bias
    error: float  # of `cost`
    gain_lost: Floats | None  # [pairs] under the average, how far the pair lowers the gain, if any does


def deviations(solution: Solution, step: int = 0) -> Deviations:
    mdp, model = solution.mdp, solution.mdp.dynamics
    q = solution.pair_q(step)
    q *= mdp.sign
    after = solution.step_values[step + 1 if solution.objective.horizon else 0]
    after = after if solution.bias is None else solution.bias
    if solution.policy.stochastic:
        choice = best_pairs(model, q)
    else:
        choice = pairs_taken(mdp, solution.policy, step).pair.astype(np.uint32)
    size = float(abs(after).max(where=np.isfinite(after), initial=0.0))
    error = _error(solution, size)
    cost, gain_lost = _below_choice(q, choice, mdp.pair_state), None
    if not solution.objective.average:
        return Deviations(choice, np.maximum(cost, 0.0, out=cost), error, None)
    gains = mdp.sign * solution.values
    if model.can_end or gains.min() < gains.max():
        gain_lost = _below_choice(row_means(model, gains)[model.row], choice, mdp.pair_state)
        blur = 2 * solution.error_bound + 4 * relative_rounding(model) * abs(gains).max()
        gain_lost[gain_lost <= blur] = 0.0
    return Deviations(choice, cost, error + _BIAS_PRECISION * size, gain_lost)


def _error(solution: Solution, size: float) -> float:
    """Of the difference between two Q, where the values are of this size."""
    model = solution.mdp.dynamics
    return 2 * (solution.error_bound + model.reward_error) + 8 * relative_rounding(model) * size


def step_costs(solution: Solution, policy: TablePolicy) -> Floats:
    """Under a horizon, what the policy's decision costs at each step and state; NaN where it gives none."""
    mdp, values = solution.mdp, solution.mdp.sign * solution.step_values[1:]
    best = plain(solution.policy.table, np.int32)
    by_step = plain(policy.table, np.int32) if policy.horizon else best[:0]
    chances = np.zeros(len(mdp.pair_action)) if policy.horizon else chances_by_pair(mdp, policy)
    costs, work = (
        np.empty(values.shape),
        len(best) * (len(chances) + values.shape[1] * mdp.dynamics.longest_row),
    )
    given = mdp.dynamics, mdp.pair_action, solution.objective.discount, values, best, by_step, chances
    over_blocks(_step_costs, len(costs), work, *given, costs)
    costs[costs <= _error(solution, float(abs(values).max())) / len(costs)] = 0.0
    return costs


@kernel()
def _step_costs(
    model: Dynamics,
    pair_action: Codes,
    discount: float,
    values: Floats,
    best: Codes,
    by_step: Codes,
    chances: Floats,
    costs: Floats,
    lo: int,
    hi: int,
) -> None:
    for step in range(lo, hi):
        for state in range(costs.shape[1]):
            cost, given = 0.0, False
            for pair in range(model.first_pair[state], model.first_pair[state + 1]):
                chance = 1.0 * (by_step[step, state] == pair_action[pair]) if len(by_step) else chances[pair]
                weight, given = (best[step, state] == pair_action[pair]) - chance, given or chance > 0
                if weight != 0:
                    after = expect_row(model, model.row[pair], values[step])
                    cost += weight * (model.reward[pair] + discount * after)
            costs[step, state] = cost if given else np.nan


def _below_choice(by_pair: Floats, choice: Indices, owner: Indices) -> Floats:
    """Two pairs that are both worth −∞ are equal."""
    with np.errstate(invalid="ignore"):
        below = by_pair.take(choice).take(owner) - by_pair
    below[np.isnan(below)] = 0.0
    return below


def best_pairs(model: Dynamics, score: Floats) -> Indices:
    """Each state's pair with the highest score; the first, among equals."""
    return Bellman(model._replace(reward=score), 0.0).backup(None).choice
