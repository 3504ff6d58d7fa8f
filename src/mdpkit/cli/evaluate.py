"""mdpkit evaluate."""

from typing import Annotated

import mdpkit
from mdpkit.cli._objectives import ObjectiveOptions, Tolerance
from mdpkit.cli._outputs import KIND_OPTION, Outputs, PictureOptions
from mdpkit.cli._policies import PolicySource
from mdpkit.cli._sources import ModelSource
from mdpkit.cli._terminal import working
from mdpkit.report.kinds import PlannedKind


def evaluate(
    source: ModelSource,
    policy: PolicySource,
    objective: ObjectiveOptions,
    outputs: Outputs,
    picture: PictureOptions,
    plot_kind: Annotated[PlannedKind | None, KIND_OPTION] = None,
    tol: Tolerance = None,
) -> None:
    """Find what a given policy is worth, with a proven bound on the error."""
    with working():
        outputs.check(source.model, policy.policy, objective.final_values, plot_kind=plot_kind)
        mdp, keywords = objective.pose(source)
        view = picture.view(mdp, outputs)
        evaluation = mdpkit.evaluate(mdp, policy.open(mdp), tol=tol, **keywords)
    outputs.deliver(evaluation, source.model, plot_kind, **view)
