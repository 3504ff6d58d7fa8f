"""Models from a function that lists what can follow a state and an action."""

import math
from collections.abc import Callable, Iterable, Mapping, Sized
from functools import partial
from itertools import islice
from typing import Any, Unpack

import numpy as np

from mdpkit._checks import whole_number
from mdpkit._jit import Codes
from mdpkit._ranks import own_strips
from mdpkit.errors import ArgumentError, LimitError, ModelError
from mdpkit.model import computed
from mdpkit.model.description import Description, Options, listed
from mdpkit.model.dynamics import END
from mdpkit.model.exploration import Found, Search
from mdpkit.model.explore_compiled import explore_compiled
from mdpkit.model.explore_plain import explore_plain
from mdpkit.model.in_part import InPart, never_stored, shared_out
from mdpkit.model.labels import GridLabels, Labels, as_labels, encode, native
from mdpkit.model.sizing import refuse_if_too_large

MAX_STATES = 2_000_000


def describe_function(
    outcomes: Callable[[Any, Any], Iterable[tuple[Any, Any, Any]]],
    *,
    actions: Iterable[Any] | Callable[[Any], Iterable[Any]],
    states: Iterable[Any] | None = None,
    grid: Iterable[int] | None = None,
    max_states: int = MAX_STATES,
    stored: bool = True,
    **options: Unpack[Options],
) -> Description | InPart:
    """A model from `outcomes(state, action)`, which yields (probability, next_state, reward).

    A next state of None ends the episode. `actions` is a sequence, or a function of the state. The states
    are those that `start` or `start_distribution` can reach, unless `states` lists them or `grid` gives the
    shape of their integer tuples. Terminal states are never asked about. Under `numba.njit`, with states
    that are integers or tuples of them, the whole listing runs compiled. Over a `grid`, such a function
    may also be left unlisted with `stored=False`: transitions are then computed whenever they are needed.
    """
    if not callable(outcomes):
        raise ArgumentError(f"outcomes is {outcomes!r}; it must be a function of a state and an action.")
    max_states = whole_number(max_states, "max_states")
    terminal_as_given = options.get("terminal")
    terminal = options["terminal"] = [native(label) for label in listed(terminal_as_given)]
    given = _given_states(states, grid, max_states)
    seeds = _starts(options) if given is None else given
    if grid is None and (missing := [label for label in terminal if label not in seeds]):
        seeds = encode([*seeds, *missing])[0]
    if None in seeds:
        raise ModelError("None cannot be a state: as a next state it ends the episode.")
    search = Search(outcomes, _actions(actions), seeds, terminal, given is not None, max_states)
    describe = partial(_describe, options=options, terminal_as_given=terminal_as_given)
    if given is not None:
        _check_terminal(terminal_as_given, seeds)
        search = search._replace(own=own_strips(len(seeds)))
    if not stored:
        return never_stored(search, options, describe)
    if given is not None:
        refuse_if_too_large(search)
    return describe(search) if search.own is None else shared_out(search, describe(search))


def _check_terminal(as_given: Any, states: Labels) -> None:
    if isinstance(as_given, tuple) and as_given in states:
        raise ArgumentError(f"terminal lists states. For one state, write terminal=[{as_given!r}].")


def _describe(search: Search, options: Options, terminal_as_given: Any) -> Description:
    found = explore_compiled(search) or explore_plain(search)
    _check_terminal(terminal_as_given, found.states)
    found = _sort_integers(found, search)
    return Description(
        states=found.states,
        actions=found.actions,
        pair_state=found.pair_state,
        pair_action=found.pair_action,
        offsets=found.offsets,
        successor=found.successor,
        probability=found.probability,
        outcome_reward=found.reward,
        options=options,
        own=search.own,
    )


def _given_states(states: Iterable[Any] | None, grid: Iterable[int] | None, limit: int) -> Labels | None:
    if states is not None and grid is not None:
        raise ArgumentError("Give states= or grid=, not both.")
    if grid is not None:
        shape = tuple(whole_number(size, "A size in grid") for size in listed(grid))
        count, states = math.prod(shape), GridLabels(shape)
    elif isinstance(states, Iterable) and not isinstance(states, str):
        states = states if isinstance(states, Sized) else list(islice(states, limit + 1))
        count = len(states)
    elif states is None:
        return None
    else:
        raise ArgumentError(f"states is {states!r}; it must list the states, as range(10) does.")
    if count > (limit := limit if grid is None else computed.MAX_STATES):
        fix = "Give fewer, or raise max_states." if grid is None else "Give a smaller grid."
        raise LimitError(f"The model has more than {limit:,} states. {fix}")
    return as_labels(states, "state")


def _starts(options: Options) -> Labels:
    start, distribution = options.get("start"), options.get("start_distribution")
    if isinstance(distribution, Mapping):
        return encode(list(distribution))[0]
    if start is None:
        raise ArgumentError(
            "The states are unknown. Give start=, or start_distribution= as a mapping, to find them from "
            "there; or give states= or grid=."
        )
    return encode([native(start)])[0]


def _actions(actions: Any) -> Labels | Callable[[Any], Iterable[Any]]:
    if isinstance(actions, Iterable) and not isinstance(actions, str):
        labels = as_labels(actions, "action")
        if len(labels):
            return labels
    elif callable(actions):
        return actions  # type: ignore[no-any-return]
    raise ArgumentError(
        f"actions is {actions!r}; it must list the actions, as range(3) does, or be a function of the state."
    )


def _sort_integers(found: Found, search: Search) -> Found:
    """Integer labels that the user did not list go in increasing order."""
    if not search.closed and (ranked := _ranked(found.states)):
        states, rank = ranked
        successor = np.append(rank, np.int32(END))[found.successor]
        found = found._replace(states=states, pair_state=rank[found.pair_state], successor=successor)
    if not isinstance(search.actions, Labels) and (ranked := _ranked(found.actions)):
        found = found._replace(actions=ranked[0], pair_action=ranked[1][found.pair_action])
    return found


def _ranked(labels: Labels) -> tuple[Labels, Codes] | None:
    integers = labels.integers() if len(labels) and type(labels[0]) is int else None
    return None if integers is None else encode(integers)
