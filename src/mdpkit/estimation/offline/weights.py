"""Products of probability ratios along episodes.

A weight is kept as its logarithm in two parts: a whole number of `_UNIT`s, and a factor near 1 for the rest.
That neither overflows nor vanishes in any number of steps, and costs no logarithm at each step.
"""

import math
from typing import NamedTuple

import numpy as np

from mdpkit._jit import Codes, Flags, Floats, Ints, jitable, kernel

_UNIT = 100.0
_LARGE, _SMALL = math.exp(_UNIT), math.exp(-_UNIT)
_FALLS = np.append(np.exp(-_UNIT * np.arange(5)), 0.0)
_NONE = -(2**40)  # the exponent of a sum of no weights
LOG_LIMIT = 300.0  # plain sums of weights are not to be trusted beyond it


class Ratios(NamedTuple):
    """Episodes, with the chance of each step under the target and under the logging policy."""

    start: Ints  # [episodes + 1]
    stop: Ints  # [episodes]
    move: Codes  # [steps]
    chance: Floats  # [steps of the target or 1, moves], or [1, steps] if `by_row`
    by_row: bool
    probability: Floats  # [steps]
    discount: float


class Terms(NamedTuple):
    """A term for each move, through a table that is small enough to stay in the processor's cache."""

    place: Codes  # [moves]
    table: Floats  # [folds, steps or 1, places]


class Gains(NamedTuple):
    """What is weighted: a step's reward, plus `onward` less `expected`, plus `closing` at the last step."""

    reward: Floats  # [steps]
    closing: Floats  # [episodes]
    fold: Codes  # [episodes], or empty if there are no terms
    onward: Terms
    expected: Terms


def plain_gains(reward: Floats, closing: Floats) -> Gains:
    none = Terms(np.zeros(0, np.int32), np.zeros((0, 0, 0)))
    return Gains(reward, closing, none.place, none, none)


class Limits(NamedTuple):
    """The least and the most that an episode can be worth from each step on."""

    low: Floats  # [longest + 1]
    high: Floats
    cut: Flags  # [episodes]


class Sums(NamedTuple):
    log_weight: Floats  # [episodes] after the last step
    total: Floats  # [episodes] Σ γᵗ·gain
    weighted: Floats  # [episodes] Σ γᵗ·weight·gain
    stake: Floats  # [episodes] the weight at a step drawn by the discount; its expectation is 1
    above_low: Floats  # [episodes] never negative, and its expectation is at most the value less `low`
    below_high: Floats  # [episodes] likewise
    exponent: Ints  # [longest] the unit of the next two
    step_weight: Floats  # [longest] Σ weight, over the episodes that reach the step
    step_gain: Floats  # [longest] Σ weight·gain


def weigh(ratios: Ratios, gains: Gains, limits: Limits) -> Sums:
    episodes, longest = len(ratios.stop), len(limits.low) - 1
    sums = Sums(*np.empty((6, episodes)), np.full(longest, _NONE), *np.zeros((2, longest)))  # type: ignore[call-arg]
    _weigh(ratios, gains, limits, sums)
    return sums


def normalise(ratios: Ratios, gains: Gains, sums: Sums) -> tuple[float, Floats, Floats, int]:
    """Σ γᵗ·(the weighted mean gain at step t), where a finished episode keeps its weight and gains nothing.

    Also returns each episode's influence on that, its last weight as a share of that step's total, and the
    number of steps at which any weight is left.
    """
    lengths, longest = ratios.stop - ratios.start[:-1], len(sums.exponent)
    finishing = np.full(longest + 1, -np.inf)
    np.maximum.at(finishing, lengths, sums.log_weight)
    base = np.where(finishing > -np.inf, finishing, 0.0)
    with np.errstate(divide="ignore"):
        finishing = base + np.log(np.bincount(lengths, np.exp(sums.log_weight - base[lengths]), longest + 1))
        finished = np.logaddexp.accumulate(finishing)
        log_total = np.logaddexp(np.log(sums.step_weight) + _UNIT * sums.exponent, finished[:-1])
    alive = int(np.count_nonzero(log_total > -np.inf))
    log_total[alive:] = 0.0
    scale = np.exp(_UNIT * sums.exponent - log_total)
    mean = sums.step_gain * scale
    worth = ratios.discount ** np.arange(longest) * mean
    influence = np.empty(len(lengths))
    _influence(ratios, gains, sums, scale, mean, influence)

    carried = np.zeros(longest + 1)
    _carry(worth, log_total, finished, carried)
    some = np.flatnonzero(sums.log_weight > -np.inf)
    influence[some] -= np.exp(sums.log_weight[some] - finished[lengths[some]]) * carried[lengths[some]]
    return float(worth.sum()), influence, np.exp(sums.log_weight - log_total[lengths - 1]), alive


@jitable()
def _ratio(ratios: Ratios, row: np.uint64, step: int) -> float:
    place = row if ratios.by_row else np.uint64(ratios.move[row])
    return float(ratios.chance[min(step, len(ratios.chance) - 1), place] / ratios.probability[row])


@jitable()
def _rescaled(factor: float, exponent: int) -> tuple[float, int]:
    units = round(math.log(factor) / _UNIT)
    return factor * math.exp(-_UNIT * units), exponent + units


@jitable()
def _term(terms: Terms, fold: int, step: int, move: int) -> float:
    row = min(step, terms.table.shape[1] - 1)
    return float(terms.table[np.uint32(fold), np.uint64(row), np.uint32(terms.place[np.uint32(move)])])


@jitable()
def gain_at(gains: Gains, episode: int, row: np.uint64, step: int, move: int) -> float:
    if not len(gains.fold):
        return float(gains.reward[row])
    fold = gains.fold[episode]
    return float(
        gains.reward[row] + _term(gains.onward, fold, step, move) - _term(gains.expected, fold, step, move)
    )


@kernel()
def _weigh(ratios: Ratios, gains: Gains, limits: Limits, sums: Sums) -> None:
    discount = ratios.discount
    for episode in range(len(ratios.stop)):
        first, length = ratios.start[episode], ratios.stop[episode] - ratios.start[episode]
        factor, exponent, size, worth = 1.0, 0, 1.0, 1.0
        total = weighted = stake = above_low = below_high = 0.0
        for step in range(length):
            row, at = np.uint64(first + step), np.uint64(step)
            gain, onward = gain_at(gains, episode, row, step, ratios.move[row]), discount
            if step == length - 1:
                gain += gains.closing[episode]
                onward = discount if limits.cut[episode] else 0.0
            total += worth * gain
            factor *= _ratio(ratios, row, step)
            if factor > 0:
                if not _SMALL < factor < _LARGE:
                    factor, exponent = _rescaled(factor, exponent)
                    size = math.exp(min(_UNIT * exponent, LOG_LIMIT)) if exponent > -4 else 0.0
                if exponent > sums.exponent[at]:
                    fall = _FALLS[min(exponent - sums.exponent[at], len(_FALLS) - 1)]
                    sums.step_weight[at] *= fall
                    sums.step_gain[at] *= fall
                    sums.exponent[at] = exponent
                share = factor * _FALLS[np.uint64(min(sums.exponent[at] - exponent, len(_FALLS) - 1))]
                sums.step_weight[at] += share
                sums.step_gain[at] += share * gain
                weight, reward = worth * size * factor, gains.reward[row]
                weighted += weight * gain
                stake += weight if step == length - 1 else weight * (1 - discount)
                above_low += weight * (reward + onward * limits.low[step + 1] - limits.low[at])
                below_high += weight * (limits.high[at] - reward - onward * limits.high[step + 1])
            worth = worth * discount if worth > 1e-80 else 0.0  # subnormal numbers are slow
        sums.log_weight[episode] = math.log(factor) + _UNIT * exponent if factor > 0 else -np.inf
        sums.total[episode], sums.weighted[episode], sums.stake[episode] = total, weighted, stake
        sums.above_low[episode], sums.below_high[episode] = above_low, below_high


@kernel()
def _influence(
    ratios: Ratios, gains: Gains, sums: Sums, scale: Floats, mean: Floats, influence: Floats
) -> None:
    for episode in range(len(ratios.stop)):
        first, length = ratios.start[episode], ratios.stop[episode] - ratios.start[episode]
        factor, exponent, worth, total = 1.0, 0, 1.0, 0.0
        for step in range(length):
            row, at = np.uint64(first + step), np.uint64(step)
            factor *= _ratio(ratios, row, step)
            if factor == 0 or worth < 1e-80:
                break
            if not _SMALL < factor < _LARGE:
                factor, exponent = _rescaled(factor, exponent)
            gain = gain_at(gains, episode, row, step, ratios.move[row])
            if step == length - 1:
                gain += gains.closing[episode]
            share = factor * _FALLS[np.uint64(min(sums.exponent[at] - exponent, len(_FALLS) - 1))]
            total += worth * share * scale[at] * (gain - mean[at])
            worth *= ratios.discount
        influence[episode] = total


@kernel()
def _carry(worth: Floats, log_total: Floats, finished: Floats, carried: Floats) -> None:
    """What the weight of all episodes finished by a step takes from the means of that step and later ones."""
    for step in range(len(worth) - 1, -1, -1):
        if finished[step] > -np.inf:
            carried[step] = worth[step] * math.exp(finished[step] - log_total[step])
            carried[step] += carried[step + 1] * math.exp(finished[step] - finished[step + 1])
