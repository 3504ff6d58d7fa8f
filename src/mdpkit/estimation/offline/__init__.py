"""The value of a policy, judged from logs of another."""

from mdpkit.estimation.method import EstimationMethod, EstimationTask


def default_method(task: EstimationTask) -> EstimationMethod:
    from mdpkit.estimation.offline.guarded import Guarded

    return Guarded()
