"""Lists the outcomes of a plain Python function.

The loop must cost no more than one written by hand, so whatever can wait is done for a batch at once.
"""

import math
import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit import progress
from mdpkit.errors import Error, ModelError
from mdpkit.model.dynamics import END
from mdpkit.model.exploration import (
    MAX_OUTCOMES_OF_A_PAIR,
    Found,
    Search,
    in_python,
    name_pair,
    refuse_endless,
    refuse_successor,
)
from mdpkit.model.label_values import natives
from mdpkit.model.labels import Labels
from mdpkit.model.scouting import scout
from mdpkit.model.sizing import refuse_if_too_large

_OUTCOMES_IN_A_BATCH = 4000
_OUTCOMES_BEFORE_SCOUTING = 2_000_000
_NO_ACTION_YET = object()


class _Batch(NamedTuple):
    """What has been listed since it was last turned into arrays. The outcomes' lists have room to spare."""

    state_stops: list[int]  # for each state, where its pairs end
    actions: list[Any]
    pair_stops: list[int]  # for each pair, where its outcomes end
    successors: list[Any]
    probabilities: list[Any]
    rewards: list[Any]


def explore_plain(search: Search) -> Found:
    outcomes, actions = search.outcomes, in_python(search.actions)
    states, stopped = list(search.seeds), set(np.flatnonzero(search.unasked()).tolist())
    positions: dict[Any, int] = dict(zip(states, range(len(states)), strict=True))
    positions[None] = END
    fixed = list(actions) if isinstance(actions, Labels) else []
    most = 0 if search.closed else search.max_states
    batch, listing = _Batch([], [], [], [0] * 256, [0] * 256, [0] * 256), _Listing(states, fixed)
    state_stops, taken, pair_stops, successors, probabilities, rewards = batch
    at, next_look = 0, math.inf if search.closed else _OUTCOMES_BEFORE_SCOUTING

    for index, state in enumerate(states):  # grows as states are found
        action = _NO_ACTION_YET
        try:
            for action in () if index in stopped else fixed or actions(state):
                for probability, successor, reward in outcomes(state, action):
                    position = positions.get(successor)
                    if position is None:
                        if probability == 0 or reward == -math.inf or reward == math.inf:  # never followed
                            position = END
                        elif (position := len(states)) < most:
                            positions[successor] = position
                            states.append(successor)
                        else:
                            raise refuse_successor(search, state, action, successor)
                    try:
                        successors[at] = position
                    except IndexError:
                        _make_room(batch, state, action)
                        successors[at] = position
                    probabilities[at] = probability
                    rewards[at] = reward
                    at += 1
                taken.append(action)
                pair_stops.append(at)
            state_stops.append(len(taken))
            if at > _OUTCOMES_IN_A_BATCH:
                listing.add(batch)
                at, done = 0, index / len(states) if search.closed else None
                progress.report("Listing outcomes: {:,} states so far", index, done=done)
                if listing.outcomes > next_look:
                    if next_look == _OUTCOMES_BEFORE_SCOUTING:
                        scout(search, positions, len(states), states[-1], listing.outcomes)
                    refuse_if_too_large(search._replace(seeds=Labels(states)), listing.outcomes)
                    next_look *= 2
        except Exception as error:
            _explain(error, f"State {state!r}" if action is _NO_ACTION_YET else name_pair(state, action))
            raise
    listing.add(batch)
    state_labels = search.seeds if search.closed else Labels(natives(states))
    return Found(state_labels, actions if fixed else Labels(natives([*listing.actions])), *listing.arrays())


def _explain(error: Exception, where: str) -> None:
    if isinstance(error, Error):
        return
    if error.__traceback__ and error.__traceback__.tb_next:  # raised in the user's own code
        error.add_note(f"{where} was being listed.")
    elif type(error) in (TypeError, ValueError):
        raise ModelError(
            f"{where}: {error}. outcomes(state, action) must yield (probability, next_state, reward), and "
            "actions(state) give a sequence. States must be hashable, as tuples, strings and numbers are."
        ) from None


def _make_room(batch: _Batch, state: Any, action: Any) -> None:
    room = len(batch.successors)
    if room - (batch.pair_stops[-1] if batch.pair_stops else 0) >= MAX_OUTCOMES_OF_A_PAIR:
        raise refuse_endless(state, action)
    for column in batch.successors, batch.probabilities, batch.rewards:
        column.extend([0] * room)


class _Listing:
    """The batches so far, as arrays."""

    def __init__(self, states: list[Any], fixed: list[Any]) -> None:
        self.actions = dict(zip(fixed, range(len(fixed)), strict=True))
        self._states, self._is_fixed = states, bool(fixed)
        self._batches: list[tuple[NDArray[Any], ...]] = []
        self._states_done, self.outcomes = 0, 0

    def add(self, batch: _Batch) -> None:
        """Move the batch here."""
        stops = np.frombuffer(_packed("q", [0, *batch.state_stops]), np.int64)
        first, self._states_done = self._states_done, self._states_done + len(batch.state_stops)
        state = np.arange(first, self._states_done, dtype=np.int32).repeat(stops[1:] - stops[:-1])
        pair_stops = np.frombuffer(_packed("q", batch.pair_stops), np.int64)
        count = batch.pair_stops[-1] if batch.pair_stops else 0

        def doubles(values: list[Any], name: str) -> NDArray[np.float64]:
            try:
                return np.frombuffer(_packed("d", values[:count]))
            except (struct.error, OverflowError):
                at = next(at for at, value in enumerate(values) if not _is_number(value))
            pair = int(np.searchsorted(pair_stops, at, "right"))
            raise ModelError(
                f"{name_pair(self._states[state[pair]], batch.actions[pair])} has {name} {values[at]!r}, "
                "which is no number. Yield (probability, next_state, reward), in that order."
            )

        self._batches.append(
            (
                state,
                self._numbered(batch.actions),
                pair_stops + self.outcomes,
                np.frombuffer(_packed("i", batch.successors[:count]), np.int32),
                doubles(batch.probabilities, "probability"),
                doubles(batch.rewards, "reward"),
            )
        )
        self.outcomes += count
        for column in batch.state_stops, batch.actions, batch.pair_stops:
            column.clear()

    def _numbered(self, actions: list[Any]) -> NDArray[np.int32]:
        if self._is_fixed:
            return np.arange(len(actions), dtype=np.int32) % np.int32(len(self.actions))
        try:
            for action in dict.fromkeys(actions):
                self.actions.setdefault(action, len(self.actions))
        except TypeError as error:
            raise ModelError(
                f"An action must be hashable ({error}). Use a tuple, a string or a number."
            ) from None
        return np.frombuffer(_packed("i", list(map(self.actions.__getitem__, actions))), np.int32)

    def arrays(self) -> list[Any]:
        state, action, stops, *outcomes = map(np.concatenate, zip(*self._batches, strict=True))
        return [state, action, np.append(0, stops), *outcomes]


def _packed(code: str, values: list[Any]) -> bytes:
    """Twice as fast as NumPy's conversion, and takes neither text nor None for a number."""
    return struct.Struct(f"{len(values)}{code}").pack(*values)


def _is_number(value: Any) -> bool:
    try:
        _packed("d", [value])
    except (struct.error, OverflowError):
        return False
    return True
