"""Labels as columns of a frame."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from mdpkit.model.labels import Labels, label_text

if TYPE_CHECKING:
    import polars as pl


def label_column(name: str, labels: Labels, positions: ArrayLike | None = None) -> "pl.Series":
    """The labels at these positions, or all of them, with null for -1.

    Integers stay integers, as do labels that are all floats or all truth values. Others become their text.
    """
    import polars as pl

    if positions is None:
        return _every_label(labels).alias(name)
    places = np.asarray(positions, np.int64)
    index = pl.Series(places)
    if places.min(initial=0) < 0:
        index = index.scatter(np.flatnonzero(places < 0), None)
    return _every_label(labels).gather(index).alias(name)


def _every_label(labels: Labels) -> "pl.Series":
    import polars as pl

    integers = labels.integers()
    if integers is None:
        kinds = set(map(type, labels))
        if kinds in ({float}, {bool}):
            return pl.Series(list(labels))
        return pl.Series(list(labels if kinds == {str} else map(label_text, labels)), dtype=pl.String)
    if integers.ndim == 1:
        return pl.Series(integers)
    width = integers.shape[1]
    parts = pl.DataFrame({str(part): integers[:, part] for part in range(width)})
    template = "({},)" if width == 1 else f"({', '.join(['{}'] * width)})"
    return parts.select(pl.format(template, *parts.columns)).to_series()
