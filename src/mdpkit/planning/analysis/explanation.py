"""Why the best policy is what it is, state by state."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mdpkit._jit import Codes, Flags, Floats, Ints
from mdpkit.errors import ArgumentError
from mdpkit.model.dynamics import NO_ACTION
from mdpkit.model.label_columns import label_column
from mdpkit.planning.analysis.deviations import best_pairs, deviations
from mdpkit.planning.analysis.finding import Finding, lowest
from mdpkit.planning.occupancy import long_run_shares
from mdpkit.planning.results import Solution

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Explanation(Finding):
    """Each state's decision. Arrays follow `mdp.states`, and hold actions by position, with -1 for none."""

    solution: Solution
    step: int
    action: Codes
    runner_up: Codes
    deviation_cost: Floats  # of taking the runner-up once; NaN where there is none
    error_bound: float  # of `deviation_cost`
    share: Floats | None  # of the policy's time, from the model's start

    @property
    def tie(self) -> Flags:
        """Where the runner-up may be as good as the action, for all that the bound can tell."""
        return self.deviation_cost <= self.error_bound

    def close_calls(self, count: int = 10) -> Ints:
        """The positions of the states where deviating costs least, among those that the policy visits."""
        scores = np.where(self.tie, 0.0, self.deviation_cost)
        if self.share is not None:
            scores = np.where(self.share > 0, scores - self.tie * self.share, np.nan)  # busy ties first
        return lowest(scores, count)

    def to_frame(self) -> "pl.DataFrame":
        """A row for each state: action, value, runner_up, deviation_cost, tie, and (with a start) share."""
        import polars as pl

        mdp = self.solution.mdp
        columns = [
            label_column("state", mdp.states),
            label_column("action", mdp.actions, self.action),
            pl.Series("value", self.solution.step_values[self.step]),
            label_column("runner_up", mdp.actions, self.runner_up),
            pl.Series("deviation_cost", self.deviation_cost, nan_to_null=True),
            pl.Series("tie", self.tie),
        ]
        return pl.DataFrame(columns if self.share is None else [*columns, pl.Series("share", self.share)])

    def __repr__(self) -> str:
        return (
            f"Explanation({len(self.action):,} states, {np.count_nonzero(self.tie):,} with a tie, "
            f"error_bound={self.error_bound:.2g}, {self.solution.objective})"
        )


def explain(solution: Solution, *, step: int = 0) -> Explanation:
    """Each state's best action, the runner-up, what taking that once costs, and its share of the time.

    Under a horizon the decisions are those of `step`. Under the average the cost is a one-off total, and
    infinite where the runner-up lowers the average itself.
    """
    if not isinstance(solution, Solution):
        raise ArgumentError(
            f"explain needs what solve returns, not a {type(solution).__name__}. "
            "To judge a policy of your own, use audit."
        )
    mdp = solution.mdp
    choice, cost, error, gain_lost = deviations(solution, step)
    if gain_lost is not None:
        cost[gain_lost > 0] = np.inf
    score = -np.minimum(cost, np.finfo(float).max)
    score[choice] = -np.inf
    second = best_pairs(mdp.dynamics, score)
    alone = second == choice
    return Explanation(
        solution=solution,
        step=step if solution.objective.horizon else 0,
        action=mdp.pair_action[choice],
        runner_up=np.where(alone, np.int32(NO_ACTION), mdp.pair_action[second]),
        deviation_cost=np.where(alone, np.nan, cost[second]),
        error_bound=error,
        share=None if mdp.start_distribution is None else _shares(solution, mdp.start_distribution),
    )


def _shares(solution: Solution, start: Floats) -> Floats:
    """Each state's part of all the decisions taken, discounted as their rewards are."""
    terminal = solution.mdp.is_terminal
    time = np.where(terminal, 0.0, solution.occupancy)
    if solution.objective.average and not time.any():  # every episode ends
        time = np.where(terminal, 0.0, solution.visits(start)[0])
    elif np.isinf(time).any():
        time = long_run_shares(solution.chain(), start, np.zeros_like(terminal))
    return time / (time.sum() or 1.0)
