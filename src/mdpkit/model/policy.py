"""Policies that speak in the user's labels."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit._jit import Codes, Floats, Ints, offsets_of
from mdpkit.errors import PolicyError
from mdpkit.files.archive import Saveable
from mdpkit.files.header import ColumnMap
from mdpkit.files.paths import FilePath
from mdpkit.files.storable import require, stored_array, stored_offsets
from mdpkit.files.write_table import write_table
from mdpkit.model.dynamics import NO_ACTION
from mdpkit.model.labels import Labels, native, stored_labels
from mdpkit.model.validate import SUM_TOLERANCE

if TYPE_CHECKING:
    import polars as pl


class Policy(ABC):
    """A rule for choosing actions. Call it on a state."""

    stochastic: bool = False
    horizon: int | None = None  # the number of steps, if the choice depends on the step

    @staticmethod
    def from_table(
        table: Any,
        *,
        columns: ColumnMap | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
    ) -> "TablePolicy":
        """A policy from a file or frame with the columns state, action, and optionally probability or step.

        The keywords are those of `MDP.from_table`. Without them, the path itself serves as a policy.
        """
        from mdpkit.model.policy_table import read_policy

        return read_policy(table, columns=columns, sheet=sheet, encoding=encoding, decimal=decimal)

    @abstractmethod
    def probabilities(self, state: Any, *, step: int | None = None) -> dict[Any, float]:
        """Each action that may be taken in the state, with its probability. Empty in a terminal state."""

    def __call__(self, state: Any, *, step: int | None = None, rng: np.random.Generator | None = None) -> Any:
        """The action to take, or None in a terminal state."""
        if self.stochastic and not isinstance(rng, np.random.Generator):
            raise PolicyError(
                "This policy is stochastic. Pass rng=np.random.default_rng(), or use probabilities()."
            )
        chances = self.probabilities(state, step=step)
        actions = list(chances)
        if len(actions) > 1 and rng is not None:
            return actions[rng.choice(len(actions), p=list(chances.values()))]
        return actions[0] if actions else None


def check_horizon(steps: int | None, horizon: int | None, name: str = "policy") -> None:
    """Refuse a policy that was made for a number of `steps` other than the objective's."""
    if steps and steps != horizon:
        raise PolicyError(f"The {name} is for {steps:,} steps. Give horizon={steps}.")


class Mixture(NamedTuple):
    """Each state's possible actions, by position, with their probabilities."""

    start: Ints  # [states + 1]
    action: Codes  # [entries]
    probability: Floats  # [entries] positive


class TablePolicy(Policy, Saveable):
    """A policy listed state by state.

    `table` is a `Mixture`, or action positions shaped [states] or [steps, states] with NO_ACTION for none.
    """

    def __init__(self, states: Labels, actions: Labels, table: Codes | Mixture) -> None:
        self.states, self.actions, self.table = states, actions, table
        self.stochastic = isinstance(table, Mixture)
        self.horizon = None if isinstance(table, Mixture) or table.ndim == 1 else len(table)

    def probabilities(self, state: Any, *, step: int | None = None) -> dict[Any, float]:
        position = self.states.match(state)
        if position < 0:
            raise PolicyError(f"The policy knows no state {native(state)!r}.{self.states.hint(state)}")
        if isinstance(self.table, Mixture):
            entries = range(*self.table.start[position : position + 2])
            return {self.actions[self.table.action[k]]: float(self.table.probability[k]) for k in entries}
        if self.horizon is None:
            action = self.table[position]
        elif isinstance(step, int | np.integer) and 0 <= step < self.horizon:
            action = self.table[step, position]
        else:
            raise PolicyError(
                f"This policy depends on the step. Pass step= from 0 to {self.horizon - 1}, not {step}."
            )
        return {} if action == NO_ACTION else {self.actions[action]: 1.0}

    def likeliest(self, step: int = 0) -> Codes:
        """Each state's likeliest action by position, or NO_ACTION."""
        table = self.table
        if not isinstance(table, Mixture):
            return table if table.ndim == 1 else np.asarray(table[step])
        counts = np.diff(table.start)
        acting = np.flatnonzero(counts)
        top = np.maximum.reduceat(table.probability, table.start[acting])
        best = np.flatnonzero(table.probability == top.repeat(counts[acting]))
        chosen = np.full(len(counts), NO_ACTION, np.int32)
        chosen[acting] = table.action[best[np.searchsorted(best, table.start[acting])]]
        return chosen

    def to_frame(self) -> "pl.DataFrame":
        """The columns state and action, with probability or step where the policy has them."""
        from mdpkit.model.to_table import policy_frame

        return policy_frame(self)

    def to_table(self, path: FilePath) -> None:
        """Write `to_frame()` as CSV, TSV, Parquet or xlsx. The path then serves wherever a policy does."""
        write_table(self.to_frame(), path)

    def to_stored(self) -> dict[str, Any]:
        table = self.table._asdict() if isinstance(self.table, Mixture) else {"action": self.table}
        return {"states": self.states, "actions": self.actions, **table}

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> "TablePolicy":
        states, actions = stored_labels(fields)
        if "start" not in fields:
            shape = (None, len(states)) if np.ndim(fields["action"]) == 2 else (len(states),)
            table = stored_array(fields, "action", np.int32, shape, (NO_ACTION, len(actions) - 1))
            require(len(table), "at least one step")
            return cls(states, actions, table)
        start = stored_offsets(fields, "start", len(states))
        action = stored_array(fields, "action", np.int32, (int(start[-1]),), (0, len(actions) - 1))
        chances = stored_array(fields, "probability", np.float64, action.shape, (0, 1 + SUM_TOLERANCE))
        totals = np.add.reduceat(chances, start[:-1][np.diff(start) > 0])
        require(abs(totals - 1) <= 1e-9, "probabilities that sum to 1")
        return cls(states, actions, Mixture(start, action, chances))

    def __repr__(self) -> str:
        kind = "stochastic" if self.stochastic else "deterministic"
        steps = f", {self.horizon:,} steps" if self.horizon else ""
        return f"Policy({kind}, {len(self.states):,} states{steps})"


def tabulate(
    states: Labels, actions: Labels, entry_state: NDArray[Any], entry_action: Codes, chances: Floats
) -> Codes | Mixture:
    """A checked table from entries (state, action, probability) that are sorted by state."""
    for at in np.flatnonzero(~(chances >= 0))[:1]:
        raise PolicyError(
            f"In state {states[entry_state[at]]!r} the policy gives action {actions[entry_action[at]]!r} "
            f"probability {chances[at]}. It must be a number from 0 to 1."
        )
    total = np.bincount(entry_state, chances, len(states))
    for state in entry_state[~(abs(total[entry_state] - 1) <= SUM_TOLERANCE)][:1]:
        raise PolicyError(
            f"In state {states[state]!r} the policy's probabilities sum to {total[state]:.10g}, not 1."
        )
    possible = chances > 0
    entry_state, entry_action, chances = entry_state[possible], entry_action[possible], chances[possible]
    counts = np.bincount(entry_state, minlength=len(states))
    if counts.max() > 1:
        return Mixture(offsets_of(counts), entry_action, chances / total[entry_state])
    table = np.full(len(states), NO_ACTION, np.int32)
    table[entry_state] = entry_action
    return table
