"""Presents a `Solution`."""

from typing import TYPE_CHECKING, Any

from mdpkit.planning.results import Solution
from mdpkit.report import planned
from mdpkit.report.content import Section, Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def summarise(result: Solution) -> Summary:
    return planned.summarise(result, "Best policy", optimal=True)


def draw(result: Solution, figure: "Figure", *, kind: str = "policy", **options: Any) -> None:
    planned.draw(result, figure, kind, **options)


def sections(result: Solution, **options: Any) -> list[Section]:
    return [*planned.policy_sections(result, **options), planned.convergence_section(result)]
