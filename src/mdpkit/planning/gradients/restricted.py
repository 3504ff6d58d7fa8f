"""Gradient ascent within a family of policies of the user's own."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from mdpkit import progress
from mdpkit._checks import whole_number
from mdpkit._jit import Floats
from mdpkit.errors import ArgumentError, UnboundedError
from mdpkit.model.as_policy import PolicyLike, as_policy
from mdpkit.model.dynamics import NO_ACTION, UNIT
from mdpkit.model.mdp import MDP
from mdpkit.model.validate import numbers
from mdpkit.planning import request
from mdpkit.planning.evaluate import evaluate
from mdpkit.planning.gradients.ascent import Ascent, Path
from mdpkit.planning.gradients.exact import pair_chances, pair_gradient
from mdpkit.planning.gradients.methods.projected import ProjectedGradient
from mdpkit.planning.gradients.steps import check_step_size, halvings
from mdpkit.planning.results import Evaluation
from mdpkit.planning.solve import solve

_NUDGE = UNIT ** (1 / 3)  # balances the rounding of a difference against its curvature
_LONGEST_MOVE = 0.1  # of an adaptive step, as a share of a parameter's range, or else of its size


@dataclass(frozen=True)
class PolicyClass:
    """The policies `rule(θ)`, for a number or an array θ from `low` to `high`.

    `jacobian(θ)` gives the derivatives of the probabilities, shaped as θ and then states × actions in the
    model's order. Without it, they come from differences of `rule`, which are good to about ten digits.
    """

    rule: Callable[[Any], PolicyLike]
    _: KW_ONLY
    low: ArrayLike = -np.inf
    high: ArrayLike = np.inf
    jacobian: Callable[[Any], ArrayLike] | None = None

    def gradient(
        self,
        mdp: MDP,
        parameters: ArrayLike,
        *,
        discount: float | None = None,
        horizon: int | None = None,
        average: bool = False,
    ) -> Floats:
        """The gradient in θ of the value from the model's start."""
        theta = self._checked(mdp, parameters)
        evaluation = evaluate(mdp, self.rule(theta[()]), discount=discount, horizon=horizon, average=average)
        return self._gradient(evaluation, theta)

    def ascend(
        self,
        mdp: MDP,
        initial: ArrayLike,
        *,
        iterations: int = 1000,
        step_size: float | Literal["adaptive"] = "adaptive",
        discount: float | None = None,
        horizon: int | None = None,
        average: bool = False,
    ) -> Ascent:
        """Projected ascent on the value from the model's start, until no step helps or `iterations` have run.

        It may end at a local optimum. The result's `error_bound` covers its loss against all policies.
        """
        theta, iterations = self._checked(mdp, initial), whole_number(iterations, "iterations", least=0)
        check_step_size(step_size, ("adaptive",))
        aim: dict[str, Any] = {"discount": discount, "horizon": horizon, "average": average}
        best, own = solve(mdp, **aim), evaluate(mdp, self.rule(theta[()]), **aim)
        path, visited, size = Path(), [], 0.0
        while True:
            bound = float(best.losses_of(own).max()) + best.error_bound + own.error_bound
            path.add(pair_chances(mdp, own.policy), own.start_value or 0.0, bound, size)
            visited.append(theta)
            progress.report("Iteration {:,}: value {:.6g}", path.iterations, own.start_value)
            if path.iterations >= iterations or not (found := self._step(own, theta, step_size, size, aim)):
                break
            own, theta, size = found
        return Ascent(
            mdp=mdp,
            objective=own.objective,
            policy=own.policy,
            step_values=own.step_values,
            method=ProjectedGradient(step_size=step_size, restart="start"),
            parameters=np.array(visited),
            **path.fields(),
        )

    def _step(
        self, own: Evaluation, theta: Floats, step_size: float | str, last: float, aim: dict[str, Any]
    ) -> tuple[Evaluation, Floats, float] | None:
        mdp = own.mdp
        gradient = mdp.sign * self._gradient(own, theta)
        free = np.where(gradient > 0, theta < np.asarray(self.high), theta > np.asarray(self.low))
        steepest = float(abs(gradient * free / self._scale(theta)).max())
        if steepest < 1e-300:
            return None
        adapts = isinstance(step_size, str)
        longest = min(2 * last or np.inf, _LONGEST_MOVE / steepest) if adapts else float(step_size)
        for size in halvings(longest):
            moved = np.asarray(np.clip(theta + size * gradient, self.low, self.high))
            promised = float((gradient * (moved - theta)).sum())
            if promised <= 4 * UNIT * abs(own.start_value or 0.0):
                break
            with suppress(*[UnboundedError] * adapts):
                trial = evaluate(mdp, self.rule(moved[()]), **aim)
                gained = mdp.sign * ((trial.start_value or 0.0) - (own.start_value or 0.0))
                if not adapts or gained >= 0.3 * promised:
                    return trial, moved, size
        return None

    def _checked(self, mdp: MDP, parameters: ArrayLike) -> Floats:
        request.check_model(mdp, "A policy class", "learn")
        mdp.require_start("A policy class's gradient")
        theta = np.array(numbers(parameters, "The parameters"))
        low, high = np.asarray(self.low), np.asarray(self.high)
        if not ({low.shape, high.shape} <= {(), theta.shape} and (low < high).all()):
            raise ArgumentError(f"low must be below high, and each a number or of the shape {theta.shape}.")
        if not (theta.size and (np.isfinite(theta) & (low <= theta) & (theta <= high)).all()):
            raise ArgumentError(f"The parameters are {theta}; they must be finite, from {low} to {high}.")
        return theta

    def _scale(self, theta: Floats) -> Floats:
        width = np.subtract(self.high, self.low)
        return np.where(width < np.inf, width, 10 * np.maximum(abs(theta), 1.0))

    def _gradient(self, own: Evaluation, theta: Floats) -> Floats:
        mdp = own.mdp
        by_pair, chances = pair_gradient(own, mdp.require_start("A gradient")), pair_chances(mdp, own.policy)
        if self.jacobian is None:
            slopes: Iterable[Floats] = (
                self._slope(mdp, theta, at, chances) for at in np.ndindex(theta.shape)
            )
        else:
            jacobian, shape = np.asarray(self.jacobian(theta[()])), (len(mdp.states), len(mdp.actions))
            if jacobian.shape != theta.shape + shape:
                raise ArgumentError(f"The jacobian has shape {jacobian.shape}, not {theta.shape + shape}.")
            slopes = jacobian.reshape(-1, *shape)[:, mdp.pair_state, mdp.pair_action]
        real = mdp.pair_action != NO_ACTION
        found = [slope @ np.where(real & (slope != 0), by_pair, 0.0) for slope in slopes]
        return np.reshape(found, theta.shape)

    def _slope(self, mdp: MDP, theta: Floats, at: tuple[int, ...], here: Floats) -> Floats:
        """The derivative of each pair's probability in one parameter, from points within the limits."""
        low, high = (np.broadcast_to(limit, theta.shape)[at] for limit in (self.low, self.high))
        nudge = _NUDGE * min(high - low, max(abs(theta[at]), 1.0))

        def change(by: float) -> Floats:
            moved = theta.copy()
            moved[at] += by
            policy = as_policy(self.rule(moved[()]), mdp.states, mdp.actions, mdp.is_terminal)
            return pair_chances(mdp, policy) - here

        if low <= theta[at] - nudge and theta[at] + nudge <= high:
            return (change(nudge) - change(-nudge)) / float(2 * nudge)
        nudge = nudge if theta[at] - nudge < low else -nudge
        return (4 * change(nudge) - change(2 * nudge)) / float(2 * nudge)
