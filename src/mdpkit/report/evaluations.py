"""Presents an `Evaluation`."""

from typing import TYPE_CHECKING, Any

from mdpkit.planning.results import Evaluation
from mdpkit.report import planned
from mdpkit.report.content import Section, Summary
from mdpkit.report.kinds import PlannedKind
from mdpkit.report.tables import PAGE

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def summarise(result: Evaluation) -> Summary:
    return planned.summarise(result, "Value of a policy", optimal=False)


def draw(result: Evaluation, figure: "Figure", *, kind: PlannedKind = "values", **options: Any) -> None:
    planned.draw(result, figure, kind, **options)


def sections(result: Evaluation, **options: Any) -> list[Section]:
    table = planned.state_table(result, PAGE, planned.checked_step(result, options.get("step")))
    return [*planned.policy_sections(result, table, **options), planned.convergence_section(result)]
