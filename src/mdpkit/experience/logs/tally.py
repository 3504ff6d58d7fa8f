"""Counts what followed each state and action, and makes a model of the counts."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mdpkit._jit import Codes, Floats, Ints, kernel, offsets_of
from mdpkit.errors import ArgumentError
from mdpkit.experience.logs.rows import Moves
from mdpkit.model.description import Description
from mdpkit.model.dynamics import END
from mdpkit.model.labels import Labels
from mdpkit.model.mdp import MDP

if TYPE_CHECKING:
    from mdpkit.experience.logs.logs import Logs


class Tally(NamedTuple):
    """Sums by move. Rewards are counted from `origin`, so that a large one costs no digits of the spread."""

    count: Floats  # type: ignore[assignment]  # [moves]
    total: Floats  # [moves]
    squares: Floats  # [moves]
    timed_out: Floats  # [moves] how many were ended by a clock, which says nothing of where they led
    origin: float


def tally_folds(logs: "Logs", stop: Ints, fold: Codes, folds: int, timed_out: Ints) -> list[Tally]:
    """A tally for each fold of episodes, up to each one's `stop`. `timed_out` lists episodes."""
    sums, origin = np.zeros((folds, len(logs.moves.pair), 4)), float(logs.reward[0])
    _tally(logs.start, stop, fold, logs.move, logs.reward, origin, sums)
    np.add.at(sums[..., 3], (fold[timed_out], logs.move[stop[timed_out] - 1]), 1)
    return [Tally(part[:, 0], part[:, 1], part[:, 2], part[:, 3], origin) for part in sums]


def tally(logs: "Logs") -> Tally:
    return tally_folds(logs, logs.start[1:], np.zeros(logs.episodes, np.int32), 1, np.zeros(0, np.int64))[0]


def pooled(tallies: list[Tally]) -> Tally:
    count, total, squares, timed_out = (np.array([part[k] for part in tallies]).sum(axis=0) for k in range(4))
    return Tally(count, total, squares, timed_out, tallies[0].origin)


@kernel()
def _tally(
    start: Ints, stop: Ints, fold: Codes, move: Codes, reward: Floats, origin: float, sums: Floats
) -> None:
    for episode in range(len(stop)):
        part = sums[fold[episode]]
        for row in range(np.uint64(start[episode]), np.uint64(stop[episode])):
            made, paid = np.uint32(move[row]), reward[row] - origin
            part[made, 0] += 1.0
            part[made, 1] += paid
            part[made, 2] += paid * paid


def move_chances(moves: Moves, count: Floats, usable: Floats) -> Floats:
    """Each move's chance given its pair.

    `usable` is `count` without the moves whose successor is not known. Those still show that the episode went
    on, so their share goes to the pair's other successors. With none of those, the chances sum to under 1.
    """
    pairs, ends = len(moves.pair_state), moves.successor == END
    tried, ended, placed = (
        np.bincount(moves.pair, weight, pairs) for weight in (count, count * ends, usable * ~ends)
    )
    scale = np.where(ends, 1.0, ((tried - ended) / np.maximum(placed, 1))[moves.pair])
    return np.asarray(usable * scale / np.maximum(tried, 1)[moves.pair])


def fit_model(logs: "Logs") -> MDP:
    if logs.continuous:
        raise ArgumentError("These logs have continuous states, which make no table. Put the states in bins.")
    moves, counted = logs.moves, tally(logs)
    source, usable = moves.pair_state[moves.pair], counted.count
    # Where a cut-off episode stopped may be a state in which nothing was ever done, and so on backwards.
    while True:
        acted = np.bincount(source, usable, len(logs.states)) > 0
        kept = usable * np.append(acted, (False, True))[moves.successor]
        if np.array_equal(kept, usable):
            break
        usable = kept
    first = np.bincount(logs.state_at(logs.start[:-1]), minlength=len(acted))[acted]
    if not first.any():
        raise ArgumentError(
            "Every episode is cut off in a state where the logs show no action, so no model follows. "
            "If the episodes did end there, read the logs with ending='terminated'."
        )
    used, place = np.flatnonzero(usable), np.append(np.cumsum(acted) - 1, END).astype(np.int32)
    pairs, outcomes = np.unique(moves.pair[used], return_counts=True)
    states = logs.states
    if not acted.all():
        states = Labels([states[state] for state in np.flatnonzero(acted)])
        states.component_names = logs.states.component_names
    description = Description(
        states=states,
        actions=logs.actions,
        pair_state=place[moves.pair_state[pairs]],
        pair_action=moves.pair_action[pairs],
        offsets=offsets_of(outcomes),
        successor=place[moves.successor[used]],
        probability=move_chances(moves, counted.count, usable)[used],
        outcome_reward=counted.origin + counted.total[used] / counted.count[used],
        ends=moves.successor[used] == END,
        options={"start_distribution": first, "sense": logs.sense, "normalise": True},
    )
    return MDP(description)
