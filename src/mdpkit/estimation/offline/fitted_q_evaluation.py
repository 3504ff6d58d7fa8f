"""Fitted Q evaluation."""

from dataclasses import dataclass, replace

from mdpkit.errors import ConvergenceError
from mdpkit.estimation.offline.answer import Answer, LogMethod
from mdpkit.estimation.offline.linear_values import RIDGE, LinearValues
from mdpkit.estimation.offline.model_error import modelled
from mdpkit.estimation.offline.question import Question
from mdpkit.estimation.offline.regression import Design
from mdpkit.experience.features import WithFeatures


@dataclass(frozen=True, kw_only=True)
class FittedQEvaluation(WithFeatures, LogMethod):
    """The fixed point of regressing r + γV(s′) on linear `features` of the state and the action.

    It needs no probabilities and suits continuous states, where the features are by default smooth bumps
    placed among the logged states. Its interval holds sampling error, but not the error of poor features.
    """

    ridge: float = RIDGE

    def answer(self, question: Question) -> Answer:
        logs, target = question.logs, question.require_target("FittedQEvaluation")
        design = Design(logs, target.actions, self.features)
        reading = LinearValues(question, design, question.tally, self.ridge).reading()
        (low, high), (least, most) = reading.interval(question.level), question.span.whole()
        if max(least - high, low - most) > 0.01 * (abs(reading.value) or 1):
            raise ConvergenceError(
                f"Fitted Q evaluation gives {reading.value:.4g}, but returns lie from {least:.4g} to "
                f"{most:.4g}. These features cannot follow its values: use others, or leave the method out."
            )
        if not logs.continuous:
            # What the table cannot know of unseen actions, the features cannot either.
            table = modelled(question).reading
            apart = abs(table.value - reading.value) if any(table.bias) else 0.0
            reading = replace(reading, bias=(table.bias[0] + apart, table.bias[1] + apart))
        elif target.never_logged():
            reading = replace(reading, sure=(least, most))
        basis = "linear features, which must be able to represent the policy's values"
        return Answer(reading=reading, basis=basis, with_gaps=not logs.continuous)
