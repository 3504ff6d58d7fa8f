"""The best policy of the logs' plain frequencies."""

from mdpkit.errors import UnboundedError
from mdpkit.estimation.offline.question import Episodes
from mdpkit.learning.method import LearningMethod, LearningTask
from mdpkit.learning.offline.method import HOLDOUT, Trained, train_and_judge
from mdpkit.learning.offline.policy import LoggedPolicy
from mdpkit.learning.offline.result import LogRun
from mdpkit.learning.values import ValueTable
from mdpkit.planning.solve import solve


def fit_and_solve(method: LearningMethod, task: LearningTask) -> LogRun:
    return train_and_judge(method, _train, task, HOLDOUT)


def _train(episodes: Episodes, task: LearningTask) -> Trained:
    try:
        solution = solve(episodes.logs.fit(), discount=episodes.discount, horizon=task.objective.horizon)
    except UnboundedError as error:
        raise UnboundedError(
            f"In the model fitted to the logs: {error} Give a discount below 1, or leave the method out."
        ) from None
    episodes.note(f"The fitted model promises {solution.start_value:.4g}, which its own luck inflates.")
    # Under a horizon a policy is a table of actions, which has no room for a stochastic behaviour.
    behaviour = None if task.objective.horizon else task.behaviour
    return Trained(LoggedPolicy.of(solution.policy, episodes.logs, behaviour), ValueTable.of(solution))
