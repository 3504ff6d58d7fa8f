"""Semi-gradient TD."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdpkit._jit import Floats, jitable
from mdpkit.estimation.linear_estimator import GradientEstimator, note_start
from mdpkit.estimation.method import EstimationMethod, EstimationTask, Estimator
from mdpkit.estimation.policies import Policies, follow, open_with_policies, ratio_of
from mdpkit.experience.linear import Linear, LinearSettings, descend, dot, note_sample, refresh_target
from mdpkit.experience.loop import Move, Rule, Scene

_TRIAD = (
    "This is the deadly triad: features, bootstrapping and off-policy samples together feed on their own "
    "errors. Use mk.TDC() or mk.LSTD(), or remove one of the three."
)


class Weights(NamedTuple):
    policies: Policies
    linear: Linear
    start: Floats


@jitable()
def semi_gradient_td(memory: Weights, scene: Scene, move: Move) -> None:
    linear, ratio = memory.linear, ratio_of(memory.policies, move)
    note_start(memory.start, linear, scene, move)
    predicted = dot(linear.weights[0], linear, move.state)
    ahead = dot(linear.frozen[0], linear, move.next_state) if move.carry else 0.0
    error = move.reward + move.carry * ahead - predicted
    descend(linear, 0, move.state, note_sample(linear, move.state, ratio, predicted) * ratio * error, True)
    refresh_target(linear, scene)


@dataclass(frozen=True, kw_only=True)
class LinearTD(LinearSettings, EstimationMethod):
    """w += α·ρ·(r + γ·wᵀx′ − wᵀx)·x. With `target_period`, x′ meets a copy of w made every that many steps.

    On-policy it converges. Off-policy it can diverge, with or without the copy, and then raises
    `DivergenceError`. Its value is only as good as the features, and has no interval.
    """

    target_period: int | None = None

    def begin(self, task: EstimationTask) -> Estimator:
        world, policies = open_with_policies(self, task, tabular=False)
        features, linear = self.new_linear(world, by_action=False)
        memory, on_policy = Weights(policies, linear, np.zeros(features.size + 1)), task.behaviour is None
        advice = "Use a smaller step_size, or mk.LSTD(), which has none." if on_policy else _TRIAD
        estimator = GradientEstimator(world, Rule(follow, semi_gradient_td), memory, advice)
        if not on_policy:
            estimator.notes = {"Caution": "off-policy, semi-gradient TD need not converge; TDC and LSTD do"}
        return estimator
