"""mdpkit solve."""

from typing import Annotated

import mdpkit
from mdpkit.cli._objectives import ObjectiveOptions, Tolerance, load_result
from mdpkit.cli._outputs import KIND_OPTION, Outputs, PictureOptions
from mdpkit.cli._settings import MethodOptions, count_option, method_classes, option
from mdpkit.cli._sources import ModelSource
from mdpkit.cli._terminal import working
from mdpkit.report.kinds import PlannedKind

METHODS = method_classes("mdpkit.planning.methods", "mdpkit.planning.gradients.methods")


def solve(
    source: ModelSource,
    objective: ObjectiveOptions,
    methods: MethodOptions,
    outputs: Outputs,
    picture: PictureOptions,
    plot_kind: Annotated[PlannedKind | None, KIND_OPTION] = None,
    tol: Tolerance = None,
    iterations: Annotated[
        int | None, count_option("Run this many, and report the bound reached.", "Method")
    ] = None,
    max_iterations: Annotated[int | None, count_option("Give up after this many.", "Method")] = None,
    warm_start: Annotated[str | None, option("Begin from a saved result.", "FILE", "Method")] = None,
    checkpoint: Annotated[
        str | None, option("Keep progress here, and resume from it.", "FILE", "Method")
    ] = None,
) -> None:
    """Find the best policy, with a proven bound on the error."""
    with working():
        outputs.check(source.model, objective.final_values, warm_start, plot_kind=plot_kind)
        method = methods.choose(METHODS)
        mdp, keywords = objective.pose(source)
        view = picture.view(mdp, outputs)
        if max_iterations is not None:
            keywords["max_iterations"] = max_iterations
        keywords["checkpoint"] = checkpoint
        earlier = None if warm_start is None else load_result(warm_start)
        solution = mdpkit.solve(mdp, method, tol=tol, iterations=iterations, warm_start=earlier, **keywords)
    outputs.deliver(solution, source.model, plot_kind, **view)


solve.__doc__ = f"{solve.__doc__}\n\nThe methods are {', '.join(METHODS)}."
