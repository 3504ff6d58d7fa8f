"""A model whose transitions are never stored: compiled code asks the user's function each time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.cpython.unsafe.tuple import tuple_setitem
from numba.extending import is_jitted

from mdpkit import progress
from mdpkit._jit import Flags, jitable, kernel, unsigned
from mdpkit._ranks import Strips, over_own, ranks
from mdpkit.errors import ArgumentError, LimitError
from mdpkit.model.compiled_states import components
from mdpkit.model.dynamics import END, UNIT
from mdpkit.model.exploration import MAX_OUTCOMES_OF_A_PAIR, Search
from mdpkit.model.explore_compiled import compiled_choices, uncached
from mdpkit.model.labels import GridLabels, Labels, as_labels
from mdpkit.model.validate import LARGEST_REWARD, SUM_TOLERANCE

MAX_STATES = 2**31 - 1
WORK_AN_OUTCOME = 5
_MOST_ACTIONS = 10**6
_OUTSIDE = -2


class Rules(NamedTuple):
    """The user's functions, as kernels call them. States and actions are positions."""

    state_at: Callable[[int], Any]
    position_of: Callable[[Any], int]
    actions_in: Callable[[Any], Any]  # yields each position plus `first_action`
    first_action: int
    outcomes: Callable[[Any, int], Any]
    forbidding: float  # the reward or cost that rules an action out


class Census(NamedTuple):
    """What one pass over some states found."""

    pairs: int
    outcomes: int
    longest_row: int
    can_end: bool
    largest_reward: float  # of a pair, in size
    cancellation: float  # the most by which a pair's rewards of either sign cancel
    suspect: int  # a state that the validator should look at, or −1


@dataclass(frozen=True)
class Computed:
    rules: Rules
    terminal: Flags
    sign: float
    census: Census
    own: Strips | None  # this rank's states
    identity: str  # the same on ranks that have the same model
    kernels: dict[Any, Any] = field(default_factory=dict)  # made from the rules, when first needed

    @property
    def reward_rounding(self) -> float:
        return (2 * self.census.longest_row + 6) * UNIT


def compile_rules(search: Search, sign: float) -> tuple[Rules, Labels]:
    """The rules, and the labels of the actions."""
    if not isinstance(search.seeds, GridLabels) or not is_jitted(search.outcomes):
        raise ArgumentError("stored=False needs grid=, and outcomes compiled with numba.njit.")
    shape, outcomes = search.seeds.shape, uncached(search.outcomes)

    @jitable()
    def state_at(position: int) -> Any:
        state, rest = shape, unsigned(position)
        for part in range(len(shape) - 1, -1, -1):
            state = tuple_setitem(state, part, np.int64(rest % unsigned(shape[part])))
            rest //= unsigned(shape[part])
        return state

    @jitable()
    def position_of(successor: Any) -> int:
        if successor is None:
            return END
        key, position, inside = components(successor, shape), 0, True
        for part in range(len(shape)):
            position, inside = (
                position * shape[part] + key[part],
                inside & (unsigned(key[part]) < unsigned(shape[part])),
            )
        return position if inside else _OUTSIDE

    if isinstance(search.actions, Labels):
        labels, first, count, choices = (
            search.actions,
            0,
            len(search.actions),
            compiled_choices(search.actions),
        )
        if not isinstance(choices, np.ndarray | tuple) or len(set(map(numba.typeof, choices))) > 1:
            raise ArgumentError(
                "With stored=False, the actions must be numbers, or up to 200 labels of one type."
            )
        actions_in = jitable()(lambda state: range(count))
        outcomes_of = jitable(allocates=True)(lambda state, action: outcomes(state, choices[action]))
    else:
        actions_in = uncached(search.actions) if is_jitted(search.actions) else numba.njit(search.actions)
        first, last = _action_range(state_at, actions_in, search)
        labels = as_labels(range(first, last + 1), "action")
        outcomes_of = jitable(allocates=True)(lambda state, action: outcomes(state, action + first))
    return Rules(state_at, position_of, actions_in, first, outcomes_of, -sign * math.inf), labels


def _over_states(task: Callable[..., Any], work: float, terminal: Flags, own: Strips | None) -> list[Any]:
    """What the task found in each block of states, on every rank."""
    try:
        found = over_own(task, len(terminal), own, work, terminal)
    except (NumbaError, UnsupportedBytecodeError) as error:
        reason = " ".join(str(error).split())[:600]
        raise ArgumentError(
            "With stored=False, Numba must compile the functions, a next state must be a tuple of integers "
            f"like the state, and a function of the state must give integer actions. It said: {reason}"
        ) from None
    return found if own is None else [block for blocks in ranks().collect(found) for block in blocks]


def _action_range(state_at: Any, actions_in: Any, search: Search) -> tuple[int, int]:
    @kernel(allocates=True, cached=False)
    def extremes(terminal: Flags, lo: int, hi: int) -> tuple[int, int]:
        least, most = 2**62, -(2**62)
        for position in range(lo, hi):
            if not terminal[position]:
                for action in actions_in(state_at(position)):
                    least, most = min(least, components(action, 0)[0]), max(most, action)
        return least, most

    found = _over_states(extremes, 50 * len(search.seeds), search.terminal_flags(), search.own)
    least, most = min(least for least, _ in found), max(most for _, most in found)
    if most - least > _MOST_ACTIONS:
        raise LimitError(f"The actions run from {least:,} to {most:,}; they may span {_MOST_ACTIONS:,}.")
    return (least, most) if least <= most else (0, 0)


def take_census(search: Search, rules: Rules, normalise: bool, work: float) -> tuple[Census, Flags]:
    """Look at every outcome once. Also returns which states are terminal."""
    state_at, position_of, actions_in, first_action, outcomes_of, forbidding = rules

    @kernel(allocates=True, cached=False)
    def count(terminal: Flags, lo: int, hi: int) -> tuple[int, int, int, bool, float, float, int]:
        pairs, outcomes, longest, ends, largest, cancellation = 0, 0, 0, False, 0.0, 0.0
        for position in range(lo, hi):
            if terminal[position]:
                ends = True
                continue
            state, allowed, sound = state_at(position), 0, True
            for action in actions_in(state):
                length, mass, mean, size, forbidden, stops = 0, 0.0, 0.0, 0.0, False, False
                for probability, successor, reward in outcomes_of(state, action - first_action):
                    later, possible, length = position_of(successor), probability > 0, length + 1
                    if length == MAX_OUTCOMES_OF_A_PAIR:
                        return 0, 0, 0, False, 0.0, 0.0, position
                    sound &= (0 <= probability < np.inf) & (
                        (abs(reward) <= LARGEST_REWARD) | (reward == forbidding)
                    )
                    sound &= (later != _OUTSIDE) | (not possible) | (reward == forbidding)
                    if possible:
                        mass, mean = mass + probability, mean + probability * reward
                        size += probability * abs(reward)
                        forbidden, stops = forbidden | (reward == forbidding), stops | (later == END)
                outcomes += length
                if not forbidden:
                    sound &= 0 < mass < np.inf if normalise else abs(mass - 1) <= SUM_TOLERANCE
                    allowed, longest, ends = allowed + 1, max(longest, length), ends | stops
                    largest, cancellation = (
                        max(largest, abs(mean) / mass),
                        max(cancellation, (size - abs(mean)) / mass),
                    )
            if not (sound and allowed):
                return 0, 0, 0, False, 0.0, 0.0, position
            pairs += allowed
        return pairs, outcomes, longest, ends, largest, cancellation, -1

    progress.report("Compiling and checking {}", search.outcomes.__name__)
    terminal = search.terminal_flags()
    pairs, outcomes, longest, ends, largest, cancellation, suspects = zip(
        *_over_states(count, work, terminal, search.own), strict=True
    )
    suspect = min((position for position in suspects if position >= 0), default=-1)
    found = sum(pairs), sum(outcomes), max(longest), any(ends), max(largest), max(cancellation), suspect
    return Census(*found), terminal
