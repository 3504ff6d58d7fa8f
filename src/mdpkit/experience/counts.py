"""Counts the transitions seen, in memory that grows with how many different ones there are."""

from typing import Any, NamedTuple

import numpy as np

from mdpkit._jit import Codes, Floats, Indices, Ints, jitable, kernel
from mdpkit.experience.loop import Move, Scene
from mdpkit.experience.playing import Playing
from mdpkit.experience.session import UNLIMITED
from mdpkit.experience.simulator import Draws
from mdpkit.files.storable import stored_array

_LEAST_ROOM = 4096
_ENTRY_FIELDS = "pair", "successor", "times", "reward"
_PAIR_FIELDS = "total", "scatter"


class Counts(NamedTuple):
    """An entry for each pair and successor seen. The end of an episode is the successor `states`."""

    states: int
    size: Ints  # [1] the entries in use
    slots: Codes  # a hash table of entries, at most half full, with -1 where free
    pair: Indices  # [entries]
    successor: Indices
    times: Floats
    reward: Floats  # the mean, to be maximised
    total: Floats  # [pairs] times taken
    scatter: Floats  # [pairs] the sum of the rewards' squared distances from their entries' means


def new_counts(states: int, pairs: int, capacity: int = 0) -> Counts:
    capacity = 1 << (min(max(capacity, 2 * _LEAST_ROOM), pairs * (states + 1)) - 1).bit_length()
    entries: Any = (np.zeros(capacity, kind) for kind in (np.uint32, np.uint32, np.float64, np.float64))
    slots = np.full(2 * capacity, -1, np.int32)
    return Counts(states, np.zeros(1, np.int64), slots, *entries, np.zeros(pairs), np.zeros(pairs))  # type: ignore[call-arg]


@jitable()
def _entry_of(counts: Counts, pair: int, successor: int) -> int:
    """Makes the entry if there is none."""
    key, last = np.uint64(np.int64(pair) * (counts.states + 1) + successor), len(counts.slots) - 1
    slot = np.int64((key * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)) & last
    while counts.slots[slot] >= 0:
        entry = np.int64(counts.slots[slot])
        if counts.pair[entry] == pair and counts.successor[entry] == successor:
            return int(entry)
        slot = (slot + 1) & last
    fresh = counts.size[0]
    counts.slots[slot], counts.pair[fresh], counts.successor[fresh] = fresh, pair, successor
    counts.size[0] += 1
    return int(fresh)


@jitable()
def count(counts: Counts, pair: int, successor: int, reward: float) -> None:
    entry = _entry_of(counts, pair, successor)
    counts.times[entry] += 1
    counts.total[pair] += 1
    surprise = reward - counts.reward[entry]
    if surprise != 0:
        counts.reward[entry] += surprise / counts.times[entry]
        counts.scatter[pair] += surprise * (reward - counts.reward[entry])


@jitable()
def count_move(memory: Any, scene: Scene, move: Move) -> None:
    counts = memory.counts
    count(counts, move.pair, counts.states if move.terminated else move.next_state, move.reward)


@kernel()
def count_draws(counts: Counts, pairs: Indices, place: int, draws: Draws) -> None:
    """Samples of the `pairs` in turn, from this place among them."""
    for at in range(len(draws.reward)):
        count(counts, pairs[place], draws.successor[at], draws.reward[at])
        place = place + 1 if place + 1 < len(pairs) else 0


@kernel()
def _enter_all(counts: Counts, pair: Indices, successor: Indices) -> None:
    for entry in range(len(pair)):
        _entry_of(counts, pair[entry], successor[entry])


def store_counts(counts: Counts) -> dict[str, Any]:
    entries = {name: getattr(counts, name)[: counts.size[0]] for name in _ENTRY_FIELDS}
    return entries | {name: getattr(counts, name) for name in _PAIR_FIELDS}


def restore_counts(stored: dict[str, Any], states: int, pairs: int) -> Counts:
    """The counts, with room for as many entries again."""
    pair = stored_array(stored, "pair", np.uint32, (None,), (0, pairs - 1))
    successor = stored_array(stored, "successor", np.uint32, pair.shape, (0, states))
    counts = new_counts(states, pairs, 2 * len(pair))
    _enter_all(counts, pair, successor)
    for name in "times", "reward", *_PAIR_FIELDS:
        size = pairs if name in _PAIR_FIELDS else int(counts.size[0])
        least = {"times": 1, "reward": -np.inf}.get(name, 0)
        getattr(counts, name)[:size] = stored_array(stored, name, np.float64, (size,), (least, np.inf))
    return counts


def with_room(counts: Counts) -> tuple[Counts, int]:
    """The counts, grown if nearly full, and how many samples they can then take."""
    if len(counts.pair) >= len(counts.total) * (counts.states + 1):
        return counts, UNLIMITED
    if (room := len(counts.pair) - int(counts.size[0])) >= _LEAST_ROOM:
        return counts, room
    return with_room(restore_counts(store_counts(counts), counts.states, len(counts.total)))


class Counting(Playing):
    """For a rule whose memory has `counts`."""

    def make_room(self) -> int:
        counts, room = with_room(self.knowledge.counts)
        self.knowledge = self.knowledge._replace(counts=counts)
        return room

    def memory(self) -> dict[str, Any]:
        return super().memory() | {"counts": store_counts(self.knowledge.counts)}

    def restore(self, memory: dict[str, Any]) -> None:
        super().restore(memory)
        counts = restore_counts(memory["counts"], len(self.scene.starts), len(self.scene.allowed))
        self.knowledge = self.knowledge._replace(counts=counts)
