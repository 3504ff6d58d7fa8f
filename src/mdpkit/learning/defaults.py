"""Which method `learn` picks."""

from mdpkit.errors import ArgumentError
from mdpkit.learning.method import LearningMethod, LearningTask


def default_method(task: LearningTask) -> LearningMethod:
    raise ArgumentError("Give a method.")
