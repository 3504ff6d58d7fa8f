"""Turns any of the forms in which users give a policy into a table over known states and actions."""

from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mdpkit._jit import Codes, Flags, Floats, offsets_of
from mdpkit.errors import PolicyError
from mdpkit.files.paths import FilePath
from mdpkit.model.dynamics import NO_ACTION
from mdpkit.model.labels import Labels, native
from mdpkit.model.policy import Mixture, Policy, TablePolicy, tabulate

PolicyLike = Policy | Mapping[Any, Any] | Callable[[Any], Any] | ArrayLike | FilePath


def as_policy(
    policy: PolicyLike, states: Labels, actions: Labels, ignored: Flags | None = None
) -> TablePolicy:
    """The policy as a table. States that it leaves out, and the `ignored` (terminal) ones, get no action."""
    if isinstance(policy, str | PathLike) or is_table(policy):
        from mdpkit.model.policy_table import read_policy

        return read_policy(policy, states, actions, ignored)
    asked = np.arange(len(states)) if ignored is None else np.flatnonzero(~ignored)
    table: Codes | Mixture
    if isinstance(policy, TablePolicy) and policy.states == states and policy.actions == actions:
        table = _without(policy.table, ignored)
    elif isinstance(policy, Policy):
        table = _ask_policy(policy, states, actions, asked)
    elif isinstance(policy, Mapping):
        for state in policy:
            if state not in states:
                raise PolicyError(f"The policy names an unknown state {native(state)!r}.{states.hint(state)}")
        table = _ask(policy.get, states, actions, asked)
    elif callable(policy):
        table = _ask(policy, states, actions, asked)
    else:
        table = _from_array(policy, states, actions, asked)
    return TablePolicy(states, actions, table)


def is_table(policy: Any) -> bool:
    """Whether it is a frame with headings, rather than one that holds a states × actions array."""
    return any(isinstance(heading, str) for heading in getattr(policy, "columns", ()))


def _without(table: Codes | Mixture, ignored: Flags | None) -> Codes | Mixture:
    if ignored is None or not ignored.any():
        return table
    if not isinstance(table, Mixture):
        return np.where(ignored, np.int32(NO_ACTION), table)
    kept = np.repeat(~ignored, np.diff(table.start))
    return Mixture(offsets_of(kept)[table.start], table.action[kept], table.probability[kept])


def _ask_policy(policy: Policy, states: Labels, actions: Labels, asked: NDArray[Any]) -> Codes | Mixture:
    if isinstance(policy, TablePolicy):
        asked = asked[[states[state] in policy.states for state in asked]]

    def at(step: int | None) -> Codes | Mixture:
        return _ask(lambda state: policy.probabilities(state, step=step) or None, states, actions, asked)

    return at(None) if policy.horizon is None else np.array([at(step) for step in range(policy.horizon)])


def _ask(
    choose: Callable[[Any], Any], states: Labels, actions: Labels, asked: NDArray[Any]
) -> Codes | Mixture:
    labels = list(states)
    entry_state, entry_action, chances = [], [], []
    for state in asked.tolist():
        answer = choose(labels[state])
        if answer is None and None not in actions:
            continue
        for action, chance in answer.items() if isinstance(answer, Mapping) else ((answer, 1.0),):
            position = actions.find(action)
            if position < 0 and chance != 0:
                raise PolicyError(
                    f"In state {labels[state]!r} the policy takes an unknown action {native(action)!r}."
                    f"{actions.hint(action)} Give a label, or a mapping from labels to probabilities."
                )
            entry_state.append(state)
            entry_action.append(position)
            chances.append(chance)
    return tabulate(
        states, actions, np.array(entry_state, np.int64), np.array(entry_action, np.int32), _floats(chances)
    )


def _floats(values: Any) -> Floats:
    try:
        return np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise PolicyError(
            f"The policy holds something that is no number ({error}). "
            "Give a mapping from states to actions, a function, or an array of numbers."
        ) from None


def _from_array(policy: Any, states: Labels, actions: Labels, asked: NDArray[Any]) -> Codes | Mixture:
    array = _floats(policy)
    rows, columns = states.integers(), actions.integers()
    if rows is None or columns is None or rows.ndim + columns.ndim > 2 or rows.min() < 0:
        raise PolicyError(
            "An array is indexed by the labels themselves, so it needs integer states and actions from 0. "
            "Give a mapping from states to actions, or a function."
        )
    if array.ndim not in (1, 2) or len(array) <= rows[asked].max(initial=-1) or len(array) > rows.max() + 1:
        raise PolicyError(
            f"The policy has shape {array.shape}. It must be ({rows.max() + 1},) with each state's action, "
            f"or ({rows.max() + 1}, {columns.max() + 1}) with probabilities."
        )
    array = array[rows[asked]]
    if array.ndim == 1:
        entry_state, chosen, chances = asked, array, np.ones(len(asked))
    else:
        row, chosen = np.nonzero(array)
        entry_state, chances = asked[row], array[row, chosen]
    order = np.argsort(columns)
    entry_action = order[np.minimum(np.searchsorted(columns[order], chosen), len(columns) - 1)]
    for at in np.flatnonzero(columns[entry_action] != chosen)[:1]:
        raise PolicyError(
            f"In state {states[entry_state[at]]!r} the policy takes an unknown action {chosen[at]:g}."
        )
    return tabulate(states, actions, entry_state, entry_action.astype(np.int32), chances)
