"""Numbers the distinct entries of a long column, in order of first appearance."""

from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mdpkit._jit import Codes, Ints, kernel, plain

if TYPE_CHECKING:
    import polars as pl

_KEYS_AT_ONCE = 2_000_000  # keeps Ctrl-C prompt


def number_keys(keys: NDArray[Any]) -> tuple[Codes, Ints]:
    """Each integer's number, and where each number first appears."""
    keys = plain(keys.astype(np.int64, copy=False), np.int64)
    codes, first = np.empty(len(keys), np.int32), np.empty(len(keys), np.int64)
    table, done, found = np.zeros((1024, 2), np.int64), 0, 0
    while done < len(keys):
        if 2 * found >= len(table):
            table = np.zeros((4 * len(table), 2), np.int64)
            _number(
                keys[first[:found]], table, np.empty(found, np.int32), np.empty(found, np.int64), 0, 0, found
            )
        done, found = _number(keys, table, codes, first, found, done, min(done + _KEYS_AT_ONCE, len(keys)))
    return codes, first[:found].copy()


@kernel()
def _number(
    keys: Ints, table: Ints, codes: Codes, first: Ints, found: int, lo: int, hi: int
) -> tuple[int, int]:
    """Number keys until the table, whose slots hold a key and its number plus one, is half full."""
    mask = np.uint64(len(table) - 1)
    for at in range(lo, hi):
        key = keys[at]
        mixed = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
        slot = (mixed ^ (mixed >> np.uint64(32))) & mask
        while table[slot, 1] != 0 and table[slot, 0] != key:
            slot = (slot + np.uint64(1)) & mask
        if table[slot, 1] == 0:
            if 2 * found >= len(table):
                return at, found
            first[found] = at
            found += 1
            table[slot, 0], table[slot, 1] = key, found
        codes[at] = table[slot, 1] - 1
    return hi, found


def number_cells(column: "pl.Series") -> tuple[Codes, "pl.Series"]:
    """Each cell's number, and the distinct cells. Null counts as one of them."""
    # Several times faster than Polars' categories. Should two cells share a hash, another seed parts them.
    for seed in count():
        codes, first = number_keys(column.hash(seed).to_numpy())
        distinct = column.gather(first)
        if distinct.gather(codes).eq_missing(column).all():
            break
    return codes, distinct
