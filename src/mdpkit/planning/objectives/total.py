"""Discount 1: reduces a model to one in which every endless policy is worth −∞, and solves that."""

from contextlib import suppress

import numpy as np

from mdpkit._jit import Floats, Ints
from mdpkit.model.dynamics import UNIT, Dynamics, pair_states, state_count
from mdpkit.planning.methods.adaptive import Adaptive
from mdpkit.planning.numerics.chain import PolicyChain
from mdpkit.planning.numerics.derived import STOP, select
from mdpkit.planning.numerics.end_components import collapse, end_components, sure_to_end, unfold
from mdpkit.planning.numerics.graph import Graph, strong_components
from mdpkit.planning.objectives.converge import Answer, Job, settle_for_rounding
from mdpkit.planning.objectives.gains import component_gains
from mdpkit.planning.objectives.plateaus import merge_plateaus
from mdpkit.planning.objectives.shortest_path import solve_shortest_path


class NoFiniteTotal(Exception):
    """Carries a cycle up to where its states have names. Unless it `gains`, its rewards cancel."""

    def __init__(self, pairs: Ints, gains: bool) -> None:
        self.pairs, self.gains = pairs, gains


def solve_total(model: Dynamics, job: Job, start: Floats | None = None) -> Answer:
    answer = _solve(model, job, start)
    if answer.bound == np.inf and not job.exhausted and np.isfinite(answer.values).all():
        with suppress(NoFiniteTotal):  # merging may close a cycle that the model does not have
            return _bound_over_plateaus(model, job, answer)
    return answer


def _bound_over_plateaus(model: Dynamics, job: Job, answer: Answer) -> Answer:
    """The optimum lies between the policy's own value, and the optimum of a more generous model."""
    states, choice = np.arange(state_count(model)), answer.choice.astype(np.int64)
    tol = job.tol and job.tol / 4
    below = _solve(select(model, states, choice, model.reward[choice]), Job(method=Adaptive(), tol=tol), None)
    for flatness in 1e-14, 1e-12, 1e-10, 1e-8:
        merged, group = merge_plateaus(model, below.values, flatness * float(abs(answer.values).max()))
        above = _solve(merged, Job(method=Adaptive(), tol=tol), None)
        gap = float(abs(above.values[group] - below.values).max())
        if (bound := (gap + above.bound + below.bound) * (1 + 4 * UNIT)) < np.inf:
            answer = Answer(below.values, answer.choice, bound)
            settle_for_rounding(job, answer)
            break
    return answer


def _solve(model: Dynamics, job: Job, start: Floats | None) -> Answer:
    cycles = end_components(model)
    if not cycles.count:
        return solve_shortest_path(model, job, start)
    may_gain = bool((model.reward[cycles.inside] > 0).any())
    free = end_components(model, cycles.inside & (model.reward == 0))
    if not free.count:
        return _solve_costly_cycles(model, np.arange(len(model.reward)), may_gain, job, start)

    # Moving within a cycle that pays nothing is free, so its states share one value, which is at least 0.
    quotient = collapse(model, free, model.reward, np.zeros(free.count))
    if start is not None:
        start, by_state = np.empty(state_count(quotient.model)), start
        start[quotient.state] = by_state
    answer = _solve_costly_cycles(quotient.model, quotient.origin, may_gain, job, start)
    stays = np.flatnonzero(free.inside)[::-1]
    staying = model.first_pair[:-1].copy()
    staying[model.first_pair.searchsorted(stays, "right") - 1] = stays
    return Answer(
        answer.values[quotient.state], unfold(model, free, quotient, answer.choice, staying), answer.bound
    )


def _solve_costly_cycles(
    model: Dynamics, origin: Ints, may_gain: bool, job: Job, start: Floats | None
) -> Answer:
    """Solve a model with no free cycle. A state that cannot be sure to end is worth −∞."""
    if may_gain:
        _refuse_gaining_cycles(model, origin)
    safe = sure_to_end(model)
    if safe.all():
        return solve_shortest_path(model, job, start)
    first = model.first_pair[:-1]
    doomed = ~np.logical_or.reduceat(safe, first)
    kept = safe.copy()
    kept[first[doomed]] = True
    pairs = np.flatnonzero(kept)
    reward = np.where(safe[pairs], model.reward[pairs], 0.0)
    reduced = select(model, pair_states(model)[pairs], np.where(safe[pairs], pairs, STOP), reward)
    answer = solve_shortest_path(reduced, job, start)
    return Answer(
        np.where(doomed, -np.inf, answer.values), pairs[answer.choice].astype(np.uint32), answer.bound
    )


def _refuse_gaining_cycles(model: Dynamics, origin: Ints) -> None:
    cycles = end_components(model)
    if not (model.reward[cycles.inside] > 0).any():
        return
    for tol in None, np.finfo(float).tiny:  # only a mean reward near 0 needs every digit
        gains = component_gains(model, cycles, Job(method=Adaptive(), tol=tol))
        if gains.high.max() < 0:
            return
        if gains.low.max() > 0:
            break
    worst = int(np.argmax(gains.low if gains.low.max() > 0 else gains.high))
    chain = PolicyChain(model, copy_rows=False).follow(gains.choice)
    classes = strong_components(Graph(chain.start, chain.stop, chain.successor))
    # Classes come after those that they lead to, so the policy never leaves the component's first.
    closed = classes.of[cycles.of == worst].min()
    raise NoFiniteTotal(origin[gains.choice[classes.of == closed]], bool(gains.low[worst] > 0))
