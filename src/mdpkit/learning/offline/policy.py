"""A policy learned from logs, which must also act in states that they never show."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpkit.errors import PolicyError
from mdpkit.estimation.offline.target import PartlyListed, ask, listed_policy
from mdpkit.experience.logs.logs import Logs
from mdpkit.files.archive import Saveable
from mdpkit.files.paths import FilePath
from mdpkit.files.storable import require, storable
from mdpkit.model.as_policy import respelled
from mdpkit.model.policy import TablePolicy

if TYPE_CHECKING:
    import polars as pl


@storable
@dataclass(frozen=True)
class UnsavedBehaviour:
    """Stands for a function, which no archive holds."""

    def __call__(self, state: Any) -> Any:
        raise PolicyError(
            f"The logs never show the state {state!r}, so the policy follows behaviour= there, and a saved "
            "file cannot hold that function. Learn with behaviour= as a mapping or a table."
        )


@dataclass(frozen=True, eq=False, repr=False)
class LoggedPolicy(PartlyListed, Saveable):
    """Follows `table`. In other states it follows `behaviour` if that is known, or else takes `usual`."""

    table: TablePolicy
    usual: dict[Any, float]
    behaviour: Any = None

    def __post_init__(self) -> None:
        require(isinstance(self.table, TablePolicy), "a table")
        stochastic = self.table.stochastic or self.behaviour is not None or len(self.usual) > 1
        vars(self).update(stochastic=stochastic, horizon=self.table.horizon)

    @classmethod
    def of(
        cls, table: TablePolicy, logs: Logs, behaviour: Any, usual: dict[Any, float] | None = None
    ) -> "LoggedPolicy":
        if not (behaviour is None or callable(behaviour) or isinstance(behaviour, Mapping)):
            behaviour = listed_policy(behaviour, logs)
        elif isinstance(behaviour, Mapping):
            behaviour = respelled(behaviour, logs.states)[0]
        # The action that the logs show in the most states is the likeliest to be allowed.
        return cls(
            table, usual or {logs.actions[np.bincount(logs.moves.pair_action).argmax()]: 1.0}, behaviour
        )

    def probabilities(self, state: Any, *, step: int | None = None) -> dict[Any, float]:
        answer = ask(self.table, state, step)
        if answer is None and self.behaviour is not None:
            answer = ask(self.behaviour, state, step)
        answer = self.usual if answer is None else answer
        return dict(answer) if isinstance(answer, Mapping) else {answer: 1.0}

    def to_stored(self) -> dict[str, Any]:
        is_code = callable(self.behaviour) and not isinstance(self.behaviour, Saveable)
        behaviour = UnsavedBehaviour() if is_code else self.behaviour
        return {"table": self.table, "usual": self.usual, "behaviour": behaviour}

    def to_frame(self) -> "pl.DataFrame":
        """The states that the logs show, with their actions."""
        return self.table.to_frame()

    def to_table(self, path: FilePath) -> None:
        self.table.to_table(path)

    def __repr__(self) -> str:
        return repr(self.table)
