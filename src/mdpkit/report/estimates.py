"""Presents an `Estimate`."""

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from mdpkit.errors import ArgumentError
from mdpkit.estimation.result import Estimate
from mdpkit.report import sampled, tables
from mdpkit.report.content import Picture, Section, Summary, Table
from mdpkit.report.kinds import EstimateKind
from mdpkit.report.text import bound, level, number, numbers

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _interval_name(result: Estimate) -> str:
    return f"{level(result.confidence)} interval"


def summarise(result: Estimate) -> Summary:
    answer, facts = (
        number(result.value, digits=4),
        {"Interval": "none; this method gives no measure of its error"},
    )
    meaning = "This is an estimate from samples, and nothing here says how far off it is."
    if result.interval is not None:
        low, high = result.interval
        answer, *ends = numbers([result.value, low, high], (high - low) / 20)
        ends = [
            text if math.isfinite(end) else "no limit"
            for text, end in zip(ends, result.interval, strict=True)
        ]
        facts = {
            _interval_name(result): " to ".join(ends)
            if ends != ["no limit"] * 2
            else "the samples cannot tell"
        }
        meaning = f"Such an interval holds the true value about {result.confidence * 100:g} times in 100."
    if result.truncation_bias and result.truncation_bias > 1e-4 * abs(result.value):
        bias = result.truncation_bias
        facts["Truncation bias"] = f"at most {bound(bias)}" if math.isfinite(bias) else "no limit"
    figures = "value", "interval", "confidence", "standard_error", "truncation_bias"
    return Summary(
        title="Estimated value",
        setting=sampled.setting(result),
        question=f"{sampled.quantity(result).capitalize()} from the start",
        answer=answer,
        meaning=meaning,
        facts=facts | sampled.method_facts(result),
        table=_state_table(result, tables.SUMMARY),
        data={name: getattr(result, name) for name in figures} | sampled.data(result),
    )


def _state_table(result: Estimate, length: tables.Length) -> Table | None:
    if result.states is None or result.values is None:
        return None
    shown, caption = tables.choose_states(
        len(result.states), length, ~np.isnan(result.values) * 1.0, "visited ones"
    )
    values = tables.number_column("value", result.values[shown], digits=4)
    return tables.table_of([*tables.state_columns(result.states, shown), values], caption)


def draw(
    result: Estimate, figure: "Figure", *, kind: EstimateKind = "history", title: str | None = None
) -> None:
    from mdpkit.model.labels import Labels
    from mdpkit.model.policy import TablePolicy
    from mdpkit.report import pictures, run_charts

    name = sampled.quantity(result)
    if kind == "history":
        run_charts.narrowing(figure, np.array(result.history), name, _interval_name(result))
        pictures.head(figure, f"Estimate by {type(result.method).__name__}" if title is None else title)
    elif result.states is None or result.values is None:
        raise ArgumentError(f"{type(result.method).__name__} gave no value for each state to draw.")
    else:
        silent = TablePolicy(result.states, Labels([]), np.full(len(result.states), -1, np.int32))
        heading = "Estimated values" if title is None else title
        pictures.draw_values(
            figure, silent, result.values, title=heading, value_name=name, missing="not visited"
        )


def sections(result: Estimate) -> list[Section]:
    history = Picture(partial(draw, result, title=""), "The estimate as samples came in")
    found = [
        Section("Progress", ["Where the line has not settled, more samples would still move it.", history])
    ]
    if (table := _state_table(result, tables.PAGE)) is not None:
        values = Picture(partial(draw, result, kind="values", title=""), "The value of each state")
        found.append(Section("Values", [values, table]))
    return found
