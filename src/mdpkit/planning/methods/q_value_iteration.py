"""Q-value iteration."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mdpkit._checks import positive
from mdpkit._jit import Floats
from mdpkit.planning.method import IterativeMethod, first_guess
from mdpkit.planning.methods.value_iteration import ValueIteration
from mdpkit.planning.numerics.bellman import Bellman, Step
from mdpkit.planning.numerics.expectation import pair_values


@dataclass(frozen=True, kw_only=True)
class QValueIteration(IterativeMethod):
    """Q ← (1 − damping)·Q + damping·(r + γP max Q): Q-learning with the model in place of samples.

    With damping it keeps a value for every pair, so it is slower than value iteration.
    """

    damping: float = 1.0

    stalls_on_cycles = True
    needs_whole_model = True

    def __post_init__(self) -> None:
        positive(self.damping, "damping", 1)

    def iterate(self, bellman: Bellman, start: Floats | None) -> Iterator[Step]:
        if self.damping == 1:  # max Q then takes exactly the steps of V
            yield from ValueIteration().iterate(bellman, start)
        model, guess = bellman.model, first_guess(bellman, start)
        values = np.zeros(bellman.states) if guess is None else guess
        q = np.repeat(values, np.diff(model.first_pair))
        while True:
            yield bellman.backup(values)
            q += self.damping * (pair_values(model, bellman.discount, values) - q)
            values = np.maximum.reduceat(q, model.first_pair[:-1])
            bellman.iterations += 1
