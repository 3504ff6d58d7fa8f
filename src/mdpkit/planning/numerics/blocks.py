"""Runs a kernel over the states, on threads and on ranks, and combines what the blocks found."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mdpkit._jit import Floats
from mdpkit._ranks import Strips, over_own, ranks

Summary = tuple[float, float, float, int]  # the least and the greatest change, the size, and choices changed


def over_states(
    task: Callable[..., Summary], out: Floats, own: Strips | None, work: float, *arguments: Any
) -> Summary:
    """Have `task(*arguments, lo, hi)` fill `out`. If this rank has its `own` states, others do the rest."""
    found = _combine(over_own(task, len(out), own, work, *arguments) or [(np.inf, -np.inf, 0.0, 0)])
    return found if own is None else _combine(ranks().share(out, found).tolist())


def _combine(blocks: list[Summary]) -> Summary:
    if len(blocks) == 1:
        return blocks[0]
    low, high, size, changed = zip(*blocks, strict=True)
    return min(low), max(high), max(size), int(sum(changed))
