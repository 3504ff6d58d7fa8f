"""Tests whether the past helps to predict a step's outcome once its state and action are known.

If the state is Markov it cannot. The outcome is the reward, alone and with the value of the next state. Each
is set against several clues from the episode's past. Both are measured from their means over earlier episodes
with the same state and action, so that under the hypothesis their products have mean zero.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr

from mdpkit._jit import Codes, Floats, Ints, jitable, kernel
from mdpkit.estimation.offline.cross_fit import table_control
from mdpkit.estimation.offline.model_error import modelled
from mdpkit.estimation.offline.question import Question
from mdpkit.estimation.offline.weighting import ratios
from mdpkit.estimation.offline.weights import Gains, Ratios, gain_at
from mdpkit.experience.logs.rows import UNKNOWN

CLUES = (
    "the logging policy's probability",
    "the step number",
    "the previous action",
    "the recent actions",
    "the previous state",
    "the previous reward",
    "the earlier rewards",
    "the earlier outcomes",
    "the earlier actions",
    "the first action",
    "the first state",
)
_WIDTH = len(CLUES) + 2  # the outcomes come last
_BLOCK = 200  # steps after which a long episode's own past joins the means
_WARM = 5  # rows behind a mean, for each row of a block that is measured from it
_FULL_CELL = 30
_FADING = 0.8
_OVERSPREAD = 1.2  # the rows of a block share the error of the means that they are measured from
_MOST_STEPS = 2_000_000


class MarkovTest(NamedTuple):
    p_value: float
    clue: str


class _Products(NamedTuple):
    """Sums over each pair's rows, of an outcome times a clue."""

    total: Floats  # [pairs, outcomes, clues]
    variance: Floats  # [pairs, outcomes, clues]
    rows: Floats  # [pairs]
    pairs: Ints  # those that are tested


def check_markov(question: Question) -> MarkovTest:
    followed = _followed(question)
    found = _products(question, followed)
    if not np.array_equal(followed, question.stop):  # the last rewards are known, if not where they led
        whole = _products(question, question.stop)
        found.total[:, 0], found.variance[:, 0] = whole.total[:, 0], whole.variance[:, 0]
        found = found._replace(rows=whole.rows)
    total, variance = (part.reshape(-1, 2 * len(CLUES)) for part in found[:2])

    leverage = modelled(question).leverage[found.pairs]
    contrast = leverage - leverage @ found.rows / max(found.rows.sum(), 1)
    p_values = [
        2 * ndtr(-abs(weight @ total) / np.sqrt(np.maximum(weight**2 @ variance, 1e-300)))
        for weight in (np.ones(len(total)), leverage, contrast)
    ]
    # The past may raise the outcome of one action and lower that of another.
    full = (variance > 0) & (found.rows >= _FULL_CELL)[:, None]
    scores = np.where(full, total**2 / np.maximum(variance, 1e-300), 0).sum(axis=0)
    p_values.append(chdtrc(np.maximum(full.sum(axis=0), 1), scores))
    least = np.min(p_values, axis=0)
    tests = max(len(p_values) * int(np.count_nonzero(variance.any(axis=0))), 1)
    return MarkovTest(min(float(least.min()) * tests, 1.0), CLUES[int(least.argmin()) % len(CLUES)])


def _followed(question: Question) -> Ints:
    """For each episode, up to where the logs show what its steps led to."""
    logs, stop = question.logs, question.stop.copy()
    stop[question.timed_out] -= 1
    blind = (logs.last_state == UNKNOWN) & (question.stop == logs.start[1:])
    if not blind.any():
        return stop
    # At the step where most were cut off, those that ended are no fair sample.
    usual = int(np.bincount(question.lengths[blind]).argmax())
    return np.asarray(np.minimum(stop - blind, logs.start[:-1] + usual - 1))


def _products(question: Question, stop: Ints) -> _Products:
    logs, gains = question.logs, table_control(question, 2).gains
    # A pair that is seen a few times only can show nothing, and large logs have many.
    times = np.bincount(logs.moves.pair, question.tally.count)
    tested = np.flatnonzero(times > _WARM)
    cell = np.full(len(times), len(tested), np.int32)
    cell[tested] = np.arange(len(tested))
    cells = len(tested) + 1
    sums, spread = np.zeros((cells, 2, len(CLUES), 2)), np.zeros((cells, _WIDTH + 1))
    mark = np.random.default_rng(0).standard_normal(len(logs.states))[logs.moves.pair_state]
    # After each pair's means come the number of rows behind them, and the number in the present block.
    means, block = np.zeros((2, cells, _WIDTH + 2)), np.empty((_BLOCK + 1, _WIDTH))
    pair = logs.moves.pair
    _correlate(ratios(question), stop, gains, cell[pair], mark[pair], means, block, sums, spread)
    rows = spread[:-1, _WIDTH]
    # Until a rare outcome has met a rare clue, the products understate their own spread.
    apart = spread[:-1, len(CLUES) : _WIDTH, None] * spread[:-1, None, : len(CLUES)]
    variance = np.maximum(sums[:-1, ..., 1], apart / np.maximum(rows, 1)[:, None, None])
    return _Products(sums[:-1, ..., 0], _OVERSPREAD * variance, rows, tested)


@kernel()
def _correlate(
    steps: Ratios,
    stop: Ints,
    gains: Gains,
    cell_of: Codes,
    mark: Floats,
    means: Floats,
    block: Floats,
    sums: Floats,
    spread: Floats,
) -> None:
    fold, reward = gains.fold, gains.reward
    clues, done, apart = _WIDTH - 2, 0, block[_BLOCK]
    for episode in range(len(stop)):
        first, mean = steps.start[episode], means[fold[episode]]
        last_favour = favours = last_mark = last_reward = rewards = outcomes = 0.0
        all_favours = first_favour = first_mark = 0.0
        for lo in range(first, stop[episode], _BLOCK):
            hi = min(lo + _BLOCK, stop[episode])
            for row in range(lo, hi):
                move, now = steps.move[row], block[row - lo]
                cell = cell_of[move]
                now[0], now[1], now[2], now[3] = (
                    steps.probability[row],
                    math.log(row - first + 1),
                    last_favour,
                    favours,
                )
                now[4], now[5], now[6], now[7] = last_mark, last_reward, rewards, outcomes
                now[8], now[9], now[10] = all_favours, first_favour, first_mark
                now[clues], now[clues + 1] = reward[row], gain_at(gains, episode, np.uint64(row), 0, move)
                mean[cell, _WIDTH + 1] += 1
                if mean[cell, _WIDTH] >= _WARM * mean[cell, _WIDTH + 1]:
                    spread[cell, _WIDTH] += 1
                    for column in range(_WIDTH):
                        apart[column] = _beyond_rounding(now[column], mean[cell, column])
                        spread[cell, column] += apart[column] ** 2
                    for outcome in range(2):
                        for clue in range(clues):
                            product = apart[clues + outcome] * apart[clue]
                            sums[cell, outcome, clue, 0] += product
                            sums[cell, outcome, clue, 1] += product * product
                chance = steps.chance[min(row - first, len(steps.chance) - 1), move]
                last_favour = (chance - steps.probability[row]) / (chance + steps.probability[row])
                favours, all_favours = _FADING * favours + last_favour, all_favours + last_favour
                if row == first:
                    first_favour, first_mark = last_favour, mark[move]
                last_mark, last_reward = mark[move], reward[row]
                rewards += (reward[row] - rewards) / (row - first + 1)
                outcomes += (now[clues + 1] - outcomes) / min(row - first + 1, 10)
            for row in range(lo, hi):
                cell = cell_of[steps.move[row]]
                mean[cell, _WIDTH], mean[cell, _WIDTH + 1] = mean[cell, _WIDTH] + 1, 0
                for column in range(_WIDTH):
                    mean[cell, column] += (block[row - lo, column] - mean[cell, column]) / mean[cell, _WIDTH]
        done += stop[episode] - first
        if done > _MOST_STEPS:
            return


@jitable()
def _beyond_rounding(value: float, mean: float) -> float:
    return value - mean if abs(value - mean) > 1e-9 * abs(mean) else 0.0
