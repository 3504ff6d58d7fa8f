"""Trains on most episodes, and judges the policy on the others."""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from mdpkit._checks import fraction
from mdpkit.errors import ArgumentError, LimitError
from mdpkit.estimation.method import EstimationTask
from mdpkit.estimation.offline.answer import question_of, refuse_budget, result_of
from mdpkit.estimation.offline.behaviour import logger
from mdpkit.estimation.offline.guarded import Guarded
from mdpkit.estimation.offline.markov import check_markov
from mdpkit.estimation.offline.question import Episodes
from mdpkit.estimation.offline.result import LogEstimate
from mdpkit.experience.access import Access
from mdpkit.experience.logs.logs import Logs
from mdpkit.learning.method import LearningMethod, LearningTask
from mdpkit.learning.offline.result import LogRun
from mdpkit.learning.values import ValueTable
from mdpkit.model.policy import Policy

HOLDOUT = 0.2
_REFUTED = 0.01
_SHORT_STEP = 0.2  # near enough to the logging policy for importance weights to judge


class Trained(NamedTuple):
    policy: Policy
    table: ValueTable | None = None
    partway: Callable[[float], Policy] | None = None  # from the logging policy at 0 to `policy` at 1


@dataclass(frozen=True, kw_only=True)
class LogLearner(LearningMethod):
    """Learns from logs. The share `holdout` of the episodes is kept back to judge the result."""

    holdout: float = HOLDOUT

    access: ClassVar[tuple[Access, ...]] = ("logs",)

    def __post_init__(self) -> None:
        fraction(self.holdout, "holdout", HOLDOUT)

    @abstractmethod
    def train(self, episodes: Episodes, task: LearningTask) -> Trained: ...

    def from_logs(self, task: LearningTask) -> LogRun:
        return train_and_judge(self, self.train, task, self.holdout)


def train_and_judge(
    method: LearningMethod,
    train: Callable[[Episodes, LearningTask], Trained],
    task: LearningTask,
    holdout: float,
) -> LogRun:
    refuse_budget(task)
    training, held = _split(task.source, holdout, task.seed)
    episodes = Episodes(training, task.objective, task.seed, task.reward_range)
    trained = train(episodes, task)

    def task_for(logs: Logs, policy: Policy) -> EstimationTask:
        common = "objective", "seed", "behaviour", "confidence", "reward_range"
        return EstimationTask(source=logs, policy=policy, **{name: getattr(task, name) for name in common})

    # The held-out episodes alone may be too few to show that the state is not Markov.
    question, test = question_of(task_for(task.source, trained.policy)), None
    if not task.source.continuous:
        with suppress(LimitError):
            test = check_markov(question)
    refuted = test is not None and test.p_value < _REFUTED

    def judge(policy: Policy) -> LogEstimate:
        asked = question_of(held_task := task_for(held, policy))
        return result_of(Guarded(), held_task, asked, Guarded().answer(asked, test if refuted else None))

    estimate = judge(trained.policy)
    if partway := trained.partway:
        if refuted:
            episodes.note("The state is not Markov, so a change must prove itself on the held-out episodes.")
        if refuted and estimate.verdict != "better":
            trained = Trained(partway(_SHORT_STEP))
            estimate = judge(trained.policy)
        if estimate.verdict == "worse" or (refuted and estimate.verdict != "better"):
            episodes.note(
                "The held-out episodes do not bear the changes out. This is a copy of the logging policy."
            )
            if task.behaviour is None and logger(question).varies:
                episodes.note(
                    "The logging policy saw more than the state, so a copy may fall short of it: keep it."
                )
            trained = Trained(partway(0.0))
            estimate = judge(trained.policy)
    return LogRun(
        policy=trained.policy,
        table=trained.table,
        method=method,
        objective=task.objective,
        sense=training.sense,
        seed=task.seed,
        steps=training.steps,
        episodes=training.episodes,
        start_value=estimate.value,
        estimate=estimate,
        cautions=tuple(episodes.notes),
    )


def _split(logs: Logs, holdout: float, seed: int) -> tuple[Logs, Logs]:
    if logs.episodes < 2:
        raise ArgumentError(
            "The logs hold one episode, so none can be kept back to judge a policy. Split it into several, "
            "each marked as truncated."
        )
    # Ended and cut-off episodes are dealt out in proportion, so that neither part lacks a kind.
    order = np.random.default_rng([seed, 1]).permutation(logs.episodes)
    order = order[np.argsort(~logs.terminated[order], kind="stable")]
    count = min(max(round(holdout * logs.episodes), 1), logs.episodes - 1)
    held = np.zeros(logs.episodes, np.bool_)
    held[order[np.arange(count) * logs.episodes // count]] = True
    return logs.select(~held), logs.select(held)
