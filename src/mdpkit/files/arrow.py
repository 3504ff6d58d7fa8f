"""Where a column's cells lie in memory, so that compiled code can read them without a copy.

The structures are those of Arrow's C data and stream interfaces, which Arrow has frozen.
"""

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import CFUNCTYPE, POINTER, addressof, c_char_p, c_int, c_int64, c_void_p
from typing import Any, NamedTuple

_Release = CFUNCTYPE(None, c_void_p)
_Fill = CFUNCTYPE(c_int, c_void_p, c_void_p)
_open_capsule = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Stream(ctypes.Structure):
    _fields_ = (("get_schema", _Fill), ("get_next", _Fill))


class _Schema(ctypes.Structure):
    _fields_ = (
        ("format", c_char_p),
        *((name, c_void_p) for name in ("name", "metadata")),
        *((name, c_int64) for name in ("flags", "n_children")),
        *((name, c_void_p) for name in ("children", "dictionary")),
        ("release", _Release),
        ("private_data", c_void_p),
    )


class _Array(ctypes.Structure):
    _fields_ = (
        *((name, c_int64) for name in ("length", "null_count", "offset", "n_buffers", "n_children")),
        ("buffers", POINTER(c_void_p)),
        *((name, c_void_p) for name in ("children", "dictionary")),
        ("release", _Release),
        ("private_data", c_void_p),
    )


class Chunk(NamedTuple):
    """A stretch of cells. Each is an 8-byte integer, or a 16-byte view of text."""

    length: int
    cells: int  # the address of the array that they are in
    offset: int = 0  # the first one's position in that array, and in the bits of `present`
    present: int = 0  # the address of bits that are 0 for null; 0 if none is
    texts: int = 0  # the address of the pointers to the buffers that long text is in


@contextmanager
def chunks_of(column: Any, layout: bytes) -> Iterator[list[Chunk]]:
    """A column's chunks, valid within the block. `layout` is the Arrow format that it must have."""
    capsule = column.__arrow_c_stream__()
    address = _open_capsule(capsule, b"arrow_array_stream")
    stream, chunks = _Stream.from_address(address), []
    with ExitStack() as held:

        def fetch(fill: Any, into: Any) -> Any:
            if fill(address, addressof(into)):
                raise RuntimeError(f"Polars could not export the column {column.name!r}.")
            if into.release:
                held.callback(lambda: into.release(addressof(into)))
            return into

        if (found := fetch(stream.get_schema, _Schema()).format) != layout:
            raise RuntimeError(f"Polars exported Arrow's format {found!r}, not {layout!r}.")
        while (array := fetch(stream.get_next, _Array())).release:
            present = (array.buffers[0] or 0) if array.null_count else 0
            texts = addressof(array.buffers.contents) + 2 * ctypes.sizeof(c_void_p)
            chunks.append(Chunk(array.length, array.buffers[1] or 0, array.offset, present, texts))
        yield chunks
