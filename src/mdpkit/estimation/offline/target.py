"""The policy to be judged, in terms of the logged states and actions."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, Protocol, runtime_checkable

import numpy as np
from scipy import sparse

from mdpkit._jit import Flags, Floats
from mdpkit.errors import PolicyError
from mdpkit.experience.logs.logs import Logs
from mdpkit.experience.logs.vectors import as_matrix
from mdpkit.model.as_policy import PolicyLike, as_policy, by_step, is_table, places_among, respelled
from mdpkit.model.dynamics import NO_ACTION
from mdpkit.model.labels import Labels, RangeLabels, native
from mdpkit.model.policy import Mixture, Policy, TablePolicy, tabulate

_STATES_AT_ONCE = 1024


class PartlyListed(Policy):
    """A policy that lists most states in a table, which is far quicker to read than to ask."""

    table: TablePolicy


@runtime_checkable
class Vectorised(Protocol):
    """A policy that is far quicker to ask about many states at once."""

    @property
    def actions(self) -> Labels: ...

    def chances_in(self, states: Any) -> Floats:
        """Shaped [states, actions]."""


class Target:
    """A policy over the logs' states. Its actions are the logged ones, and then any others that it takes."""

    def __init__(self, policy: PolicyLike, logs: Logs) -> None:
        self._logged, self.actions = len(logs.actions), logs.actions
        needed = np.zeros(len(logs.states), np.bool_)
        needed[logs.moves.pair_state] = needed[logs.last_state[logs.last_state >= 0]] = True
        self.listed: Iterable[Any] = ()  # the states that it names
        if isinstance(policy, Mapping):
            self.listed = policy = respelled(policy, logs.states)[0]
        is_asked = isinstance(policy, Mapping) or (callable(policy) and not isinstance(policy, TablePolicy))
        listed = policy if not is_asked else policy.table if isinstance(policy, PartlyListed) else None
        parts = []
        if listed is not None:
            own = listed_policy(listed, logs)
            self.listed = own.states
            parts.append(self._tables(own, places_among(logs.states, own.states)))
            needed &= np.diff(parts[0][0].indptr) == 0
        if is_asked:
            at_once = logs.continuous and isinstance(policy, Vectorised)
            own = (_asked_at_once if at_once else _asked)(policy, logs, needed)
            parts.append(self._tables(own, np.arange(len(logs.states))))
        self.horizon = own.horizon
        for table in (table for part in parts for table in part):
            table.resize(len(logs.states), len(self.actions))
        self.tables = [sum(layer[1:], layer[0]) for layer in zip(*parts, strict=True)]  # [steps or 1]
        pairs = logs.moves.pair_state, logs.moves.pair_action
        self.chance: Floats = np.array(
            [np.ravel(table[pairs]) for table in self.tables]
        )  # [steps or 1, pairs]
        self.silent: Flags = np.array([np.diff(table.indptr) == 0 for table in self.tables])

    def _tables(self, own: TablePolicy, state: Any) -> list[Any]:
        """The policy's sparse tables of states × actions. Its new actions are added to those known."""
        action = places_among(own.actions, self.actions).astype(np.int64)
        if len(others := np.flatnonzero(action < 0)):
            action[others] = len(self.actions) + np.arange(len(others))
            self.actions = Labels([*self.actions, *(own.actions[other] for other in others)])
        tables = [own.table] if isinstance(own.table, Mixture) else list(np.atleast_2d(own.table))
        return [_matrix(table, action, len(self.actions))[state] for table in tables]

    def never_logged(self) -> list[Any]:
        """The actions that it takes, and the logs never do."""
        taken = np.unique(np.concatenate([table.indices for table in self.tables]))
        return [self.actions[action] for action in taken[taken >= self._logged]]


def _matrix(table: Any, action: Any, actions: int) -> Any:
    """The table with a last row that is empty, for the states that it does not know."""
    if not isinstance(table, Mixture):
        acts = table != NO_ACTION
        table = Mixture(np.append(0, np.cumsum(acts)), table[acts], np.ones(np.count_nonzero(acts)))
    parts = table.probability, action[table.action], np.append(table.start, table.start[-1])
    return sparse.csr_array(parts, shape=(len(table.start), actions))


def listed_policy(policy: Any, logs: Logs) -> TablePolicy:
    """A policy that has labels of its own: a table, a file or an array."""
    if logs.continuous:
        raise PolicyError(
            "The logs have continuous states, which no table or array lists. Give the policy as a function, "
            "or as a target_probability column. If the states are labels, read them with continuous=False."
        )
    if isinstance(policy, TablePolicy):
        return policy
    if isinstance(policy, str | PathLike) or is_table(policy):
        from mdpkit.model.policy_table import read_policy

        return read_policy(policy)
    states, actions = logs.states.integers(), logs.actions.integers()
    try:
        array = np.asarray(policy, np.float64)
    except (TypeError, ValueError):
        array = np.zeros(())
    if states is None or actions is None or states.ndim > 1 or not array.ndim or not array.size:
        return as_policy(policy, logs.states, logs.actions)  # which says what is wrong
    taken = array.shape[1] if array.ndim > 1 else int(np.nan_to_num(array).clip(0, 2**20).max()) + 1
    # A terminal state's row may hold anything, and the logs never act there.
    rows = array.reshape(len(array), -1)
    proper = (rows >= 0).all(axis=1) & (abs(rows.sum(axis=1) - 1) < 1e-9 if array.ndim > 1 else True)
    ignored = ~proper & ~np.isin(np.arange(len(array)), states[logs.moves.pair_state])
    return as_policy(array, RangeLabels(len(array)), RangeLabels(taken), ignored)


def ask(policy: Any, state: Any, step: int | None = None) -> Any:
    """What a policy, a mapping or a function does in a state: an action, their chances, or None."""
    if isinstance(policy, Policy):
        known = not isinstance(policy, TablePolicy) or policy.states.match(state) >= 0
        return (policy.probabilities(state, step=step) or None) if known else None
    return policy.get(state) if isinstance(policy, Mapping) else policy(state)


def _asked_at_once(policy: Any, logs: Logs, needed: Flags) -> TablePolicy:
    asked, states = np.flatnonzero(needed), RangeLabels(len(needed))
    points = np.array_split(as_matrix(logs.states)[asked], len(asked) // _STATES_AT_ONCE + 1)
    chances = np.concatenate([policy.chances_in(some) for some in points])
    row, action = np.nonzero(chances)
    table = tabulate(states, policy.actions, asked[row], action.astype(np.int32), chances[row, action])
    return TablePolicy(states, policy.actions, table)


def _asked(policy: Any, logs: Logs, needed: Flags) -> TablePolicy:
    """A mapping, a function or a policy, asked in the states needed."""
    states = list(logs.states)

    def answers(step: int | None) -> list[Any]:
        pairs = zip(states, needed.tolist(), strict=True)
        return [ask(policy, state, step) if wanted else None for state, wanted in pairs]

    horizon = policy.horizon if isinstance(policy, Policy) else None
    layers = [answers(step) for step in (range(horizon) if horizon else [None])]
    named: dict[Any, None] = {}
    for answer in (answer for layer in layers for answer in layer if answer is not None):
        if isinstance(answer, np.ndarray | list) and np.ndim(answer):
            raise PolicyError(f"The policy answers {answer!r}. Give an action, or {{action: probability}}.")
        named.update(dict.fromkeys(answer) if isinstance(answer, Mapping) else {answer: None})
    actions, positions = Labels([*map(native, named)] or list(logs.actions)), RangeLabels(len(states))
    # Measurements may repeat, so they are told apart by position.
    known = positions if logs.continuous else logs.states
    tables = [
        as_policy(dict(zip(known, layer, strict=True)), known, actions, ~needed).table for layer in layers
    ]
    return TablePolicy(known, actions, by_step(tables) if horizon else tables[0])
