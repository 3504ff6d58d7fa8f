"""Value iteration."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mdpkit._checks import positive
from mdpkit._jit import Floats
from mdpkit.planning.method import IterativeMethod, first_guess
from mdpkit.planning.numerics.bellman import SMALL_WORK, Bellman, Step, repeat_backup


@dataclass(frozen=True, kw_only=True)
class ValueIteration(IterativeMethod):
    """V ← (1 − damping)·V + damping·TV. Slow where the discount is near 1 and the chain mixes slowly."""

    damping: float = 1.0

    stalls_on_cycles = True

    def __post_init__(self) -> None:
        positive(self.damping, "damping", 1)

    def iterate(self, bellman: Bellman, start: Floats | None) -> Iterator[Step]:
        damping, values = float(self.damping), first_guess(bellman, start)
        while True:
            step = bellman.backup(values)
            yield step
            values = step.improved if damping == 1 else step.values + damping * (step.improved - step.values)
            bellman.iterations += 1
            # A long run on a small model would spend its time on checking, so it checks less and less often.
            unchecked = min(bellman.iterations // 8, 1000)
            if bellman.budget is not None:
                unchecked = min(unchecked, bellman.budget - bellman.iterations)
            if bellman.whole and bellman.work < SMALL_WORK and unchecked > 4:
                both, choices = np.array([values, values]), np.empty((2, len(values)), np.uint32)
                repeat_backup(bellman.model, bellman.discount, damping, both, choices, 0, unchecked)
                values = both[unchecked % 2]
                bellman.iterations += unchecked
