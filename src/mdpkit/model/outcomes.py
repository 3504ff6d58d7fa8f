"""Lists each pair's outcomes, for simulation and export."""

from typing import Any

import numpy as np

from mdpkit._jit import Flags, Floats, Ints, kernel, offsets_of, plain
from mdpkit._threads import over_blocks
from mdpkit.model.dynamics import END, Dynamics, Outcomes
from mdpkit.model.validate import GivenOutcomes

_KINDS: tuple[type[np.generic], ...] = np.int64, np.int32, np.float64, np.float64, np.bool_


def list_outcomes(dynamics: Dynamics, given: GivenOutcomes | None, terminal: Flags, sign: float) -> Outcomes:
    """The user's own outcomes where they were kept, or else those of the merged rows."""
    if given is None:
        parts: Any = dynamics.row_start, dynamics.successor.view(np.int32), dynamics.probability, (), ()
        source, end = dynamics.row.astype(np.int64), dynamics.end.take(dynamics.row)
    else:
        parts, source, end = given.outcomes, given.source, (given.source < 0).astype(np.float64)
    rows = Outcomes(*map(plain, parts, _KINDS))
    possible = rows.start if rows.probability.all() else offsets_of(rows.probability > 0)[rows.start]
    start = offsets_of(np.diff(possible, append=possible[-1]).take(source) + (end > 0))
    listed = Outcomes(start, *(np.empty(start[-1], kind) for kind in _KINDS[1:]))
    arguments = rows, plain(source, np.int64), end, sign * dynamics.reward + 0.0, terminal, listed
    over_blocks(_list, len(source), 4 * int(start[-1]), *arguments)
    return listed


@kernel()
def _list(
    rows: Outcomes, source: Ints, end: Floats, paid: Floats, terminal: Flags, to: Outcomes, lo: int, hi: int
) -> None:
    """Rows that are merged have no rewards or endings of their own, and already sum to 1."""
    merged = len(rows.reward) == 0
    for pair in range(lo, hi):
        at, total, row = to.start[pair], 0.0, source[pair]
        for k in range(rows.start[row], rows.start[row + 1] if row >= 0 else 0):
            if rows.probability[k] > 0:
                to.successor[at], to.probability[at] = rows.successor[k], rows.probability[k]
                to.reward[at] = paid[pair] if merged else rows.reward[k]
                to.ends[at] = (not merged and rows.ends[k]) or terminal[rows.successor[k]]
                at, total = at + 1, total + rows.probability[k]
        if not merged:
            for k in range(to.start[pair], at):
                to.probability[k] /= total
        if end[pair] > 0:
            to.successor[at], to.probability[at] = END, end[pair]
            to.reward[at], to.ends[at] = paid[pair], True
