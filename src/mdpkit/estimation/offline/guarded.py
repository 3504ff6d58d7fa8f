"""The default for logs: the sharpest estimator whose assumptions survive a check."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from mdpkit.errors import ConvergenceError, LimitError
from mdpkit.estimation.offline.answer import Answer, LogMethod
from mdpkit.estimation.offline.behaviour import logger
from mdpkit.estimation.offline.doubly_robust import DoublyRobust
from mdpkit.estimation.offline.markov import MarkovTest, check_markov
from mdpkit.estimation.offline.model_answer import model_answer
from mdpkit.estimation.offline.question import Question
from mdpkit.estimation.offline.reading import Interval, Reading, hull, sampled
from mdpkit.estimation.offline.weighting import (
    basis_of,
    betting_interval,
    by_episode,
    by_step,
    health,
    plain_sums,
)

_FALSE_ALARM = 0.02  # for the Markov test
_SUSPICION = 0.25
_BEYOND_DOUBT = 1e-6
_SOME_EPISODES = 20
_FEWEST_STEPS = 30
_DISAGREEMENT = 0.995  # the confidence at which two estimators must differ
_CUSHION = 0.5  # of the model's sampling error, for a dependence on the past too faint to detect
_WEIGHTS_CUSHION = 0.15
_HANDICAP = 1.3
_WEIGHTED, _STEPWISE = "weighted importance sampling", "weighted per-decision"
_ROBUST, _MODEL, _LINEAR = "weighted doubly robust", "fitted model", "fitted Q evaluation"


@dataclass(frozen=True, kw_only=True)
class Guarded(LogMethod):
    """The fitted model, checked against importance weights and by a test that the state is Markov.

    If a check fails, or no table can be fitted, the interval is one that needs only true probabilities.
    """

    def answer(self, question: Question, test: MarkovTest | None = None) -> Answer:
        """`test` stands in for the question's own, where larger logs of the same world have been tested."""
        others = {
            "importance sampling": by_episode(question, weighted=False),
            "per-decision": by_step(question, weighted=False),
            _WEIGHTED: by_episode(question, weighted=True),
            _STEPWISE: by_step(question, weighted=True),
        }
        if question.target is not None:
            with suppress(ConvergenceError, LimitError):
                control = DoublyRobust().control(question)
                others["doubly robust"] = by_step(question, control, weighted=False)
                others[_ROBUST] = by_step(question, control, weighted=True)
        tabular = _ROBUST in others and not question.logs.continuous
        answer = _from_table(question, others, test) if tabular else _from_weights(question, others)
        if np.abs(plain_sums(question).log_weight).max() < 1e-9:
            answer = _on_policy(question, answer, others[_WEIGHTED])
        return replace(answer, health=health(question), others=others)


def _width(question: Question, reading: Reading) -> float:
    low, high = reading.interval(question.level)
    return high - low


def _reaching(question: Question, reading: Reading, interval: Interval) -> Reading:
    """The reading, widened to hold the interval."""
    own = reading.interval(question.level)
    low, high = hull(own, interval)
    if reading.sure or np.isinf(own).any():
        return replace(reading, sure=(low, high))
    return replace(reading, bias=(reading.bias[0] + own[0] - low, reading.bias[1] + high - own[1]))


def _on_policy(question: Question, answer: Answer, mean: Reading) -> Answer:
    """The logging policy's own returns speak for themselves, unless their tails are missing."""
    if mean.sure is None and sum(mean.bias) <= 0.1 * _width(question, mean):
        return replace(
            answer, reading=mean, logged=None, basis="the logged returns, which are the policy's own"
        )
    return replace(answer, logged=answer.reading)


def _by_weights(question: Question, others: dict[str, Reading]) -> Reading:
    """The doubly robust reading, unless poor fitted values make it clearly the wider.

    Whole-episode weights are the steadier if the reward comes at the end, and the others if it is spread.
    """
    handicaps = {_ROBUST: 1.0, _STEPWISE: _HANDICAP, _WEIGHTED: _HANDICAP}
    rivals = [name for name in handicaps if name in others]
    sound = [name for name in rivals if others[name].sure is None]
    best = min(sound, key=lambda name: handicaps[name] * _width(question, others[name]), default=rivals[0])
    return _cushioned(question, others[best])


def _from_weights(question: Question, others: dict[str, Reading]) -> Answer:
    reading = _by_weights(question, others)
    if _ROBUST in others:
        from mdpkit.estimation.offline.fitted_q_evaluation import FittedQEvaluation

        with suppress(ConvergenceError):
            others[_LINEAR] = linear = FittedQEvaluation().answer(question).reading
            if reading.sure and reading.sure[0] <= linear.value <= reading.sure[1]:
                reading = replace(reading, value=linear.value)
    return Answer(reading=reading, basis=basis_of(reading))


def _from_table(question: Question, others: dict[str, Reading], test: MarkovTest | None) -> Answer:
    answer, test = model_answer(question), test or check_markov(question)
    model, robust = answer.reading, _by_weights(question, others)
    suspect = test.p_value < _SUSPICION or logger(question).varies
    cushioned = _stretched(question, model, _CUSHION * (3 if suspect else 1), robust.interval(question.level))
    others[_MODEL], answer = model, replace(answer, markov_p_value=test.p_value)
    on_weights = replace(answer, reading=robust, logged=None, basis=basis_of(robust))
    if test.p_value < _FALSE_ALARM:
        question.note(
            f"The state is not Markov: outcomes also depend on {test.clue} (p = {test.p_value:.1g}). "
            "The interval does not rely on the fitted model."
        )
        if robust.sure is None and question.logs.probability is not None:
            return on_weights
    elif question.logs.steps < _FEWEST_STEPS:
        question.note("The logs are too short to show how far the fitted model can be trusted.")
    elif _disagree(question, model, others[_ROBUST]):
        question.note("The fitted model and the importance weights disagree, so the interval holds both.")
    elif robust.sure is None and (
        logger(question).varies or _width(question, robust) < _width(question, cushioned)
    ):
        # Probabilities that vary within a state show that the logging policy saw more than the state.
        return on_weights
    else:
        return replace(answer, reading=cushioned)
    refuted = test.p_value < _BEYOND_DOUBT and health(question).effective_episodes >= _SOME_EPISODES
    reading, other = (robust, model) if refuted or robust.sure is None else (model, robust)
    return replace(on_weights, reading=_reaching(question, reading, other.interval(question.level)))


def _disagree(question: Question, model: Reading, robust: Reading) -> bool:
    low, high = model.interval(question.level)
    if robust.sure:
        return high < robust.sure[0] or low > robust.sure[1]
    apart = sampled(robust.value - model.value, robust.influence - model.influence, model.bias[::-1])
    low, high = apart.interval(_DISAGREEMENT)
    slack = 0.5 * model.variance**0.5 + 1e-9 * abs(model.value)  # they may be all but the same sum
    return bool(low > slack or high < -slack)


def _stretched(question: Question, reading: Reading, most: float, towards: Interval) -> Reading:
    """Stretch the sampling error by up to `most`, but not past an interval that assumes less."""
    (low, high), reach = reading.interval(question.level), reading.reach(question.level)
    if reading.sure or not 0 < min(reach) <= max(reach) < np.inf:
        return reading
    rooms = low - towards[0] if low > towards[0] else 0.0, towards[1] - high if high < towards[1] else 0.0
    # An allowance for bias serves as cushion too: the two are seldom both needed in full.
    wanted = np.maximum(most - np.array(reading.bias) / reach, 0)
    below, above = 1 + np.minimum(np.array(rooms) / reach, wanted)
    return replace(reading, stretch=(float(below), float(above)))


def _cushioned(question: Question, reading: Reading) -> Reading:
    """Weights have a heavy tail, which a sample shows the less of, the smaller its effective size."""
    most = _WEIGHTS_CUSHION + min(_CUSHION, 25 / max(health(question).effective_episodes, 1))
    share = health(question).effective_episodes / question.logs.episodes
    return _stretched(question, reading, most + _CUSHION * (1 - share) ** 4, betting_interval(question))
