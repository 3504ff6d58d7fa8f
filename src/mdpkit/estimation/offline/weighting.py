"""Readings by importance weights, and whether the weights can bear them."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdpkit._jit import Floats
from mdpkit.estimation.offline import weights
from mdpkit.estimation.offline.behaviour import probabilities, support_of
from mdpkit.estimation.offline.betting import least_mean
from mdpkit.estimation.offline.question import Question, remembered
from mdpkit.estimation.offline.reading import Interval, Reading, gap, mean_of, sampled
from mdpkit.estimation.offline.weights import Gains, Limits, Ratios, Sums

_ENOUGH = 100  # effective episodes


class Health(NamedTuple):
    mean_weight: float  # 1, if the logs hold every kind of episode that the target plays
    effective_episodes: float
    sound: bool  # whether the normal approximation can be trusted


class Control(NamedTuple):
    """Fitted values that take the noise out of weighted sums."""

    gains: Gains  # r + γV(s′) − Q(s, a)
    first: Floats  # [episodes] the value of the first state
    tail: Floats  # [episodes] the value that stands for the rest of a cut-off episode


@remembered
def ratios(question: Question) -> Ratios:
    logs, target = question.logs, question.target
    chance = (
        np.array(logs.target_probability, ndmin=2, copy=None)
        if target is None
        else target.chance.take(logs.moves.pair, 1)
    )
    return Ratios(
        logs.start,
        question.stop,
        logs.move,
        chance,
        target is None,
        probabilities(question),
        question.discount,
    )


@remembered
def _limits(question: Question) -> Limits:
    steps = np.arange(question.lengths.max() + 1)
    low, high = (
        np.nan_to_num(side(steps), posinf=0, neginf=0) for side in (question.span.low, question.span.high)
    )
    return Limits(low, high, question.cut)


@remembered
def no_control(question: Question) -> Control:
    tail = np.zeros(len(question.cut))
    tail[question.cut] = question.span.guess(question.lengths[question.cut])
    return Control(weights.plain_gains(question.logs.reward, question.discount * tail), 0 * tail, tail)


@remembered
def plain_sums(question: Question) -> Sums:
    return weights.weigh(ratios(question), no_control(question).gains, _limits(question))


@remembered
def health(question: Question) -> Health:
    """Of the weights at the steps that matter: with a discount, late steps matter little."""
    stake = plain_sums(question).stake
    return (
        _health(question, stake / stake.max(), math.log(stake.max()))
        if stake.any()
        else final_health(question)
    )


@remembered
def final_health(question: Question) -> Health:
    log_weight = plain_sums(question).log_weight
    top = float(log_weight.max())
    return _health(question, np.exp(log_weight - top), top) if top > -math.inf else Health(0.0, 0.0, False)


def _health(question: Question, relative: Floats, log_scale: float) -> Health:
    count, mean = len(relative), float(relative.mean())
    effective = float(relative.sum() ** 2 / (relative @ relative))
    mean_weight = mean * math.exp(min(log_scale, 700))
    noise = mean_weight * math.sqrt(max(1 / effective - 1 / count, 0))
    # A shortfall is the share of the target's episodes that the logs do not hold at all.
    whole = (
        -2 * noise - 1e-6 <= mean_weight - 1 <= 4 * noise + 1e-6 or abs(mean_weight - 1) < 0.02 / count**0.5
    )
    sound = whole and effective >= min(_ENOUGH, max(0.8 * count, 10)) and not _lacks_support(question)
    return Health(mean_weight, effective, sound)


@remembered
def _lacks_support(question: Question) -> bool:
    if question.target is None:
        return False
    if question.logs.continuous:
        return bool(question.target.never_logged())
    return bool(support_of(question, question.target.chance).unsupported.any())


@remembered
def betting_interval(question: Question) -> Interval:
    """An interval that needs only true probabilities, and rewards within the span."""
    sums, risk, (low, high) = plain_sums(question), (1 - question.level) / 2, question.span.whole()
    least = low + least_mean(sums.above_low, risk) if low > -math.inf else low
    most = high - least_mean(sums.below_high, risk) if high < math.inf else high
    if least <= most:
        return least, most
    if least - most > 1e-9 * (high - low):
        question.note("The weights contradict each other. Check the logged probabilities.")
    return low, high


def tail_bias(question: Question, weight: Floats, tail: Floats) -> Interval:
    """How far the true rest of the cut-off episodes can lie from `tail`."""
    cut, lengths = question.cut, question.lengths[question.cut]
    worth = weight[cut] * question.discount**lengths
    return gap(worth, tail[cut] - question.span.low(lengths)), gap(
        worth, question.span.high(lengths) - tail[cut]
    )


@remembered
def logged_mean(question: Question) -> Reading:
    """The logging policy's value, from its own episodes."""
    even = np.full(question.logs.episodes, 1 / question.logs.episodes)
    return mean_of(plain_sums(question).total, tail_bias(question, even, no_control(question).tail))


def by_episode(question: Question, *, weighted: bool) -> Reading:
    """Each return times its episode's whole weight."""
    sums, tail = plain_sums(question), no_control(question).tail
    top = float(sums.log_weight.max())
    if top == -math.inf:
        question.note(
            "No logged episode matches the policy throughout, so whole-episode weights say nothing."
        )
    if not weighted:
        weight = np.exp(np.minimum(sums.log_weight, weights.LOG_LIMIT))
        reading = mean_of(weight * sums.total, tail_bias(question, weight / len(weight), tail))
    elif top == -math.inf:
        reading = logged_mean(question)
    else:
        weight = np.exp(sums.log_weight - top)
        weight /= weight.sum()
        # Counting from one of the returns keeps equal returns exact.
        value = float(sums.total[0] + weight @ (sums.total - sums.total[0]))
        reading = sampled(value, weight * (sums.total - value), tail_bias(question, weight, tail))
    return _trusted(question, reading, final_health(question), weighted)


def by_step(question: Question, control: Control | None = None, *, weighted: bool) -> Reading:
    """Each step's reward, or its surprise to the control, times the weight up to that step."""
    sums = (
        plain_sums(question)
        if control is None
        else weights.weigh(ratios(question), control.gains, _limits(question))
    )
    gains, first, tail = control or no_control(question)
    if not weighted:
        last = np.exp(np.minimum(sums.log_weight, weights.LOG_LIMIT)) / len(first)
        return _trusted(
            question, mean_of(first + sums.weighted, tail_bias(question, last, tail)), health(question), False
        )
    value, influence, last, alive = weights.normalise(ratios(question), gains, sums)
    if control is None and alive < len(sums.exponent):
        question.note(
            f"No logged episode matches the policy beyond {alive:,} steps; later rewards are guessed."
        )
        value += question.discount**alive * float(question.span.guess(alive))
    start = float(first.mean())
    reading = sampled(
        start + value, influence + (first - start) / len(first), tail_bias(question, last, tail)
    )
    return _trusted(question, reading, health(question), True)


def _trusted(question: Question, reading: Reading, weights_health: Health, weighted: bool) -> Reading:
    low, high = question.span.whole()
    if weighted and not low <= reading.value <= high:
        held = min(max(reading.value, low), high)
        if abs(held - reading.value) > 1e-9 * abs(held):
            question.note(
                f"A weighted estimate of {reading.value:.4g} is no possible return; it stands at {held:.4g}."
            )
        reading = replace(reading, value=held)
    if not weighted and plain_sums(question).log_weight.max() > weights.LOG_LIMIT:
        question.note(
            f"Weights above e^{weights.LOG_LIMIT:g} were lowered to that. Check the logged probabilities."
        )
    if weights_health.sound:
        return replace(reading, grain=1 / weights_health.effective_episodes)
    return replace(reading, sure=betting_interval(question))


def basis_of(reading: Reading) -> str:
    if reading.sure:
        return "the action probabilities alone: the weights are too thin for more than a betting interval"
    return "importance weights, which hold if the action probabilities are true"
