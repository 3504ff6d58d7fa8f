"""What a tabular policy does, for tables and pictures."""

import numpy as np

from mdpkit._jit import Codes
from mdpkit.model.dynamics import NO_ACTION
from mdpkit.model.policy import Mixture, TablePolicy
from mdpkit.report.text import label

_MOST_IN_A_MIX = 4


def likeliest_actions(policy: TablePolicy, step: int = 0) -> Codes:
    """Each state's action by position, or NO_ACTION."""
    table = policy.table
    if not isinstance(table, Mixture):
        return table if table.ndim == 1 else np.asarray(table[step])
    counts = np.diff(table.start)
    acting = np.flatnonzero(counts)
    top = np.maximum.reduceat(table.probability, table.start[acting])
    best = np.flatnonzero(table.probability == top.repeat(counts[acting]))
    chosen = np.full(len(counts), NO_ACTION, np.int32)
    chosen[acting] = table.action[best[np.searchsorted(best, table.start[acting])]]
    return chosen


def describe_choice(policy: TablePolicy, state: int) -> str:
    """The action in the state at this position, at step 0; a mix with its shares; or nothing."""
    table = policy.table
    if not isinstance(table, Mixture):
        action = table[state] if table.ndim == 1 else table[0, state]
        return "" if action == NO_ACTION else label(policy.actions[action])
    entries = sorted(range(*table.start[state : state + 2]), key=lambda entry: -table.probability[entry])
    parts = [
        label(policy.actions[table.action[entry]])
        + (f" {table.probability[entry]:.0%}" if len(entries) > 1 else "")
        for entry in entries[:_MOST_IN_A_MIX]
    ]
    return ", ".join(parts) + (", …" if len(entries) > _MOST_IN_A_MIX else "")
