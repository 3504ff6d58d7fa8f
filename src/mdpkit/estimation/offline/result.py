"""What `estimate` returns for logs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from mdpkit.estimation.result import Estimate
from mdpkit.files.storable import storable

if TYPE_CHECKING:
    import polars as pl

Verdict = Literal["better", "worse", "cannot tell"]


@storable
class Figure(NamedTuple):
    value: float
    interval: tuple[float, float]


@storable
class Gap(NamedTuple):
    """A state where the policy takes actions that the logs never show there."""

    state: Any
    actions: tuple[Any, ...]  # empty if the logs show nothing of what follows the state
    chance: float  # that this is where the policy first meets such an action
    visits: int  # in the logs
    unsupported: bool


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LogEstimate(Estimate):
    """A policy's value judged from logs, beside the logging policy's.

    An interval's end is infinite where nothing in the logs bounds it. Chances are discounted like rewards,
    and are None where the method fits no table.
    """

    interval: tuple[float, float]
    logged: Figure  # the logging policy's value
    difference: Figure  # the policy's value less that
    estimators: dict[str, Figure]  # the others, by name
    mean_weight: float | None  # near 1, unless the logs lack the episodes that the policy plays
    effective_sample_size: float | None
    probabilities_estimated: bool
    unseen_chance: float | None = None  # of meeting an action that the logs never show in that state
    unsupported_chance: float | None = None  # likewise, where that is not down to chance
    worst_states: tuple[Gap, ...] = ()
    markov_p_value: float | None = None
    basis: str = ""  # what the value and the interval rest on
    cautions: tuple[str, ...] = ()

    @property
    def verdict(self) -> Verdict:
        """How the policy compares with the logging policy. A lower cost is better."""
        low, high = self.difference.interval
        if low <= 0 <= high:
            return "cannot tell"
        return "better" if (low > 0) == (self.sense == "reward") else "worse"

    def to_frame(self) -> "pl.DataFrame":
        """A row for this estimate, for each of the others, for the logging policy and for the difference."""
        import polars as pl

        rows = {"estimate": Figure(self.value, self.interval), **self.estimators}
        rows |= {"logging policy": self.logged, "difference": self.difference}
        cells = [(name, value, *interval) for name, (value, interval) in rows.items()]
        return pl.DataFrame(cells, ["estimator", "value", "low", "high"], orient="row")

    def __repr__(self) -> str:
        against = "cannot tell it from" if self.verdict == "cannot tell" else f"{self.verdict} than"
        head = f"{super().__repr__()[:-1]}; {against} the logging policy's {self.logged.value:.6g})"
        return "\n  ".join([head, *self.cautions])
