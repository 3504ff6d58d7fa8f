"""What a policy in use loses against the best one, and where."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mdpkit._jit import Codes, Floats, Ints
from mdpkit.errors import UnboundedError
from mdpkit.model.as_policy import PolicyLike
from mdpkit.model.label_columns import label_column
from mdpkit.model.mdp import MDP
from mdpkit.model.objective import Objective
from mdpkit.planning import request
from mdpkit.planning.analysis.deviations import deviations, step_costs
from mdpkit.planning.analysis.finding import Finding, lowest
from mdpkit.planning.evaluate import evaluate
from mdpkit.planning.following import Taken, pairs_taken
from mdpkit.planning.lookups import start_mean
from mdpkit.planning.numerics.derived import STOP
from mdpkit.planning.occupancy import long_run_shares
from mdpkit.planning.results import Evaluation, Solution
from mdpkit.planning.solve import solve

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Audit(Finding):
    """A policy beside the best one. Losses are positive for costs as for rewards.

    Arrays follow `mdp.states`. Under a horizon, a state's actions and `deviation_cost` are those of its
    `step`, at which it loses most, while `visits` and `contribution` cover all steps.
    """

    solution: Solution
    evaluation: Evaluation
    step: Ints
    action: Codes  # the policy's likeliest, by position
    best_action: Codes
    deviation_cost: Floats  # of following the policy here once, and acting at best afterwards
    visits: Floats | None  # discounted, from the start; under the average, the long-run share
    contribution: Floats | None  # sums to `loss`

    @property
    def mdp(self) -> MDP:
        return self.solution.mdp

    @property
    def objective(self) -> Objective:
        return self.solution.objective

    @property
    def error_bound(self) -> float:
        """Of `loss` and `losses`."""
        return self.solution.error_bound + self.evaluation.error_bound

    @property
    def loss(self) -> float | None:
        """How much worse the policy does from the model's start, or None if it has none."""
        return start_mean(self.mdp, self.losses)

    @property
    def losses(self) -> Floats:
        """How much worse the policy does from each state."""
        return self.solution.losses_of(self.evaluation)

    def worst(self, count: int = 10) -> Ints:
        """The positions of the states that lose most: by `contribution`, or with no start by the visit."""
        blame = self.deviation_cost if self.contribution is None else self.contribution
        return lowest(np.where(blame > 0, -blame, np.nan), count)

    def to_frame(self) -> "pl.DataFrame":
        """A row for each state, in the model's order."""
        import polars as pl

        mdp = self.mdp
        numbers = {
            "value": self.evaluation.values,
            "best_value": self.solution.values,
            "loss": self.losses,
            "deviation_cost": self.deviation_cost,
            "visits": self.visits,
            "contribution": self.contribution,
        }
        return pl.DataFrame(
            [
                label_column("state", mdp.states),
                *([pl.Series("step", self.step)] if self.objective.horizon else []),
                label_column("action", mdp.actions, self.action),
                label_column("best_action", mdp.actions, self.best_action),
                *(pl.Series(name, by, nan_to_null=True) for name, by in numbers.items() if by is not None),
            ]
        )

    def __repr__(self) -> str:
        loss = "" if self.loss is None else f"loss={self.loss:.10g}, "
        worst = [self.mdp.states[state] for state in self.worst(3)]
        return f"Audit({loss}error_bound={self.error_bound:.2g}, worst states {worst}, {self.objective})"


class _Decisions(NamedTuple):
    """One step's, by state."""

    action: Codes
    best_action: Codes
    cost: Floats
    gain_lost: Floats | None


def audit(
    mdp: MDP,
    policy: PolicyLike,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    average: bool = False,
    final_values: request.StateValues | None = None,
    tol: float | None = None,
) -> Audit:
    """Find what a policy loses against the best one, and which states' decisions account for that.

    By the performance-difference identity, the loss is the sum over the states of the policy's visits
    times what its decision there costs. The arguments are those of `evaluate`.
    """
    request.check_model(mdp, "audit", "estimate")
    aim: dict[str, Any] = {"discount": discount, "horizon": horizon, "average": average, "tol": tol}
    own = evaluate(mdp, policy, **aim, final_values=final_values)
    best, start = solve(mdp, **aim, final_values=final_values), mdp.start_distribution
    if best.start_value is not None and np.isinf(best.start_value):
        raise UnboundedError(
            f"From the start, every policy's total {mdp.sense} is {best.start_value}, so none loses more "
            "than another. Use a discount below 1, a horizon, or the average."
        )
    step, contribution = np.zeros(len(mdp.states), np.int64), None
    if own.objective.horizon:
        by_step = None if start is None else own.visits(start)
        step, decisions, total = _over_steps(best, own, by_step)
        visits, contribution = (None, None) if by_step is None else (by_step.sum(axis=0), total)
    elif start is None:
        decisions, visits = _decide(best, own, 1.0), None
    else:
        visits = own.occupancy if own.objective.average else own.visits(start)[0]
        decisions = _decide(best, own, float(visits.sum(where=np.isfinite(visits))))
        contribution = _contribution(best, own, decisions, visits, start)
    return Audit(
        solution=best,
        evaluation=own,
        step=step,
        action=decisions.action,
        best_action=decisions.best_action,
        deviation_cost=decisions.cost
        if decisions.gain_lost is None
        else np.where(decisions.gain_lost > 0, np.inf, decisions.cost),
        visits=visits,
        contribution=contribution,
    )


def _decide(best: Solution, own: Evaluation, repeats: float) -> _Decisions:
    taken = pairs_taken(own.mdp, own.policy)
    choice, cost, error, gain_lost = deviations(best)
    cost[abs(cost) <= error / max(repeats, 1.0)] = 0.0  # too small to show, however often it is paid
    lost = None if gain_lost is None else _mean(taken, gain_lost)
    return _Decisions(own.policy.likeliest().copy(), own.mdp.pair_action[choice], _mean(taken, cost), lost)


def _mean(taken: Taken, by_pair: Floats) -> Floats:
    """Each state's mean over the pairs that the policy takes; NaN where it gives none."""
    weighted = np.where(taken.pair == STOP, np.nan, by_pair[taken.pair] * taken.probability)
    return weighted if len(weighted) < len(taken.offsets) else np.add.reduceat(weighted, taken.offsets[:-1])


def _product(visits: Floats, cost: Floats) -> Floats:
    """Nothing times infinity is nothing."""
    return np.multiply(visits, cost, where=(visits > 0) & (cost != 0), out=np.zeros(cost.shape))


def _contribution(
    best: Solution, own: Evaluation, decisions: _Decisions, visits: Floats, start: Floats
) -> Floats:
    contribution = _product(visits, decisions.cost)
    if decisions.gain_lost is not None and (decisions.gain_lost > 0).any():
        # Gain is given up on the way; the rest is lost step by step, where the policy stays.
        passes = own.visits(start)[0]
        contribution += _product(np.where(np.isinf(passes), 0.0, passes), decisions.gain_lost)
    idle = np.isinf(visits) & np.isfinite(own.values)
    if idle.any():
        # In a cycle that pays nothing no single move costs anything, yet staying forgoes the best value.
        shares = long_run_shares(own.chain(), start, np.zeros_like(idle))
        contribution[idle] = np.maximum(own.mdp.sign * best.values[idle], 0.0) * shares[idle]
    return contribution


def _over_steps(best: Solution, own: Evaluation, visits: Floats | None) -> tuple[Ints, _Decisions, Floats]:
    """The step at which each state loses most, its decision there, and what it loses over all steps."""
    costs = step_costs(best, own.policy)
    blame = np.nan_to_num(costs) if visits is None else _product(visits, costs)
    step = blame.argmax(axis=0)
    at = step, np.arange(len(step))
    action = (
        np.asarray(own.policy.table, np.int32)[at] if own.policy.horizon else own.policy.likeliest().copy()
    )
    best_action = np.asarray(best.policy.table, np.int32)[at]
    return step, _Decisions(action, best_action, costs[at], None), blame.sum(axis=0)
