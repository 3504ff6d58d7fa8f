"""Pessimistic planning."""

from dataclasses import dataclass

import numpy as np

from mdpkit._checks import number
from mdpkit.estimation.offline.question import Episodes
from mdpkit.learning.method import LearningTask
from mdpkit.learning.offline.improvement import Improver
from mdpkit.learning.offline.method import LogLearner, Trained
from mdpkit.learning.offline.policy import LoggedPolicy
from mdpkit.model.dynamics import NO_ACTION
from mdpkit.model.policy import TablePolicy


@dataclass(frozen=True, kw_only=True)
class PessimisticPlanning(LogLearner):
    """Plans in the fitted model, with each reward lowered by `penalty` standard errors of its pair's value.

    The policy is deterministic and keeps to what the logs show well. It may be worse than the logging policy
    where they are small.
    """

    penalty: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        number(self.penalty, "penalty", 0)

    def train(self, episodes: Episodes, task: LearningTask) -> Trained:
        logs, improver = episodes.logs, Improver(episodes, "PessimisticPlanning")
        model = improver.model
        chance = improver.iterate(
            model.share,
            lambda worth: improver.best_among(worth, model.count > 0).astype(np.float64),
            self.penalty * improver.error,
        )
        table = np.full(len(logs.states), NO_ACTION, np.int32)
        table[model.state[chance > 0]] = logs.moves.pair_action[chance > 0]
        policy = LoggedPolicy.of(TablePolicy(logs.states, logs.actions, table), logs, task.behaviour)
        return Trained(policy, improver.table(chance))
