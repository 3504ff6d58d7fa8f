"""The best long-run average reward within each end component."""

from typing import NamedTuple

import numpy as np

from mdpkit._jit import Codes, Floats, Indices, offsets_of
from mdpkit.model.dynamics import UNIT, Dynamics, pair_states
from mdpkit.planning.numerics.bellman import Bellman, Step
from mdpkit.planning.numerics.derived import hesitate, select
from mdpkit.planning.numerics.end_components import EndComponents
from mdpkit.planning.numerics.shaping import shape
from mdpkit.planning.objectives.converge import REFINEMENTS, Answer, Job, converge

_FIRST_LEAK, _LAST_LEAK = 2.0**-33, 2.0**-49  # 1 − discount


class Gains(NamedTuple):
    low: Floats  # [groups] below what `choice` earns in the group
    high: Floats  # [groups] above what any policy earns there
    choice: Indices  # [states]
    relative_values: Floats  # [states] a bias, up to a constant in each group


def component_gains(
    model: Dynamics, components: EndComponents, job: Job, start: Floats | None = None
) -> Gains:
    """The gains of the end components. Other states keep their first pair, and a relative value of 0."""
    member, pairs = components.of >= 0, np.flatnonzero(components.inside)
    number = np.where(member, member.cumsum(dtype=np.int32) - np.int32(1), np.int32(-1))
    owner = number[pair_states(model)[pairs]]
    closed = select(model, owner, pairs, model.reward[pairs], None if member.all() else number)
    found = group_gains(closed, components.of[member], job, None if start is None else start[member])
    choice, relative_values = model.first_pair[:-1].copy(), np.zeros(len(member))
    choice[member], relative_values[member] = pairs[found.choice], found.relative_values
    return Gains(found.low, found.high, choice, relative_values)


def group_gains(
    model: Dynamics, group: Codes, job: Job, start: Floats | None = None, attempts: int = REFINEMENTS
) -> Gains:
    """The gains of groups of states that no pair leaves, and whose members all have the same best gain.

    A solve with a discount just short of 1 gives nearly the right relative values, whatever the chain's
    period or classes. Restating the model in those and solving again removes what the discount left.
    """
    scale = 1.0
    if job.method.stalls_on_cycles:
        model, scale = hesitate(model), 2.0
    groups = Groups(group)
    posed, leak, relative_values = model, _FIRST_LEAK, np.zeros(len(group))
    level, bound, start = np.zeros(groups.count), np.inf, None if start is None else scale * start
    for attempt in range(attempts):
        bellman = _GroupBellman(posed, 1 - leak, groups)
        proof = GainProof(bellman, groups)
        answer = converge(bellman, proof, job, start, model.reward, level[group] if attempt else None)
        relative_values = relative_values + proof.centred
        slack = 4 * UNIT * abs(level)
        low, high = level + proof.low - slack, level + proof.high + slack
        job.settled = job.settled and (
            job.budget is not None or 10 * proof.leaked <= max(job.tolerance, answer.bound)
        )
        if answer.bound > bound / 100:
            if leak == _LAST_LEAK or (answer.bound > bound / 2 and 10 * proof.leaked <= answer.bound):
                job.settled = not job.exhausted and 10 * proof.leaked <= answer.bound  # what rounding allows
                break
            leak = max(leak / 256, _LAST_LEAK)
        if job.settled or job.exhausted or answer.bound <= job.tolerance:
            job.settled |= answer.bound <= job.tolerance
            break
        if attempt + 1 == attempts:
            break
        level, bound, start = (low + high) / 2, answer.bound, None
        posed = shape(model, 1.0, relative_values)
        posed = posed._replace(
            reward=posed.reward - np.repeat(level[group], np.diff(model.first_pair)),
            reward_error=posed.reward_error + 2 * posed.reward_rounding * float(abs(level).max()),
        )
    return Gains(low, high, answer.choice, relative_values / scale)


class Groups:
    def __init__(self, of: Codes) -> None:
        self.of, self.count = of, int(of.max()) + 1
        if self.count > 1:
            self._order, self._first = np.argsort(of, kind="stable"), offsets_of(np.bincount(of))[:-1]

    def extremes(self, values: Floats) -> tuple[Floats, Floats]:
        if self.count == 1:
            return values.min(keepdims=True), values.max(keepdims=True)
        grouped = values[self._order]
        return np.minimum.reduceat(grouped, self._first), np.maximum.reduceat(grouped, self._first)


class _GroupBellman(Bellman):
    """Tv − v need only be constant within each group."""

    def __init__(self, model: Dynamics, discount: float, groups: Groups) -> None:
        super().__init__(model, discount)
        self._groups = groups

    def width(self, step: Step) -> float:
        if self._groups.count == 1:
            return step.high - step.low
        low, high = self._groups.extremes(step.improved - step.values)
        return float((high - low).max())


class GainProof:
    """For any h, the greedy policy's gain and the best gain lie between the extremes of Th − h in the group.

    With h = v less a constant, the discounted backup of v gives Th to within (1 − γ)·‖h‖.
    """

    amplification = 1.0

    def __init__(self, bellman: Bellman, groups: Groups) -> None:
        self._bellman, self._groups = bellman, groups

    def estimate(self, step: Step, states: slice) -> Floats:
        return step.improved[states] - self._bellman.discount * step.values[states]

    def prove(self, step: Step, as_is: bool) -> Answer:
        bellman, groups, leak = self._bellman, self._groups, 1 - self._bellman.discount
        least, most = groups.extremes(step.values)
        centre, reach = (least + most) / 2, (most - least) / 2
        low, high = groups.extremes(step.improved - step.values)
        error = leak * reach + 1.01 * bellman.rounding * step.size + bellman.reward_error
        self.low, self.high = low + leak * centre - error, high + leak * centre + error
        self.centred, self.leaked = step.values - centre[groups.of], leak * float(reach.max())
        return Answer(step.values, step.choice, float((self.high - self.low).max()))
