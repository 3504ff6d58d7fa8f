"""Policy iteration."""

from collections.abc import Iterator
from dataclasses import dataclass

from mdpkit._jit import Floats
from mdpkit.planning.method import IterativeMethod
from mdpkit.planning.numerics.bellman import Bellman, Step
from mdpkit.planning.numerics.policy_values import policy_values


@dataclass(frozen=True, kw_only=True)
class PolicyIteration(IterativeMethod):
    """Evaluate a policy exactly, then act greedily. Slow where news of a reward must travel many steps."""

    def iterate(self, bellman: Bellman, start: Floats | None) -> Iterator[Step]:
        policy = policy_values(bellman)
        step = bellman.backup(start)
        while True:
            yield step
            values = step.improved
            policy.solve(step.choice, values, bellman.target / 4)
            bellman.iterations += 1
            step = bellman.backup(values)
