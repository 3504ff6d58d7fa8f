"""The discounts at which the best policy changes."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mdpkit import progress
from mdpkit._checks import positive
from mdpkit._jit import Codes, Floats, Indices, Ints, offsets_of
from mdpkit.errors import ArgumentError, LimitError
from mdpkit.files.storable import storable
from mdpkit.model.dynamics import Dynamics, state_count, stop_row
from mdpkit.model.label_columns import label_column
from mdpkit.model.mdp import MDP
from mdpkit.model.objective import Objective
from mdpkit.model.policy import TablePolicy
from mdpkit.planning import request
from mdpkit.planning.analysis.finding import Finding
from mdpkit.planning.analysis.switches import Walk

if TYPE_CHECKING:
    import polars as pl

MAX_UNROLLED = 10**8  # steps × (pairs + transitions)
_USUAL_HIGH = 0.999
_SAME = 1e-12  # a change this near the top of the range is a tie there


@storable
class Changes(NamedTuple):
    """One entry for each decision that changes, by rising discount. States and actions are positions."""

    discount: Floats
    step: Ints
    state: Ints
    below: Codes  # the best action just below the discount
    above: Codes


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DiscountSweep(Finding):
    """The best policy for every discount from `low` to `high`."""

    mdp: MDP
    low: float
    high: float
    horizon: int | None
    resolution: float  # changes within this share of 1 − discount are listed together, at the highest
    highest_policy: TablePolicy
    changes: Changes
    curve: Floats  # [points, 2] rising discounts with the best start value; empty without a start

    @property
    def discounts(self) -> Floats:
        """Where the best policy changes, in rising order."""
        return np.unique(self.changes.discount)

    def policy_at(self, discount: float) -> TablePolicy:
        later = slice(self._first_above(discount), None)
        table = np.array(self.highest_policy.table, np.int32)
        cell = self.changes.step[later] * len(self.mdp.states) + self.changes.state[later]
        cell, nearest = np.unique(cell, return_index=True)
        table.ravel()[cell] = self.changes.below[later][nearest]
        return TablePolicy(self.mdp.states, self.mdp.actions, table)

    def stable_range(self, discount: float) -> tuple[float, float]:
        """The discounts around this one for which the same policy is best."""
        above, found = self._first_above(discount), self.changes.discount
        return float(found[above - 1] if above else self.low), float(
            found[above] if above < len(found) else self.high
        )

    def _first_above(self, discount: float) -> int:
        if not (isinstance(discount, Real) and self.low <= discount <= self.high):
            raise ArgumentError(f"discount is {discount!r}, but the sweep covers {self.low} to {self.high}.")
        return int(self.changes.discount.searchsorted(discount, "right"))

    def to_frame(self) -> "pl.DataFrame":
        """A row for each change: discount, step (under a horizon), state, and the actions below and above."""
        import polars as pl

        changes, mdp = self.changes, self.mdp
        return pl.DataFrame(
            [
                pl.Series("discount", changes.discount),
                *([pl.Series("step", changes.step)] if self.horizon else []),
                label_column("state", mdp.states, changes.state),
                label_column("below", mdp.actions, changes.below),
                label_column("above", mdp.actions, changes.above),
            ]
        )

    def __repr__(self) -> str:
        found = self.discounts
        listed = ", ".join(f"{discount:.8g}" for discount in found[:5]) if len(found) else "no discount"
        more = f" and {len(found) - 5:,} more" if len(found) > 5 else ""
        return f"DiscountSweep({self.low:g} to {self.high:.15g}: the best policy changes at {listed}{more})"


def sweep_discount(
    mdp: MDP,
    *,
    low: float = 0.0,
    high: float | None = None,
    horizon: int | None = None,
    final_values: request.StateValues | None = None,
    resolution: float | None = None,
) -> DiscountSweep:
    """Find every discount from `low` to `high` at which the best policy changes, however briefly.

    `high` is by default 0.999 or the model's own discount, whichever is nearer 1; with a `horizon`, which is
    by default the model's own, it is 1. Changes within a share `resolution` of 1 − discount are listed
    together. By default that is 1e-9, but up to 0.1 in large models, which change at thousands of discounts.
    """
    request.check_model(mdp, "sweep_discount", "learn")
    own = mdp.objective or Objective()
    objective = Objective(horizon=own.horizon if horizon is None else horizon)
    horizon, final = objective.horizon, request.final_vector(mdp, objective, final_values)
    if high is None:
        high = 1.0 if horizon else max(_USUAL_HIGH, own.discount % 1)
    if not (isinstance(low, Real) and isinstance(high, Real) and 0 <= low < high <= 1):
        raise ArgumentError(
            f"low is {low!r} and high is {high!r}; they must be rising discounts from 0 to 1."
        )
    if high == 1 and not horizon:
        raise ArgumentError("Without a horizon, high must be below 1. Try high=0.999999.")
    model = _unroll(mdp.dynamics, horizon, final) if horizon else mdp.dynamics
    resolution = (
        _affordable_resolution(model) if resolution is None else positive(resolution, "resolution", 1)
    )
    return _sweep(mdp, model, float(low), float(high), horizon, resolution)


def _affordable_resolution(model: Dynamics) -> float:
    """A model has about as many changes as states, and each takes a few solves to find."""
    work = len(model.successor) + 4 * len(model.reward)
    return 1e-9 if work * state_count(model) <= 3e8 else 0.01 if work <= 3e5 else 0.1


def _sweep(
    mdp: MDP, model: Dynamics, low: float, high: float, horizon: int | None, resolution: float
) -> DiscountSweep:
    states, start = len(mdp.states), mdp.start_distribution
    longest = horizon + 1 if horizon else math.inf
    found, curve, held = [], [], np.empty(0, np.uint32)

    def actions(pairs: Indices) -> Codes:
        return mdp.pair_action[pairs % len(mdp.pair_action)]

    for stop in Walk(model, longest, resolution).stops(high, low):
        choice = stop.choice[: states * (horizon or 1)]
        if not len(held):
            highest, held = actions(choice), choice.copy()
        cells = np.flatnonzero(choice != held)
        at = np.full(len(cells), stop.changed_at)
        found.append((at, cells, actions(choice[cells]), actions(held[cells])))
        held[cells] = choice[cells]
        if start is not None:
            curve.append((stop.discount, mdp.sign * float(stop.values[:states] @ start)))
        progress.report("Discount {:.6g}", stop.discount, done=(high - stop.discount) / (high - low))
    discount, cell, below, above = _merge(*map(np.concatenate, zip(*found, strict=True)))
    at_top = discount >= high - _SAME * (1 - high + 1 / longest)
    highest[cell[at_top]] = below[at_top]
    step, state = np.divmod(cell[~at_top], states)
    return DiscountSweep(
        mdp=mdp,
        low=low,
        high=high,
        horizon=horizon,
        resolution=resolution,
        highest_policy=TablePolicy(
            mdp.states, mdp.actions, highest.reshape(horizon, -1) if horizon else highest
        ),
        changes=Changes(discount[~at_top], step, state, below[~at_top], above[~at_top]),
        curve=np.array(curve[::-1]).reshape(-1, 2),
    )


def _merge(discount: Floats, cell: Ints, below: Codes, above: Codes) -> tuple[Floats, Ints, Codes, Codes]:
    """Sort changes that were found from the top down, and join those of one decision at one discount."""
    order = np.lexsort((cell, discount))
    discount, cell = discount[order], cell[order]
    first = np.ones(len(order), np.bool_)
    first[1:] = (discount[1:] != discount[:-1]) | (cell[1:] != cell[:-1])
    below, above = below[order[np.roll(first, -1)]], above[order[first]]
    real = below != above
    return discount[first][real], cell[first][real], below[real], above[real]


def _unroll(model: Dynamics, horizon: int, final: Floats) -> Dynamics:
    """The model with a copy of every state for each step, and a last that pays the final value."""
    states, rows, entries = state_count(model), stop_row(model), len(model.successor)
    if horizon * (len(model.reward) + entries) > MAX_UNROLLED:
        raise LimitError(
            f"A sweep over {horizon:,} steps of {len(model.reward) + entries:,} pairs and transitions "
            f"is past the limit of {MAX_UNROLLED:,} in all. Shorten the horizon."
        )
    step, stop = np.arange(horizon, dtype=np.uint32)[:, None], np.uint32(horizon * rows)
    row = np.where(model.row == rows, stop, model.row + step * rows)
    choices = np.append(np.tile(np.diff(model.first_pair), horizon), np.ones(states, np.uint32))
    return model._replace(
        first_pair=offsets_of(choices, np.uint32),
        reward=np.append(np.tile(model.reward, horizon), final),
        row=np.append(row, np.full(states, stop)),
        row_start=offsets_of(np.append(np.tile(np.diff(model.row_start)[:-1], horizon), 0), np.uint32),
        successor=(model.successor + (step + 1) * states).ravel(),
        probability=np.tile(model.probability, horizon),
        end=np.append(np.tile(model.end[:-1], horizon), 1.0),
        can_end=True,
    )
