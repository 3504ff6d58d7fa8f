"""Charts of several methods, each over several seeds."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mdpkit.experiments.comparison import Comparison, Measure
from mdpkit.report.run_charts import curve_titles, steps_axis
from mdpkit.report.style import ACCENT, INK, MUTED, WIDTH, literal, plain_numbers

_COLOURS = ACCENT, "#d9731a", "#1b9e77", "#b03a6e", "#6b56b3", "#8a6d1f", "#3fb0d9", "#59636e"
_DASHES = "-", "--", ":", "-."
_LONGEST_NAME = 48


def measured(comparison: Comparison) -> list[Measure]:
    return [
        measure
        for measure in get_args(Measure)
        if any(np.isfinite(comparison.band(name, measure).mean).any() for name in comparison.methods)
    ]


def _look(comparison: Comparison, name: str) -> tuple[str, Any]:
    dashes, colour = divmod(list(comparison.methods).index(name), len(_COLOURS))
    return _COLOURS[colour], _DASHES[dashes % len(_DASHES)]


def _name(comparison: Comparison, name: str) -> str:
    runs, seeds = len(comparison.finished(name)), len(comparison.seeds)
    return literal(name, _LONGEST_NAME) + (f" ({runs:,} of {seeds:,} runs)" if runs < seeds else "")


def bands(figure: Figure, comparison: Comparison, measures: Sequence[Measure]) -> None:
    """A panel for each measure, with a line and a band for each method."""
    titles = curve_titles(comparison.sense)
    names = [each.method for each in comparison.ranking]
    texts = [f" {_name(comparison, name)}" for name in names]  # a leading underscore would hide the entry
    across = min(len(names), max(1, int(WIDTH * 13 // (max(map(len, texts)) + 9))))
    figure.set_size_inches(WIDTH, 1.2 + 2.3 * len(measures) + 0.22 * -(-len(names) // across))
    panels = figure.subplots(len(measures), squeeze=False)[:, 0]
    for axes, measure in zip(panels, measures, strict=True):
        found = {name: comparison.band(name, measure) for name in reversed(names)}
        for name, (steps, mean, low, high) in found.items():
            colour, dashes = _look(comparison, name)
            axes.fill_between(steps, low, high, color=colour, alpha=0.16, linewidth=0)
            marker = "." if np.isfinite(mean).sum() < 30 else ""
            axes.plot(steps, mean, color=colour, linestyle=dashes, marker=marker, linewidth=1.4)
        infinite = any(np.isinf(band.mean).any() for band in found.values())
        note = " (not shown where infinite)" if infinite else ""
        axes.set_title(titles[measure] + note, loc="left", color=MUTED, size=9.5)
        if measure != "mean_return":
            axes.set_ylim(bottom=-0.02 * axes.get_ylim()[1])  # a line at 0 stays in sight
        axes.yaxis.set_major_formatter(plain_numbers())
        axes.grid()
        # A table learns most in its first steps, which a logarithmic axis spreads out.
        early = comparison.ranked_by == "loss" and measure != "regret"
        steps_axis(axes, np.unique(np.concatenate([band.steps for band in found.values()])), early)
    panels[-1].set_xlabel("steps")
    looks = [_look(comparison, name) for name in names]
    handles = [Line2D([], [], color=colour, linestyle=dashes, linewidth=2.2) for colour, dashes in looks]
    figure.legend(handles, texts, loc="outside lower center", ncols=across, handletextpad=0.3)


def seeds(figure: Figure, comparison: Comparison, axis_name: str) -> None:
    """A row for each method, with a dot for each run."""
    names = [each.method for each in comparison.ranking]
    figure.set_size_inches(WIDTH, 1.3 + 0.5 * len(names))
    axes, texts = figure.subplots(), []
    for row, name in enumerate(names):
        scores = np.array([getattr(each, comparison.ranked_by) for each in comparison.finished(name)], float)
        heights = row + np.linspace(-0.25, 0.25, len(scores) + 2)[1:-1]
        axes.scatter(scores, heights, s=18, color=_look(comparison, name)[0], alpha=0.6, linewidths=0)
        mean, low, high = comparison.interval(name)
        axes.plot([low, high], [row, row], color=INK, linewidth=1.2)
        axes.plot(mean, row, color=INK, marker="|", markersize=12, markeredgewidth=2)
        infinite = int(np.isinf(scores).sum())
        texts.append(_name(comparison, name) + (f"\n{infinite:,} infinite, not shown" if infinite else ""))
    axes.set_yticks(range(len(names)), texts)
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=axis_name)
    axes.xaxis.set_major_formatter(plain_numbers())
    axes.grid(axis="x")
