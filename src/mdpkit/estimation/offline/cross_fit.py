"""Fitted values for each episode that come from the other episodes."""

import numpy as np

from mdpkit.estimation.offline.fitted import Fitted
from mdpkit.estimation.offline.question import Question, remembered
from mdpkit.estimation.offline.weighting import Control
from mdpkit.estimation.offline.weights import Gains, Terms
from mdpkit.experience.logs.rows import UNKNOWN
from mdpkit.experience.logs.tally import pooled
from mdpkit.model.dynamics import END


@remembered
def table_control(question: Question, folds: int) -> Control:
    """The control that the fitted model gives."""
    logs, target, tallies = question.logs, question.require_target("DoublyRobust"), question.tallies(folds)
    moves, fold, longest = logs.moves, question.folds(folds), int(question.lengths.max())
    # After the nodes come the end, and then a place for each pair with a step that the logs cannot follow.
    blind = np.flatnonzero(moves.successor == UNKNOWN)
    nodes, pairs = len(logs.states) + 1, moves.pair[blind]
    place = np.where(moves.successor == END, np.int32(nodes), moves.successor)
    place[blind] = nodes + 1 + np.arange(len(blind))
    onward, expected, first = [], [], np.zeros(logs.episodes)
    for held in range(folds):
        model = Fitted(question, pooled(tallies[:held] + tallies[held + 1 :]))
        values = model.values(model.leaning(target.chance))
        after, going = values.after[:longest], (1 - model.ending[pairs]) * (model.count[pairs] > 0)
        usual = np.where(
            going > 1e-9, after @ model.transition[pairs].T / np.maximum(going, 1e-9), after[:, -1:]
        )
        onward.append(np.hstack([after, np.zeros((len(after), 1)), usual]))
        expected.append(model.leaned(values.pair)[:longest])
        first[fold == held] = values.state[0, question.first_state[fold == held]]
    table = np.array(onward)
    tail = table[fold, np.minimum(question.lengths, table.shape[1]) - 1, place[logs.move[question.stop - 1]]]
    terms = Terms(place, question.discount * table), Terms(moves.pair, np.array(expected))
    return Control(Gains(logs.reward, np.zeros(logs.episodes), fold, *terms), first, tail)
