"""Which method `estimate` picks."""

from mdpkit.errors import ArgumentError
from mdpkit.estimation.method import EstimationMethod, EstimationTask


def default_method(task: EstimationTask) -> EstimationMethod:
    raise ArgumentError("Give a method.")
