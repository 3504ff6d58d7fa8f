"""What `learn` returns for logs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from mdpkit.estimation.offline.result import LogEstimate
from mdpkit.learning.offline.policy import LoggedPolicy
from mdpkit.learning.run import Run

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LogRun(Run):
    """A policy learned from most of the logs, and judged on the rest. `start_value` is that judgement."""

    estimate: LogEstimate  # from the episodes that were held out
    cautions: tuple[str, ...] = ()

    def to_frame(self) -> "pl.DataFrame":
        """The policy, or the held-out estimates if the states cannot be listed."""
        return (self.policy if isinstance(self.policy, LoggedPolicy) else self.estimate).to_frame()

    def __repr__(self) -> str:
        head = f"LogRun({type(self.method).__name__} on {self.episodes:,} episodes)"
        return "\n  ".join([head, *self.cautions, f"Held out: {self.estimate!r}"])
