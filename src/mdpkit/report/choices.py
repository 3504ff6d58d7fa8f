"""What a tabular policy does, for tables and pictures."""

import numpy as np

from mdpkit._jit import Codes
from mdpkit.model.dynamics import NO_ACTION
from mdpkit.model.labels import Labels
from mdpkit.model.policy import Mixture, TablePolicy
from mdpkit.report.phrases import in_prose, listing, quoted
from mdpkit.report.tables import largest
from mdpkit.report.text import counted, label

_MOST_IN_A_RULE = 10  # states, or stretches of them
_MOST_ACTIONS_COUNTED = 4
_SMALLEST_SHARE = 0.005  # less would be written as 0%


def describe_choice(policy: TablePolicy, state: int, step: int = 0, most: int = 4) -> str:
    """The action in the state at this position; a mix with its shares; or nothing."""
    table = policy.table
    if not isinstance(table, Mixture):
        action = table[state] if table.ndim == 1 else table[step, state]
        return "" if action == NO_ACTION else label(policy.actions[action])
    entries = sorted(range(*table.start[state : state + 2]), key=lambda entry: -table.probability[entry])
    if len(entries) > 2 and np.ptp(table.probability[entries]) < 1e-9:
        return f"any of {len(entries):,}"
    shown = [entry for entry in entries[:most] if table.probability[entry] >= _SMALLEST_SHARE] or entries[:1]
    names = [label(policy.actions[table.action[entry]]) for entry in shown]
    if table.probability[shown].max(initial=0) > 1 - _SMALLEST_SHARE:
        return names[0]
    parts = [f"{name} {table.probability[entry]:.0%}" for name, entry in zip(names, shown, strict=True)]
    return ", ".join(parts) + (
        ", …" if table.probability[entries[len(shown) :]].sum() >= _SMALLEST_SHARE else ""
    )


def policy_in_words(policy: TablePolicy, step: int = 0) -> str:
    """The whole rule if a sentence can hold it, or else how often it takes which action."""
    chosen = policy.likeliest(step)
    opening = f"At step {step:,}, the" if policy.horizon else "The"
    verb = "most often takes" if policy.stochastic else "takes"
    if rule := _rule(policy.states, chosen):
        parts = [f"{quoted(policy.actions[action])} in {where}" for action, where in rule.items()]
        return f"{opening} policy {verb} {'; '.join(parts)}."
    counts = np.bincount(chosen[chosen >= 0], minlength=1)
    common = largest(counts, _MOST_ACTIONS_COUNTED)
    parts = [f"{quoted(policy.actions[action])} in {counts[action]:,}" for action in common]
    if rest := counts.sum() - counts[common].sum():
        parts.append(f"another action in {rest:,}")
    actions = listing(parts) or "no action in any"
    return f"{opening} policy {verb} {actions} of the {counted(len(chosen), 'state')}."


def _rule(states: Labels, chosen: Codes) -> dict[int, str] | None:
    """The states of each action, with runs of whole numbers joined; None if that is long."""
    counts = np.bincount(chosen[chosen >= 0], minlength=1)
    if np.count_nonzero(counts) == 1:
        return {int(counts.argmax()): "every state"}
    breaks = chosen[1:] != chosen[:-1]
    if type(states[0]) is not int or (numbers := states.integers()) is None:
        breaks[:] = True
    else:
        breaks |= np.diff(numbers) != 1
    firsts = np.flatnonzero(np.append(True, breaks))
    if np.count_nonzero(chosen[firsts] >= 0) > _MOST_IN_A_RULE:
        return None
    runs: dict[int, list[str]] = {}
    for first, last in np.column_stack([firsts, np.append(firsts[1:], len(chosen)) - 1])[chosen[firsts] >= 0]:
        ends = [in_prose(states[at]) for at in sorted({first, last})]
        runs.setdefault(int(chosen[first]), []).append(" to ".join(ends))
    return {action: f"state{'s' * int(counts[action] > 1)} {listing(runs[action])}" for action in runs}
