"""How a run went."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from mdpkit._frozen import freeze_fields
from mdpkit._jit import Floats, Ints
from mdpkit.files.storable import storable, stored_array

if TYPE_CHECKING:
    import polars as pl


class Point(NamedTuple):
    steps: int
    episodes: int
    total: float
    loss: float
    regret: float


@storable
@dataclass(frozen=True, eq=False, repr=False)
class Curve:
    """A run at each checkpoint, and at its end. Counts and totals run from its start; NaN is unmeasured."""

    steps: Ints
    episodes: Ints
    total: Floats  # the undiscounted rewards, or costs, of those episodes
    loss: Floats  # of the policy that the run would have returned
    regret: Floats

    def __post_init__(self) -> None:
        freeze_fields(self)

    @classmethod
    def of(cls, points: list[Point]) -> Self:
        kinds: tuple[Any, ...] = np.int64, np.int64, np.float64, np.float64, np.float64
        return cls(*(np.array([point[at] for point in points], kind) for at, kind in enumerate(kinds)))

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        shape = (len(stored["steps"]),)
        counts = [stored_array(stored, name, np.int64, shape, (0, 2**62)) for name in Point._fields[:2]]
        return cls(*counts, *(stored_array(stored, name, np.float64, shape) for name in Point._fields[2:]))

    def points(self) -> list[Point]:
        return list(map(Point, *(getattr(self, field.name).tolist() for field in fields(self))))

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def mean_return(self) -> Floats:
        """The mean undiscounted return of the episodes that ended since the checkpoint before."""
        episodes = np.diff(self.episodes, prepend=0)
        return np.diff(self.total, prepend=0) / np.where(episodes, episodes, np.nan)

    def recent_return(self) -> tuple[float, int] | None:
        """The mean return over the episodes of the last fifth or so of the steps, and their number."""
        steps, episodes, total = (np.append(0, part) for part in (self.steps, self.episodes, self.total))
        if not episodes[-1]:
            return None
        since = np.flatnonzero((steps <= 0.8 * steps[-1]) & (episodes < episodes[-1]))[-1]
        count = int(episodes[-1] - episodes[since])
        return float(total[-1] - total[since]) / count, count

    def to_frame(self) -> "pl.DataFrame":
        import polars as pl

        names = "steps", "episodes", "mean_return", "loss", "regret"
        return pl.DataFrame({name: getattr(self, name) for name in names}, nan_to_null=True)

    def __repr__(self) -> str:
        return f"Curve({len(self):,} points: steps, episodes, mean_return, loss, regret)"
