"""Policies that speak in the user's labels."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from mdpkit._jit import Codes, Floats, Ints
from mdpkit.errors import PolicyError
from mdpkit.model.dynamics import NO_ACTION
from mdpkit.model.labels import Labels, native


class Policy(ABC):
    """A rule for choosing actions. Call it on a state."""

    stochastic: bool = False
    horizon: int | None = None  # the number of steps, if the choice depends on the step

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


class Mixture(NamedTuple):
    """Each state's possible actions, by position, with their probabilities."""

    start: Ints  # [states + 1]
    action: Codes  # [entries]
    probability: Floats  # [entries] positive


class TablePolicy(Policy):
    """A policy listed state by state.

    `table` is a `Mixture`, or action positions shaped [states] or [steps, states] with NO_ACTION for none.
    """

    def __init__(self, states: Labels, actions: Labels, table: Codes | Mixture) -> None:
        self.states, self.actions, self.table = states, actions, table
        self.stochastic = isinstance(table, Mixture)
        self.horizon = None if isinstance(table, Mixture) or table.ndim == 1 else len(table)

    def probabilities(self, state: Any, *, step: int | None = None) -> dict[Any, float]:
        position = self.states.find(state)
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

    def __repr__(self) -> str:
        kind = "stochastic" if self.stochastic else "deterministic"
        steps = f", {self.horizon:,} steps" if self.horizon else ""
        return f"Policy({kind}, {len(self.states):,} states{steps})"
