"""Turns any of the forms in which users give a policy into a table over known states and actions."""

from collections.abc import Callable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mdpkit._jit import Codes, Flags, Floats, offsets_of, spread
from mdpkit.errors import PolicyError
from mdpkit.files.archive import Saveable, is_archive, load
from mdpkit.files.paths import FilePath
from mdpkit.model.dynamics import NO_ACTION
from mdpkit.model.labels import Labels, native
from mdpkit.model.policy import Mixture, Policy, TablePolicy, tabulate

if TYPE_CHECKING:
    from mdpkit.model.mdp import MDP

PolicyLike = Policy | Mapping[Any, Any] | Callable[[Any], Any] | ArrayLike | FilePath


def as_policy(
    policy: PolicyLike, states: Labels, actions: Labels, ignored: Flags | None = None
) -> TablePolicy:
    """The policy as a table. States that it leaves out, and the `ignored` (terminal) ones, get no action."""
    policy = unwrapped(policy)
    if isinstance(policy, str | PathLike) or is_table(policy):
        from mdpkit.model.policy_table import read_policy

        return read_policy(policy, states, actions, ignored)
    asked = np.arange(len(states)) if ignored is None else np.flatnonzero(~ignored)
    table: Codes | Mixture
    if isinstance(policy, TablePolicy) and policy.states == states and policy.actions == actions:
        table = _without(policy.table, ignored)
    elif isinstance(policy, TablePolicy):
        table = _relabelled(policy, states, actions, ignored)
    elif isinstance(policy, Policy):
        table = _ask_policy(policy, states, actions, asked)
    elif isinstance(policy, Mapping):
        policy, strangers = respelled(policy, states)
        for state in strangers[:1]:
            raise PolicyError(f"The policy names an unknown state {native(state)!r}.{states.hint(state)}")
        table = _ask(policy.get, states, actions, asked)
    elif callable(policy):
        table = _ask(policy, states, actions, asked)
    else:
        table = _from_array(policy, states, actions, asked)
    return TablePolicy(states, actions, table)


def is_random(policy: Any) -> bool:
    return isinstance(policy, str) and policy == "random"


def policy_for(mdp: "MDP", policy: PolicyLike) -> TablePolicy:
    """`as_policy` over a model, which knows the actions that the policy "random" may take."""
    if not is_random(policy):
        return as_policy(policy, mdp.states, mdp.actions, mdp.is_terminal)
    real = mdp.pair_action != NO_ACTION
    state = mdp.pair_state[real].astype(np.int64)
    table = tabulate(mdp.states, mdp.actions, state, mdp.pair_action[real], 1 / np.bincount(state)[state])
    return TablePolicy(mdp.states, mdp.actions, table)


def unwrapped(policy: Any) -> Any:
    """The policy of a result or of a saved file. Any other form stays as it is."""
    saved = isinstance(policy, str | PathLike) and is_archive(policy)
    given = load(policy) if saved else policy
    if not (saved or isinstance(given, Saveable)):
        return given
    if not isinstance(found := getattr(given, "policy", given), Policy):
        holder = f"{policy} holds a saved" if saved else "The policy is a"
        raise PolicyError(f"{holder} {type(given).__name__}, which has no policy.")
    return found


def respelled(policy: Mapping[Any, Any], states: Labels) -> tuple[Mapping[Any, Any], list[Any]]:
    """The mapping with its keys spelled as the states are, and the keys that are no state."""
    places = {key: states.match(key) for key in policy if key not in states}
    known = {states[at]: policy[key] for key, at in places.items() if at >= 0}
    return {**known, **policy} if known else policy, [key for key, at in places.items() if at < 0]


def by_step(tables: list[Codes | Mixture]) -> Codes:
    if any(isinstance(table, Mixture) for table in tables):
        raise PolicyError("A policy that depends on the step must be deterministic.")
    return np.array(tables)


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


def _relabelled(
    policy: TablePolicy, states: Labels, actions: Labels, ignored: Flags | None
) -> Codes | Mixture:
    """A policy made for another model, or read from a file. The states that only it knows are dropped."""
    source, table = places_among(states, policy.states), policy.table
    if ignored is not None:
        source[ignored] = -1
    if isinstance(table, Mixture):
        first = table.start[source]
        entries, start = spread(first, np.where(source < 0, first, table.start[source + 1]))
        taken = table.action[entries]
    else:
        taken = np.where(source < 0, np.int32(NO_ACTION), table[..., source])
    action = np.append(places_among(policy.actions, actions), np.int32(NO_ACTION))[taken]
    for at in np.flatnonzero((action < 0) & (taken != NO_ACTION))[:1]:
        state = np.searchsorted(start, at, "right") - 1 if isinstance(table, Mixture) else at % len(states)
        raise _unknown_action(states[state], policy.actions[taken.flat[at]], actions)
    if isinstance(table, Mixture):
        return Mixture(start, action, table.probability[entries])
    return np.ascontiguousarray(action)


def places_among(labels: Labels, among: Labels) -> Codes:
    """Where each label stands among the others, by value or else by text; or -1."""
    if labels == among:
        return np.arange(len(labels), dtype=np.int32)
    places = np.fromiter(map(among.find, labels), np.int32, len(labels))
    if (places < 0).any() and len(among):
        from mdpkit.model.table_labels import match_labels

        by_text = match_labels(labels, among)
        return np.where((places < 0) & ~np.isin(by_text, places), by_text, places)
    return places


def _unknown_action(state: Any, action: Any, actions: Labels) -> PolicyError:
    return PolicyError(
        f"In state {state!r} the policy takes an unknown action {native(action)!r}."
        f"{actions.hint(action)} Give a label, or a mapping from labels to probabilities."
    )


def _ask_policy(policy: Policy, states: Labels, actions: Labels, asked: NDArray[Any]) -> Codes | Mixture:
    def at(step: int | None) -> Codes | Mixture:
        return _ask(lambda state: policy.probabilities(state, step=step) or None, states, actions, asked)

    return at(None) if policy.horizon is None else by_step([at(step) for step in range(policy.horizon)])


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
            position = actions.match(action)
            if position < 0 and chance != 0:
                raise _unknown_action(labels[state], action, actions)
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
