"""What the gradient methods of `solve` share: their settings, and the loop that records and stops them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import ClassVar

import numpy as np

from mdpkit import progress
from mdpkit._checks import positive
from mdpkit.errors import ConvergenceError, PolicyError
from mdpkit.model.as_policy import PolicyLike, policy_for
from mdpkit.model.mdp import MDP
from mdpkit.model.objective import Objective, choose_objective
from mdpkit.planning import request
from mdpkit.planning.following import policy_of
from mdpkit.planning.gradients.ascent import Ascent, Path
from mdpkit.planning.gradients.exact import Restart, mismatch_coefficient, pair_chances, restart_vector
from mdpkit.planning.gradients.landscape import Landscape, Point
from mdpkit.planning.gradients.steps import StepSize, check_step_size
from mdpkit.planning.method import PolicyMethod
from mdpkit.planning.objectives.converge import MAX_ITERATIONS, RELATIVE_TOLERANCE

Steps = Iterator[tuple[Point, float]]

_USUAL_LIMIT = 20_000  # iterations, as each takes two linear solves


@dataclass(frozen=True, kw_only=True)
class GradientMethod(PolicyMethod, ABC):
    """Ascends the value from the distribution `restart`, from `initial` or else the uniform policy."""

    objectives: ClassVar[tuple[str, ...]] = ("discounted",)
    uses_logits: ClassVar[bool] = True

    step_size: StepSize = "adaptive"
    restart: Restart = "uniform"
    initial: PolicyLike | None = None

    def __post_init__(self) -> None:
        check_step_size(self.step_size)

    @abstractmethod
    def steps(self, land: Landscape, point: Point, tol: float | None) -> Steps:
        """Yield each next iterate with the step size that led to it, until none is better."""

    def iterations_needed(self, mdp: MDP, tol: float, *, discount: float | None = None) -> float:
        """The count within which the theorem promises an iterate that loses at most `tol` from the start.

        That is with step_size="theory", from the uniform policy. It is infinite where there is no promise.
        """
        mismatch = mismatch_coefficient(mdp, restart=self.restart, discount=discount)
        discount = choose_objective(mdp.objective, discount).discount
        land = Landscape(mdp, discount, restart_vector(mdp, self.restart))
        return float(np.ceil(self.promised_count(land, positive(tol, "tol") / land.reward_range, mismatch)))

    def promised_count(self, land: Landscape, error: float, mismatch: float) -> float:
        """The theorem's formula, for rewards from 0 to 1."""
        return np.inf

    def fixed_step(self, theory: float) -> float | None:
        """The constant step size, given the theorem's, or None if it is to adapt."""
        if isinstance(self.step_size, str):
            return theory if self.step_size == "theory" else None
        return self.step_size

    def optimise(
        self,
        mdp: MDP,
        objective: Objective,
        *,
        tol: float | None,
        iterations: int | None,
        max_iterations: int,
    ) -> Ascent:
        land = Landscape(mdp, objective.discount, restart_vector(mdp, self.restart))
        first, path = self._first_point(land), Path()
        start = land.restart if mdp.start_distribution is None else mdp.start_distribution
        limit = _USUAL_LIMIT if max_iterations == MAX_ITERATIONS else max_iterations
        limit, reached = limit if iterations is None else iterations, False
        for point, step_size in _for_ever(chain([(first, 0.0)], self.steps(land, first, tol))):
            path.add(point.chances, mdp.sign * float(start @ point.values), point.bound, step_size)
            progress.report("Iteration {:,}: error at most {:.2g}", path.iterations, point.bound)
            reached = iterations is None and point.bound <= (tol or _default_tolerance(land, point))
            if (
                reached
                or path.iterations >= limit
                or (iterations is None and path.iterations and not step_size)
            ):
                break
        ascent = Ascent(
            mdp=mdp,
            objective=objective,
            policy=policy_of(mdp, point.chances),
            step_values=request.in_user_units(mdp, point.values.copy()),
            method=self if self.initial is None else replace(self, initial=policy_of(mdp, first.chances)),
            **path.fields(),
        )
        if iterations is None and not reached:
            raise ConvergenceError(
                f"After {path.iterations:,} iterations the error bound is {point.bound:.3g}"
                f"{'. Raise max_iterations or tol' if step_size else ', and no step helps. Raise tol'}, "
                "or give iterations= to stop at a count. The error's `partial` holds the result.",
                ascent,
            )
        return ascent

    def _first_point(self, land: Landscape) -> Point:
        if self.initial is None:
            return Point(land, land.uniform)
        mdp = land.mdp
        point = Point(land, pair_chances(mdp, policy_for(mdp, self.initial)))
        for pair in np.flatnonzero((point.chances == 0) & self.uses_logits)[:1]:
            raise PolicyError(
                f"The initial policy never takes {mdp.actions[mdp.pair_action[pair]]!r} in state "
                f"{mdp.states[mdp.pair_state[pair]]!r}, which a softmax cannot express. "
                "Give it some probability."
            )
        return point


def _for_ever(steps: Steps) -> Steps:
    """A method that can go no further stays where it is."""
    for point, step_size in steps:
        yield point, step_size
    while True:
        yield point, 0.0


def _default_tolerance(land: Landscape, point: Point) -> float:
    # Values that tend to 0 would otherwise ask for ever more digits.
    typical = max(float(np.median(abs(point.values))), RELATIVE_TOLERANCE * land.least_reward)
    return max(RELATIVE_TOLERANCE * typical, 8 * point.rounding(point.values))
