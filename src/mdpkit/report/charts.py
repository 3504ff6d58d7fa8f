"""Charts over states that lie along one axis, and of convergence."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mdpkit._jit import Codes, Flags, Floats
from mdpkit.model.labels import Labels
from mdpkit.report.layout import thinned
from mdpkit.report.palette import ActionPalette
from mdpkit.report.style import ACCENT, CATEGORIES, INK, MUTED, WIDTH, literal, name_ticks, plain_numbers
from mdpkit.report.text import counted, label, number, numbers

MOST_BARS = 30
_BINS = 600
_HISTOGRAM_BINS = 50


def value_bars(
    figure: Figure, states: Labels, values: Floats, name: str, actions: Labels, chosen: Codes, missing: str
) -> None:
    """A bar for each state's value, in the colour of its action."""
    notes = [label(actions[action], 24) if action >= 0 else "" for action in chosen]
    bars(figure, states, values, name, notes, ActionPalette(actions, chosen).colours[chosen], missing)
    figure.axes[0].set_ylabel("state")


def bars(
    figure: Figure,
    names: Sequence[Any],
    values: Floats,
    name: str,
    notes: Sequence[str],
    colours: Any = CATEGORIES[0],
    missing: str = "unknown",
) -> None:
    """A horizontal bar for each value, which is written beside it with its note."""
    figure.set_size_inches(WIDTH, 1.4 + 0.3 * len(names))
    axes = figure.subplots()
    drawn = axes.barh(range(len(names)), np.where(np.isfinite(values), values, 0), 0.72, color=colours)
    spelled = [text.replace("unknown", missing).replace("-", "−", 1) for text in numbers(values, digits=4)]
    texts = [
        literal(f"{text}  ({note})" if note else text, 70) for text, note in zip(spelled, notes, strict=True)
    ]
    axes.bar_label(drawn, texts, padding=4, size=9)
    name_ticks(axes.yaxis, names, MOST_BARS, wrap=True)
    axes.margins(x=0.1 + 0.017 * max(map(len, texts)))
    axes.set(xlabel=name, ylim=(len(names) - 0.4, -0.6))
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(plain_numbers())
    axes.tick_params(axis="y", length=0)


def value_curve(figure: Figure, states: Labels, values: Floats, name: str, ends: Flags, missing: str) -> None:
    """Values in the order of the states. Past a few hundred states: the mean and range of each stretch."""
    axes, starts = _along_states(figure, states)
    finite = np.isfinite(values) & ~ends
    counts = np.add.reduceat(finite, starts, dtype=np.int64)
    mean = np.add.reduceat(np.where(finite, values, 0), starts) / np.where(counts, counts, np.nan)
    if len(starts) < len(states):
        low, high = (
            extreme.reduceat(np.where(finite, values, np.nan), starts) for extreme in (np.fmin, np.fmax)
        )
        axes.fill_between(starts, low, high, color=ACCENT, alpha=0.18, linewidth=0, label="range")
    # A line would suggest that neighbours in the list are alike.
    seen = mean[~np.isnan(mean)]
    erratic = len(starts) == len(states) and len(seen) > 1 and abs(np.diff(seen)).mean() > 0.05 * np.ptp(seen)
    marker = "." if erratic or len(states) <= 120 else ""
    axes.plot(starts, mean, color=ACCENT, linestyle="" if erratic else "-", marker=marker, label="mean")
    if len(starts) < len(states):
        figure.legend(loc="outside lower center", ncols=2)
    hidden = {"infinite": np.count_nonzero(np.isinf(values)), missing: np.count_nonzero(np.isnan(values))}
    if parts := [f"{counted(int(count), 'state')} ({reason})" for reason, count in hidden.items() if count]:
        axes.set_title(f"Not shown: {', '.join(parts)}", color=MUTED, size=9)
    axes.set_ylabel(name)
    axes.yaxis.set_major_formatter(plain_numbers())


def action_curve(figure: Figure, states: Labels, actions: Labels, chosen: Codes) -> None:
    """A mark at each state's action. Past a few hundred states, a mark is as dark as its action is common."""
    axes, starts = _along_states(figure, states, 1.6 + 0.25 * min(len(actions), 8))
    acting = np.flatnonzero(chosen >= 0)
    stretch = starts[1] if len(starts) > 1 else 1
    group = thinned(len(actions)).step
    counts = np.bincount(acting // stretch * _BINS + chosen[acting] // group)
    marks = np.flatnonzero(counts)
    place, action = np.divmod(marks, _BINS)
    axes.scatter(
        starts[place],
        action * group,
        22 if len(states) <= 120 else 9,
        np.column_stack([np.tile(to_rgb(ACCENT), (len(marks), 1)), 0.15 + 0.85 * counts[marks] / stretch]),
        linewidths=0,
        rasterized=len(marks) > 2 * _BINS,
    )
    if len(actions) <= 12:
        axes.set_ylim(-0.5, len(actions) - 0.5)
    top = min(int(axes.get_ylim()[1]) + 1, len(actions))
    name_ticks(axes.yaxis, actions[:top] if top < len(actions) else actions, 12)
    axes.set_ylabel("action")


def _along_states(figure: Figure, states: Labels, height: float = 3.6) -> tuple[Axes, np.ndarray]:
    axes = figure.subplots()
    name_ticks(axes.xaxis, states, 11)
    slanted = [len(text.get_text()) for text in axes.get_xticklabels() if text.get_rotation()]
    figure.set_size_inches(WIDTH, height + 0.045 * max(slanted, default=0))
    axes.set(xlabel="state", xlim=(-0.02 * len(states), 1.02 * len(states) - 1))
    axes.grid()
    return axes, np.array(thinned(len(states), _BINS))


def convergence_curve(
    figure: Figure, history: Sequence[tuple[int, float]], name: str = "estimated error"
) -> None:
    """The estimated error at each iteration that has one, on a logarithmic scale."""
    figure.set_size_inches(WIDTH, 2.8)
    axes, points = figure.subplots(), [point for point in history if 0 < point[1] < np.inf]
    if points:
        points = [*points[: -1 : thinned(len(points)).step], points[-1]]
        axes.semilogy(
            *np.transpose(points), color=ACCENT, marker="o" if len(points) <= 60 else "", markersize=4
        )
        axes.yaxis.set_major_formatter("{x:.2g}")
    else:
        axes.set_title(f"No iteration has a positive {name}", color=MUTED)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="iteration", ylabel=name)
    axes.grid()


def histogram(figure: Figure, values: Floats, name: str, counting: str, marks: Mapping[str, float]) -> None:
    """The share of the values in each stretch, or at each value if they are few, with a line at each mark."""
    figure.set_size_inches(WIDTH, 3.4)
    axes, (places, counts) = figure.subplots(), np.unique(values, return_counts=True)
    span = float(places[-1] - places[0] or max(abs(places[0]), 1.0))
    if len(places) <= _HISTOGRAM_BINS:
        width = float(np.clip(np.diff(places).min(initial=span), span / 100, span / 8))
    else:
        width = span / _HISTOGRAM_BINS
        if (places == places.round()).all():  # or else the bars would hold unequal numbers of integers
            width = np.ceil(width)
        stretch = np.minimum((places - places[0]) // width, _HISTOGRAM_BINS).astype(np.int64)
        counts = np.bincount(stretch, counts).astype(np.int64)
        places = places[0] + width * (np.arange(len(counts)) + 0.5)
    axes.bar(places, counts / len(values), 0.9 * width, color=CATEGORIES[0])
    for text, place in marks.items():
        colour, dashes = (INK, "-") if text == "mean" else (MUTED, ":")
        caption = f"{text}: {number(place, digits=4).replace('-', '−')}"
        axes.axvline(place, color=colour, linestyle=dashes, linewidth=1.2, label=caption)
    figure.legend(loc="outside lower center", ncols=len(marks))
    axes.update_datalim([(places[0] - span / 8, 0), (places[-1] + span / 8, 0)] * (len(places) == 1))
    axes.set(xlabel=name, ylabel=f"share of {counting}")
    axes.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(plain_numbers())
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.grid(axis="y")
