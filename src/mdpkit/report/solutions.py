"""Presents a `Solution`."""

from typing import TYPE_CHECKING, Any

from mdpkit.planning.results import Solution
from mdpkit.report import planned
from mdpkit.report.content import Section, Summary
from mdpkit.report.kinds import PlannedKind
from mdpkit.report.tables import PAGE

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def summarise(result: Solution) -> Summary:
    return planned.summarise(result, "Best policy", optimal=True)


def draw(result: Solution, figure: "Figure", *, kind: PlannedKind = "policy", **options: Any) -> None:
    planned.draw(result, figure, kind, **options)


def sections(result: Solution, **options: Any) -> list[Section]:
    from mdpkit.report import explanations

    explanation = result.explain(step=planned.checked_step(result, options.get("step")))
    table = explanations.decision_table(explanation, PAGE)
    return [
        *planned.policy_sections(result, table, explanations.key(explanation), **options),
        explanations.close_calls_section(explanation),
        planned.convergence_section(result),
    ]
