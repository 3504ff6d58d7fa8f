"""Charts of a run, or an estimate, against the samples used."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mdpkit._jit import Floats, Ints
from mdpkit.report.style import ACCENT, MUTED, WIDTH, plain_numbers

_LOGARITHMIC_PAST = 30_000  # steps, by which the early ones would be lost in a corner


class Line(NamedTuple):
    name: str
    values: Floats  # NaN where unmeasured
    from_zero: bool = False
    logarithmic: bool = False  # in the steps, if they are many


def curve_titles(sense: str) -> dict[str, str]:
    """For each measure of a `Curve`."""
    return {
        "mean_return": f"Total {sense} of an episode, while exploring",
        "loss": "Loss of the policy so far, against the best",
        "regret": "Regret: what the actions so far gave up",
    }


def curves(figure: Figure, steps: Ints, lines: Sequence[Line]) -> None:
    """A panel for each line, one above the other."""
    figure.set_size_inches(WIDTH, 1.0 + 2.1 * len(lines))
    panels = figure.subplots(len(lines), squeeze=False)[:, 0]
    for axes, (name, values, from_zero, logarithmic) in zip(panels, lines, strict=True):
        known = np.isfinite(values)
        axes.plot(
            steps[known], values[known], color=ACCENT, marker="." if known.sum() < 30 else "", clip_on=False
        )
        left_out = " (not shown where infinite)" if np.isinf(values).any() else ""
        axes.set_title(name + left_out, loc="left", color=MUTED, size=9.5)
        axes.set_ylim(bottom=0 if from_zero else None)
        axes.yaxis.set_major_formatter(plain_numbers())
        axes.grid()
        steps_axis(axes, steps, logarithmic)
    panels[-1].set_xlabel("steps")


def narrowing(figure: Figure, history: Floats, name: str, interval_name: str) -> None:
    """Rows of steps, value and the interval's ends. The view is that of the later ones."""
    figure.set_size_inches(WIDTH, 3.4)
    axes, (steps, value, low, high) = figure.subplots(), history.T
    axes.plot(steps, value, color=ACCENT, marker="." if len(steps) < 30 else "", label="estimate")
    if (bounded := np.isfinite(low) & np.isfinite(high)).any():
        shade = {"color": ACCENT, "alpha": 0.18, "linewidth": 0, "label": interval_name}
        axes.fill_between(steps[bounded], low[bounded], high[bounded], **shade)  # type: ignore[arg-type]
        axes.legend(loc="upper right")
    late = history[len(history) // 3 :, 1:]
    bottom, top = np.percentile(late[np.isfinite(late)], [0, 100])
    if top > bottom:
        axes.set_ylim(bottom - 0.3 * (top - bottom), top + 0.3 * (top - bottom))
    axes.set(xlabel="steps", ylabel=name)
    axes.yaxis.set_major_formatter(plain_numbers())
    axes.grid()
    steps_axis(axes, steps, True)


def steps_axis(axes: Axes, steps: Floats | Ints, may_be_logarithmic: bool) -> None:
    if may_be_logarithmic and len(steps) and steps[-1] > max(_LOGARITHMIC_PAST, 100 * steps[0]):
        axes.set_xscale("log")
    else:
        axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(plain_numbers())
