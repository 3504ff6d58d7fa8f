"""What `solve` and `evaluate` return."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mdpkit._frozen import freeze_fields, frozen
from mdpkit._jit import Floats
from mdpkit._shown import Shown
from mdpkit.errors import ArgumentError
from mdpkit.files.archive import Saveable
from mdpkit.files.storable import require, stored_array
from mdpkit.model.dynamics import Dynamics
from mdpkit.model.mdp import MDP
from mdpkit.model.objective import Objective
from mdpkit.model.policy import TablePolicy
from mdpkit.planning.following import chain_of, chances_by_pair, pairs_taken, spells
from mdpkit.planning.lookups import pair_of, pair_table, start_mean, step_row
from mdpkit.planning.method import Method
from mdpkit.planning.numerics.expectation import pair_values

if TYPE_CHECKING:
    import polars as pl

    from mdpkit.planning.analysis.explanation import Explanation


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(Saveable, Shown):
    """A policy with its values, in the model's own labels and units. Arrays follow `mdp.states`."""

    mdp: MDP
    objective: Objective
    policy: TablePolicy
    step_values: Floats  # [horizon + 1, states], or one row
    error_bound: float
    method: Method
    iterations: int
    history: tuple[tuple[int, float], ...]  # iterations, each with the error as then estimated

    def __post_init__(self) -> None:
        freeze_fields(self)

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        mdp, objective, policy = fields["mdp"], fields["objective"], fields["policy"]
        require(isinstance(mdp, MDP) and isinstance(objective, Objective), "a model and an objective")
        require(policy.states == mdp.states and policy.actions == mdp.actions, "a policy for that model")
        shape = (objective.horizon or 0) + 1, len(mdp.states)
        fields["step_values"] = stored_array(fields, "step_values", np.float64, shape)
        return cls(**fields)

    @property
    def values(self) -> Floats:
        """Each state's value: at step 0 under a horizon, and the gain under the average."""
        return np.asarray(self.step_values[0])

    def value(self, state: Any, *, step: int = 0) -> float:
        position = self.mdp.states.locate(state, "state")
        return float(
            self.step_values[
                step_row(step, len(self.step_values) if self.objective.horizon else None), position
            ]
        )

    @cached_property
    def start_value(self) -> float | None:
        """The value from the model's start, or None if it has none."""
        return start_mean(self.mdp, self.values)

    @cached_property
    def bias(self) -> Floats | None:
        """Under the average, the total by which a state's rewards exceed its gain; 0 in the long-run mean."""
        if not self.objective.average:
            return None
        if self.mdp.part is not None:
            from mdpkit.planning.objectives.in_part import bias_in_part

            return frozen(self.mdp.sign * bias_in_part(self.mdp, self.policy, float(self.values[0])))
        from mdpkit.planning.objectives.average import chain_bias

        bias = self.mdp.sign * chain_bias(self.chain(), self.mdp.sign * np.nan_to_num(self.values)) + 0.0
        return frozen(np.where(np.isnan(self.values), np.nan, bias))

    def pair_q(self, step: int = 0) -> Floats:
        """Q for each of `mdp.dynamics`' pairs. Under the average it is r − gain + P·bias."""
        mdp, row = self.mdp, step_row(step, self.objective.horizon)
        after = self.step_values[row + 1 if self.objective.horizon else 0] if self.bias is None else self.bias
        q = mdp.sign * pair_values(mdp.dynamics, self.objective.discount, mdp.sign * after) + 0.0
        return q if self.bias is None else q - self.values[mdp.pair_state]

    def q_value(self, state: Any, action: Any, *, step: int = 0) -> float:
        """The value of taking the action once, and then following the policy."""
        pair, model = pair_of(self.mdp, state, action), self.mdp.dynamics
        if not step_row(step, self.objective.horizon):
            return float(self._first_q[pair])
        entries = slice(*model.row_start[model.row[pair] :][:2])
        after = model.probability[entries] @ self.step_values[step + 1, model.successor[entries]]
        return float(self.mdp.sign * model.reward[pair] + self.objective.discount * after) + 0.0

    @cached_property
    def _first_q(self) -> Floats:
        return self.pair_q()

    @cached_property
    def q(self) -> Floats:
        """Q as states × actions. An action that is not allowed has a reward of −∞ (a cost of ∞)."""
        return frozen(pair_table(self.mdp, self._first_q, -self.mdp.sign * np.inf))

    @cached_property
    def advantage(self) -> Floats:
        """Q less the state's value (its bias, under the average), as states × actions."""
        with np.errstate(invalid="ignore"):
            return frozen(self.q - (self.values if self.bias is None else self.bias)[:, None])

    @cached_property
    def occupancy(self) -> Floats:
        """Where the policy spends its time, from the model's start.

        With a discount it is the share (1 − γ)·Σ γᵗ·P(state at t), and under the average the long-run share;
        in both, a terminal state counts for ever. At discount 1 or with a horizon it is the expected visits.
        """
        from mdpkit.planning.occupancy import long_run_shares

        start, discount = self.mdp.require_start("Occupancy"), self.objective.discount
        if self.objective.average:
            return frozen(long_run_shares(self.chain(), start, self.mdp.is_terminal))
        visits: Floats = self.visits(start).sum(axis=0)
        if discount < 1 and not self.objective.horizon:
            visits[~self.mdp.is_terminal] *= 1 - discount
        return frozen(visits)

    def visits(self, start: Floats) -> Floats:
        """Σ γᵗ·P(state at t) from this start: a row for each step under a horizon, or else one row."""
        from mdpkit.planning.occupancy import discounted_visits, visits_by_step

        discount, horizon = self.objective.discount, self.objective.horizon
        if horizon is None:
            return discounted_visits(self.chain(), discount, np.array(start, np.float64))[None]
        return visits_by_step(self.chain, spells(self.policy, horizon), discount, start)

    def chain(self, step: int = 0) -> Dynamics:
        """The dynamics with the policy built in."""
        return chain_of(self.mdp.dynamics, pairs_taken(self.mdp, self.policy, step))

    def to_frame(self) -> "pl.DataFrame":
        """A row for each state, with its action and value. `evaluate` accepts such a table as a policy."""
        from mdpkit.planning.frames import result_frame

        return result_frame(self)

    def __repr__(self) -> str:
        start = "" if self.start_value is None else f"start_value={self.start_value:.10g}, "
        return (
            f"{type(self).__name__}({start}error_bound={self.error_bound:.2g}, {len(self.values):,} states, "
            f"{self.objective}, {type(self.method).__name__})"
        )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Evaluation(Result):
    """A given policy's values. In every state, `values` is within `error_bound` of the truth.

    A state from which the policy can come to one where it gives no action is worth NaN.
    """


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Solution(Result):
    """The best policy. In every state, `error_bound` covers the error of `values` and the policy's loss."""

    def explain(self, *, step: int = 0) -> "Explanation":
        """Each state's runner-up, the cost of deviating to it, and the share of time spent there."""
        from mdpkit.planning.analysis.explanation import explain

        return explain(self, step=step)

    @cached_property
    def dual_occupancy(self) -> Floats:
        """The linear program's dual, states × actions: discounted visits if one unit starts in each state."""
        if self.objective.average or self.objective.horizon:
            raise ArgumentError(f"The linear program is for a discount alone, not the {self.objective}.")
        visits = self.visits(np.ones(len(self.values)))[0].take(self.mdp.pair_state)
        chances = chances_by_pair(self.mdp, self.policy)
        by_pair = np.multiply(chances, visits, where=chances > 0, out=np.zeros(len(chances)))
        return frozen(pair_table(self.mdp, by_pair, 0.0))

    def losses_of(self, other: Result) -> Floats:
        """How much worse the other's values are, in each state. Equal infinite ones lose nothing."""
        best, own = self.values, other.values
        lost = np.subtract(best, own, where=best != own, out=np.zeros(len(own)))
        return np.maximum(self.mdp.sign * lost, 0)
