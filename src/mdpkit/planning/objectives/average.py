"""The long-run average reward per step."""

import numpy as np

from mdpkit._jit import Floats
from mdpkit.model.dynamics import UNIT, Dynamics, state_count
from mdpkit.planning.methods.adaptive import Adaptive
from mdpkit.planning.numerics.end_components import collapse, end_components, unfold
from mdpkit.planning.objectives.converge import Answer, Job
from mdpkit.planning.objectives.gains import Gains, component_gains, group_gains
from mdpkit.planning.objectives.shortest_path import solve_shortest_path

_WORTH_A_TRY = 20_000  # entries
_TRIED_ITERATIONS = 25


def solve_average(model: Dynamics, job: Job, start: Floats | None = None) -> Answer:
    """The gain of each state. An episode that has ended earns 0 for ever. `start` is a guess at the bias."""
    states, guess = state_count(model), start
    if (
        not (model.can_end or job.method.stalls_on_cycles or job.budget is not None)
        and len(model.successor) > _WORTH_A_TRY
    ):
        # Most such models have one gain, and proving that costs less than finding their components.
        most, job.max_iterations = job.max_iterations, min(job.max_iterations, _TRIED_ITERATIONS)
        gains = group_gains(model, np.zeros(states, np.int32), job, start, attempts=1)
        (middle, bound), job.max_iterations, guess = _middle(gains), most, gains.relative_values
        if bound <= job.tolerance or job.exhausted:
            return Answer(np.full(states, middle[0]), gains.choice, bound)
    components = end_components(model)
    if not components.count:
        return Answer(np.zeros(states), model.first_pair[:-1].copy(), 0.0)
    if components.count == 1 and not model.can_end:
        gains = group_gains(model, np.zeros(states, np.int32), job, guess)
        middle, bound = _middle(gains)
        return Answer(np.full(states, middle[0]), gains.choice, bound)

    # What is left is to choose the component in which to stay, which then pays its gain once.
    tol, job.tol = job.tol, job.tol and job.tol / 2
    gains = component_gains(model, components, job, start)
    middle, bound = _middle(gains)
    quotient = collapse(model, components, np.zeros(len(model.reward)), middle)
    choosing = Job(method=Adaptive(), tol=job.tol)
    answer = solve_shortest_path(quotient.model._replace(reward_error=0.0, reward_rounding=0.0), choosing)
    job.tol, job.settled = tol, job.settled and choosing.settled
    choice = unfold(model, components, quotient, answer.choice, gains.choice)
    return Answer(answer.values[quotient.state], choice, (bound + answer.bound) * (1 + 2 * UNIT))


def _middle(gains: Gains) -> tuple[Floats, float]:
    middle = (gains.low + gains.high) / 2
    return middle, float((gains.high - gains.low + 4 * UNIT * abs(middle)).max())


def chain_bias(chain: Dynamics, gain: Floats) -> Floats:
    """The total by which a chain's rewards exceed its gain: the relative values with a long-run mean of 0."""
    excess = chain._replace(reward=chain.reward - gain)
    classes = end_components(chain)
    found = np.zeros(len(gain))
    if classes.count:
        found = component_gains(
            excess, classes, Job(method=Adaptive(), tol=_precision(excess))
        ).relative_values
        means = component_gains(chain._replace(reward=found), classes, Job(method=Adaptive()))
        found -= np.where(classes.of >= 0, _middle(means)[0][classes.of], 0.0)
    if (classes.of >= 0).all():
        return found
    # A transient state collects its excess until it enters a class, and then that state's bias.
    row = np.where(classes.of >= 0, np.uint32(len(chain.end) - 1), chain.row)
    entering = chain._replace(reward=np.where(classes.of >= 0, found, excess.reward), row=row, can_end=True)
    return solve_shortest_path(entering, Job(method=Adaptive())).values


def _precision(chain: Dynamics) -> float:
    """A residual small enough that slow mixing does not magnify it into the bias."""
    return 1e-12 * float(np.median(abs(chain.reward))) or np.finfo(float).tiny
