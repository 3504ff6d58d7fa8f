"""States that are integers or tuples of integers, as compiled code passes and finds them."""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core.errors import TypingError
from numba.extending import intrinsic

from mdpkit._jit import Codes, Ints, jitable, kernel

ABSENT = -2


class StateSpace(NamedTuple):
    """The states so far, a row each. On a grid they are found by arithmetic, and otherwise by their hash."""

    rows: Ints  # [room, width]
    shape: Ints  # [width] or empty
    slots: Codes  # [a power of two, at least twice the room] a state's position, or ABSENT


def state_space(rows: Ints, room: int, shape: tuple[int, ...] = ()) -> StateSpace:
    roomy = np.empty((room, rows.shape[1]), np.int64)
    roomy[: len(rows)] = rows
    slots = np.full(0 if shape else 2 << room.bit_length(), ABSENT, np.int32)
    space = StateSpace(roomy, np.array(shape, np.int64), slots)
    if not shape:
        _index(space, len(rows))
    return space


@kernel()
def _index(space: StateSpace, count: int) -> None:
    for position in range(count):
        space.slots[slot_of(space.rows, space.slots, space.rows[position])] = position


@jitable()
def slot_of(rows: Ints, slots: Codes, key: Any) -> np.uint64:
    """The slot that holds the state with these components, or the free one where it belongs."""
    digest, mask = np.uint64(0), np.uint64(len(slots) - 1)
    for part in range(len(key)):
        digest = (digest + np.uint64(key[part])) * np.uint64(0x9E3779B97F4A7C15)
        digest ^= digest >> np.uint64(32)
    slot = digest & mask
    while slots[slot] != ABSENT:
        differences, held = 0, np.uint32(slots[slot])
        for part in range(len(key)):
            differences |= rows[held, part] ^ key[part]
        if differences == 0:
            break
        slot = (slot + np.uint64(1)) & mask
    return slot


@jitable()
def place_on_grid(shape: Ints, key: Any) -> int:
    position, inside = 0, True
    for part in range(len(key)):
        inside &= (key[part] >= 0) & (key[part] < shape[part])
        position = position * shape[part] + key[part]
    return position if inside else ABSENT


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
