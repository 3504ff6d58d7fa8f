"""mdpkit sweep."""

from typing import Annotated

import mdpkit
from mdpkit.cli._objectives import FinalValues, Horizon, ObjectiveOptions
from mdpkit.cli._outputs import KIND_OPTION, Outputs
from mdpkit.cli._settings import option
from mdpkit.cli._sources import ModelSource
from mdpkit.cli._terminal import working
from mdpkit.report.kinds import SweepKind


def sweep(
    source: ModelSource,
    outputs: Outputs,
    plot_kind: Annotated[SweepKind | None, KIND_OPTION] = None,
    low: Annotated[float, option("The lowest discount to cover.", "NUMBER", "Objective")] = 0.0,
    high: Annotated[
        float | None, option("The highest. Default: 0.999, or 1 with a horizon.", "NUMBER", "Objective")
    ] = None,
    discount: Annotated[
        float | None, option("The discount in use: shows how far it can move.", "NUMBER", "Objective")
    ] = None,
    resolution: Annotated[
        float | None,
        option("List changes within this share of 1 − discount together.", "NUMBER", "Objective"),
    ] = None,
    horizon: Horizon = None,
    final_values: FinalValues = None,
) -> None:
    """Find the discounts at which the best policy changes."""
    with working():
        outputs.check(source.model, final_values, plot_kind=plot_kind)
        objective = ObjectiveOptions(discount=discount, horizon=horizon, final_values=final_values)
        mdp, keywords = objective.pose(source, required=False)
        final = keywords.pop("final_values", None)
        mdp = mdp.with_objective(**keywords) if keywords else mdp
        found = mdpkit.sweep_discount(mdp, low=low, high=high, final_values=final, resolution=resolution)
    outputs.deliver(found, source.model, plot_kind)
