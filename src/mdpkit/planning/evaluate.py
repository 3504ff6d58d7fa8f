"""The value of a given policy in a known model."""

import zlib
from collections.abc import Callable
from functools import partial
from typing import NoReturn

import numpy as np

from mdpkit._jit import Flags, Floats
from mdpkit.errors import PolicyError
from mdpkit.model.as_policy import PolicyLike, policy_for
from mdpkit.model.dynamics import NO_ACTION, Dynamics
from mdpkit.model.mdp import MDP
from mdpkit.model.objective import Objective, choose_objective
from mdpkit.model.policy import Mixture, TablePolicy, check_horizon
from mdpkit.planning import request
from mdpkit.planning.following import chain_of, pairs_taken, spells
from mdpkit.planning.methods.adaptive import Adaptive
from mdpkit.planning.methods.backward_induction import BackwardInduction
from mdpkit.planning.numerics.bellman import Bellman
from mdpkit.planning.numerics.expectation import row_means
from mdpkit.planning.numerics.graph import reached, reverse, state_graph
from mdpkit.planning.objectives.converge import Answer, Job
from mdpkit.planning.objectives.horizon import solve_horizon
from mdpkit.planning.results import Evaluation


def evaluate(
    mdp: MDP,
    policy: PolicyLike,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    average: bool = False,
    final_values: request.StateValues | None = None,
    tol: float | None = None,
) -> Evaluation:
    """Find a policy's values, with a proven bound on their error. The objective and `tol` are as in `solve`.

    The policy is a `Policy`, a mapping or a function from state to action (or to a mapping from actions to
    probabilities), or an array. It may leave out states that cannot be reached from the model's start.
    """
    request.check_model(mdp, "evaluate", "estimate")
    objective = choose_objective(mdp.objective, discount, horizon, average)
    table, tol = policy_for(mdp, policy), request.check_tol(tol)
    check_horizon(table.horizon, objective.horizon)
    final = request.final_vector(mdp, objective, final_values)
    job = None if objective.horizon else Job(method=Adaptive(), tol=tol)
    answer, unknown = (_whole if mdp.part is None else _in_part)(mdp, table, objective, final, tol, job)
    values = request.in_user_units(mdp, answer.values)
    evaluation = Evaluation(
        mdp=mdp,
        objective=objective,
        policy=table,
        step_values=values if unknown is None else np.where(unknown, np.nan, values),
        error_bound=float(answer.bound),
        method=job.method if job else BackwardInduction(),
        iterations=job.iterations if job else objective.horizon or 0,
        history=tuple(job.history) if job else (),
    )
    request.check_reached(evaluation, tol, job)
    return evaluation


def _whole(
    mdp: MDP, policy: TablePolicy, objective: Objective, final: Floats, tol: float | None, job: Job | None
) -> tuple[Answer, Flags | None]:
    """The answer, and the states whose values the policy leaves unknown."""
    first = chain_of(mdp.dynamics, pairs_taken(mdp, policy))

    def chain_at(step: int) -> Dynamics:
        return chain_of(mdp.dynamics, pairs_taken(mdp, policy, step)) if policy.horizon and step else first

    def operator_at(step: int) -> Bellman:
        return Bellman(chain_at(step), objective.discount)

    missing = _missing(mdp, policy)
    unknown = _unknown(mdp, objective, chain_at, missing) if missing.any() else None
    if job is not None:
        return request.solve_endless(mdp, first, objective, job, None), unknown
    return solve_horizon(operator_at, spells(policy, objective.horizon or 0), final, tol), unknown


def _in_part(
    mdp: MDP, policy: TablePolicy, objective: Objective, final: Floats, tol: float | None, job: Job | None
) -> tuple[Answer, None]:
    from mdpkit.planning.objectives import in_part

    arrays = policy.table if isinstance(policy.table, Mixture) else [policy.table]
    in_part.check_request(mdp, objective, tol, [zlib.crc32(array.tobytes()) for array in arrays])
    for state in np.flatnonzero(_missing(mdp, policy).any(axis=0))[:1]:
        raise PolicyError(f"The policy gives no action for state {mdp.states[state]!r}. Add one.")
    if job is not None:
        return in_part.solve_in_part(mdp, objective, job, None, policy)[0], None
    operator_at = partial(in_part.operator_of, mdp, objective.discount, policy)
    return solve_horizon(operator_at, spells(policy, objective.horizon or 0), final, tol), None


def _missing(mdp: MDP, policy: TablePolicy) -> Flags:
    """Where the policy gives no action though one is needed: a row for each step, or one row."""
    table = policy.table
    silent = table.start[1:] == table.start[:-1] if isinstance(table, Mixture) else table == NO_ACTION
    return np.array(silent & ~mdp.is_terminal, ndmin=2)


def _unknown(mdp: MDP, objective: Objective, chain_at: Callable[[int], Dynamics], missing: Flags) -> Flags:
    """The states, by step, from which the policy can come to one that it misses. The start may not be."""
    if mdp.start_distribution is None:
        _refuse(mdp, missing.max(axis=0), "")
    if objective.horizon is None:
        unknown = reached(reverse(state_graph(chain_at(0))), missing[0])[None]
    else:
        unknown = np.zeros((objective.horizon + 1, len(mdp.states)), np.bool_)
        for step in reversed(range(objective.horizon)):
            chain = chain_at(step)
            unknown[step] = missing[step % len(missing)] | (
                row_means(chain, unknown[step + 1] * 1.0)[chain.row] > 0
            )
    starts = mdp.start_distribution > 0
    if (unknown[0] & starts).any():
        named = (
            missing.max(axis=0)
            if len(missing) > 1
            else missing[0] & reached(state_graph(chain_at(0)), starts)
        )
        _refuse(mdp, named, ", which it can reach")
    return unknown


def _refuse(mdp: MDP, missing: Flags, reason: str) -> NoReturn:
    states = np.flatnonzero(missing)
    more = f", nor for {len(states) - 1:,} more" if len(states) > 1 else ""
    raise PolicyError(
        f"The policy gives no action for state {mdp.states[states[0]]!r}{reason}{more}. Add one."
    )
