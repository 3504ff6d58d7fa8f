"""Numbers the distinct entries of a long column, in order of first appearance unless said otherwise.

This is most of the work of reading a table, and is several times faster here than through Polars' categories.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from mdpkit._hints import prefetch
from mdpkit._jit import Codes, Ints, jitable, kernel, plain
from mdpkit._threads import over_blocks
from mdpkit.files.arrow import Chunk, chunks_of

if TYPE_CHECKING:
    import polars as pl

Words = NDArray[np.uint64]

_WORTH_COMPILING = 10_000  # entries
_ROWS_IN_A_PIECE = 2**15
_PIECES_IN_A_BATCH = 32
_RUNS_LOOKED_AHEAD = 64
_LONGEST_INLINE = 12  # a view holds text this short itself, and else where to find it
_LOW, _HALF = np.uint64(2**32 - 1), np.uint64(32)
_ZERO, _NONE = np.uint64(0), np.uint64(2**64 - 1)
_ONLY_LOOK = -1

# The columns of a piece: a Chunk's, then its first row in the whole, and whether it has cells left to number.
_LENGTH, _CELLS, _OFFSET, _PRESENT, _TEXTS, _ROW, _UNFINISHED = range(7)
# The columns of the hash table. A tag is half a hash over a number plus one; integers need no second word.
_TAG, _FIRST_WORD, _SECOND_WORD = range(3)
_FIRST_ROW = 3  # a further column, for the runs that wait to be looked up


def number_keys(keys: NDArray[Any]) -> tuple[Codes, Ints]:
    """Each integer's number, and where each number first appears."""
    if len(keys) < _WORTH_COMPILING:
        return _number_in_python(keys.tolist())
    keys = plain(keys.astype(np.int64, copy=False), np.int64)
    return _number_chunks([Chunk(len(keys), keys.ctypes.data)], words=1)


def number_rows(rows: NDArray[Any]) -> tuple[Codes, Ints]:
    """`number_keys` for the rows of a matrix of integers."""
    codes, first = number_keys(rows[:, 0])
    for column in rows.T[1:]:
        part, distinct = number_keys(column)
        codes, first = number_keys(codes * np.int64(len(distinct)) + part)
    return codes, first


def rank_integers(keys: NDArray[Any]) -> tuple[Codes, Ints]:
    """Each integer's number in increasing order, and the distinct integers."""
    if len(keys) and keys.min() >= 0 and (top := int(keys.max())) <= 4 * len(keys):
        present = np.zeros(top + 1, np.bool_)  # small integers need no sort
        present[keys] = True
        if present.all():
            return keys.astype(np.int32), np.arange(top + 1)
        return (present.cumsum(dtype=np.int32) - np.int32(1))[keys], np.flatnonzero(present)
    if len(keys) < _WORTH_COMPILING:
        distinct, ranks = np.unique(keys, return_inverse=True)
        return ranks.astype(np.int32), distinct.astype(np.int64)
    codes, first = number_keys(keys)
    distinct, ranks = np.unique(keys[first], return_inverse=True)
    return ranks.astype(np.int32)[codes], distinct.astype(np.int64)


def number_cells(column: "pl.Series") -> tuple[Codes, "pl.Series"]:
    """Each cell's number, and the distinct cells. Null counts as one of them, and as the same as NaN."""
    import polars as pl

    cells = column.to_physical()
    if cells.dtype.is_float():
        codes, first = number_keys((cells.cast(pl.Float64).fill_nan(None).to_numpy() + 0.0).view(np.int64))
        return codes, column.gather(first)
    if len(cells) < _WORTH_COMPILING:
        codes, first = _number_in_python(cells.to_list())
        return codes, column.gather(first)
    if cells.dtype in (pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.Boolean):
        cells, layout, words = cells.cast(pl.Int64), b"l", 1
    else:
        cells, layout, words = (
            (cells, b"vz", 2) if cells.dtype == pl.Binary else (cells.cast(pl.String), b"vu", 2)
        )
    with chunks_of(cells, layout) as chunks:
        codes, first = _number_chunks(chunks, words)
    return codes, column.gather(first)


def _number_in_python(entries: list[Any]) -> tuple[Codes, Ints]:
    numbers: dict[Any, int] = {}
    codes = np.array([numbers.setdefault(entry, len(numbers)) for entry in entries], np.int32)
    return codes, np.unique(codes, return_index=True)[1]


def _number_chunks(chunks: list[Chunk], words: int) -> tuple[Codes, Ints]:
    pieces, rows = [], 0
    for length, cells, offset, present, texts in chunks:
        for at in range(0, length, _ROWS_IN_A_PIECE):
            pieces.append(
                (min(length - at, _ROWS_IN_A_PIECE), cells, offset + at, present, texts, rows + at, 1)
            )
        rows += length
    codes, first = np.empty(rows, np.int32), np.empty(rows, np.int64)
    table, found, settled = np.zeros((2, 1 + words), np.uint64), 0, False
    for start in range(0, len(pieces), _PIECES_IN_A_BATCH):
        batch = np.array(pieces[start : start + _PIECES_IN_A_BATCH], np.int64)
        if settled:  # new cells have become rare, and threads can look up the known ones
            work = 5 * int(batch[:, _LENGTH].sum())
            over_blocks(_number, len(batch), work, batch, table, codes, first, _ONLY_LOOK)
        fruitful = 0
        for piece in np.flatnonzero(batch[:, _UNFINISHED]).tolist():
            if 2 * (most := found + int(batch[piece, _LENGTH])) > len(table):
                table, smaller = np.zeros((2 << most.bit_length(), 1 + words), np.uint64), table
                if found:
                    _move(smaller, table)
            found, before = _number(batch, table, codes, first, found, piece, piece + 1), found
            fruitful += found > before
        settled = 2 * fruitful < len(batch)
    return codes, first[:found].copy()


@kernel(allocates=True)
def _number(pieces: Ints, table: Words, codes: Codes, first: Ints, found: int, lo: int, hi: int) -> int:
    """Number these pieces' cells, and return how many numbers there are then."""
    ahead = np.empty((_RUNS_LOOKED_AHEAD + 1, 4), np.uint64)
    for piece in range(lo, hi):
        pieces[piece, _UNFINISHED], done = 0, 0
        while done < pieces[piece, _LENGTH]:
            runs, done = _look_ahead(pieces, piece, done, table, ahead)
            for run in range(runs):
                slot, row = _slot(table, ahead, run), ahead[run, _FIRST_ROW]
                if not table[slot, _TAG]:
                    if found == _ONLY_LOOK:
                        pieces[piece, _UNFINISHED] = 1
                        continue
                    first[found] = row
                    found += 1
                    for word in range(table.shape[1]):
                        table[slot, word] = ahead[run, word]
                    table[slot, _TAG] |= np.uint64(found)
                code = (table[slot, _TAG] & _LOW) - np.uint64(1)
                codes[row] = code
                for repeat in range(row + np.uint64(1), ahead[run + 1, _FIRST_ROW]):
                    codes[repeat] = code
    return found


@jitable()
def _look_ahead(pieces: Ints, piece: int, done: int, table: Words, ahead: Words) -> tuple[int, int]:
    """Hash the next few runs of equal cells, so that their slots come from memory side by side."""
    cells, present, texts = pieces[piece, _CELLS], pieces[piece, _PRESENT], pieces[piece, _TEXTS]
    offset, length, row = pieces[piece, _OFFSET], pieces[piece, _LENGTH], pieces[piece, _ROW]
    is_text, runs, last_word, last_more = table.shape[1] > _SECOND_WORD, 0, _NONE, _NONE
    while done < length and runs < _RUNS_LOOKED_AHEAD:
        at = offset + done
        is_null = present != 0 and not _load(present + (at >> 3), np.uint8) >> (at & 7) & 1
        word, more = (_ZERO, _ZERO) if is_null else _words(cells, texts, at, is_text)
        if is_null or word != last_word or last_more == _NONE or not _same(word, more, last_more):
            # Null has the words of 0 and of empty text, whose hash is 0.
            tag = ~_LOW if is_null else _hash(word, more, is_text) & ~_LOW
            ahead[runs, _TAG], ahead[runs, _FIRST_WORD], ahead[runs, _SECOND_WORD] = tag, word, more
            ahead[runs, _FIRST_ROW] = row + done
            prefetch(table, _home(tag, table) * np.uint64(table.shape[1]))
            runs, last_word, last_more = runs + 1, word, _NONE if is_null else more
        done += 1
    ahead[runs, _FIRST_ROW] = row + done
    if is_text:
        _prefetch_texts(table, ahead, runs)
    return runs, done


@jitable()
def _prefetch_texts(table: Words, ahead: Words, runs: int) -> None:
    for run in range(runs):
        size = ahead[run, _FIRST_WORD] & _LOW
        if size > _LONGEST_INLINE:
            text = table[_home(ahead[run, _TAG], table), _SECOND_WORD]
            prefetch(text, 0)
            prefetch(text, size)


@jitable()
def _slot(table: Words, ahead: Words, run: int) -> Any:
    """The slot that holds the run's cell, or is free for it."""
    tag, word, more = ahead[run, _TAG], ahead[run, _FIRST_WORD], ahead[run, _SECOND_WORD]
    slot = _home(tag, table)
    while table[slot, _TAG] and not (
        table[slot, _TAG] & ~_LOW == tag
        and table[slot, _FIRST_WORD] == word
        and (table.shape[1] == _SECOND_WORD or _same(word, more, table[slot, _SECOND_WORD]))
    ):
        slot = (slot + np.uint64(1)) & np.uint64(len(table) - 1)
    return slot


@kernel()
def _move(smaller: Words, table: Words) -> None:
    for old in range(len(smaller)):
        if smaller[old, _TAG]:
            slot = _home(smaller[old, _TAG], table)
            while table[slot, _TAG]:
                slot = (slot + np.uint64(1)) & np.uint64(len(table) - 1)
            for word in range(table.shape[1]):
                table[slot, word] = smaller[old, word]


@jitable()
def _home(tag: Any, table: Words) -> Any:
    return ((tag >> _HALF) * np.uint64(len(table))) >> _HALF


@jitable()
def _words(cells: int, texts: int, at: int, is_text: bool) -> tuple[Any, Any]:
    """A cell as two words. For long text they are its length and first four bytes, and its address."""
    if not is_text:
        return _load(cells + 8 * at, np.uint64), _ZERO
    word, more = _load(cells + 16 * at, np.uint64), _load(cells + 16 * at + 8, np.uint64)
    if word & _LOW > _LONGEST_INLINE:
        more = _load(texts + 8 * np.int64(more & _LOW), np.uint64) + (more >> _HALF)
    return word, more


@jitable()
def _hash(word: Any, more: Any, is_text: bool) -> Any:
    digest, length = _mixed(word), np.int64(word & _LOW)
    if is_text and length > _LONGEST_INLINE:
        for byte in range(4, length - 8, 8):
            digest = _mixed(digest ^ _load(np.int64(more) + byte, np.uint64))
        more = _load(np.int64(more) + length - 8, np.uint64)
    return _mixed(_mixed(digest ^ more))


@jitable()
def _mixed(word: Any) -> Any:
    word *= np.uint64(0x9E3779B97F4A7C15)
    return word ^ (word >> _HALF)


@jitable()
def _same(word: Any, mine: Any, theirs: Any) -> bool:
    """Whether cells with this first word are the same, given their second words."""
    if mine == theirs or word & _LOW <= _LONGEST_INLINE:
        return bool(mine == theirs)
    left, right, last = np.int64(mine), np.int64(theirs), np.int64(word & _LOW) - 8
    differences = _load(left + last, np.uint64) ^ _load(right + last, np.uint64)
    for byte in range(4, last, 8):
        differences |= _load(left + byte, np.uint64) ^ _load(right + byte, np.uint64)
    return bool(differences == 0)


@intrinsic  # type: ignore[untyped-decorator]
def _load(_context: Any, address: Any, kind: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = builder.inttoptr(values[0], context.get_value_type(signature.return_type).as_pointer())
        return builder.load(pointer, align=1)

    return kind.instance_type(address, kind), generate
