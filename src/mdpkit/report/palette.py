"""Colours and short codes for actions and values."""

import re
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from mdpkit._jit import Floats
from mdpkit.model.labels import Labels
from mdpkit.report.style import BLANK, CATEGORIES, add_legend, literal, name_ticks, plain_numbers

INFINITE, MISSING = "#5b2a4a", "#c9ced4"


class Scale(NamedTuple):
    """Numbers as colours."""

    name: str
    shades: ScalarMappable
    extend: str = "neither"

    def colours(self, values: Floats) -> Floats:
        colours = np.asarray(self.shades.to_rgba(np.where(np.isfinite(values), values, 0)))
        colours[np.isinf(values)], colours[np.isnan(values)] = to_rgba(INFINITE), to_rgba(MISSING)
        return colours

    def add_key(self, figure: Figure, axes: list[Axes], **options: Any) -> Any:
        bar = figure.colorbar(
            self.shades, ax=axes, extend=self.extend, aspect=25, pad=0.02, format=plain_numbers(), **options
        )
        bar.set_label(self.name)
        bar.outline.set_visible(False)
        return bar


def value_scale(values: Floats, name: str, depth: float = 0.85) -> Scale:
    """Shades of one colour, or of two about zero. A few huge values do not wash out the rest."""
    finite = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    least, low, high, most = np.quantile(finite, [0, 0.1, 0.9, 1], method="nearest")
    reach = 10 * (high - low) or np.inf
    below, above = least < low - reach, most > high + reach
    low, high = finite[finite >= low - reach].min(), finite[finite <= high + reach].max()
    if min(-low, high) > 0.1 * (high - low):
        high = max(-low, high)
        low, shades = -high, colormaps["RdBu"](0.5 + 0.45 * np.linspace(-depth, depth, 256))
    else:
        shades = colormaps["Blues"](np.linspace(0.06, depth, 256))
    extend = ("neither", "min", "max", "both")[int(below) + 2 * int(above)]
    return Scale(
        name, ScalarMappable(Normalize(low, high if high > low else low + 1), ListedColormap(shades)), extend
    )


class ActionPalette:
    """Tells apart the actions that a picture uses: by category if they are few, or else along a scale."""

    def __init__(self, actions: Labels, shown: NDArray[Any]) -> None:
        self._used = np.flatnonzero(np.bincount(shown[shown >= 0], minlength=1))
        self._labels = [actions[action] for action in self._used]
        self._numeric = all(isinstance(action, Real) for action in self._labels)
        self._scale = None
        # The last entry is for states with no action.
        self.colours = np.tile(to_rgba(BLANK), (len(actions) + 1, 1))
        if len(self._used) > (3 if self._numeric else len(CATEGORIES)):
            amounts = (
                np.array(self._labels, float) if self._numeric else np.arange(len(self._used), dtype=float)
            )
            self._scale = value_scale(amounts, "action")
            self.colours[self._used] = self._scale.colours(amounts)
        else:
            # With few actions, each keeps its colour from one picture to the next.
            places = self._used if len(actions) <= len(CATEGORIES) else np.arange(len(self._used))
            for action, place in zip(self._used, places, strict=True):
                self.colours[action] = to_rgba(CATEGORIES[place])
        codes = [*map(str, self._labels)] if self._numeric else [] if self._scale else _initials(self._labels)
        self.codes = dict(zip(self._used.tolist(), codes, strict=False))

    def add_key(self, figure: Figure, axes: list[Axes], with_codes: bool = False) -> None:
        if self._scale:
            whole = all(type(action) is int for action in self._labels)
            bar = self._scale.add_key(figure, axes, ticks=MaxNLocator(8, integer=whole))
            if not self._numeric:
                name_ticks(bar.ax.yaxis, self._labels, 16)
        elif self._labels:
            entries = [
                (f"{self.codes[action]}: {text}" if with_codes and not self._numeric else text, action)
                for action, text in zip(self._used.tolist(), map(str, self._labels), strict=True)
            ]
            prefix = "action " if self._numeric else ""
            add_legend(
                figure, [(prefix + literal(text, 40), self.colours[action]) for text, action in entries]
            )


def _initials(labels: list[Any]) -> list[str]:
    """A distinct short code for each label: H, S, D and P for hit, stay, double and split."""
    codes: list[str] = []
    for text in map(str, labels):
        words = re.findall(r"[^\W_]+", text.upper())
        choices = ["".join(word[0] for word in words)[:3], *"".join(words), *"0123456789"]
        codes.append(next(code for code in choices if code and code not in codes))
    return codes
