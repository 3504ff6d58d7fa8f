"""Makes figures: for `.plot()`, for a file, and for the page."""

import io
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from mdpkit.files.paths import FilePath, as_path, replacing
from mdpkit.report.content import check_options, presenter
from mdpkit.report.style import styled


class _ShownOnce(Figure):
    def _repr_html_(self) -> str | None:
        # A notebook shows a returned figure, and then every open figure again.
        if "inline" in matplotlib.get_backend():
            from matplotlib import pyplot

            pyplot.close(self)
        return super()._repr_html_()


def plot(result: Any, **options: Any) -> Figure:
    """The result's picture, as a pyplot figure."""
    from matplotlib import pyplot

    draw = _drawing(result, options)
    # Made outside the style, whose end would undo what a notebook's backend sets up with its first figure.
    figure = pyplot.figure(FigureClass=_ShownOnce)
    with styled():
        figure.set_layout_engine("compressed")
        try:
            draw(figure)
        except BaseException:
            pyplot.close(figure)
            raise
    return figure


def write_plot(result: Any, path: FilePath, **options: Any) -> None:
    """Write the result's picture in the format that the path ends in."""
    image = render(_drawing(result, options), as_path(path).suffix[1:].lower())
    with replacing(path) as file:
        file.write(image)


def render(draw: Callable[[Figure], object], format: str) -> bytes:
    """The picture as the content of a file. It needs no window, and leaves pyplot alone."""
    image = io.BytesIO()
    with styled(), warnings.catch_warnings():
        if format == "svg":  # its text is drawn by the browser
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(layout="compressed")
        draw(figure)
        figure.savefig(image, format=format, dpi=130, metadata={"Date": None} if format == "svg" else None)
    return image.getvalue()


def _drawing(result: Any, options: dict[str, Any]) -> Callable[[Figure], None]:
    draw = presenter(result).draw
    check_options(draw, options, "plot")
    return partial(draw, result, **options)
