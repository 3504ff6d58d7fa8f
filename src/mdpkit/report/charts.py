"""Charts over states that lie along one axis, and of convergence."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mdpkit._jit import Codes, Floats
from mdpkit.model.labels import Labels
from mdpkit.report.layout import thinned
from mdpkit.report.palette import ActionPalette
from mdpkit.report.style import ACCENT, MUTED, WIDTH, literal, name_ticks, plain_numbers
from mdpkit.report.text import counted, label, numbers

MOST_BARS = 30
_BINS = 600


def value_bars(
    figure: Figure, states: Labels, values: Floats, name: str, actions: Labels, chosen: Codes
) -> None:
    """A bar for each state's value, in the colour of its action."""
    figure.set_size_inches(WIDTH, 1.4 + 0.3 * len(states))
    axes, palette = figure.subplots(), ActionPalette(actions, chosen)
    bars = axes.barh(
        range(len(states)), np.where(np.isfinite(values), values, 0), 0.72, color=palette.colours[chosen]
    )
    texts = [
        literal(f"{value}  ({label(actions[action], 24)})" if action >= 0 else value, 60)
        for value, action in zip(numbers(values, digits=4), chosen, strict=True)
    ]
    axes.bar_label(bars, texts, padding=4, size=9)
    name_ticks(axes.yaxis, states, MOST_BARS)
    axes.margins(x=0.1 + 0.017 * max(map(len, texts)))
    axes.set(xlabel=name, ylim=(len(states) - 0.4, -0.6))
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(plain_numbers())
    axes.tick_params(axis="y", length=0)


def value_curve(figure: Figure, states: Labels, values: Floats, name: str) -> None:
    """Values in the order of the states. Past a few hundred states: the mean and range of each stretch."""
    axes, starts = _along_states(figure, states)
    finite = np.isfinite(values)
    counts = np.add.reduceat(finite, starts, dtype=np.int64)
    mean = np.add.reduceat(np.where(finite, values, 0), starts) / np.where(counts, counts, np.nan)
    if len(starts) < len(states):
        low, high = (
            extreme.reduceat(np.where(finite, values, np.nan), starts) for extreme in (np.fmin, np.fmax)
        )
        axes.fill_between(starts, low, high, color=ACCENT, alpha=0.18, linewidth=0, label="range")
    axes.plot(starts, mean, color=ACCENT, marker="." if len(states) <= 120 else "", label="mean")
    if len(starts) < len(states):
        figure.legend(loc="outside lower center", ncols=2)
    if not finite.all():
        axes.set_title(
            f"{counted(int((~finite).sum()), 'state')} of infinite or unknown value not shown", color=MUTED
        )
    axes.set_ylabel(name)
    axes.yaxis.set_major_formatter(plain_numbers())


def action_curve(figure: Figure, states: Labels, actions: Labels, chosen: Codes) -> None:
    """A mark at each state's action. Past a few hundred states, a mark is as dark as its action is common."""
    axes, starts = _along_states(figure, states)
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
        figure.set_figheight(1.6 + 0.25 * len(actions))
        axes.set_ylim(-0.5, len(actions) - 0.5)
    top = min(int(axes.get_ylim()[1]) + 1, len(actions))
    name_ticks(axes.yaxis, actions[:top] if top < len(actions) else actions, 12)
    axes.set_ylabel("action")


def _along_states(figure: Figure, states: Labels) -> tuple[Axes, np.ndarray]:
    figure.set_size_inches(WIDTH, 3.6)
    axes = figure.subplots()
    name_ticks(axes.xaxis, states, 11)
    axes.set(xlabel="state", xlim=(-0.02 * len(states), 1.02 * len(states) - 1))
    axes.grid()
    return axes, np.array(thinned(len(states), _BINS))


def convergence_curve(figure: Figure, history: Sequence[tuple[int, float]]) -> None:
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
        axes.set_title("No error was estimated on the way", color=MUTED)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="iteration", ylabel="estimated error")
    axes.grid()
