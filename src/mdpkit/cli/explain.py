"""mdpkit explain."""

from typing import Annotated

import mdpkit
from mdpkit.cli._objectives import ObjectiveOptions, Tolerance
from mdpkit.cli._outputs import KIND_OPTION, Outputs, PictureOptions
from mdpkit.cli._settings import option
from mdpkit.cli._sources import ModelSource
from mdpkit.cli._terminal import working
from mdpkit.report.kinds import ExplanationKind


def explain(
    source: ModelSource,
    objective: ObjectiveOptions,
    outputs: Outputs,
    picture: PictureOptions,
    plot_kind: Annotated[ExplanationKind | None, KIND_OPTION] = None,
    step: Annotated[int, option("Under a horizon, the step to explain, from 0.", "NUMBER")] = 0,
    tol: Tolerance = None,
) -> None:
    """Show each state's best action, the runner-up, what deviating costs, and its share of the time."""
    with working():
        outputs.check(source.model, objective.final_values, plot_kind=plot_kind)
        mdp, keywords = objective.pose(source)
        if mdp.part is not None:  # before the solve, which may be long
            mdp.require_whole("explain")
        view = picture.view(mdp, outputs)
        explanation = mdpkit.solve(mdp, tol=tol, **keywords).explain(step=step)
    outputs.deliver(explanation, source.model, plot_kind, **view)
