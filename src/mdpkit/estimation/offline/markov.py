"""Tests whether the past helps to predict a step's outcome once its state and action are known.

If the state is Markov it cannot. The outcome is the reward, alone and with the value of the next state. Each
is set against several clues from the episode's past. Both are measured from their means over earlier episodes
with the same state and action, so that under the hypothesis their products have mean zero.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr

from mdpkit._jit import Floats, Ints, jitable, kernel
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
    "the earlier actions",
    "the previous state",
    "the previous reward",
    "the earlier rewards",
    "the earlier outcomes",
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


def check_markov(question: Question) -> MarkovTest:
    logs, gains = question.logs, table_control(question, 2).gains
    moves, pairs = logs.moves, len(logs.moves.pair_state)
    stop = question.stop.copy()
    stop[question.timed_out] -= 1
    blind = (logs.last_state == UNKNOWN) & (question.stop == logs.start[1:])
    if (
        blind.any()
    ):  # where steps are missing because they did not end the episode, the rest are no fair sample
        stop = np.minimum(stop - blind, logs.start[:-1] + np.bincount(question.lengths[blind]).argmax() - 1)
    sums, spread = np.zeros((pairs, 2, len(CLUES), 2)), np.zeros((pairs, _WIDTH + 1))
    mark = np.random.default_rng(0).standard_normal(len(logs.states))[moves.pair_state]
    # After each pair's means come the number of rows behind them, and the number in the present block.
    means, block = np.zeros((2, pairs, _WIDTH + 2)), np.empty((_BLOCK + 1, _WIDTH))
    _correlate(ratios(question), stop, gains, mark, means, block, sums, spread)
    products, squares = sums[..., 0].reshape(pairs, -1) / _OVERSPREAD**0.5, sums[..., 1].reshape(pairs, -1)
    seen = spread[:, _WIDTH]
    # Until a rare outcome has met a rare clue, the products understate their own spread.
    apart = spread[:, len(CLUES) : _WIDTH, None] * spread[:, None, : len(CLUES)]
    safe = np.maximum(squares, apart.reshape(pairs, -1) / np.maximum(seen, 1)[:, None])

    leverage = modelled(question).leverage
    contrast = leverage - leverage @ seen / max(seen.sum(), 1)
    p_values = [
        2 * ndtr(-abs(weight @ products) / np.sqrt(np.maximum(weight**2 @ safe, 1e-300)))
        for weight in (np.ones(pairs), leverage, contrast)
    ]
    # The past may raise the outcome of one action and lower that of another.
    full = (squares > 0) & (seen >= _FULL_CELL)[:, None]
    scores = np.where(full, products**2 / np.maximum(safe, 1e-300), 0).sum(axis=0)
    p_values.append(chdtrc(np.maximum(full.sum(axis=0), 1), scores))
    least = np.min(p_values, axis=0)
    tests = max(len(p_values) * int(np.count_nonzero(squares.any(axis=0))), 1)
    return MarkovTest(min(float(least.min()) * tests, 1.0), CLUES[int(least.argmin()) % len(CLUES)])


@kernel()
def _correlate(
    steps: Ratios,
    stop: Ints,
    gains: Gains,
    mark: Floats,
    means: Floats,
    block: Floats,
    sums: Floats,
    spread: Floats,
) -> None:
    fold, pair, reward = gains.fold, gains.expected.place, gains.reward
    clues, done, apart = _WIDTH - 2, 0, block[_BLOCK]
    for episode in range(len(stop)):
        first, mean = steps.start[episode], means[fold[episode]]
        last_favour = favours = last_mark = last_reward = rewards = outcomes = 0.0
        for lo in range(first, stop[episode], _BLOCK):
            hi = min(lo + _BLOCK, stop[episode])
            for row in range(lo, hi):
                move, now = steps.move[row], block[row - lo]
                cell = pair[move]
                now[0], now[1], now[2], now[3] = (
                    steps.probability[row],
                    math.log(row - first + 1),
                    last_favour,
                    favours,
                )
                now[4], now[5], now[6], now[7] = last_mark, last_reward, rewards, outcomes
                now[8], now[9] = reward[row], gain_at(gains, episode, np.uint64(row), 0, move)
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
                favours = _FADING * favours + last_favour
                last_mark, last_reward = mark[cell], reward[row]
                rewards += (reward[row] - rewards) / (row - first + 1)
                outcomes += (now[9] - outcomes) / min(row - first + 1, 10)
            for row in range(lo, hi):
                cell = pair[steps.move[row]]
                mean[cell, _WIDTH], mean[cell, _WIDTH + 1] = mean[cell, _WIDTH] + 1, 0
                for column in range(_WIDTH):
                    mean[cell, column] += (block[row - lo, column] - mean[cell, column]) / mean[cell, _WIDTH]
        done += stop[episode] - first
        if done > _MOST_STEPS:
            return


@jitable()
def _beyond_rounding(value: float, mean: float) -> float:
    return value - mean if abs(value - mean) > 1e-9 * abs(mean) else 0.0
