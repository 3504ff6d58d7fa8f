"""A policy's action values by repeated regression on linear features."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, gmres

from mdpkit._jit import Floats
from mdpkit.errors import ConvergenceError
from mdpkit.estimation.offline.fitted import Fitted
from mdpkit.estimation.offline.question import Question
from mdpkit.estimation.offline.reading import Reading, sampled
from mdpkit.estimation.offline.regression import Design, Regression
from mdpkit.estimation.offline.weighting import Control
from mdpkit.estimation.offline.weights import plain_gains
from mdpkit.experience.logs.tally import Tally, pooled
from mdpkit.model.dynamics import END

RIDGE = 0.01


class LinearValues:
    """Q is the span's guess plus a linear term, so that the guess stands wherever there are no data."""

    def __init__(self, question: Question, design: Design, tally: Tally, ridge: float) -> None:
        self.question, self.design, self.model = question, design, Fitted(question, tally)
        self.regression = Regression(design, self.model, ridge)
        self._tables = question.require_target("Fitted Q evaluation").tables
        self._dense = self._tables[0].toarray()
        self.weights: list[Floats] = []  # for each step up to the horizon, or else one
        if question.horizon:
            after = np.zeros(self.model.nodes)
            for step in reversed(range(question.horizon)):
                self.weights.append(self.regression.fit(self.model.backup(after) - self.model.guess[step]))
                after = self._values(self.weights[-1], step)[1]
            self.weights.reverse()
        else:
            shape = self.regression.fit(self.model.reward).shape
            self.weights.append(_fixed_point(self._refit, shape))

    def _refit(self, weights: Floats) -> Floats:
        return self.regression.fit(self.model.backup(self._values(weights, 0)[1]) - self.model.guess[0])

    def _policy(self, step: int) -> Floats:
        return self._dense if len(self._tables) == 1 else np.asarray(self._tables[step].toarray())

    def _values(self, weights: Floats, step: int) -> tuple[Floats, Floats]:
        """Of the pairs, and of the nodes."""
        excess, guess = self.design.predict(weights), self.model.guess[step]
        by_state = np.einsum("sa,sa->s", self._policy(step), excess)
        return guess + excess[self.regression.pairs], guess + np.append(by_state, 0.0)

    def by_step(self) -> Iterator[tuple[Floats, Floats, Floats]]:
        """The values of the pairs and of the nodes at each step, and of the nodes one step later."""
        pair, node = self._values(self.weights[0], 0)
        for step in range(1, len(self.weights)):
            later = self._values(self.weights[step], step)
            yield pair, node, later[1]
            pair, node = later
        yield pair, node, 0 * node if self.question.horizon else node

    def onward(self, after: Floats) -> Floats:
        """The value of where each move leads."""
        successor = self.question.logs.moves.successor
        return np.where(successor == END, 0.0, after[np.where(successor < 0, -1, successor)])

    def reading(self) -> Reading:
        """The value from the start, with its sampling error alone."""
        question, model, moves = self.question, self.model, self.question.logs.moves

        def leverage_of(arriving: Floats, step: int) -> Floats:
            return self.regression.leverage(arriving[:-1, None] * self._policy(step))

        def pushed(leverage: Floats) -> Floats:
            return np.asarray(model.discount * (model.transition.T @ (leverage * self.regression.count)))

        slope, offset, arriving = np.zeros(len(moves.pair)), np.zeros(len(moves.pair)), model.start
        if not question.horizon:
            arriving = _fixed_point(
                lambda visits: model.start + pushed(leverage_of(visits, 0)), arriving.shape
            )
        for step, (pair, _, after) in enumerate(self.by_step()):
            leverage = leverage_of(arriving, step)
            slope += leverage[moves.pair]
            offset += leverage[moves.pair] * (model.discount * self.onward(after) - pair[moves.pair])
            arriving = pushed(leverage)
        first, logs = self._values(self.weights[0], 0)[1][question.first_state], question.logs
        terms = (slope[logs.move] * logs.reward + offset[logs.move]) * question.counted
        influence = np.add.reduceat(terms, logs.start[:-1]) + first / len(first)
        return sampled(float(first.mean()), influence - influence.mean())


def _fixed_point(affine: Callable[[Floats], Floats], shape: tuple[int, ...]) -> Floats:
    constant = affine(np.zeros(shape))

    def residual(flat: Any) -> Any:
        size = np.linalg.norm(flat) / np.linalg.norm(constant) or 1.0  # keeps the difference below accurate
        return flat - size * (affine(flat.reshape(shape) / size) - constant).ravel()

    if not constant.any():
        return constant
    operator = LinearOperator((constant.size, constant.size), residual, dtype=np.float64)
    found, failed = gmres(operator, constant.ravel(), rtol=1e-7, restart=200, maxiter=10)
    if failed:
        raise ConvergenceError(
            "Fitted Q evaluation found no fixed point with these features. Use other features, a larger "
            "ridge, a smaller discount or a horizon."
        )
    return np.asarray(found).reshape(shape)


def linear_control(question: Question, design: Design, folds: int, ridge: float = RIDGE) -> Control:
    """Fitted values for each episode that come from the other episodes."""
    logs, tallies, fold = question.logs, question.tallies(folds), question.folds(folds)
    gain, (first, tail) = logs.reward.copy(), np.zeros((2, logs.episodes))
    step, row_fold = logs.step_numbers(), np.repeat(fold, logs.lengths)
    for held in range(folds):
        values = LinearValues(question, design, pooled(tallies[:held] + tallies[held + 1 :]), ridge)
        for at, (pair, node, after) in zip(range(question.lengths.max()), values.by_step(), strict=False):
            onward, own = values.onward(after), fold == held
            rows = np.flatnonzero((row_fold == held) & ((step == at) | (not question.horizon)))
            move = logs.move[rows]
            gain[rows] += question.discount * onward[move] - pair[logs.moves.pair[move]]
            if at == 0:
                first[own] = node[question.first_state[own]]
            cut = own & question.cut & ((question.lengths == at + 1) | (not question.horizon))
            tail[cut] = onward[logs.move[question.stop[cut] - 1]]
    return Control(plain_gains(gain, np.zeros(logs.episodes)), first, tail)
