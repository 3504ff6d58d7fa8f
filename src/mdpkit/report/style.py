"""The look that all plots share."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter

from mdpkit.report.text import label

INK, MUTED, ACCENT, BLANK = "#1f2933", "#66717e", "#2166a5", "#eceff2"
# Light enough to write on.
CATEGORIES = (
    *("#a3cbe8", "#fbe3a1", "#95d3ae", "#f4a896", "#c6b2e0"),
    *("#d6b594", "#f4bfdc", "#b4bcc6", "#cfdd7f", "#6fc7c7"),
)
WIDTH = 8.0  # inches

_STYLE = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#c3c9d0",
    "axes.labelcolor": MUTED,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10.5,
    "figure.constrained_layout.h_pad": 0.06,
    "figure.constrained_layout.w_pad": 0.08,
    "font.size": 9.5,
    "grid.color": BLANK,
    "legend.frameon": False,
    "svg.fonttype": "none",  # the browser has fonts for every script
    "svg.hashsalt": "mdpkit",
    "text.color": INK,
    "xtick.color": "#c3c9d0",
    "xtick.labelcolor": INK,
    "ytick.color": "#c3c9d0",
    "ytick.labelcolor": INK,
}


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        yield


def literal(value: Any, longest: int = 32) -> str:
    """A user's label for Matplotlib, which would read what stands between two $ as a formula."""
    return label(value, longest).replace("$", r"\$")


def name_ticks(axis: Axis, labels: Sequence[Any], most: int, wrap: bool = False) -> None:
    """Label positions 0, 1, 2… with at most `most` of the labels, evenly spaced."""
    step = math.ceil(len(labels) / most)
    step = next(unit * 10**power for power in range(12) for unit in (1, 2, 5) if unit * 10**power >= step)
    # Where the labels count up, begin at a round one.
    first = -labels[0] % step if type(labels[0]) is int and labels[-1] == labels[0] + len(labels) - 1 else 0
    places = range(first if first < len(labels) else 0, len(labels), step)
    texts = [_tick_text(labels[at], wrap) for at in places]
    slanted = axis.axis_name == "x" and max(map(len, texts)) > 4 and sum(map(len, texts)) > 3 * most  # type: ignore[attr-defined]
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axis.set_ticks(places, texts, **slant)


def _tick_text(value: Any, wrap: bool) -> str:
    if type(value) is int or type(value) is float:
        return f"{value:,.12g}" if abs(value) < 1e12 else f"{value:,}"
    return textwrap.fill(literal(value, 80), 44) if wrap else literal(value)


def plain_numbers() -> FuncFormatter:
    """Ticks written out in full, with no offset or power in the corner."""
    return FuncFormatter(lambda value, _: f"{value + 0.0:,.10g}".replace("-", "−"))


def add_legend(figure: Figure, colours: Sequence[tuple[str, Any]]) -> None:
    """A key under the plot, from each entry's text and colour."""
    # A leading underscore would hide the entry.
    handles = [Patch(facecolor=colour, label=f" {text}") for text, colour in colours]
    across = max(1, int(figure.get_figwidth() * 11 // (max(len(text) for text, _ in colours) + 7)))
    columns = math.ceil(len(handles) / math.ceil(len(handles) / across))
    figure.legend(
        handles=handles, loc="outside lower center", ncols=columns, handlelength=1.2, handletextpad=0.2
    )
