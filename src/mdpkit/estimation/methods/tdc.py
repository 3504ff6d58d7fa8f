"""TD with a gradient correction, of Sutton, Maei and others (2009)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdpkit._jit import Floats, jitable
from mdpkit.estimation.linear_estimator import GradientEstimator, note_start
from mdpkit.estimation.method import EstimationMethod, EstimationTask, Estimator
from mdpkit.estimation.policies import Policies, follow, open_with_policies, ratio_of
from mdpkit.experience.linear import Linear, LinearSettings, descend, dot, note_sample
from mdpkit.experience.loop import Move, Rule, Scene
from mdpkit.experience.schedules import Decay, Schedule, as_rate, check_schedule

_STEP_SIZE, _CORRECTION_STEP_SIZE = (
    Decay(start=0.1, power=0.75, delay=10_000),
    Decay(start=0.2, power=0.6, delay=10_000),
)


class TwoWeights(NamedTuple):
    policies: Policies
    linear: Linear
    correction: Linear  # predicts the TD error
    start: Floats


@jitable()
def tdc(memory: TwoWeights, scene: Scene, move: Move) -> None:
    linear, correction, ratio = memory.linear, memory.correction, ratio_of(memory.policies, move)
    note_start(memory.start, linear, scene, move)
    predicted, expected = (
        dot(linear.weights[0], linear, move.state),
        dot(correction.weights[0], linear, move.state),
    )
    ahead = dot(linear.weights[0], linear, move.next_state) if move.carry else 0.0
    error, scale = (
        move.reward + move.carry * ahead - predicted,
        note_sample(linear, move.state, ratio, predicted),
    )
    descend(linear, 0, move.state, scale * ratio * error, True)
    if move.carry:
        descend(linear, 0, move.next_state, -scale * ratio * move.carry * expected, False)
    scale = note_sample(correction, move.state, max(ratio, 1.0), 0.0)
    descend(correction, 0, move.state, scale * (ratio * error - expected), True)


@dataclass(frozen=True, kw_only=True)
class TDC(LinearSettings, EstimationMethod):
    """Follows the true gradient of the projected error, so it converges off-policy too, if slowly.

    A second set of weights, learned at `correction_step_size`, predicts the TD error. With up to a few
    thousand features, `LSTD` reaches the same answer from far fewer samples.
    """

    correction_step_size: Schedule | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_schedule(self, "correction_step_size", np.inf)

    def begin(self, task: EstimationTask) -> Estimator:
        world, policies = open_with_policies(self, task, tabular=False)
        features, linear = self.new_linear(world, False, _STEP_SIZE)
        weights = np.zeros_like(linear.weights)
        correction = linear._replace(
            weights=weights,
            frozen=weights,
            updates=weights.copy(),
            sizes=np.zeros(2),
            step_size=as_rate(self.correction_step_size, _CORRECTION_STEP_SIZE),
            relative=self.correction_step_size is None,
        )
        memory = TwoWeights(policies, linear, correction, np.zeros(features.size + 1))
        advice = "Use a smaller step_size and correction_step_size, or mk.LSTD(), which has neither."
        return GradientEstimator(world, Rule(follow, tdc), memory, advice)
