"""The gradient of a policy's value, and what it says about the distance to the optimum."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mdpkit._jit import Floats
from mdpkit.errors import ArgumentError, PolicyError
from mdpkit.model.as_policy import PolicyLike
from mdpkit.model.mdp import MDP
from mdpkit.model.objective import Objective, choose_objective
from mdpkit.model.policy import TablePolicy
from mdpkit.planning import request
from mdpkit.planning.evaluate import evaluate
from mdpkit.planning.following import chances_by_pair
from mdpkit.planning.lookups import pair_table
from mdpkit.planning.numerics.end_components import end_components
from mdpkit.planning.occupancy import long_run_shares
from mdpkit.planning.results import Evaluation, Solution
from mdpkit.planning.solve import solve

Restart = Literal["uniform", "start"] | Mapping[Any, float] | ArrayLike


def restart_vector(mdp: MDP, restart: Restart) -> Floats:
    """The distribution μ of the states from which the value is measured."""
    if not isinstance(restart, str):
        return mdp.with_start(start_distribution=restart).require_start("A policy gradient")
    if restart == "start":
        return mdp.require_start("restart='start'")
    if restart != "uniform":
        raise ArgumentError(
            f"restart is {restart!r}; it must be 'uniform', 'start', or a distribution over the states."
        )
    weights = ~mdp.is_terminal | mdp.is_terminal.all()
    return np.asarray(weights / weights.sum())


def pair_chances(mdp: MDP, policy: TablePolicy) -> Floats:
    """The policy's probability for each pair. It must give an action wherever one is needed."""
    if policy.horizon:
        raise PolicyError("A policy gradient needs a policy that is the same at every step.")
    chances = chances_by_pair(mdp, policy)
    for state in np.flatnonzero(state_sums(mdp, chances) == 0)[:1]:
        raise PolicyError(
            f"The policy gives no action for state {mdp.states[state]!r}. A gradient needs one everywhere."
        )
    return chances


def state_sums(mdp: MDP, by_pair: Floats) -> Floats:
    return np.add.reduceat(by_pair, mdp.dynamics.first_pair[:-1])


def state_maxima(mdp: MDP, by_pair: Floats) -> Floats:
    return np.maximum.reduceat(by_pair, mdp.dynamics.first_pair[:-1])


def pair_gradient(evaluation: Evaluation, restart: Floats) -> Floats:
    """The derivative of the value from `restart` in each pair's probability: visits × Q, in user units."""
    mdp, objective = evaluation.mdp, evaluation.objective
    if objective.average:
        if mdp.dynamics.can_end or end_components(evaluation.chain()).count != 1:
            raise PolicyError(
                "The average has a gradient only where the policy never ends and has one recurrent class. "
                "Use a discount below 1."
            )
        visits = long_run_shares(evaluation.chain(), restart, mdp.is_terminal)[None]
    else:
        visits = evaluation.visits(restart)
    if not np.isfinite(visits).all():
        raise PolicyError(
            "At discount 1 a gradient needs a policy that surely ends, and this one can go on for ever. "
            "Use a discount below 1, or a horizon."
        )
    gradient = np.zeros(len(mdp.pair_action))
    for step, row in enumerate(visits):
        weight = row.take(mdp.pair_state)
        gradient += weight * np.where(weight > 0, evaluation.pair_q(step), 0.0)
    return gradient


def policy_gradient(
    mdp: MDP,
    policy: PolicyLike,
    *,
    softmax: bool = False,
    restart: Restart = "start",
    discount: float | None = None,
    horizon: int | None = None,
    average: bool = False,
) -> Floats:
    """The exact gradient of the policy's value from `restart`, as states × actions in the model's order.

    It is taken in the probabilities themselves, or with `softmax` in their logits. An action that a state
    does not allow has 0. The objective is as in `solve`.
    """
    request.check_model(mdp, "policy_gradient", "learn")
    weights = restart_vector(mdp, restart)
    evaluation = evaluate(mdp, policy, discount=discount, horizon=horizon, average=average)
    chances, gradient = pair_chances(mdp, evaluation.policy), pair_gradient(evaluation, weights)
    if softmax:
        gradient = chances * np.where(chances > 0, gradient, 0.0)
        gradient -= chances * state_sums(mdp, gradient).take(mdp.pair_state)
    return pair_table(mdp, gradient, 0.0)


class Domination(NamedTuple):
    """gap ≤ bound ≤ loose_bound, where ρ is the model's start and μ is `restart`."""

    gap: float  # how much worse than the optimum the policy is, from ρ
    bound: float  # the greatest ratio of the optimum's occupancy from ρ to the policy's from μ, times `slope`
    loose_bound: float  # mismatch × slope / (1 − γ)
    slope: float  # the most that the gradient from μ promises along a move to any other policy
    mismatch: float


def mismatch_coefficient(mdp: MDP, *, restart: Restart = "uniform", discount: float | None = None) -> float:
    """The greatest ratio of the best policy's occupancy, from the model's start, to `restart`.

    Terminal states are left out, as nothing is decided there. It is infinite if `restart` misses a state.
    """
    return _greatest_ratio(_best(mdp, discount, "mismatch_coefficient"), restart_vector(mdp, restart))


def gradient_domination(
    mdp: MDP, policy: PolicyLike, *, restart: Restart = "uniform", discount: float | None = None
) -> Domination:
    """Both sides of the inequality by which a small gradient proves a policy nearly the best."""
    best = _best(mdp, discount, "gradient_domination")
    weights, discount = restart_vector(mdp, restart), best.objective.discount
    own = evaluate(mdp, policy, discount=discount)
    chances, gradient = pair_chances(mdp, own.policy), mdp.sign * pair_gradient(own, weights)
    slope = float(chances @ (state_maxima(mdp, gradient).take(mdp.pair_state) - gradient))
    ratio, mismatch = (_greatest_ratio(best, to) for to in ((1 - discount) * own.visits(weights)[0], weights))
    return Domination(
        gap=float(best.losses_of(own) @ mdp.require_start("The gap")),
        bound=ratio * slope if ratio < np.inf else np.inf,
        loose_bound=mismatch * slope / (1 - discount) if mismatch < np.inf else np.inf,
        slope=slope,
        mismatch=mismatch,
    )


def _best(mdp: MDP, discount: float | None, name: str) -> Solution:
    request.check_model(mdp, name, "learn")
    objective = choose_objective(mdp.objective, discount)
    if objective.discount == 1 or objective != Objective(discount=objective.discount):
        raise ArgumentError(f"{name} needs a discount below 1, not the {objective}. Give discount=.")
    mdp.require_start(name)
    return solve(mdp, discount=objective.discount)


def _greatest_ratio(best: Solution, weights: Floats) -> float:
    visited = (best.occupancy > 0) & ~best.mdp.is_terminal
    with np.errstate(divide="ignore"):
        return float((best.occupancy[visited] / weights[visited]).max(initial=0.0))
