"""Learned values over listed states."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from mdpkit._frozen import frozen
from mdpkit._jit import Codes, Floats, Indices
from mdpkit.errors import ArgumentError
from mdpkit.files.storable import storable, stored_array
from mdpkit.model.labels import Labels, stored_labels
from mdpkit.planning.lookups import pair_table, step_row
from mdpkit.planning.results import Result


@storable
@dataclass(frozen=True, kw_only=True, eq=False)
class ValueTable:
    """Values in the user's units, with a row for each step under a horizon. NaN is never tried."""

    states: Labels
    actions: Labels
    step_values: Floats  # [steps or 1, states]
    pair_state: Indices  # [pairs] in order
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
        position = self.states.locate(state, "state")
        first, stop = self.pair_state.searchsorted(np.array([position, position + 1], self.pair_state.dtype))
        for place in np.flatnonzero(self.pair_action[first:stop] == self.actions.locate(action, "action")):
            return float(self.pair_q[self.row(step), first + place])
        raise ArgumentError(f"State {state!r} does not allow action {action!r}.")

    @cached_property
    def q(self) -> Floats:
        return frozen(pair_table(self, self.pair_q[0], np.nan))

    def row(self, step: int) -> int:
        return step_row(step, len(self.step_values) if len(self.step_values) > 1 else None)
