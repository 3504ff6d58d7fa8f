"""Learned values over listed states."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from mdpkit._jit import Codes, Floats, Indices
from mdpkit.errors import ArgumentError, LimitError
from mdpkit.files.storable import storable, stored_array
from mdpkit.model.dynamics import NO_ACTION
from mdpkit.model.labels import Labels, stored_labels
from mdpkit.planning.results import MAX_TABLE_CELLS, Result, frozen


@storable
@dataclass(frozen=True, kw_only=True, eq=False)
class ValueTable:
    """Values in the user's units, with a row for each step under a horizon. NaN is never tried."""

    states: Labels
    actions: Labels
    step_values: Floats  # [steps or 1, states]
    pair_state: Indices  # [pairs]
    pair_action: Codes  # [pairs]
    pair_q: Floats  # [steps or 1, pairs]

    def __post_init__(self) -> None:
        frozen(self.step_values)
        frozen(self.pair_q)

    @classmethod
    def of(cls, result: Result) -> Self:
        """The values of a solved model."""
        mdp, steps = result.mdp, result.objective.horizon or 1
        return cls(
            states=mdp.states,
            actions=mdp.actions,
            step_values=result.step_values[:steps],
            pair_state=mdp.pair_state,
            pair_action=mdp.pair_action,
            pair_q=np.array([result.pair_q(step) for step in range(steps)]),
        )

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        states, actions = stored_labels(fields)
        values = stored_array(fields, "step_values", np.float64, (None, len(states)))
        state = stored_array(fields, "pair_state", np.uint32, (None,), (0, len(states) - 1))
        return cls(
            states=states,
            actions=actions,
            step_values=values,
            pair_state=state,
            pair_action=stored_array(fields, "pair_action", np.int32, state.shape, (-1, len(actions) - 1)),
            pair_q=stored_array(fields, "pair_q", np.float64, (len(values), len(state))),
        )

    def value(self, state: Any, step: int) -> float:
        return float(self.step_values[self.row(step), self.states.locate(state, "state")])

    def q_value(self, state: Any, action: Any, step: int) -> float:
        here = self.pair_state == self.states.locate(state, "state")
        for pair in np.flatnonzero(here & (self.pair_action == self.actions.locate(action, "action"))):
            return float(self.pair_q[self.row(step), pair])
        raise ArgumentError(f"State {state!r} does not allow action {action!r}.")

    @cached_property
    def q(self) -> Floats:
        shape = len(self.states), len(self.actions)
        if shape[0] * shape[1] > MAX_TABLE_CELLS:
            raise LimitError(f"A table of {shape[0]:,} × {shape[1]:,} is too large. Use q_value().")
        table, real = np.full(shape, np.nan), self.pair_action != NO_ACTION
        table[self.pair_state[real], self.pair_action[real]] = self.pair_q[0, real]
        table[self.pair_state[~real]] = 0.0
        return frozen(table)

    def row(self, step: int) -> int:
        rows = len(self.step_values)
        if not isinstance(step, int | np.integer) or step < 0 or 1 < rows <= step:
            last = f" to {rows - 1}" if rows > 1 else ""
            raise ArgumentError(f"step is {step!r}; it must be a whole number from 0{last}.")
        return int(step) if rows > 1 else 0
