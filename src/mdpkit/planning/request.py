"""What `solve` and `evaluate` share: checking the request, routing it, and judging the answer."""

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from mdpkit._checks import positive, whole_number
from mdpkit._jit import Floats, Ints
from mdpkit.errors import ArgumentError, ConvergenceError, UnboundedError
from mdpkit.model.dynamics import Dynamics
from mdpkit.model.mdp import MDP
from mdpkit.model.objective import Objective
from mdpkit.model.validate import LARGEST_REWARD, numbers
from mdpkit.planning.objectives.converge import Answer, Job
from mdpkit.planning.objectives.discounted import solve_discounted
from mdpkit.planning.results import Result

StateValues = Mapping[Any, float] | ArrayLike


def check_model(mdp: object, verb: str, instead: str) -> None:
    if not isinstance(mdp, MDP):
        raise ArgumentError(
            f"{verb} needs an MDP, not a {type(mdp).__name__}. "
            f"Build one with a from_… method of mk.MDP, or use {instead} to work from samples."
        )


def check_tol(tol: float | None) -> float | None:
    return None if tol is None else positive(tol, "tol")


def check_stop(tol: float | None, iterations: int | None) -> tuple[float | None, int | None]:
    if iterations is not None and tol is not None:
        raise ArgumentError("Give tol to stop at an accuracy, or iterations to stop at a count, not both.")
    return check_tol(tol), None if iterations is None else whole_number(iterations, "iterations", least=0)


def state_values(mdp: MDP, given: StateValues, name: str) -> Floats:
    """One finite number for each state, to be maximised. States that a mapping leaves out get 0."""
    if isinstance(given, Mapping):
        values = np.zeros(len(mdp.states))
        values[[mdp.states.locate(state, "state") for state in given]] = numbers(list(given.values()), name)
    else:
        values = numbers(given, name)
        if values.shape != (len(mdp.states),):
            raise ArgumentError(f"{name} has shape {values.shape}, but there are {len(mdp.states):,} states.")
    for state in np.flatnonzero(~(abs(values) <= LARGEST_REWARD))[:1]:
        raise ArgumentError(f"{name} is {values[state]} in state {mdp.states[state]!r}; it must be finite.")
    return mdp.sign * values


def final_vector(mdp: MDP, objective: Objective, final_values: StateValues | None) -> Floats:
    if final_values is None:
        return np.zeros(len(mdp.states))
    if objective.horizon is None:
        raise ArgumentError("final_values are paid after the last step, so they need a horizon.")
    final = state_values(mdp, final_values, "final_values")
    for state in np.flatnonzero(mdp.is_terminal & (final != 0))[:1]:
        raise ArgumentError(f"State {mdp.states[state]!r} is terminal, so its final value must be 0.")
    return final


def solve_endless(mdp: MDP, model: Dynamics, objective: Objective, job: Job, start: Floats | None) -> Answer:
    """Solve `model`, which is the MDP's dynamics or one policy's chain, with no horizon."""
    if objective.discount < 1:
        return solve_discounted(model, objective.discount, job, start)
    if objective.average:
        from mdpkit.planning.objectives.average import solve_average

        return solve_average(model, job, start)
    from mdpkit.planning.objectives.total import NoFiniteTotal, solve_total

    try:
        return solve_total(model, job, start)
    except NoFiniteTotal as cycle:
        _refuse_cycle(mdp, model, cycle.pairs, cycle.gains)


def _refuse_cycle(mdp: MDP, model: Dynamics, pairs: Ints, gains: bool) -> NoReturn:
    names = [repr(mdp.states[state]) for state in model.first_pair.searchsorted(pairs[:6], "right") - 1]
    if model is mdp.dynamics:
        names = [
            f"{mdp.actions[mdp.pair_action[pair]]!r} in {name}"
            for pair, name in zip(pairs, names, strict=False)
        ]
    cycle = ("taking " if model is mdp.dynamics else "the policy's cycle through ") + ", ".join(names)
    cycle += f" and {len(pairs) - 6:,} more states" if len(pairs) > 6 else ""
    problem = (
        f"is unbounded: {cycle} gains for ever"
        if gains
        else f"has no limit: {cycle} goes on for ever with {mdp.sense}s that cancel"
    )
    raise UnboundedError(
        f"At discount 1 the total {mdp.sense} {problem}. Use a discount below 1, a horizon, or the average."
    ) from None


def in_user_units(mdp: MDP, values: Floats) -> Floats:
    """The values as rows by step, changed in place. Adding 0 turns −0.0 into 0.0."""
    if mdp.sense == "cost":
        np.subtract(0.0, values, out=values)
    if mdp.part is not None or mdp.dynamics.can_end:
        values[..., mdp.is_terminal] = 0.0
    return values.reshape(-1, values.shape[-1])


def check_reached(result: Result, tol: float | None, job: Job | None) -> None:
    """Raise, with the result attached, unless it is as good as was asked."""
    bound = result.error_bound
    if job is not None and job.budget is not None:
        return
    if bound <= tol if tol is not None else bound < np.inf and (job is None or job.settled):
        return
    goal = f"tol={tol:.3g}" if tol is not None else "the default tolerance"
    if job is not None and job.exhausted:
        cause = f"in {job.iterations:,} iterations. Raise max_iterations, or leave out the method"
    elif job is not None and job.obstacle:
        cause = job.obstacle
    elif bound < np.inf:
        cause = "because rounding allows no better at the size of these values. Raise tol, or leave it out"
    else:
        cause = "because the values or the episodes are too large for double precision. Lower the discount"
    raise ConvergenceError(
        f"The error bound is {bound:.3g}, and could not reach {goal} {cause}. "
        "The error's `partial` holds the result.",
        result,
    )
