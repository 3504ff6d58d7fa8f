"""Presents a `Descent`."""

from functools import partial
from typing import TYPE_CHECKING

from mdpkit.planning.gradients.descent import Descent
from mdpkit.report.content import Picture, Section, Summary
from mdpkit.report.tables import SUMMARY, number_column, table_of
from mdpkit.report.text import bound, counted, method_of, number

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def summarise(result: Descent) -> Summary:
    (controls, states), method = result.gain.shape, method_of(result)
    corner = result.gain[: SUMMARY.few, : SUMMARY.few]
    columns = [number_column(f"state {at}", column, digits=4) for at, column in enumerate(corner.T)]
    which = "The gain" if corner.shape == result.gain.shape else "The top left corner of the gain"
    return Summary(
        title="Descent on a regulator",
        setting=f"{counted(states, 'state variable')}, {counted(controls, 'control')}",
        question="Expected cost of the last gain",
        answer=number(result.cost, digits=8),
        facts={
            "Above the least by": bound(result.gap),
            "Method": f"{method}, {counted(result.iterations, 'iteration')}",
        },
        table=table_of(columns, f"{which}, with a row for each control."),
        data={"cost": result.cost, "gap": result.gap, "gain": result.gain, "iterations": result.iterations},
    )


def sections(result: Descent) -> list[Section]:
    table, curve = summarise(result).table, Picture(partial(draw, result), "The excess cost by iteration")
    return [Section("Gain", [table] if table else []), Section("Convergence", [curve])]


def draw(result: Descent, figure: "Figure") -> None:
    from mdpkit.report.charts import convergence_curve

    convergence_curve(figure, list(enumerate(result.gaps)), "cost above the least")
