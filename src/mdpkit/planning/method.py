"""What every planning method has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from mdpkit._jit import Floats
from mdpkit.model.mdp import MDP
from mdpkit.model.objective import Objective
from mdpkit.planning.numerics.bellman import Bellman, Step
from mdpkit.planning.numerics.policy_values import PolicyValues

if TYPE_CHECKING:
    from mdpkit.planning.results import Solution


@dataclass(frozen=True, kw_only=True)
class Method:
    """The settings of a planning method."""

    objectives: ClassVar[tuple[str, ...]]  # of "discounted", "total" (discount 1), "average" and "horizon"
    needs_whole_model: ClassVar[bool] = False  # stored, in this process


@dataclass(frozen=True, kw_only=True)
class IterativeMethod(Method, ABC):
    """A method that proposes better and better values. The objective proves how good they are."""

    objectives: ClassVar[tuple[str, ...]] = ("discounted", "total", "average")
    stalls_on_cycles: ClassVar[bool] = False  # without a discount, a periodic chain makes it oscillate
    up_to_a_constant: ClassVar[bool] = False  # its iterates are only right up to a constant

    @abstractmethod
    def iterate(self, bellman: Bellman, start: Floats | None) -> Iterator[Step]:
        """Yield the backup of each iterate, from the first guess on, counting in `bellman.iterations`."""


@dataclass(frozen=True, kw_only=True)
class PolicyMethod(Method, ABC):
    """A method whose iterates are policies, not values, so that it makes its own solution."""

    needs_whole_model = True

    @abstractmethod
    def optimise(
        self,
        mdp: MDP,
        objective: Objective,
        *,
        tol: float | None,
        iterations: int | None,
        max_iterations: int,
    ) -> "Solution": ...


def first_guess(bellman: Bellman, start: Floats | None) -> Floats | None:
    """Where a method that only sweeps should begin: the caller's values, or else None for zeros.

    At discount 1, sweeps from above crawl round cheap cycles, so they begin from a real policy's values.
    """
    if bellman.discount < 1 or bellman.budget is not None:
        return start
    values = np.zeros(bellman.states) if start is None else start.copy()
    policy = PolicyValues(bellman.model, 1.0)
    choice = policy.ending_policy if start is None else bellman.backup(start).choice
    policy.solve(choice, values, 0.0)
    return values
