"""Least-squares TD."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mdpkit._jit import Floats, jitable
from mdpkit.errors import LimitError
from mdpkit.estimation.linear_estimator import LinearEstimator, note_start
from mdpkit.estimation.method import EstimationMethod, EstimationTask, Estimator
from mdpkit.estimation.policies import Policies, follow, open_with_policies, ratio_of
from mdpkit.experience.divergence import check_size
from mdpkit.experience.features import Rows, WithFeatures
from mdpkit.experience.linear import feature_rows, refuse_horizon, require_state_features
from mdpkit.experience.loop import Move, Rule, Scene

MAX_LSTD_FEATURES = 5000


class System(NamedTuple):
    policies: Policies
    rows: Rows
    matrix: Floats  # Σ ρ·x·(x − γx′)ᵀ
    rewards: Floats  # Σ ρ·r·x
    start: Floats


@jitable()
def lstd(memory: System, scene: Scene, move: Move) -> None:
    (feature, value), ratio = memory.rows, ratio_of(memory.policies, move)
    note_start(memory.start, memory.rows, scene, move)
    for entry in range(value.shape[1]):
        weight, row = ratio * value[move.state, entry], memory.matrix[feature[move.state, entry]]
        if weight != 0:
            memory.rewards[feature[move.state, entry]] += weight * move.reward
            for other in range(value.shape[1]):
                row[feature[move.state, other]] += weight * value[move.state, other]
                if move.carry:
                    row[feature[move.next_state, other]] -= (
                        weight * move.carry * value[move.next_state, other]
                    )


class _Estimator(LinearEstimator):
    _solved: tuple[int, dict[str, Any]] = (-1, {})

    @property
    def steps_between_findings(self) -> int:
        return len(self.knowledge.rewards) ** 3 // 20

    def findings(self) -> dict[str, Any]:
        if self._solved[0] != self.tally.steps:
            matrix, rewards = self.knowledge.matrix, self.knowledge.rewards
            used, weights = np.flatnonzero(matrix.any(axis=1)), np.zeros(len(rewards))
            # Features of unlike size would otherwise pass for a singular matrix.
            scale = 1 / np.sqrt(abs(matrix[used, used]) + (matrix[used, used] == 0))
            balanced = matrix[np.ix_(used, used)] * scale * scale[:, None]
            weights[used] = scale * np.linalg.lstsq(balanced, scale * rewards[used], rcond=1e-10)[0]
            self._solved = self.tally.steps, self.from_weights(weights, self.knowledge.rows)
        return self._solved[1]

    def conclude(self) -> None:
        super().conclude()
        advice = "The equations of LSTD are nearly singular. Give it more steps, or fewer features."
        check_size(self.world, abs(self.findings()["value"]), 0.0, advice)


@dataclass(frozen=True, kw_only=True)
class LSTD(WithFeatures, EstimationMethod):
    """Solves for the weights at which TD would come to rest. It has no step size, and works off-policy.

    `features` is as in `LinearTD`. Memory grows with their square and time with their cube.
    """

    def begin(self, task: EstimationTask) -> Estimator:
        world, policies = open_with_policies(self, task, tabular=False)
        refuse_horizon(world, "LSTD")
        features, rows = feature_rows(world, self.features)
        require_state_features(features, "LSTD")
        if (size := features.size) > MAX_LSTD_FEATURES:
            raise LimitError(
                f"LSTD takes at most {MAX_LSTD_FEATURES:,} features, not {size:,}. Use mk.LinearTD()."
            )
        memory = System(policies, rows, np.zeros((size, size)), np.zeros(size), np.zeros(size + 1))
        return _Estimator(world, Rule(follow, lstd), memory)
