"""Charts whose horizontal axis is the discount."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mdpkit.planning.analysis.sweep import DiscountSweep
from mdpkit.report.charts import MOST_BARS
from mdpkit.report.layout import thinned
from mdpkit.report.palette import ActionPalette
from mdpkit.report.style import ACCENT, INK, MUTED, WIDTH, name_ticks, plain_numbers
from mdpkit.report.text import label

_TICKS = np.array([0, 0.5, 0.8, *(1 - step / 10**power for power in range(1, 13) for step in (1, 0.5, 0.2))])


def changes_by_discount(figure: Figure, sweep: DiscountSweep, own: float | None) -> None:
    """A band for each decision that changes, in the colour of its action. For many, how many have changed."""
    changes = sweep.changes
    cell = changes.step * len(sweep.mdp.states) + changes.state
    if not 0 < len(cell) <= 5 * MOST_BARS or len(cells := np.unique(cell)) > MOST_BARS:
        axes = _over_discounts(figure, sweep, own, 3.4)
        counts = np.array([0, *thinned(len(cell) + 1), len(cell), len(cell)])
        places = np.concatenate([[sweep.low], changes.discount, [sweep.high]])[[*counts[:-1], -1]]
        axes.step(places, counts, where="post", color=ACCENT)
        axes.set(ylabel="decisions changed so far", ylim=(0, 1.05 * len(cell) or 1))
        axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.yaxis.set_major_formatter(plain_numbers())
        return
    axes = _over_discounts(figure, sweep, own, 1.7 + 0.3 * len(cells))
    palette, names = ActionPalette(sweep.mdp.actions, np.append(changes.below, changes.above)), []
    for row, found in enumerate(np.flatnonzero(cell == each) for each in cells):
        edges = np.concatenate([[sweep.low], changes.discount[found], [sweep.high]])
        colours = palette.colours[np.append(changes.below[found[0]], changes.above[found])]
        axes.barh(row, np.diff(edges), 0.72, edges[:-1], color=colours, edgecolor="white", linewidth=0.6)
        state = label(sweep.mdp.states[changes.state[found[0]]])
        names.append(f"{state}, step {changes.step[found[0]]:,}" if sweep.horizon else state)
    name_ticks(axes.yaxis, names, MOST_BARS, wrap=True)
    axes.set(ylabel="state", ylim=(len(cells) - 0.4, -0.6))
    axes.tick_params(axis="y", length=0)
    axes.grid(False, axis="y")
    palette.add_key(figure, [axes])


def value_by_discount(figure: Figure, sweep: DiscountSweep, own: float | None) -> None:
    """The best start value, at the discounts where the sweep found it."""
    axes = _over_discounts(figure, sweep, own, 3.4)
    curve = sweep.curve[[*thinned(len(sweep.curve)), -1]]
    axes.plot(*curve.T, color=ACCENT, marker="." if len(curve) <= 120 else "")
    axes.set_ylabel(f"expected discounted {sweep.mdp.sense}")
    axes.yaxis.set_major_formatter(plain_numbers())


def _over_discounts(figure: Figure, sweep: DiscountSweep, own: float | None, height: float) -> Axes:
    figure.set_size_inches(WIDTH, height)
    axes = figure.subplots()
    ticks = _TICKS[(sweep.low - 1e-15 <= _TICKS) & (sweep.high + 1e-15 >= _TICKS)]
    if sweep.high < 1 and len(ticks) > 5:
        # 0.9, 0.99 and 0.999 stand equally far apart.
        axes.set_xscale(
            "function", functions=(lambda x: -np.log(np.fmax(1 - x, 1e-16)), lambda x: 1 - np.exp(-x))
        )
        ticks = ticks[::3] if len(ticks) > 11 else ticks
        axes.set_xticks(ticks, [f"{tick:.13g}" for tick in ticks])
    else:
        axes.xaxis.set_major_formatter(plain_numbers())
    axes.set(xlabel="discount", xlim=(sweep.low, sweep.high))
    axes.grid()
    if own is not None:
        axes.axvline(own, color=INK, linewidth=1, linestyle="--", clip_on=False)
        axes.text(
            own, 1.01, "in use", transform=axes.get_xaxis_transform(), ha="center", va="bottom", color=MUTED
        )
    return axes
