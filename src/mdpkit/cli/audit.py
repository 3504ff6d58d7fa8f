"""mdpkit audit."""

from typing import Annotated

import mdpkit
from mdpkit.cli._objectives import ObjectiveOptions, Tolerance
from mdpkit.cli._outputs import KIND_OPTION, Outputs, PictureOptions
from mdpkit.cli._policies import PolicySource
from mdpkit.cli._sources import ModelSource
from mdpkit.cli._terminal import working
from mdpkit.report.kinds import AuditKind


def audit(
    source: ModelSource,
    policy: PolicySource,
    objective: ObjectiveOptions,
    outputs: Outputs,
    picture: PictureOptions,
    plot_kind: Annotated[AuditKind | None, KIND_OPTION] = None,
    tol: Tolerance = None,
) -> None:
    """Find what a policy in use loses against the best, and which decisions account for it."""
    with working():
        outputs.check(source.model, policy.policy, objective.final_values, plot_kind=plot_kind)
        mdp, keywords = objective.pose(source)
        view = picture.view(mdp, outputs)
        found = mdpkit.audit(mdp, policy.open(mdp), tol=tol, **keywords)
    outputs.deliver(found, source.model, plot_kind, **view)
