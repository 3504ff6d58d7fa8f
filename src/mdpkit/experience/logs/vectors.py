"""Continuous states."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mdpkit._jit import Floats
from mdpkit.errors import ArgumentError
from mdpkit.files.storable import require, storable, stored_array
from mdpkit.model.labels import Labels


@storable
class VectorLabels(Labels):
    """Observations, as the rows of a matrix. Each counts as a state of its own, even if it repeats."""

    def __init__(self, matrix: Floats) -> None:
        self.matrix = matrix

    def __len__(self) -> int:
        return len(self.matrix)

    def _at(self, position: int) -> Any:
        row = self.matrix[position].tolist()
        return row[0] if len(row) == 1 else tuple(row)

    def __iter__(self) -> Iterator[Any]:
        columns = self.matrix.T.tolist()
        return iter(columns[0]) if len(columns) == 1 else zip(*columns, strict=True)

    def _stored_form(self) -> dict[str, Any]:
        return {"matrix": self.matrix}

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> "VectorLabels":
        labels = cls(stored_array(fields, "matrix", np.float64, (None, None)))
        require(np.isfinite(labels.matrix), "finite observations")
        labels.component_names = fields["component_names"]
        return labels


def as_matrix(states: Labels) -> Floats:
    """The states as rows of numbers."""
    if isinstance(states, VectorLabels):
        return states.matrix
    integers = states.integers()
    try:
        return np.array(list(states) if integers is None else integers, np.float64).reshape(len(states), -1)
    except (TypeError, ValueError):
        raise ArgumentError(
            f"These features need states that are numbers, but the logs have {states!r}. "
            "Give features= a function from a state to numbers."
        ) from None
