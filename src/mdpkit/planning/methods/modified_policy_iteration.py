"""Modified policy iteration."""

from collections.abc import Iterator
from dataclasses import dataclass

from mdpkit._checks import whole_number
from mdpkit._jit import Floats
from mdpkit.planning.method import IterativeMethod, first_guess
from mdpkit.planning.numerics.bellman import Bellman, Step


@dataclass(frozen=True, kw_only=True)
class ModifiedPolicyIteration(IterativeMethod):
    """After each backup, sweep `sweeps` times with the greedy policy held. Slow where mixing is slow."""

    sweeps: int = 20

    stalls_on_cycles = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "sweeps", whole_number(self.sweeps, "sweeps", least=0))

    def iterate(self, bellman: Bellman, start: Floats | None) -> Iterator[Step]:
        policy, values = bellman.policy_chain(), first_guess(bellman, start)
        while True:
            step = bellman.backup(values)
            yield step
            policy.follow(step.choice)
            values, _, _ = policy.sweep(bellman.discount, 0.0, step.improved, self.sweeps)
            bellman.iterations += 1
