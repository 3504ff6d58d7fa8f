"""The doubly robust estimator."""

from dataclasses import dataclass

from mdpkit._checks import whole_number
from mdpkit.estimation.offline.answer import Answer, LogMethod
from mdpkit.estimation.offline.cross_fit import table_control
from mdpkit.estimation.offline.question import Question
from mdpkit.estimation.offline.weighting import Control, basis_of, by_step, health
from mdpkit.experience.features import WithFeatures


@dataclass(frozen=True, kw_only=True)
class DoublyRobust(WithFeatures, LogMethod):
    """Fitted values, corrected by importance sampling of their errors.

    Each of `folds` sets of episodes gets values fitted to the others: in a table, or on linear `features` if
    those are given or states are continuous. Wrong values cost only spread. Like importance sampling, it says
    little where the policy strays far for many steps. `weighted` divides by each step's mean weight.
    """

    weighted: bool = False
    folds: int = 2

    def __post_init__(self) -> None:
        object.__setattr__(self, "folds", whole_number(self.folds, "folds", 2))

    def control(self, question: Question) -> Control:
        target, folds = (
            question.require_target("DoublyRobust"),
            min(self.folds, max(question.logs.episodes, 2)),
        )
        if self.features is None and not question.logs.continuous:
            return table_control(question, folds)
        from mdpkit.estimation.offline.linear_values import linear_control
        from mdpkit.estimation.offline.regression import Design

        return linear_control(question, Design(question.logs, target.actions, self.features), folds)

    def answer(self, question: Question) -> Answer:
        reading = by_step(question, self.control(question), weighted=self.weighted)
        return Answer(reading=reading, basis=basis_of(reading), health=health(question))
