"""What every answer of this package can do."""

from abc import ABC, abstractmethod
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpkit.files.archive import Saveable

if TYPE_CHECKING:
    import polars as pl


class Finding(Saveable, ABC):
    """A frozen dataclass that can be shown, tabulated and saved."""

    def __post_init__(self) -> None:
        for field in vars(self).values():
            if isinstance(field, np.ndarray):
                field.flags.writeable = False

    @abstractmethod
    def to_frame(self) -> "pl.DataFrame": ...

    def plot(self, **options: Any) -> Any:
        """A Matplotlib figure."""
        from mdpkit.report.plots import plot

        return plot(self, **options)

    def report(self, path: str | PathLike[str], **options: Any) -> None:
        """Write one self-contained HTML page."""
        from mdpkit.report.page import write_report

        write_report(self, path, **options)

    def _repr_html_(self) -> str:
        from mdpkit.report.notebook import as_html

        return as_html(self)
