"""What `estimate` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from mdpkit._frozen import freeze_fields
from mdpkit._jit import Floats
from mdpkit._shown import Shown
from mdpkit.errors import ArgumentError
from mdpkit.estimation.method import EstimationMethod
from mdpkit.files.archive import Saveable
from mdpkit.files.storable import require
from mdpkit.model.description import Sense
from mdpkit.model.label_columns import label_column
from mdpkit.model.labels import Labels
from mdpkit.model.objective import Objective

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Estimate(Saveable, Shown):
    """A policy's value from the start, in the user's units."""

    value: float
    interval: tuple[float, float] | None = None  # None if the method can give none
    confidence: float = 0.95
    method: EstimationMethod
    objective: Objective
    sense: Sense = "reward"
    seed: int = 0
    steps: int
    episodes: int
    standard_error: float | None = None
    truncation_bias: float | None = None  # the most that cutting episodes off moved `value`; in `interval`
    states: Labels | None = None
    values: Floats | None = None  # [states] at step 0; NaN if never visited
    weights: Floats | None = None  # of linear features
    history: tuple[tuple[int, float, float, float], ...] = ()  # steps, value, and the interval's ends or NaN
    notes: Mapping[str, str] = field(default_factory=dict)
    interrupted: bool = False

    def __post_init__(self) -> None:
        freeze_fields(self)

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        result = cls(**fields)
        require(isinstance(result.value, float) and isinstance(result.objective, Objective), "a value")
        require(
            result.values is None or result.values.shape == (len(result.states or ()),), "a value a state"
        )
        return result

    @property
    def start_value(self) -> float:
        """`value`, under the name that the results of the other verbs give it."""
        return self.value

    def state_value(self, state: Any) -> float:
        if self.states is None or self.values is None:
            raise ArgumentError(
                f"{type(self.method).__name__} gave no value for each state here. "
                "Use mk.TD() or mk.FittedModel(), on states that can be listed."
            )
        return float(self.values[self.states.locate(state, "state")])

    def to_frame(self) -> "pl.DataFrame":
        """Each state's value where the method gives that, or else one row with the value and its interval."""
        import polars as pl

        if self.states is not None and self.values is not None:
            values = pl.Series("value", self.values, nan_to_null=True)
            return pl.DataFrame([label_column("state", self.states), values])
        low, high = self.interval or (None, None)
        return pl.DataFrame({"value": self.value, "low": low, "high": high}).cast(pl.Float64)

    def __repr__(self) -> str:
        interval = "no interval"
        if self.interval:
            interval = f"{self.confidence * 100:g}% interval [{self.interval[0]:.6g}, {self.interval[1]:.6g}]"
        return (
            f"{type(self).__name__}(value={self.value:.6g}, {interval}, {self.episodes:,} episodes, "
            f"{self.objective}, {type(self.method).__name__}{', interrupted' if self.interrupted else ''})"
        )
