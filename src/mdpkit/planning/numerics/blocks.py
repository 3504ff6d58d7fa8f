"""Runs a kernel over the states, on threads and on ranks, and combines what the blocks found."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mdpkit._jit import Floats
from mdpkit._ranks import ranks
from mdpkit._threads import over_blocks

Summary = tuple[float, float, float, int]  # the least and the greatest change, the size, and choices changed


def over_states(
    task: Callable[..., Summary], out: Floats, own: range | None, work: float, *arguments: Any
) -> Summary:
    """Have `task(*arguments, lo, hi)` fill `out`. If this rank has its `own` states, others do the rest."""
    if own is None:
        return _combine(over_blocks(task, len(out), work, *arguments))

    def in_block(lo: int, hi: int) -> Summary:
        return task(*arguments, own.start + lo, own.start + hi)

    found = ranks().share(out, _combine(over_blocks(in_block, len(own), work)))
    return (
        float(found[:, 0].min()),
        float(found[:, 1].max()),
        float(found[:, 2].max()),
        int(np.sum(found[:, 3])),
    )


def _combine(blocks: list[Summary]) -> Summary:
    if len(blocks) == 1:
        return blocks[0]
    low, high, size, changed = zip(*blocks, strict=True)
    return min(low), max(high), max(size), sum(changed)
