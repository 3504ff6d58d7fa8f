"""Policy improvement, and the test of optimality."""

from typing import Any

import numpy as np

from mdpkit._jit import Flags, Ints
from mdpkit.errors import ArgumentError
from mdpkit.model.as_policy import PolicyLike
from mdpkit.model.dynamics import NO_ACTION
from mdpkit.model.mdp import MDP
from mdpkit.model.policy import TablePolicy, tabulate
from mdpkit.planning import request
from mdpkit.planning.evaluate import evaluate
from mdpkit.planning.following import pairs_taken
from mdpkit.planning.numerics.bellman import Bellman, relative_rounding
from mdpkit.planning.solve import solve


def improve(mdp: MDP, policy: PolicyLike, *, discount: float | None = None) -> TablePolicy:
    """One step of policy improvement: act greedily for the policy's own values.

    A state keeps its action unless another is better by more than the error of those values.
    """
    current = evaluate(mdp, policy, discount=discount)
    if current.objective.horizon or current.objective.average:
        raise ArgumentError(
            f"improve needs a discount; the model's own objective is the {current.objective}."
        )
    model, q = mdp.dynamics, np.nan_to_num(mdp.sign * current.pair_q(), nan=-np.inf, neginf=-np.inf)
    best = Bellman(model._replace(reward=q), 0.0).backup(None)
    taken, choice = pairs_taken(mdp, current.policy), best.choice.astype(np.int64)
    margin = 2 * (
        current.error_bound + relative_rounding(model) * np.nan_to_num(abs(best.improved), posinf=0.0)
    )
    as_good = (q[taken.pair] >= (best.improved - margin)[taken.state]) & (taken.pair >= 0)
    if current.policy.stochastic and current.objective.discount == 1:
        # Among tied actions, one alone may wait for ever where the mixture moved on.
        return _keep_mixtures(
            mdp, current.policy, np.logical_and.reduceat(as_good, taken.offsets[:-1]), choice
        )
    choice[taken.state[as_good]] = taken.pair[as_good]
    return TablePolicy(mdp.states, mdp.actions, mdp.pair_action[choice])


def _keep_mixtures(mdp: MDP, policy: TablePolicy, kept: Flags, choice: Ints) -> TablePolicy:
    taken = pairs_taken(mdp, policy)
    stays = kept[taken.state]
    state = np.concatenate([taken.state[stays], np.flatnonzero(~kept)])
    action = mdp.pair_action[np.concatenate([taken.pair[stays], choice[~kept]])]
    chances = np.concatenate([taken.probability[stays], np.ones((~kept).sum())])
    order = np.argsort(state, kind="stable")
    order = order[action[order] != NO_ACTION]
    table = tabulate(mdp.states, mdp.actions, state[order], action[order], chances[order])
    return TablePolicy(mdp.states, mdp.actions, table)


def is_optimal(
    mdp: MDP,
    policy: PolicyLike,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    average: bool = False,
    final_values: request.StateValues | None = None,
    tol: float | None = None,
) -> bool:
    """Whether the policy is within `tol` of the optimum in every state, as far as the bounds can tell.

    It compares values, since at discount 1 a policy can be greedy for its own values and yet not be the best.
    """
    aim: dict[str, Any] = {
        "discount": discount,
        "horizon": horizon,
        "average": average,
        "final_values": final_values,
    }
    own, best = evaluate(mdp, policy, **aim), solve(mdp, **aim)
    margin = (request.check_tol(tol) or 0.0) + own.error_bound + best.error_bound
    return not (mdp.sign * own.values < mdp.sign * best.values - margin).any()
