"""The Bellman operators, for users to apply one step at a time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mdpkit._jit import Floats
from mdpkit.errors import ArgumentError, PolicyError
from mdpkit.model.as_policy import PolicyLike, policy_for
from mdpkit.model.dynamics import NO_ACTION
from mdpkit.model.mdp import MDP
from mdpkit.model.objective import choose_objective
from mdpkit.model.policy import TablePolicy
from mdpkit.model.validate import numbers
from mdpkit.planning import request
from mdpkit.planning.following import chances_by_pair
from mdpkit.planning.lookups import pair_table
from mdpkit.planning.numerics.bellman import Bellman
from mdpkit.planning.numerics.expectation import pair_values


class Backup(NamedTuple):
    values: Floats
    policy: TablePolicy  # the one given, or else the one that is greedy for the values that were given


def bellman_backup(
    mdp: MDP, values: request.StateValues, *, policy: PolicyLike | None = None, discount: float | None = None
) -> Backup:
    """Apply the Bellman operator once: in each state, the best of r + γ·P·values.

    With a `policy`, it is that policy's mean instead, and NaN where it gives no action.
    """
    request.check_model(mdp, "bellman_backup", "learn")
    discount = choose_objective(mdp.objective, discount).discount
    given = np.where(mdp.is_terminal, 0.0, request.state_values(mdp, values, "values"))
    if policy is None:
        step = Bellman(mdp.dynamics, discount).backup(given)
        improved, table = step.improved, TablePolicy(mdp.states, mdp.actions, mdp.pair_action[step.choice])
    else:
        table = policy_for(mdp, policy)
        improved = _policy_mean(mdp, table, pair_values(mdp.dynamics, discount, given))
    return Backup(request.in_user_units(mdp, improved)[0], table)


def bellman_backup_q(
    mdp: MDP, q: ArrayLike, *, policy: PolicyLike | None = None, discount: float | None = None
) -> Floats:
    """Apply the Bellman operator to Q once: r + γ·P·(the best of `q`, or the `policy`'s mean of it).

    Both are states × actions, as a result's `q` is. Entries for actions that are not allowed are ignored.
    """
    request.check_model(mdp, "bellman_backup_q", "learn")
    discount, q = choose_objective(mdp.objective, discount).discount, numbers(q, "q")
    if q.shape != (shape := (len(mdp.states), len(mdp.actions))):
        raise ArgumentError(f"q has shape {q.shape}; it must be {shape}: states × actions.")
    by_pair = np.where(mdp.pair_action == NO_ACTION, 0.0, mdp.sign * q[mdp.pair_state, mdp.pair_action])
    if policy is None:
        values = np.maximum.reduceat(by_pair, mdp.dynamics.first_pair[:-1])
    else:
        values = _policy_mean(mdp, policy_for(mdp, policy), by_pair)
    return pair_table(mdp, mdp.sign * pair_values(mdp.dynamics, discount, values) + 0.0, -mdp.sign * np.inf)


def _policy_mean(mdp: MDP, policy: TablePolicy, by_pair: Floats) -> Floats:
    if policy.horizon:
        raise PolicyError("One backup needs a policy that is the same at every step.")
    chances, first = chances_by_pair(mdp, policy), mdp.dynamics.first_pair[:-1]
    mean = np.add.reduceat(chances * np.where(chances > 0, by_pair, 0.0), first)
    return np.where(np.add.reduceat(chances, first) > 0, mean, np.nan)
