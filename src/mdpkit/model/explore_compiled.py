"""Lists the outcomes of a Numba-compiled function, without returning to Python for each."""

import math
import time
import warnings
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.extending import is_jitted
from numpy.typing import NDArray

from mdpkit import progress
from mdpkit._jit import Codes, Flags, Floats, Ints
from mdpkit.model.compiled_states import (
    ABSENT,
    StateSpace,
    components,
    label_in,
    slot_of,
    state_space,
    widened,
)
from mdpkit.model.dynamics import END
from mdpkit.model.exploration import (
    MAX_OUTCOMES_OF_A_PAIR,
    Found,
    Search,
    in_python,
    refuse_endless,
    refuse_successor,
)
from mdpkit.model.labels import ArrayLabels, Labels, encode, native
from mdpkit.model.scouting import scout
from mdpkit.model.sizing import refuse_if_too_large

_MOST_ACTIONS_IN_A_TUPLE = 200
_OUTCOMES_BEFORE_SCOUTING = 30_000_000  # the scout is plain Python, so it only pays late
_SECONDS_IN_A_CALL = 0.02  # keeps Ctrl-C prompt; where calls end does not change the result

# Why the compiled loop returned, and the places in its cursor.
_PAUSED, _NO_ROOM_FOR_A_PAIR, _NO_ROOM_FOR_AN_OUTCOME, _NO_ROOM_FOR_A_STATE, _ENDLESS = range(5)
_NEXT_STATE, _STATES, _PAIRS, _OUTCOMES, _PAIR_IN_HAND = range(5)


class _Listing(NamedTuple):
    pair_state: Codes
    pair_action: Ints  # [pairs, width] the action's components, or its position among fixed actions
    pair_stop: Ints
    successor: Codes
    probability: Floats
    reward: Floats


def explore_compiled(search: Search) -> Found | None:
    """The listing, or None if the function must be called from Python after all."""
    seeds = search.seeds.integers() if is_jitted(search.outcomes) and len(search.seeds) else None
    if seeds is None:
        return None
    stopped = search.unasked()
    if stopped.all():
        return None
    like = search.seeds[int(np.argmin(stopped))]
    space = state_space(seeds.reshape(len(seeds), -1), len(seeds))

    action_like: Any
    if isinstance(search.actions, Labels):
        choices, action_like = compiled_choices(search.actions), 0
    else:
        choices, action_like = (), native(next(iter(in_python(search.actions)(like)), 0))
    pairs = np.empty(0, np.int32), np.empty((0, np.size(action_like)), np.int64), np.empty(0, np.int64)
    listing = _Listing(*pairs, np.empty(0, np.int32), np.empty(0), np.empty(0))
    cursor, stranger = np.array([0, len(seeds), 0, 0, 0]), np.zeros(space.rows.shape[1], np.int64)
    fixed = (stopped, choices, like, action_like, cursor, stranger)
    try:
        progress.report("Compiling {}", search.outcomes.__name__)
        # A plain function is compiled anew each time, because compiling freezes the globals that it reads.
        actions = None if isinstance(search.actions, Labels) else search.actions
        if actions is not None and not is_jitted(actions):
            actions = numba.njit(boundscheck=True)(actions)
        run = _loop(search.outcomes, actions)
        run(space, listing, 0, *fixed)
    except (NumbaError, UnsupportedBytecodeError, TypeError, ValueError) as error:
        reason = " ".join(str(error).split())[:400]
        warnings.warn(f"Listing outcomes from Python, as the loop did not compile: {reason}", stacklevel=4)
        return None

    def label(row: NDArray[Any], like: Any) -> Any:
        return native(row) if type(like) is tuple else int(row[0])

    def in_hand() -> tuple[Any, Any]:
        action = label(listing.pair_action[cursor[_PAIR_IN_HAND]], action_like)
        state = label(space.rows[cursor[_NEXT_STATE]], like)
        return state, search.actions[action] if isinstance(search.actions, Labels) else action

    def states_found() -> Labels:
        rows = space.rows[: cursor[_STATES]]
        return ArrayLabels((rows if type(like) is tuple else rows[:, 0]).copy())

    budget, next_look = 16, math.inf if search.closed else _OUTCOMES_BEFORE_SCOUTING
    while cursor[_NEXT_STATE] < cursor[_STATES]:
        began = time.perf_counter()
        try:
            status = run(space, listing, budget, *fixed)
        except Exception as error:
            error.add_note(f"State {label(space.rows[cursor[_NEXT_STATE]], like)!r} was being listed.")
            raise
        if (listed := int(cursor[_OUTCOMES])) > next_look:
            known = states_found()
            if next_look == _OUTCOMES_BEFORE_SCOUTING:
                scout(search, set(known), len(known), known[-1], listed)
            refuse_if_too_large(search._replace(seeds=known), listed)
            next_look *= 2
        done = cursor[_NEXT_STATE] / cursor[_STATES]
        if status == _PAUSED:
            budget = budget * 2 if time.perf_counter() - began < _SECONDS_IN_A_CALL else budget // 2 + 1
            progress.report(
                "Listing outcomes: {:,} states so far",
                cursor[_NEXT_STATE],
                done=done if search.closed else None,
            )
        elif status == _ENDLESS:
            raise refuse_endless(*in_hand())
        elif status != _NO_ROOM_FOR_A_STATE:
            listing = _grown(listing, status, cursor, done, search.closed)
        elif search.closed or cursor[_STATES] >= search.max_states:
            raise refuse_successor(search, *in_hand(), label(stranger, like))
        else:
            space = widened(space, int(cursor[_STATES]), stranger, search.max_states)

    states = search.seeds if search.closed else states_found()
    columns: list[Any] = list(listing)
    pair_state, chosen, pair_stop = (column[: cursor[_PAIRS]] for column in columns[:3])
    if isinstance(search.actions, Labels):
        labels, pair_action = search.actions, chosen[:, 0].astype(np.int32)
    else:
        labels, pair_action = encode(chosen if isinstance(action_like, tuple) else chosen[:, 0])
    outcomes = (column[: cursor[_OUTCOMES]] for column in columns[3:])
    return Found(states, labels, pair_state, pair_action, np.append(0, pair_stop), *outcomes)


def compiled_choices(actions: Labels) -> Any:
    """Fixed actions in a form that compiled code can loop over."""
    if set(map(type, actions)) in ({int}, {float}):
        return np.array(list(actions))
    return tuple(actions) if len(actions) <= _MOST_ACTIONS_IN_A_TUPLE else numba.typed.List(actions)


def _grown(listing: _Listing, status: int, cursor: Ints, done: float, closed: bool) -> _Listing:
    """The listing with more room. Memory that is never written costs nothing, so it is generous."""
    columns: list[Any] = list(listing)
    first, used = (0, cursor[_PAIRS]) if status == _NO_ROOM_FOR_A_PAIR else (3, cursor[_OUTCOMES])
    room = len(columns[first])
    least = 1.5 if closed or room > 20_000_000 else 4
    factor = min(max(1.2 / done, least), 32) if done else least
    for at in range(first, first + 3):
        larger = np.empty((math.ceil(room * factor) + 20_000, *columns[at].shape[1:]), columns[at].dtype)
        larger[:used] = columns[at][:used]
        columns[at] = larger
    return _Listing(*columns)


def uncached(function: Any) -> Any:
    """Compiled code cannot call a generator that Numba has read back from its disk cache."""
    if function is None or function.stats.cache_path is None:
        return function
    return numba.jit(locals=function.locals, **function.targetoptions)(function.py_func)


@lru_cache(maxsize=16)
def _loop(outcomes: Any, actions: Any) -> Callable[..., int]:
    """Compile the loop round the user's functions. It lists whole states until its budget is spent."""
    outcomes, actions = uncached(outcomes), uncached(actions)
    has_fixed_actions = actions is None

    def run(
        space: StateSpace,
        listing: _Listing,
        budget: int,
        stopped: Flags,
        choices: Any,
        like: Any,
        action_like: Any,
        cursor: Ints,
        stranger: Ints,
    ) -> int:
        rows, slots = space.rows, space.slots
        pair_state, pair_action, pair_stop, successors, probabilities, rewards = listing
        pair, at = cursor[_PAIRS], cursor[_OUTCOMES]
        last = at + pair + budget
        while cursor[_NEXT_STATE] < cursor[_STATES] and at + pair < last:
            index = cursor[_NEXT_STATE]
            if index >= len(stopped) or not stopped[index]:
                state = label_in(rows[index], like)
                for ordinal, action in enumerate(choices if has_fixed_actions else actions(state)):
                    if pair == len(pair_state):
                        return _NO_ROOM_FOR_A_PAIR
                    code = (ordinal,) if has_fixed_actions else components(action, action_like)
                    for part in range(len(code)):
                        pair_action[pair, part] = code[part]
                    cursor[_PAIR_IN_HAND], most = pair, min(at + MAX_OUTCOMES_OF_A_PAIR - 1, len(successors))
                    for probability, successor, reward in outcomes(state, action):
                        if at == most:
                            return _NO_ROOM_FOR_AN_OUTCOME if at == len(successors) else _ENDLESS
                        position = END
                        if successor is not None:
                            key = components(successor, like)
                            slot = slot_of(space, key)
                            position = ABSENT if slot < 0 else slots[slot]
                            if position == ABSENT and (probability == 0 or abs(reward) == np.inf):
                                position = END
                            elif position == ABSENT:
                                position = cursor[_STATES]
                                for part in range(len(key)):
                                    stranger[part] = key[part]
                                if position == len(rows) or slot < 0:
                                    return _NO_ROOM_FOR_A_STATE
                                for part in range(len(key)):
                                    rows[position, part] = key[part]
                                slots[slot], cursor[_STATES] = position, position + 1
                        to = np.uint64(at)
                        successors[to], probabilities[to], rewards[to] = position, probability, reward
                        at += 1
                    pair_state[pair], pair_stop[pair] = index, at
                    pair += 1
            cursor[_NEXT_STATE], cursor[_PAIRS], cursor[_OUTCOMES] = index + 1, pair, at
        return _PAUSED

    return numba.njit(nogil=True)(run)  # type: ignore[no-any-return]
