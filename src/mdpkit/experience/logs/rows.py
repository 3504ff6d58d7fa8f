"""Logged episodes as numbers: the arrays that kernels read."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdpkit._jit import Codes, Floats, Ints, kernel
from mdpkit.files.distinct import rank_integers
from mdpkit.model.description import Sense
from mdpkit.model.dynamics import END
from mdpkit.model.labels import Labels

UNKNOWN = -2  # the successor where an episode was cut off and the logs do not say in which state


@dataclass(frozen=True, kw_only=True)
class Rows:
    """What every source of logs hands over: checked episodes of at least one step, laid end to end."""

    states: Labels
    actions: Labels
    start: Ints  # [episodes + 1]
    state: Codes  # [steps]
    action: Codes  # [steps]
    reward: Floats  # [steps] in the user's units
    last_state: Codes  # [episodes] where each was cut off, or UNKNOWN; END if it ended
    probability: Floats | None = None  # [steps]
    target_probability: Floats | None = None  # [steps]
    sense: Sense = "reward"
    episode_labels: Labels | None = None


class Moves(NamedTuple):
    """The distinct triples of state, action and successor, sorted, and the pairs among them."""

    pair: Codes  # [moves]
    successor: Codes  # [moves] a state, END or UNKNOWN
    pair_state: Codes  # [pairs]
    pair_action: Codes  # [pairs]


def number_moves(rows: Rows) -> tuple[Moves, Codes]:
    """The distinct moves, and the one that each step made."""
    pair, pairs = rank_integers(rows.state * np.int64(len(rows.actions)) + rows.action)
    successor = np.roll(rows.state, -1)
    successor[rows.start[1:] - 1] = rows.last_state
    width = np.int64(len(rows.states) - UNKNOWN)
    move, moves = rank_integers(pair * width + (successor - UNKNOWN))
    parts = moves // width, moves % width + UNKNOWN, *np.divmod(pairs, len(rows.actions))
    return Moves(*(part.astype(np.int32) for part in parts)), move


class Extremes(NamedTuple):
    """The least and greatest reward, of the steps that ended an episode and of the others."""

    final: tuple[float, float]  # (inf, -inf) if there is no such step
    onward: tuple[float, float]

    @property
    def overall(self) -> tuple[float, float]:
        return min(self.final[0], self.onward[0]), max(self.final[1], self.onward[1])


@kernel()
def onward_extremes(start: Ints, last_state: Codes, reward: Floats) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for episode in range(len(last_state)):
        for row in range(start[episode], start[episode + 1] - (last_state[episode] == END)):
            low, high = min(low, reward[row]), max(high, reward[row])
    return low, high
