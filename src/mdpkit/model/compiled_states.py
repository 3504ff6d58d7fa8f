"""States that are integers or tuples of integers, as compiled code passes and finds them."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core.errors import TypingError
from numba.extending import intrinsic

from mdpkit._jit import Codes, Ints, jitable, kernel

ABSENT = -2
_CELLS_ALWAYS_AFFORDABLE = 2**23


class StateSpace(NamedTuple):
    """The states so far, a row each, and a table that finds them.

    The table has a slot for each point of a box round the states, which is several times faster than
    hashing. Where such a box would be too empty, `size` has no entries and the table is a hash table.
    """

    rows: Ints  # [room, width]
    low: Ints  # [width] the box's lowest corner
    size: Ints  # [width]
    slots: Codes  # a state's position, or ABSENT


def state_space(rows: Ints, room: int, box: list[range] | None = None) -> StateSpace:
    """A space that holds these states and has room for more. The box is by default the least that fits."""
    roomy = np.empty((room, rows.shape[1]), np.int64)
    roomy[: len(rows)] = rows
    if box is None:
        box = [range(int(part.min()), int(part.max()) + 1) for part in rows.T]
    cells = math.prod(side.stop - side.start for side in box)
    if cells > max(_CELLS_ALWAYS_AFFORDABLE, 16 * len(rows)) or any(abs(side.start) > 2**62 for side in box):
        box = []
    slots = np.full(cells if box else 2 << room.bit_length(), ABSENT, np.int32)
    low, size = np.array([side.start for side in box], np.int64), np.array(list(map(len, box)), np.int64)
    space = StateSpace(roomy, low, size, slots)
    _index(space, len(rows))
    return space


def widened(space: StateSpace, count: int, stranger: Ints, max_states: int) -> StateSpace:
    """A space with the first `count` states that can also take `stranger`."""
    box = []
    for low, size, part in zip(space.low.tolist(), space.size.tolist(), stranger.tolist(), strict=False):
        start = min(part, low - size) if part < low else low
        box.append(range(start, max(part + 1, low + 2 * size) if part >= low + size else low + size))
    room = len(space.rows) if count < len(space.rows) else min(4 * count + 1000, max_states)
    return state_space(space.rows[:count], room, box)


@kernel()
def _index(space: StateSpace, count: int) -> None:
    for position in range(count):
        space.slots[slot_of(space, space.rows[position])] = position


@jitable()
def slot_of(space: StateSpace, key: Any) -> int:
    """The slot that holds the state with these components, or is free for it; or -1 outside the box."""
    if len(space.size):
        place, inside = 0, True
        for part in range(len(key)):
            offset = key[part] - space.low[part]
            inside &= (offset >= 0) & (offset < space.size[part])
            place = place * space.size[part] + offset
        return place if inside else -1
    digest, mask = np.uint64(0), np.uint64(len(space.slots) - 1)
    for part in range(len(key)):
        digest = (digest + np.uint64(key[part])) * np.uint64(0x9E3779B97F4A7C15)
        digest ^= digest >> np.uint64(32)
    slot = digest & mask
    while space.slots[slot] != ABSENT:
        differences, held = 0, np.uint32(space.slots[slot])
        for part in range(len(key)):
            differences |= space.rows[held, part] ^ key[part]
        if differences == 0:
            break
        slot = (slot + np.uint64(1)) & mask
    return np.int64(slot)  # type: ignore[return-value]


def _parts(kind: Any) -> list[Any]:
    return list(kind) if isinstance(kind, types.BaseAnonymousTuple) else [kind]


@intrinsic  # type: ignore[untyped-decorator]
def components(_context: Any, label: Any, like: Any) -> Any:
    """A label of the same form as `like`, as a tuple of 64-bit integers. Test for None first."""
    present = like if label == types.none else label.type if isinstance(label, types.Optional) else label
    same_form = isinstance(present, types.BaseTuple) == isinstance(like, types.BaseTuple)
    whole = all(isinstance(part, types.Integer) for part in _parts(present))
    if not (same_form and whole and len(_parts(present)) == len(_parts(like))):
        raise TypingError(f"a label of type {label} is not made of integers as {like} is")
    key = types.UniTuple(types.int64, len(_parts(like)))

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        value = values[1] if label == types.none else context.cast(builder, values[0], label, present)
        value = context.cast(builder, value, present, like)
        return value if isinstance(like, types.BaseTuple) else context.make_tuple(builder, key, [value])

    return key(label, like), generate


@intrinsic  # type: ignore[untyped-decorator]
def label_in(_context: Any, row: Any, like: Any) -> Any:
    """The label of the same form as `like` whose components are in this contiguous row."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        data = context.make_array(row)(context, builder, values[0]).data
        offsets = [context.get_constant(types.intp, part) for part in range(len(_parts(like)))]
        parts = [builder.load(builder.gep(data, [offset])) for offset in offsets]
        return context.make_tuple(builder, like, parts) if isinstance(like, types.BaseTuple) else parts[0]

    return like(row, like), generate
