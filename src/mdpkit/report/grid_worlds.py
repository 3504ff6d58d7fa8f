"""Recognises a grid world by its actions, and reads from the model what its map should show."""

import numpy as np

from mdpkit._jit import Codes, Ints, spread
from mdpkit.model.mdp import MDP
from mdpkit.report.text import numbers

_COMPASSES = (("up", "right", "down", "left"), ("north", "east", "south", "west"), ("n", "e", "s", "w"))
_SAMPLED_STATES = 2000
_MOST_STATES_WITH_PRIZES = 400  # past this, no number fits in a cell


def compass(mdp: MDP, row: Codes, column: Codes) -> tuple[Ints, bool, tuple[int, int]] | None:
    """Where actions are directions: their arrows, and the swap and signs that put "up" on top."""
    names = [str(action).lower() for action in mdp.actions[:12]]
    words = next((words for words in _COMPASSES if set(words) <= set(names)), None)
    if words is None or mdp.part is not None or len(mdp.actions) > len(names):
        return None
    arrows = np.zeros((len(names), 2), np.int64)
    arrows[[names.index(word) for word in words]] = (-1, 0), (0, 1), (1, 0), (0, -1)

    dynamics = mdp.dynamics
    states = np.arange(0, len(mdp.states), len(mdp.states) // _SAMPLED_STATES + 1)
    pairs, pair_offsets = spread(dynamics.first_pair[states], dynamics.first_pair[states + 1])
    rows = dynamics.row[pairs]
    entries, offsets = spread(dynamics.row_start[rows], dynamics.row_start[rows + 1])
    source = states.repeat(np.diff(pair_offsets)).repeat(np.diff(offsets))
    moved = np.stack([part[dynamics.successor[entries]] - part[source] for part in (row, column)])
    weight = dynamics.probability[entries] * (abs(moved).sum(axis=0) == 1)
    agreement = (moved * weight) @ arrows[mdp.pair_action[pairs].repeat(np.diff(offsets))]
    swapped = bool(abs(agreement[::-1]).trace() > abs(agreement).trace())
    down, right = np.sign((agreement[::-1] if swapped else agreement).diagonal()).astype(int).tolist()
    return (arrows, swapped, (down, right)) if down and right else None


def exit_prizes(mdp: MDP) -> dict[int, str]:
    """What moving into each terminal state pays. All are worth 0, so nothing else tells a goal from a pit."""
    if (
        mdp.part is not None
        or len(mdp.states) > _MOST_STATES_WITH_PRIZES
        or np.count_nonzero(mdp.is_terminal) < 2
    ):
        return {}
    outcomes = mdp.outcomes
    arriving = np.repeat(mdp.pair_action >= 0, np.diff(outcomes.start))
    paid = {
        state: amounts.pop()
        for state in np.flatnonzero(mdp.is_terminal).tolist()
        if len(amounts := set(outcomes.reward[arriving & (outcomes.successor == state)].tolist())) == 1
    }
    spelled = [text.replace("-", "−") for text in numbers(paid.values(), digits=3)]
    return dict(zip(paid, spelled, strict=True)) if len(set(spelled)) > 1 else {}
