"""Follows the best policy as the discount falls.

Below a discount γ, a policy's values are a power series: at γ − t·h they are Σ (−t)ᵏ·wₖ, where w₀ = v,
wₖ₊₁ = M·wₖ and M = h·(I − γP)⁻¹P. Stopping at wₖ errs by at most tᵏ⁺¹·M|wₖ|. So each pair's advantage lies
under a polynomial in t, and the policy stays best until one of those rises above the rounding noise.
Going down, actions that rounding cannot separate keep the choice made where it could.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mdpkit._jit import Floats, Indices, jitable, kernel
from mdpkit.model.dynamics import Dynamics, pair_states
from mdpkit.planning.analysis.deviations import best_pairs
from mdpkit.planning.analysis.resolvent import resolvent
from mdpkit.planning.methods.adaptive import Adaptive
from mdpkit.planning.numerics.bellman import relative_rounding
from mdpkit.planning.numerics.chain import PolicyChain
from mdpkit.planning.numerics.expectation import pair_values, row_means
from mdpkit.planning.objectives.converge import Answer, Job
from mdpkit.planning.objectives.discounted import solve_discounted
from mdpkit.planning.objectives.shortest_path import solve_shortest_path

_LONGEST_STRIDE = 0.5  # of h
_TERMS = (2, 4, 8, 16)
_FAINTEST = 1e-30  # beside the largest size, what is worth solving for


class Stop(NamedTuple):
    """The best policy at one discount. Both arrays are overwritten by the next stop."""

    discount: float
    changed_at: float  # where, since the previous stop, the choice changed if it did
    choice: Indices
    values: Floats


class Walk:
    """`longest` is the most steps that an episode can take, if there is such a limit."""

    def __init__(self, model: Dynamics, longest: float, resolution: float) -> None:
        self._model, self._longest, self._resolution = model, longest, resolution
        self._owner, self._rounding = pair_states(model), relative_rounding(model)
        self._follower = PolicyChain(model, copy_rows=False)
        self._choice = model.first_pair[:-1].copy()
        self._values, self._level = np.zeros(len(self._choice)), 0.0  # their sum is the policy's value

    def stops(self, high: float, low: float) -> Iterator[Stop]:
        discount, changed_at, crowded = high, high, False
        self._choice[:] = self._solve(high).choice
        while True:
            if not crowded:
                advantage, noise = self._settle(discount)
            yield Stop(discount, changed_at, self._choice, self._values + self._level)
            if discount <= low:
                return
            unit = max(1 - discount, 1 / self._longest)
            if crowded:  # changes come faster than the resolution tells apart
                changed_at, discount = discount, max(discount - self._resolution * unit, low)
                crowded = self._leap(discount)
                continue
            room = (discount - low) / unit
            stride, root, pair = self._look_down(discount, unit, advantage, noise, min(room, _LONGEST_STRIDE))
            if pair >= 0:
                self._choice[self._owner[pair]] = pair
                # A pair that already led, within the noise, belongs to the change just made.
                changed_at = discount - root * unit if root > 0 else changed_at
                stride = max(stride, root + self._resolution)
                crowded = 1e-6 < self._resolution > 4 * root > 0
            discount = low if stride >= room else min(discount - stride * unit, np.nextafter(discount, 0))
            if pair < 0:
                changed_at = discount
            elif crowded:
                self._leap(discount)

    def _solve(self, discount: float, tol: float | None = None) -> Answer:
        job, start = Job(method=Adaptive(), tol=tol), self._values + self._level
        if discount < 1:
            answer = solve_discounted(self._model, discount, job, start)
        else:
            answer = solve_shortest_path(self._model, job)
        self._values, self._level = answer.values, 0.0
        return answer

    def _leap(self, discount: float) -> bool:
        """Solve anew, keeping each choice that is as good as any. Returns whether one was not."""
        tol = None
        for _ in range(2):  # the second solve is only to tell narrow leads from ties
            answer = self._solve(discount, tol)
            q = pair_values(self._model, discount, answer.values)
            lead = q[answer.choice] - q[self._choice] - 4 * self._rounding * abs(q[answer.choice])
            beaten, tol = lead > 2 * answer.bound, answer.bound / 1000
            if np.array_equal(beaten, lead > tol):
                break
        self._choice[beaten] = answer.choice[beaten]
        return bool(beaten.any())

    def _settle(self, discount: float) -> tuple[Floats, Floats]:
        """Policy iteration to the limit of rounding. Returns each pair's advantage, and its noise."""
        model, values = self._model, self._values
        while True:
            self._accumulate = resolvent(self._follower.follow(self._choice), discount)
            for _ in range(2):  # the second solve refines the first, about the new level
                swept = self._follower.sweep(discount, (1 - discount) * self._level, values.copy(), 1)[0]
                values += self._accumulate(swept - values, self._rounding * float(np.median(abs(values))))
                self._level += self._centre(values)
            shift, q = (1 - discount) * self._level, pair_values(model, discount, values)
            blur = abs(model.reward) + self._after(abs(values))
            blur = self._rounding * (blur + abs(shift)) + model.reward_error
            residual = abs(q[self._choice] - shift - values) + blur[self._choice]
            blur += self._after(self._cover(residual))
            advantage, noise = q - self._chosen(q), 8 * (blur + self._chosen(blur)) + np.finfo(float).tiny
            better = advantage > noise / 2
            if not better.any():
                return advantage, noise
            beaten = self._owner[better]
            self._choice[beaten] = best_pairs(model, np.where(better, advantage, 0.0))[beaten]

    def _look_down(
        self, discount: float, unit: float, advantage: Floats, noise: Floats, limit: float
    ) -> tuple[float, float, int]:
        """How far the policy surely stays best, in units; and the root and pair of a change there, or -1."""
        after = self._after(self._values)
        series, lead = [advantage], after - self._chosen(after)
        for terms in _TERMS:
            while len(series) <= terms:
                term = self._accumulate(unit * after[self._choice], 0.0)
                self._centre(term)
                after, earlier = self._after(term), lead
                lead = after - self._chosen(after)
                series.append((-1) ** len(series) * (discount * lead + unit * earlier))
            rest = self._after(self._cover(unit * self._after(abs(term))[self._choice]))
            rest = discount * (rest + self._chosen(rest)) + unit * abs(lead)
            rest[self._model.row == self._model.row[self._choice][self._owner]] = 0.0
            stride, root, pair = _first_rise(np.stack([*series, rest]), noise, limit)
            if pair < 0 or rest[pair] * stride ** len(series) <= noise[pair] / 8:
                return stride, root, pair
        return stride, root, -1

    def _cover(self, sizes: Floats) -> Floats:
        """A little more than (I − γP)⁻¹·sizes, for sizes from 0."""
        slack = 0.1 * max(float(sizes.min()), _FAINTEST * float(sizes.max()))
        return abs(self._accumulate(sizes + slack, slack))

    def _centre(self, values: Floats) -> float:
        """Where no episode ends a constant changes no advantage, and only costs digits."""
        if self._model.can_end:
            return 0.0
        sample = np.sort(values[:: len(values) // 99 + 1])
        centre = float(sample[len(sample) // 2])
        values -= centre
        return centre

    def _after(self, values: Floats) -> Floats:
        return row_means(self._model, values).take(self._model.row)

    def _chosen(self, by_pair: Floats) -> Floats:
        """For each pair, the number of the pair chosen in its state."""
        return by_pair.take(self._choice).take(self._owner)


@jitable()
def _height(series: Floats, pair: int, terms: int, t: float) -> float:
    height = 0.0
    for k in range(terms - 1, -1, -1):
        height = height * t + series[k, pair]
    return height


@jitable()
def _steepest(series: Floats, pair: int, lo: float, hi: float) -> float:
    """A bound on the polynomial's slope between two points from 0."""
    rising, falling = 0.0, 0.0
    for k in range(len(series) - 1, 0, -1):
        rising = rising * hi + k * max(series[k, pair], 0.0)
        falling = falling * lo + k * min(series[k, pair], 0.0)
    return max(rising + falling, 0.0)


@kernel()
def _first_rise(series: Floats, noise: Floats, limit: float) -> tuple[float, float, int]:
    """The first t at which a polynomial nears its noise, where it crossed 0, and its pair; or `limit`."""
    first = -1
    for pair in range(len(noise)):
        t, stride = 0.0, limit
        while t < limit:
            height = _height(series, pair, len(series), t)
            if height > 0.9 * noise[pair] or t + stride == t:
                limit, first = t, pair
            elif height + stride * _steepest(series, pair, t, t + stride) <= noise[pair]:
                t, stride = t + stride, 2 * stride
            else:
                stride /= 2
    lo, hi = 0.0, limit
    if first >= 0 and series[0, first] < 0:
        for _ in range(60):
            middle = (lo + hi) / 2
            below = _height(series, first, len(series) - 1, middle) < 0  # the last term is only a bound
            lo, hi = (middle, hi) if below else (lo, middle)
    return limit, lo, first
