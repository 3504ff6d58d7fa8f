"""The Bellman backup, with a bound on its rounding."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit._hints import greatest, least
from mdpkit._jit import Floats, Indices, jitable, kernel
from mdpkit._ranks import Strips, ranks
from mdpkit.model.dynamics import UNIT, Dynamics, state_count
from mdpkit.planning.numerics.blocks import Summary, over_states
from mdpkit.planning.numerics.chain import PolicyChain, Sweeper
from mdpkit.planning.numerics.expectation import AHEAD, expect_row, prefetch_row, row_means

_PICKING_A_ROW = 25  # costs as much as reading this many entries in order
_CACHED_ENTRIES = 700_000  # beyond these, rows come from main memory

_Best = Callable[[Any, float, Floats, Floats, float, int, Indices], tuple[float, int]]


class Step(NamedTuple):
    """One backup of v. `choice` is the operator's own array, which its next backup overwrites."""

    values: Floats  # v
    improved: Floats  # Tv
    choice: Indices  # the pair that attains Tv in each state; the first, among equals
    low: float  # the least of Tv − v
    high: float  # the greatest
    size: float  # the greatest of |v| and |Tv|
    changed: int  # states whose choice differs from the previous backup's


def relative_rounding(model: Dynamics) -> float:
    """κ such that a computed Q is within κ·max(|Q|, ‖v‖) + reward_error of the exact model's.

    A row of n entries loses n roundings in its sum and may be 2n from summing to 1; the rest is per pair.
    """
    return rounding_of(model.longest_row, model.probability_error + model.reward_rounding)


def rounding_of(longest_row: int, relative_error: float) -> float:
    return (3 * longest_row + 16) * UNIT + 2 * relative_error


class Bellman:
    """The operator T of one model and discount. It remembers enough to skip rows that cannot win."""

    whole = True  # `model` holds every state's rows, so that its graph can be searched and its chains solved

    def __init__(self, model: Dynamics, discount: float) -> None:
        self._begin(state_count(model), discount, model.can_end, None)
        self.model, self.rounding, self.reward_error = model, relative_rounding(model), model.reward_error
        self.choice = model.first_pair[:-1].copy()
        self.pairs, entries = len(model.reward), len(model.successor)
        self._skips = not model.shared and self.pairs > self.states and entries >= 4 * self.pairs
        self.work = entries + 2 * self.pairs + 4 * self.states
        self._ceiling = self._last = _NOTHING
        self._rise = 0.0

    def _begin(self, states: int, discount: float, can_end: bool, own: Strips | None) -> None:
        self.states, self.discount, self.can_end = states, discount, can_end
        self.own = own  # this rank's states, if others have the rest
        self.target = 0.0  # the width at which the caller will be content
        self.iterations = 0  # backups, or whatever else the method counts
        self.budget: int | None = None  # the iterations that the caller asked for
        self.patience = 1000 + 10 * states  # iterations without progress, after which to give up

    def policy_chain(self) -> Sweeper:
        return PolicyChain(self.model)

    def rewards_chosen(self, step: Step) -> Floats:
        return self.model.reward[step.choice]

    def _share(self, vector: NDArray[Any]) -> None:
        if self.own is not None:
            ranks().share(vector)

    def width(self, step: Step) -> float:
        """How far Tv − v is from constant. Where episodes end, the constant must be 0."""
        return self.spread(step.low, step.high)

    def spread(self, low: float, high: float) -> float:
        return max(high, 0.0) - min(low, 0.0) if self.can_end else high - low

    def drift(self, step: Step) -> float:
        """The part of Tv − v that is common to all states. Removing it keeps v small, and so precise."""
        return 0.0 if self.can_end else (step.low + step.high) / 2

    def backup(self, values: Floats | None, out: Floats | None = None) -> Step:
        """Apply T. None stands for zeros, which need no row to be read."""
        model, memory, work = self.model, _NOTHING, self.work
        if self.own is not None and values is not None:
            self._share(values)  # unlike machines may have rounded a method's own arithmetic differently
        if values is None:
            values, task, work = np.zeros(self.states), _backup_myopic, len(model.reward)
        elif model.shared:
            task, memory, work = _backup_shared, row_means(model, values), len(model.reward)
        elif self._skips:
            self._follow(values)
            task, memory = _backup_skipping if self._few_can_win(values) else _backup_plain, self._ceiling
        else:
            task = _backup_plain
        return self._apply(task, work, model, values, memory, self._rise, out)

    def _apply(
        self,
        task: Callable[..., Summary],
        work: float,
        model: Any,
        values: Floats,
        memory: Floats,
        number: float,
        out: Floats | None,
    ) -> Step:
        improved = np.empty(self.states) if out is None else out
        arguments = model, self.discount, values, memory, number, improved, self.choice
        return Step(values, improved, self.choice, *over_states(task, improved, self.own, work, *arguments))

    def _follow(self, values: Floats) -> None:
        """Keep `_ceiling + _rise` above every pair's Q: no Q gains more than γ times v's greatest gain."""
        if self._last is _NOTHING:
            self._ceiling, self._last = self.model.reward.copy(), np.zeros(self.states)
        gain, size = _greatest_gain(values, self._last)
        gain = max(gain, 0.0) if self.can_end else gain
        self._rise += self.discount * gain + 4 * self.rounding * (size + abs(self._rise))

    def _few_can_win(self, values: Floats) -> bool:
        """Whether picking rows out would be faster than reading them all in order."""
        model, own = self.model, self.own or [range(self.states)]
        if self.work < 20 * SMALL_WORK:
            return True
        arguments = model, self.discount, values, self._ceiling, self._rise, self.choice
        share = sum(_rival_share(*arguments, strip.start, strip.stop) for strip in own) / len(own)
        length = len(model.successor) / len(model.end)
        return share * (length + _PICKING_A_ROW) < length + 2


_NOTHING = np.empty(0)


@kernel()
def _rival_share(
    model: Dynamics,
    discount: float,
    values: Floats,
    ceiling: Floats,
    rise: float,
    choice: Indices,
    lo: int,
    hi: int,
) -> float:
    """The share of pairs that might beat the held one, in a sample of the states."""
    rivals, pairs = 0, 1
    for state in range(lo, hi, (hi - lo) // 40 | 1):
        held = model.reward[choice[state]] + discount * expect_row(model, model.row[choice[state]], values)
        for pair in range(model.first_pair[state], model.first_pair[state + 1]):
            rivals, pairs = rivals + (ceiling[pair] + rise >= held), pairs + 1
    return rivals / pairs


@kernel()
def _greatest_gain(values: Floats, last: Floats) -> tuple[float, float]:
    gain, size = -np.inf, 0.0
    for state in range(len(values)):
        gain = greatest(gain, values[state] - last[state])
        size = greatest(size, greatest(abs(values[state]), abs(last[state])))
        last[state] = values[state]
    return gain, size


@jitable()
def _myopic(
    model: Dynamics, discount: float, values: Floats, memory: Floats, rise: float, state: int, choice: Indices
) -> tuple[float, int]:
    best, chosen = -np.inf, choice[state]
    for pair in range(model.first_pair[state], model.first_pair[state + 1]):
        if model.reward[pair] > best:
            best, chosen = model.reward[pair], pair
    return best, chosen


@jitable()
def _plain(
    model: Dynamics, discount: float, values: Floats, memory: Floats, rise: float, state: int, choice: Indices
) -> tuple[float, int]:
    best, chosen = -np.inf, choice[state]
    for pair in range(model.first_pair[state], model.first_pair[state + 1]):
        q = model.reward[pair] + discount * expect_row(model, model.row[pair], values)
        if len(memory):
            memory[pair] = q - rise
        if q > best:
            best, chosen = q, pair
    return best, chosen


@jitable()
def _shared(
    model: Dynamics, discount: float, values: Floats, means: Floats, rise: float, state: int, choice: Indices
) -> tuple[float, int]:
    held = choice[state]
    # Starting from the held pair makes a better one rare, so the branch is predicted.
    best, chosen = model.reward[held] + discount * means[model.row[held]], held
    for pair in range(model.first_pair[state], model.first_pair[state + 1]):
        q = model.reward[pair] + discount * means[model.row[pair]]
        if q >= best and (q > best or pair < chosen):
            best, chosen = q, pair
    return best, chosen


@jitable()
def _skipping(
    model: Dynamics,
    discount: float,
    values: Floats,
    ceiling: Floats,
    rise: float,
    state: int,
    choice: Indices,
) -> tuple[float, int]:
    held = choice[state]
    best, chosen = model.reward[held] + discount * expect_row(model, model.row[held], values), held
    ceiling[held] = best - rise
    if len(model.successor) > _CACHED_ENTRIES and state + AHEAD < len(choice):
        # Tv − v is much the same in every state, which tells roughly which rows will be needed.
        needed = values[state + AHEAD] + best - values[state] - rise
        prefetch_row(model, choice[state + AHEAD])
        for pair in range(model.first_pair[state + AHEAD], model.first_pair[state + AHEAD + 1]):
            if ceiling[pair] >= needed:
                prefetch_row(model, pair)
    for pair in range(model.first_pair[state], model.first_pair[state + 1]):
        if (ceiling[pair] + rise >= best) & (pair != held):
            q = model.reward[pair] + discount * expect_row(model, model.row[pair], values)
            ceiling[pair] = q - rise
            if q > best or (q == best and pair < chosen):
                best, chosen = q, pair
    return best, chosen


def make_backup(best_pair: _Best, *, cached: bool = True) -> Callable[..., Summary]:
    """The backup round one way to find a state's best choice. Only a user's function may allocate."""

    @kernel(parts=[best_pair], cached=cached, allocates=not cached)
    def backup(
        model: Any,
        discount: float,
        values: Floats,
        memory: Floats,
        rise: float,
        improved: Floats,
        choice: Indices,
        lo: int,
        hi: int,
    ) -> Summary:
        low, high, size, changed, broken = np.inf, -np.inf, 0.0, 0, False
        for state in range(np.uint32(lo), np.uint32(hi)):
            best, pair = best_pair(model, discount, values, memory, rise, state, choice)
            changed += pair != choice[state]
            improved[state], choice[state] = best, pair
            rises = best - values[state]
            low, high, broken = least(low, rises), greatest(high, rises), broken | (rises != rises)
            size = greatest(size, greatest(abs(best), abs(values[state])))
        return low, np.inf if broken else high, size, changed

    return backup


_backup_myopic, _backup_plain = make_backup(_myopic), make_backup(_plain)
_backup_shared, _backup_skipping = make_backup(_shared), make_backup(_skipping)

SMALL_WORK = 3000  # below this, calling a backup costs more than running it


@kernel()
def repeat_backup(
    model: Dynamics, discount: float, damping: float, values: Floats, choices: Indices, first: int, count: int
) -> float:
    """Back up row `first` of `values` into the row before it, `count` times, wrapping round.

    Returns the sum over the backups of their greatest |v|.
    """
    sizes = 0.0
    for done in range(count):
        source, row = values[(first - done) % len(values)], (first - done - 1) % len(values)
        size = 0.0
        for state in range(np.uint32(len(source))):
            best, pair = _plain(model, discount, source, source[:0], 0.0, state, model.first_pair)
            values[row, state] = best if damping == 1 else source[state] + damping * (best - source[state])
            choices[row, state] = pair
            size = greatest(size, greatest(abs(best), abs(source[state])))
        sizes += size
    return sizes
