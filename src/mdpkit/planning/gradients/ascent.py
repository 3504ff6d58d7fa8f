"""A solution that remembers the way to it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpkit._jit import Floats, Ints
from mdpkit.errors import ArgumentError
from mdpkit.model.policy import TablePolicy
from mdpkit.planning.following import policy_of
from mdpkit.planning.results import Solution

if TYPE_CHECKING:
    import polars as pl

_KEPT_NUMBERS = 2 * 10**7


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Ascent(Solution):
    """Where a policy gradient ended. `values` are those of its last policy, which may be stochastic."""

    path_values: Floats  # [iterations + 1] from the model's start, or with none from `restart`
    path_bounds: Floats  # [iterations + 1] on each iterate's loss in any state
    step_sizes: Floats  # [iterations + 1] of the step that led to each iterate
    kept: Ints  # the iterations whose policies are kept: all, unless that takes too much memory
    kept_chances: Floats  # [kept, pairs]
    parameters: Floats | None = None  # [iterations + 1, …] of a `PolicyClass`

    def policy_at(self, iteration: int) -> TablePolicy:
        """The policy after this many iterations."""
        for place in np.flatnonzero(self.kept == iteration):
            return policy_of(self.mdp, self.kept_chances[place])
        kept = ", ".join(map(str, self.kept if len(self.kept) < 6 else [*self.kept[:3], "…", self.kept[-1]]))
        raise ArgumentError(f"iteration is {iteration!r}, but the policies kept are those of {kept}.")

    def trace(self) -> "pl.DataFrame":
        """A row for each iteration, with its value, error_bound and step_size."""
        import polars as pl

        return pl.DataFrame(
            {
                "iteration": np.arange(len(self.path_values)),
                "value": self.path_values,
                "error_bound": self.path_bounds,
                "step_size": self.step_sizes,
            }
        )


class Path:
    """Collects iterates, thinning the policies evenly once they fill their room."""

    def __init__(self) -> None:
        self._rows: list[tuple[float, float, float]] = []
        self._kept: dict[int, Floats] = {}
        self._stride = 1

    @property
    def iterations(self) -> int:
        return len(self._rows) - 1

    def add(self, chances: Floats, value: float, bound: float, step_size: float) -> None:
        if self.iterations % self._stride:
            del self._kept[self.iterations]  # it was kept only while it was the last
        self._rows.append((value, bound, step_size))
        if len(self._kept) > max(_KEPT_NUMBERS // len(chances), 1):
            self._stride *= 2
            self._kept = {at: kept for at, kept in self._kept.items() if at % self._stride == 0}
        self._kept[self.iterations] = chances

    def fields(self) -> dict[str, Any]:
        values, bounds, step_sizes = np.array(self._rows).T.copy()
        marks = np.unique(np.geomspace(1, len(bounds), 500).round().astype(int)) - 1
        return {
            "iterations": self.iterations,
            "error_bound": float(bounds[-1]),
            "history": tuple(zip(marks.tolist(), bounds[marks].tolist(), strict=True)),
            "path_values": values,
            "path_bounds": bounds,
            "step_sizes": step_sizes,
            "kept": np.array(list(self._kept)),
            "kept_chances": np.array(list(self._kept.values())),
        }
