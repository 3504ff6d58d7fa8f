"""Fitted values for each episode that come from the other episodes."""

import numpy as np

from mdpkit._jit import Floats
from mdpkit.estimation.offline.fitted import Fitted
from mdpkit.estimation.offline.question import Question, remembered
from mdpkit.estimation.offline.weighting import Control
from mdpkit.estimation.offline.weights import Gains
from mdpkit.experience.logs.rows import UNKNOWN
from mdpkit.experience.logs.tally import pooled
from mdpkit.model.dynamics import END


@remembered
def table_control(question: Question, folds: int) -> Control:
    """The control that the fitted model gives."""
    logs, target, tallies = question.logs, question.require_target("DoublyRobust"), question.tallies(folds)
    moves, fold, longest = logs.moves, question.folds(folds), int(question.lengths.max())
    node = np.where(moves.successor == UNKNOWN, len(logs.states), moves.successor)
    by_move: list[Floats] = []
    first, tail = np.zeros((2, logs.episodes))
    for held in range(folds):
        model = Fitted(question, pooled(tallies[:held] + tallies[held + 1 :]))
        values = model.values(model.leaning(target.chance))
        onward = np.where(moves.successor == END, 0.0, values.after[:longest].take(node, axis=1))
        # Where the logs do not say where a step led, take the mean of where its pair goes on to.
        blind = np.flatnonzero(
            (moves.successor == UNKNOWN) & ((model.count > 0) & (model.ending < 1))[moves.pair]
        )
        for row, after in zip(onward if len(blind) else (), values.after, strict=False):
            row[blind] = (model.transition @ after)[moves.pair[blind]] / (1 - model.ending[moves.pair[blind]])
        by_move.append(question.discount * onward - model.leaned(values.pair)[:longest].take(moves.pair, 1))
        own = np.flatnonzero(fold == held)
        first[own] = values.state[0, question.first_state[own]]
        cut = own[question.cut[own]]
        tail[cut] = onward[
            np.minimum(question.lengths[cut], len(onward)) - 1, logs.move[question.stop[cut] - 1]
        ]
    return Control(Gains(logs.reward, fold, np.array(by_move), np.zeros(logs.episodes)), first, tail)
