"""A discount below 1."""

from mdpkit._jit import Floats
from mdpkit.model.dynamics import UNIT, Dynamics
from mdpkit.planning.numerics.bellman import Bellman, Step
from mdpkit.planning.objectives.converge import Answer, Job, converge_and_refine


def solve_discounted(model: Dynamics, discount: float, job: Job, start: Floats | None = None) -> Answer:
    return converge_and_refine(model, discount, SpanProof, job, start)


class SpanProof:
    """With d = Tv − v, both V* and the greedy policy's value lie in Tv + γ/(1−γ)·[min d, max d].

    Where episodes end, 0 counts among the d. A backup that is off by η widens each side by η/(1−γ).
    """

    def __init__(self, bellman: Bellman) -> None:
        self._bellman = bellman
        self.amplification = 1 / (1 - bellman.discount)
        self._future = bellman.discount * self.amplification

    def estimate(self, step: Step, states: slice) -> Floats:
        return step.improved[states] + self._future * self._bellman.drift(step)

    def prove(self, step: Step, as_is: bool) -> Answer:
        bellman = self._bellman
        bound = self._future * bellman.width(step)
        if as_is:
            bound = max(bound, self.amplification * max(-step.low, step.high))
        bound += 2 * self.amplification * (bellman.rounding * step.size + bellman.reward_error)
        values = step.values if as_is else self.estimate(step, slice(None))
        return Answer(values, step.choice, bound * (1 + 16 * UNIT))
