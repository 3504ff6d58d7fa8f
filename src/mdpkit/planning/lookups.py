"""From arrays over states and pairs to what users ask for."""

from typing import Any, Protocol

import numpy as np

from mdpkit._jit import Codes, Floats, Indices
from mdpkit.errors import ArgumentError, LimitError
from mdpkit.model.dynamics import NO_ACTION
from mdpkit.model.labels import Labels
from mdpkit.model.mdp import MDP

_MAX_TABLE_CELLS = 10**9


class Pairs(Protocol):
    @property
    def states(self) -> Labels: ...
    @property
    def actions(self) -> Labels: ...
    @property
    def pair_state(self) -> Indices: ...
    @property
    def pair_action(self) -> Codes: ...


def pair_table(pairs: Pairs, by_pair: Floats, absent: float) -> Floats:
    """As states × actions, with `absent` for an action that is not allowed, and 0 in a terminal state."""
    shape = len(pairs.states), len(pairs.actions)
    if shape[0] * shape[1] > _MAX_TABLE_CELLS:
        raise LimitError(f"A table of {shape[0]:,} × {shape[1]:,} is too large. Use q_value().")
    table, real = np.full(shape, absent), pairs.pair_action != NO_ACTION
    table[pairs.pair_state[real], pairs.pair_action[real]] = by_pair[real]
    table[pairs.pair_state[~real]] = 0.0
    return table


def pair_of(mdp: MDP, state: Any, action: Any) -> int:
    pair = int(mdp.find_pairs(mdp.states.locate(state, "state"), mdp.actions.locate(action, "action")))
    if pair < 0:
        raise ArgumentError(
            f"State {state!r} does not allow action {action!r}, only {mdp.actions_in(state)}."
        )
    return pair


def start_mean(mdp: MDP, values: Floats) -> float | None:
    """Over the model's start, if it has one. Other states may be infinite or unknown."""
    start = mdp.start_distribution
    return None if start is None else float(values[start > 0] @ start[start > 0])


def step_row(step: int, rows: int | None) -> int:
    """The row for a step. With None, one row serves every step."""
    if not isinstance(step, int | np.integer) or step < 0 or (rows and step >= rows):
        last = f" to {rows - 1}" if rows else ""
        raise ArgumentError(f"step is {step!r}; it must be a whole number from 0{last}.")
    return int(step) if rows else 0
