"""Heat maps of policies and values."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from mdpkit._jit import Codes, Floats, Ints
from mdpkit.model.labels import Labels
from mdpkit.report.layout import Layout, Panel, thinned
from mdpkit.report.palette import INFINITE, MISSING, ActionPalette, value_scale
from mdpkit.report.style import INK, WIDTH, add_legend, literal, name_ticks
from mdpkit.report.text import numbers

_WALL, _END = "#4a5460", "#f2c14e"
_TALLEST = 6.0  # inches
_MOST_ARROWS_ACROSS = 32


def policy_map(figure: Figure, layout: Layout, actions: Labels, chosen: Codes) -> None:
    """Each cell in the colour of its action, and with its code where there is room."""
    palette = ActionPalette(actions, chosen[_shown(layout)])
    grid = _Grid(figure, layout)
    lettered = grid.fits(max(map(len, palette.codes.values()), default=99))
    for axes, panel in zip(grid.axes, layout.panels, strict=True):
        colours = palette.colours[chosen[panel.cells]]
        grid.paint(axes, panel, colours, "white")
        if lettered:
            _write(axes, panel, colours, lambda state: palette.codes.get(chosen[state], ""))
    palette.add_key(figure, grid.axes, lettered)


def value_map(
    figure: Figure,
    layout: Layout,
    values: Floats,
    name: str,
    chosen: Codes,
    missing: str,
    arrows: Ints | None = None,
) -> None:
    """Each cell shaded by its value. A grid world's `arrows` take the place of the numbers."""
    shown = _shown(layout)
    ends = (chosen < 0) & (values == 0)
    any_ends, shown = ends[shown].any(), shown[~ends[shown]]
    scale, grid = value_scale(values[shown], name, 0.85 if arrows is None else 0.6), _Grid(figure, layout)
    texts = {}
    if arrows is None and grid.fits(2):
        spelled = numbers(values[shown], digits=2 if abs(values[shown]).max(initial=0) < 10 else 3)
        texts = {
            state: text.replace("infinite", "∞").replace("unknown", "").replace("-", "−")
            for state, text in zip(shown, spelled, strict=True)
        }
    for axes, panel in zip(grid.axes, layout.panels, strict=True):
        wall = "white" if layout.arrows is None else _WALL
        colours = scale.colours(values[panel.cells])
        colours[ends[panel.cells]] = to_rgba(_END)
        grid.paint(axes, panel, colours, wall)
        if arrows is not None:
            _point(axes, panel, arrows, chosen)
        elif texts and grid.fits(max(map(len, texts.values()))):
            _write(axes, panel, colours, lambda state: texts.get(state, ""))
        if layout.prizes and grid.fits(max(map(len, layout.prizes.values()))):
            _write(axes, panel, colours, lambda state: layout.prizes.get(state, ""))
    scale.add_key(figure, grid.axes)
    special = [
        ("end, with what reaching it brings" if layout.prizes else "end", _END, any_ends),
        ("infinite", INFINITE, np.isinf(values[shown]).any()),
        (missing, MISSING, np.isnan(values[shown]).any()),
    ]
    if entries := [(text, colour) for text, colour, present in special if present]:
        add_legend(figure, entries)


def _shown(layout: Layout) -> Ints:
    return np.concatenate([panel.cells[panel.cells >= 0] for panel in layout.panels])


class _Grid:
    """A row of panels whose cells all have one size."""

    def __init__(self, figure: Figure, layout: Layout) -> None:
        widths = [len(panel.columns) for panel in layout.panels]
        self._rows = max(len(panel.rows) for panel in layout.panels)
        margin = 0.9 + 0.55 * len(widths)
        self._wide = min(0.7, (max(WIDTH, 2.2 * len(widths)) - margin) / sum(widths))
        self._high = min(0.24 if self._rows > 12 else 0.45, _TALLEST / self._rows)
        self._square = layout.arrows is not None or (len(widths) == 1 and 30 < self._rows == widths[0])
        if self._square:
            self._wide = self._high = min(self._wide, _TALLEST / self._rows)
        size = max(self._wide * sum(widths) + margin, 4.5), max(self._high * self._rows, 1.2) + 1.45
        figure.set_size_inches(size)
        self.axes: list[Axes] = list(figure.subplots(1, len(widths), squeeze=False, width_ratios=widths)[0])
        self.axes[0].set_ylabel(literal(layout.row_name.replace("_", " ")))
        for axes in self.axes:
            axes.set_xlabel(literal(layout.column_name.replace("_", " ")))

    def fits(self, characters: int) -> bool:
        return self._high >= 0.17 and self._wide >= 0.06 + 0.072 * characters

    def paint(self, axes: Axes, panel: Panel, colours: Floats, absent: str) -> None:
        colours[panel.cells < 0] = to_rgba(absent)
        rows, columns = panel.cells.shape
        axes.imshow(colours, aspect="equal" if self._square else "auto", interpolation="none")
        if self._high > 0.08:
            axes.hlines(np.arange(0.5, rows - 1), -0.5, columns - 0.5, "white", linewidth=1)
        if self._wide > 0.08:
            axes.vlines(np.arange(0.5, columns - 1), -0.5, rows - 0.5, "white", linewidth=1)
        length = min(sum(len(f" {column}") for column in panel.columns) / columns, 4)
        name_ticks(axes.xaxis, panel.columns, int(columns * self._wide / (0.08 * length)) + 1)
        name_ticks(axes.yaxis, panel.rows, int(rows * self._high / (0.16 if self._high > 0.1 else 0.4)) + 1)
        axes.set(xlim=(-0.5, columns - 0.5), ylim=(self._rows - 0.5, -0.5), frame_on=False)
        axes.set_title(literal(panel.title), fontweight="bold")
        axes.xaxis.set_label_position("top")
        axes.tick_params(length=0, labeltop=True, labelbottom=False)
        for text in axes.get_xticklabels():
            if text.get_rotation():
                text.set_horizontalalignment("left")


def _write(axes: Axes, panel: Panel, colours: Floats, text_of: Callable[[Any], str]) -> None:
    inks = np.where(colours[..., :3] @ [0.3, 0.59, 0.11] > 0.52, INK, "white")
    for row, column in np.argwhere(panel.cells >= 0):
        if not (text := literal(text_of(panel.cells[row, column]))):
            continue
        axes.text(
            column,
            row,
            text,
            color=inks[row, column],
            ha="center",
            va="center_baseline",
            size=8.5,
            in_layout=False,
        )


def _point(axes: Axes, panel: Panel, arrows: Ints, chosen: Codes) -> None:
    stride = thinned(max(panel.cells.shape), _MOST_ARROWS_ACROSS).step
    row, column = (
        np.argwhere(panel.cells[stride // 2 :: stride, stride // 2 :: stride] >= 0).T * stride + stride // 2
    )
    action = chosen[panel.cells[row, column]]
    down, right = np.where(action >= 0, arrows[action].T, 0)
    moves = (down != 0) | (right != 0)
    axes.quiver(
        *(part[moves] for part in (column, row, right, down)),
        color=INK,
        angles="xy",
        scale_units="xy",
        scale=1 / (0.6 * stride),
        units="xy",
        width=0.06 * stride,
        pivot="middle",
        headwidth=4,
        headlength=4,
        headaxislength=3.6,
    )
    waits = (action >= 0) & ~moves
    axes.scatter(column[waits], row[waits], 16, INK, linewidths=0)
