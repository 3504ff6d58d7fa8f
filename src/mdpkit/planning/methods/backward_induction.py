"""Backward induction."""

from dataclasses import dataclass

from mdpkit import progress
from mdpkit._jit import Floats, Indices
from mdpkit.planning.method import Method
from mdpkit.planning.numerics.bellman import SMALL_WORK, Bellman, repeat_backup

_STEPS_A_CALL = 10_000


@dataclass(frozen=True, kw_only=True)
class BackwardInduction(Method):
    """Back up once for each step, from the last to the first. Exact but for rounding."""

    objectives = ("horizon",)

    def fill(self, bellman: Bellman, values: Floats, choices: Indices) -> float:
        """Fill [steps + 1, states] from its last row. Returns the sum over steps of the greatest |value|."""
        horizon, sizes = len(choices), 0.0
        if bellman.whole and bellman.work < SMALL_WORK:
            for left in range(horizon, 0, -_STEPS_A_CALL):
                count = min(left, _STEPS_A_CALL)
                sizes += repeat_backup(bellman.model, bellman.discount, 1.0, values, choices, left, count)
            return sizes
        for step in reversed(range(horizon)):
            backup = bellman.backup(values[step + 1], values[step])
            choices[step] = backup.choice
            sizes += backup.size
            progress.report("Planning step {:,}", step, done=1 - step / horizon)
        return sizes
