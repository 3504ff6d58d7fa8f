"""What is known of the logging policy: its probabilities, and the actions that it leaves out."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit._jit import Codes, Floats, kernel
from mdpkit.errors import PolicyError
from mdpkit.estimation.offline.question import Question, remembered
from mdpkit.experience.logs.logs import Logs

FEWEST_EXAMPLES = 4  # of rare actions, to judge unseen ones by
_ROUNDING = 1e-9
_STEADY = 0.02  # the relative spread that rounding may give the logged probabilities of one pair
_FARTHEST = 50  # times the logging policy's chance, beyond which an unseen action counts as unsupported


class Logger(NamedTuple):
    chance: Floats  # [pairs]
    spare: Floats  # [states] the chance of the actions never seen there
    exact: bool  # the chances are the logged probabilities, rather than frequencies
    varies: bool  # the logged probability is not a function of the state and the action


class Support(NamedTuple):
    """The target's chance of actions that were never seen in a state, shaped [steps or 1, states]."""

    unseen: Floats
    unsupported: Floats  # where the logging policy all but never takes them


def logger_of(logs: Logs) -> Logger:
    moves, states = logs.moves, len(logs.states)
    sums = np.zeros((len(moves.pair_state), 3))
    _moments(
        logs.move, moves.pair, np.ones(logs.steps) if logs.probability is None else logs.probability, sums
    )
    count, mean, square = sums[:, 0], sums[:, 1] / sums[:, 0], sums[:, 2] / sums[:, 0]
    visits, total = (np.bincount(moves.pair_state, part, states) for part in (count, mean))
    varies = logs.probability is not None and bool(
        (square > (1 + _STEADY**2) * mean**2).any() or total.max() > 1.1
    )
    # Good and Turing: what was never seen is about as likely as what was seen once.
    spare = (np.bincount(moves.pair_state, count == 1, states) + 1) / (visits + 1)
    if logs.probability is None or varies:
        return Logger(count / visits[moves.pair_state], np.minimum(spare, 1), False, varies)
    # A remainder far below any logged probability is rounding, and no room for another action.
    return Logger(
        mean, np.where(1 - total < mean.min() / 4, 0.0, np.minimum(1 - total, 5 * spare)), True, False
    )


@kernel()
def _moments(move: Codes, pair: Codes, probability: Floats, sums: Floats) -> None:
    for row in range(len(move)):
        place = pair[move[row]]
        sums[place, 0] += 1.0
        sums[place, 1] += probability[row]
        sums[place, 2] += probability[row] ** 2


@remembered
def logger(question: Question) -> Logger:
    return logger_of(question.logs)


@remembered
def probabilities(question: Question) -> Floats:
    """The logging policy's chance of each logged action."""
    logs, given = question.logs, question.behaviour
    if logs.probability is not None:
        return logs.probability
    if given is not None:
        chance = given.chance[
            np.minimum(logs.step_numbers(), len(given.chance) - 1), logs.moves.pair[logs.move]
        ]
        refuse_impossible(logs, logs.moves.pair[logs.move[chance == 0]])
        return chance
    how = "by logistic regression on the state" if logs.continuous else "as frequencies in each state"
    question.note(
        f"The logs give no action probabilities, so they were estimated {how}. "
        "That holds only if the logging policy saw nothing but the logged state."
    )
    if logs.continuous:
        from mdpkit.estimation.offline.propensity import fitted_probabilities

        return fitted_probabilities(logs)
    return logger(question).chance[logs.moves.pair][logs.move]


def refuse_impossible(logs: Logs, pairs: NDArray[Any]) -> None:
    """For the logged pairs to which the user's `behaviour` gives no chance."""
    for pair in pairs[:1]:
        raise PolicyError(
            f"The logs take action {logs.actions[logs.moves.pair_action[pair]]!r} in state "
            f"{logs.states[logs.moves.pair_state[pair]]!r}, to which behaviour gives no chance."
        )


def support_of(question: Question, seen_chance: Floats) -> Support:
    """`seen_chance` is the target's for each pair, but 0 for pairs that count as unseen."""
    logs, silent = question.logs, question.require_target("This method").silent
    unseen = 1 - np.array([np.bincount(logs.moves.pair_state, row, len(logs.states)) for row in seen_chance])
    acted = np.bincount(logs.moves.pair_state, minlength=len(logs.states)) > 0
    unseen[(unseen < _ROUNDING) | silent | ~acted] = 0.0
    if not unseen.any():
        return Support(unseen, unseen)
    known = logger(question)
    # An action is only unlucky to be unseen if some that are about as rare were seen.
    rarest = np.sort((seen_chance / known.chance).max(axis=0))[-FEWEST_EXAMPLES:][0]
    farthest = max(_FARTHEST, (10 if known.exact else 3) * rarest)
    return Support(unseen, np.where(unseen > farthest * known.spare, unseen, 0.0))
