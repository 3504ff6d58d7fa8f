"""The ways to show a result. They load the layers above only when called."""

from os import PathLike
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Shown:
    """For a class of result that has a presenter in `mdpkit.report`."""

    __slots__ = ()

    def to_table(self: Any, path: str | PathLike[str]) -> None:
        """Write `to_frame()` as CSV, TSV, Parquet or xlsx."""
        from mdpkit.files.write_table import write_table

        write_table(self.to_frame(), path)

    def plot(self, **options: Any) -> "Figure":
        """The result's main picture, as a Matplotlib figure."""
        from mdpkit.report.plots import plot

        return plot(self, **options)

    def report(self, path: str | PathLike[str], **options: Any) -> None:
        """Write one self-contained HTML page about the result. `title` names the model."""
        from mdpkit.report.page import write_report

        write_report(self, path, **options)

    def _repr_html_(self) -> str:
        from mdpkit.report.notebook import as_html

        return as_html(self)
