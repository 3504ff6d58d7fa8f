"""A better policy, learned from logs."""

from mdpkit.learning.method import LearningMethod, LearningTask


def default_method(task: LearningTask) -> LearningMethod:
    from mdpkit.learning.offline.fitted_q_iteration import FittedQIteration
    from mdpkit.learning.offline.spibb import SPIBB

    return FittedQIteration() if task.source.continuous else SPIBB()
