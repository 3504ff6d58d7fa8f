"""The best policy of a known model."""

import numpy as np

from mdpkit._checks import whole_number
from mdpkit._jit import Codes, Floats, Indices, kernel
from mdpkit._threads import over_blocks
from mdpkit.errors import ArgumentError
from mdpkit.files.paths import FilePath
from mdpkit.model.mdp import MDP
from mdpkit.model.objective import Objective, choose_objective
from mdpkit.model.policy import TablePolicy
from mdpkit.planning import request
from mdpkit.planning.checkpoint import Checkpoint
from mdpkit.planning.method import IterativeMethod, Method, PolicyMethod
from mdpkit.planning.methods.adaptive import Adaptive
from mdpkit.planning.methods.backward_induction import BackwardInduction
from mdpkit.planning.numerics.bellman import Bellman
from mdpkit.planning.objectives.converge import MAX_ITERATIONS, Job
from mdpkit.planning.objectives.horizon import solve_horizon
from mdpkit.planning.results import Result, Solution


def solve(
    mdp: MDP,
    method: Method | None = None,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    average: bool = False,
    final_values: request.StateValues | None = None,
    tol: float | None = None,
    iterations: int | None = None,
    max_iterations: int = MAX_ITERATIONS,
    warm_start: Result | request.StateValues | None = None,
    checkpoint: FilePath | None = None,
) -> Solution:
    """Find the best policy and its values, with a proven bound on the error of both.

    The objective is a `discount` from 0 to 1, a `horizon` (which may be discounted, and may pay
    `final_values`), or the `average` per step. With none, the model's own is used.

    `tol` is absolute. By default it is 1e-8 of a typical value, or what rounding allows. A run that cannot
    reach it raises `ConvergenceError`. With `iterations`, the method runs that many instead, and the result
    has whatever bound they earn. `warm_start` is an earlier result, or values, to begin from.

    A long solve keeps its values in the file `checkpoint`, from which the same call resumes after a kill.
    """
    request.check_model(mdp, "solve", "learn")
    objective = choose_objective(mdp.objective, discount, horizon, average)
    method, job = _choose_method(method, objective), None
    tol, iterations = request.check_stop(tol, iterations)
    final = request.final_vector(mdp, objective, final_values)
    if max_iterations is not MAX_ITERATIONS:
        max_iterations = whole_number(max_iterations, "max_iterations")
    if mdp.part is not None:
        from mdpkit.planning.objectives import in_part

        in_part.check_request(mdp, objective, method, tol, iterations, max_iterations, checkpoint is None)
        if method.needs_whole_model:
            mdp.require_whole(type(method).__name__)
    if checkpoint is not None and (iterations is not None or not isinstance(method, IterativeMethod)):
        raise ArgumentError("checkpoint is for iterating on values up to a tolerance: leave it out here.")
    if isinstance(method, PolicyMethod):
        if warm_start is not None:
            raise ArgumentError(f"{type(method).__name__} begins from a policy, so it takes no warm_start.")
        return method.optimise(mdp, objective, tol=tol, iterations=iterations, max_iterations=max_iterations)
    if isinstance(method, IterativeMethod):
        job = Job(method=method, tol=tol, budget=iterations, max_iterations=max_iterations)
        if checkpoint is not None:
            job.checkpoint = Checkpoint(checkpoint, mdp, objective)
        start = None if warm_start is None else _first_guess(mdp, warm_start, objective)
        if mdp.part is None:
            answer = request.solve_endless(mdp, mdp.dynamics, objective, job, start)
            actions = mdp.pair_action.take(answer.choice)
        else:
            answer, actions = in_part.solve_in_part(mdp, objective, job, start)
    elif iterations is not None or warm_start is not None:
        raise ArgumentError(
            "A horizon takes exactly one backup for each step: leave out iterations and warm_start."
        )
    else:
        discount = objective.discount
        bellman = Bellman(mdp.dynamics, discount) if mdp.part is None else in_part.operator_of(mdp, discount)
        answer = solve_horizon(lambda _: bellman, [range(objective.horizon or 0)], final, tol)
        pairs, actions = answer.choice.ravel(), answer.choice.view(np.int32)
        if mdp.part is None:
            over_blocks(_name_actions, len(pairs), len(pairs), mdp.pair_action, pairs)
    actions.flags.writeable = False
    solution = Solution(
        mdp=mdp,
        objective=objective,
        policy=TablePolicy(mdp.states, mdp.actions, actions),
        step_values=request.in_user_units(mdp, answer.values),
        error_bound=float(answer.bound),
        method=method,
        iterations=job.iterations if job else objective.horizon or 0,
        history=tuple(job.history) if job else (),
    )
    request.check_reached(solution, tol, job)
    if job and job.checkpoint:
        job.checkpoint.finish()
    return solution


@kernel()
def _name_actions(pair_action: Codes, table: Indices, lo: int, hi: int) -> None:
    """In place, as the table may be most of memory."""
    for entry in range(np.uint32(lo), np.uint32(hi)):
        table[entry] = pair_action[table[entry]]


_ADAPTIVE, _BACKWARD = Adaptive(), BackwardInduction()
_KINDS = {
    "horizon": "a horizon",
    "average": "the long-run average",
    "total": "discount 1",
    "discounted": "a discount below 1",
}


def _choose_method(method: Method | None, objective: Objective) -> Method:
    if method is None:
        return _BACKWARD if objective.horizon else _ADAPTIVE
    endless = "average" if objective.average else "total" if objective.discount == 1 else "discounted"
    kind = "horizon" if objective.horizon else endless
    if isinstance(method, Method) and kind in method.objectives:
        return method
    import mdpkit

    public = [getattr(mdpkit, name) for name in mdpkit.names_in("mdpkit.planning")]
    fitting = ", ".join(f"mk.{each.__name__}()" for each in public if kind in getattr(each, "objectives", ()))
    raise ArgumentError(
        f"{method!r} is not a method that solves for {_KINDS[kind]}. Leave it out, or use {fitting}."
    )


def _first_guess(mdp: MDP, warm_start: Result | request.StateValues, objective: Objective) -> Floats:
    if not isinstance(warm_start, Result):
        return request.state_values(mdp, warm_start, "warm_start")
    earlier = warm_start.bias if objective.average and warm_start.bias is not None else warm_start.values
    earlier = mdp.sign * np.nan_to_num(earlier, posinf=0.0, neginf=0.0)
    if warm_start.mdp.states == mdp.states:
        return earlier
    # A what-if model may have other states. New ones start from a middling value.
    places = np.fromiter(map(warm_start.mdp.states.find, mdp.states), np.int64, len(mdp.states))
    return np.where(places >= 0, earlier[places], np.median(earlier))
