"""Which method `estimate` picks."""

import mdpkit
from mdpkit.estimation.method import EstimationMethod, EstimationTask
from mdpkit.experience.access import access_of
from mdpkit.experience.playing import table_size

_MOST_FITTED_CELLS = 10**7


def default_method(task: EstimationTask) -> EstimationMethod:
    """Monte Carlo assumes least, but off-policy its weights soon make it useless."""
    if access_of(task.source, "estimate") == "logs":
        return mdpkit.Guarded()
    if task.behaviour is not None and table_size(task) <= _MOST_FITTED_CELLS:
        return mdpkit.FittedModel()
    return mdpkit.MonteCarlo()
