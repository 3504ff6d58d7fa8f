"""A policy learned from logs, which must also act in states that they never show."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpkit.estimation.offline.target import PartlyListed, ask, listed_policy
from mdpkit.experience.logs.logs import Logs
from mdpkit.files.archive import Saveable
from mdpkit.files.paths import FilePath
from mdpkit.files.storable import require
from mdpkit.model.policy import TablePolicy

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False, repr=False)
class LoggedPolicy(PartlyListed, Saveable):
    """Follows `table`. In other states it follows `behaviour` if that is known, or else takes `usual`."""

    table: TablePolicy
    usual: dict[Any, float]
    behaviour: Any = None

    def __post_init__(self) -> None:
        require(isinstance(self.table, TablePolicy), "a table")
        vars(self).update(
            stochastic=self.table.stochastic or self.behaviour is not None or len(self.usual) > 1
        )
        vars(self).update(horizon=self.table.horizon)

    @classmethod
    def of(
        cls, table: TablePolicy, logs: Logs, behaviour: Any, usual: dict[Any, float] | None = None
    ) -> "LoggedPolicy":
        if not (behaviour is None or callable(behaviour) or isinstance(behaviour, Mapping)):
            behaviour = listed_policy(behaviour, logs)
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

    def to_frame(self) -> "pl.DataFrame":
        """The states that the logs show, with their actions."""
        return self.table.to_frame()

    def to_table(self, path: FilePath) -> None:
        self.table.to_table(path)

    def __repr__(self) -> str:
        return repr(self.table)
