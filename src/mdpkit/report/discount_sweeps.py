"""Presents a `DiscountSweep`."""

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from mdpkit.planning.analysis.sweep import DiscountSweep
from mdpkit.report import phrases
from mdpkit.report.content import Picture, Section, Summary, Table
from mdpkit.report.kinds import SweepKind
from mdpkit.report.tables import PAGE, SUMMARY, Column, Length, action_column, state_columns, table_of
from mdpkit.report.text import counted, share

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_LISTED = 3


def summarise(result: DiscountSweep) -> Summary:
    found, own = result.discounts, _own_discount(result)
    stable = None if own is None else result.stable_range(own)
    facts = {"Decisions that change": f"{len(result.changes.state):,}"}
    if stable:
        facts[f"The best policy at {own:.15g} holds"] = "from {} to {}".format(*map(_spell, stable))
    if result.resolution > 1e-6:
        facts["Listed together"] = f"changes within {share(result.resolution)} of 1 − discount"
    listed = phrases.listing([*map(_spell, found[:_MOST_LISTED])]) or "no discount"
    return Summary(
        title="Sensitivity to the discount",
        setting=phrases.size(result.mdp) + (f", horizon {result.horizon:,}" if result.horizon else ""),
        question=f"From {result.low:.15g} to {result.high:.15g}, the best policy changes at",
        answer=listed if len(found) <= _MOST_LISTED else counted(len(found), "discount"),
        meaning="The discount says how much a step counts against the one before: near 1, the far future "
        "matters as much as today. Between two changes, the choice of discount makes no difference to what "
        "should be done.",
        facts=facts,
        table=_change_table(result, SUMMARY) if len(found) else None,
        data={
            "discounts": found,
            "changes": len(result.changes.state),
            "low": result.low,
            "high": result.high,
            "horizon": result.horizon,
            "resolution": result.resolution,
            "stable_range": stable,
        },
    )


def sections(result: DiscountSweep) -> list[Section]:
    found = []
    if len(result.changes.state):
        chart = Picture(partial(draw, result, title=""), "The decisions that change, by discount")
        found.append(Section("What changes", [chart, _change_table(result, PAGE)]))
    if len(result.curve):
        curve = Picture(partial(draw, result, kind="value", title=""), "The best value at each discount")
        found.append(Section(f"The best value {phrases.from_start(result.mdp)}", [curve]))
    return found


def draw(
    result: DiscountSweep, figure: "Figure", *, kind: SweepKind = "changes", title: str | None = None
) -> None:
    from mdpkit.report import discount_charts, pictures

    if kind == "value":
        result.mdp.require_start("The value by discount")
    chart = discount_charts.value_by_discount if kind == "value" else discount_charts.changes_by_discount
    chart(figure, result, _own_discount(result))
    usual = "The best value by discount" if kind == "value" else "Where the best policy changes"
    pictures.head(figure, usual if title is None else title)


def _own_discount(result: DiscountSweep) -> float | None:
    own = result.mdp.objective
    fits = own and not own.average and own.horizon == result.horizon
    return own.discount if own and fits and result.low <= own.discount <= result.high else None


def _spell(discount: float) -> str:
    """Six digits, and more near 1."""
    return f"{discount:.{max(6, 3 - math.floor(math.log10(1 - discount or 1)))}g}"


def _change_table(result: DiscountSweep, length: Length) -> Table:
    changes, mdp, own = result.changes, result.mdp, _own_discount(result)
    count = len(changes.state)
    rows = length.of(count)
    middle = count if own is None else int(changes.discount.searchsorted(own))
    shown = np.arange(rows) + min(max(middle - rows // 2, 0), count - rows)
    columns = [
        Column("discount", [*map(_spell, changes.discount[shown])]),
        *([Column("step", [f"{step:,}" for step in changes.step[shown]])] if result.horizon else []),
        *state_columns(mdp.states, changes.state[shown]),
        action_column("best below", mdp.actions, changes.below[shown]),
        action_column("best above", mdp.actions, changes.above[shown]),
    ]
    which = "at the highest discounts" if own is None else f"around {own:.15g}"
    return table_of(columns, f"The {rows} of {count:,} changes {which}." * (rows < count))
