"""Turns a method's reading of the logs into the result."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mdpkit.errors import ArgumentError
from mdpkit.estimation.method import EstimationMethod, EstimationTask
from mdpkit.estimation.offline.model_error import fitted_model, modelled
from mdpkit.estimation.offline.question import Question
from mdpkit.estimation.offline.reading import Interval, Reading
from mdpkit.estimation.offline.result import Figure, Gap, LogEstimate
from mdpkit.estimation.offline.weighting import Health, logged_mean
from mdpkit.experience.access import Access, Task

_NAMED_STATES = 5


@dataclass(frozen=True, kw_only=True)
class Answer:
    reading: Reading
    basis: str
    logged: Reading | None = None  # by default, the mean of the logged returns
    health: Health | None = None
    with_gaps: bool = False  # the method fitted a table, so its gaps are known
    others: dict[str, Reading] | None = None
    markov_p_value: float | None = None


@dataclass(frozen=True, kw_only=True)
class LogMethod(EstimationMethod):
    """A method that judges a policy from logs."""

    access: ClassVar[tuple[Access, ...]] = ("logs",)

    @abstractmethod
    def answer(self, question: Question) -> Answer: ...

    def from_logs(self, task: EstimationTask) -> LogEstimate:
        question = question_of(task)
        return result_of(self, task, question, self.answer(question))


def refuse_budget(task: Task) -> None:
    for name in "steps", "episodes", "max_steps", "tol":
        if getattr(task, name, None) is not None:
            raise ArgumentError(f"{name}= does not apply to logs, which are used whole. Leave it out.")


def question_of(task: EstimationTask) -> Question:
    refuse_budget(task)
    return Question(
        task.source,
        task.policy,
        task.objective,
        level=task.confidence,
        seed=task.seed,
        reward_range=task.reward_range,
        behaviour=task.behaviour,
    )


def _never_paid(question: Question) -> bool:
    """Then a rare reward may have been missed, and nothing tells its size."""
    return not any(question.span.extremes.overall)


def _interval(question: Question, reading: Reading) -> Interval:
    if _never_paid(question):
        return -math.inf, math.inf
    (low, high), (least, most) = question.logs.extremes.overall, question.span.extremes.overall
    return reading.with_surprises(low - least, most - high).interval(question.level)


def figure(question: Question, reading: Reading) -> Figure:
    """No interval reaches past the possible returns, unless to hold its own value."""
    if _never_paid(question):
        return Figure(reading.value, (-math.inf, math.inf))
    (low, high), (least, most) = _interval(question, reading), question.span.whole()
    return Figure(
        reading.value,
        (float(min(max(low, least), reading.value)), float(max(min(high, most), reading.value))),
    )


def result_of(
    method: EstimationMethod, task: EstimationTask, question: Question, answer: Answer
) -> LogEstimate:
    logs, reading, logged = question.logs, answer.reading, answer.logged or logged_mean(question)
    own, theirs = figure(question, reading), figure(question, logged)
    low, high = _interval(question, reading.minus(logged, question.level))
    low, high = (
        max(low, own.interval[0] - theirs.interval[1]),
        min(high, own.interval[1] - theirs.interval[0]),
    )
    rounding = 1e-9 * max(abs(own.value), abs(theirs.value))
    difference = own.value - theirs.value
    gaps = _gaps(question) if answer.with_gaps else {}
    _explain_width(question, own)
    return LogEstimate(
        value=own.value,
        interval=own.interval,
        confidence=task.confidence,
        method=method,
        objective=task.objective,
        sense=logs.sense,
        seed=task.seed,
        steps=logs.steps,
        episodes=logs.episodes,
        standard_error=None if reading.sure else math.sqrt(reading.variance),
        logged=theirs,
        difference=Figure(
            difference, (float(min(low, difference) - rounding), float(max(high, difference) + rounding))
        ),
        estimators={name: figure(question, other) for name, other in (answer.others or {}).items()},
        mean_weight=answer.health and answer.health.mean_weight,
        effective_sample_size=answer.health and answer.health.effective_episodes,
        probabilities_estimated=bool(answer.health) and logs.probability is None and task.behaviour is None,
        markov_p_value=answer.markov_p_value,
        basis=answer.basis,
        cautions=tuple(question.notes),
        **gaps,
    )


def _explain_width(question: Question, own: Figure) -> None:
    low, high = question.span.whole()
    if _never_paid(question):
        question.note("No logged step paid anything, so the interval is open. reward_range closes it.")
    elif low == high:
        question.note(
            "The logged rewards allow only one return, so the interval is a point. If others are possible, "
            "give reward_range."
        )
    elif math.isinf(own.interval[1] - own.interval[0]):
        question.note(
            "Nothing bounds how long episodes last where the logs do not reach, so the interval is open "
            "at one end. A horizon, or a discount below 1, closes it."
        )


def _gaps(question: Question) -> dict[str, Any]:
    found, model, target = modelled(question), fitted_model(question), question.require_target("This method")
    logs, visits, worst = question.logs, model.by_state(model.count), []
    for state in np.argsort(-(found.unseen + found.unsupported)[:-1], kind="stable")[:_NAMED_STATES].tolist():
        if found.unseen[state] > 1e-9:
            taken = {action for table in target.tables for action in table[[state]].indices.tolist()}
            taken -= set(logs.moves.pair_action[(model.state == state) & (model.count > 0)].tolist())
            actions = () if model.lost[state] else tuple(target.actions[action] for action in sorted(taken))
            chance, barred = float(found.unseen[state]), bool(found.unsupported[state])
            worst.append(Gap(logs.states[state], actions, chance, int(visits[state]), barred))
    unseen, unsupported = (min(float(part.sum()), 1.0) for part in (found.unseen, found.unsupported))
    if unsupported >= 0.005:
        question.note(
            f"With chance {unsupported:.0%} the policy goes where the logging policy does not. The interval "
            "allows the worst and the best for what follows."
        )
    if unseen - unsupported >= 0.005:
        question.note(
            f"With chance {unseen - unsupported:.0%} the policy meets an action that the logs happen not to "
            "show in that state. It is valued like the state's other actions, which the interval allows for."
        )
    return {
        "unseen_chance": max(unseen, unsupported),
        "unsupported_chance": unsupported,
        "worst_states": tuple(worst),
    }
