"""What every answer of this package can do."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from mdpkit._checks import whole_number
from mdpkit._frozen import freeze_fields
from mdpkit._jit import Floats, Ints
from mdpkit._shown import Shown
from mdpkit.files.archive import Saveable

if TYPE_CHECKING:
    import polars as pl


class Finding(Saveable, Shown, ABC):
    """A frozen dataclass that can be shown, tabulated and saved."""

    def __post_init__(self) -> None:
        freeze_fields(self)

    @abstractmethod
    def to_frame(self) -> "pl.DataFrame": ...


def lowest(scores: Floats, count: int) -> Ints:
    """The positions of the lowest scores, in order, leaving out NaN. Equal ones keep their order."""
    count, ranked = whole_number(count, "count"), np.flatnonzero(~np.isnan(scores))
    if len(ranked) > count:
        ranked = ranked[scores[ranked] <= np.partition(scores[ranked], count - 1)[count - 1]]
    return ranked[scores[ranked].argsort(kind="stable")[:count]]
