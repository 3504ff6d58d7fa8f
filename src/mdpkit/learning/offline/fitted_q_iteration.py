"""Fitted Q iteration."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np

from mdpkit import progress
from mdpkit._checks import whole_number
from mdpkit._jit import Floats
from mdpkit.errors import ConvergenceError
from mdpkit.estimation.offline.fitted import Fitted
from mdpkit.estimation.offline.linear_values import RIDGE
from mdpkit.estimation.offline.question import Episodes
from mdpkit.estimation.offline.regression import Design, Regression
from mdpkit.experience.features import WithFeatures
from mdpkit.learning.linear_policy import LinearPolicy
from mdpkit.learning.method import LearningTask
from mdpkit.learning.offline.method import LogLearner, Trained
from mdpkit.learning.offline.policy import LoggedPolicy
from mdpkit.model.dynamics import NO_ACTION
from mdpkit.model.policy import TablePolicy

_SETTLED = 1e-4  # of the spread of the values


@dataclass(frozen=True, eq=False, repr=False)
class RaisedLinearPolicy(LinearPolicy):
    """Its values are counted from `floor`, at which actions that the features never saw therefore stand."""

    floor: float = 0.0

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        return dataclasses.replace(super().from_stored(fields), floor=float(fields["floor"]))

    def _scores_in(self, states: Sequence[Any]) -> Floats:
        return self.floor + super()._scores_in(states)


@dataclass(frozen=True, kw_only=True)
class FittedQIteration(WithFeatures, LogLearner):
    """Regresses r + γ·max Q(s′) on linear `features`, again and again: the default for continuous states.

    It has no safeguard but the held-out estimate: trust that, and not its own values. Under a horizon it
    plays every step as the first.
    """

    ridge: float = RIDGE
    iterations: int = 1000  # at most

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "iterations", whole_number(self.iterations, "iterations"))

    def train(self, episodes: Episodes, task: LearningTask) -> Trained:
        logs, model = episodes.logs, Fitted(episodes, episodes.tally)
        design, sign = Design(logs, logs.actions, self.features), 1.0 if logs.sense == "reward" else -1.0
        regression = Regression(design, model, self.ridge)
        low, high = sorted(sign * end for end in episodes.span.whole())
        worst = (sign * np.add.reduceat(logs.reward, logs.start[:-1])).min()
        floor = low if np.isfinite(low) else min(worst, sign * model.guess[0])
        # An action that the logs never show, in a labelled state or at all, may not even be allowed.
        barred = np.full(design.shape, -np.inf)
        taken = logs.moves.pair_action
        barred[(..., np.unique(taken)) if logs.continuous else (model.state, taken)] = 0.0
        barred[np.isinf(barred).all(axis=1)] = 0.0

        value = np.full(model.nodes, 0.0 if episodes.horizon else sign * model.guess[0])
        bounds = (min(low, 0), max(high, 0)) if episodes.horizon else (low, high)
        for done in range(rounds := min(episodes.horizon or self.iterations, self.iterations)):
            weights = regression.fit(sign * model.backup(sign * value) - floor)
            scores = floor + design.predict(weights) + barred
            before, value = value, np.append(np.clip(reduce(np.maximum, scores.T), *bounds), value.mean())
            if not abs(value).max() < 1e6 * (abs(logs.reward).max() * rounds + abs(floor)) + 1:
                raise ConvergenceError(
                    "Fitted Q iteration diverged on these features. Use others, a larger ridge, or a smaller "
                    "discount."
                )
            progress.report("Iteration {:,}", done + 1, done=(done + 1) / rounds)
            if (
                np.ptp((value - before)[:-1]) <= _SETTLED * np.ptp(value)
                and abs(value - before).max() <= _SETTLED * abs(value).max()
            ):
                break
        else:
            if rounds != episodes.horizon:
                episodes.note(f"The values had not settled after {rounds:,} iterations.")
        if logs.continuous:
            return Trained(
                RaisedLinearPolicy(design.features, logs.actions, weights.T.copy(), sign, float(floor))
            )
        table = np.where(model.lost[:-1], NO_ACTION, scores.argmax(axis=1)).astype(np.int32)
        return Trained(LoggedPolicy.of(TablePolicy(logs.states, logs.actions, table), logs, task.behaviour))
