"""Labels from the columns of a table. It imports Polars, so import it on first use."""

from typing import Any

import numpy as np
import polars as pl

from mdpkit._jit import Codes, Flags, Ints
from mdpkit.errors import ArgumentError
from mdpkit.files.distinct import number_cells
from mdpkit.files.spelling import tidy_label
from mdpkit.files.table import Table
from mdpkit.model.dynamics import END
from mdpkit.model.label_columns import label_column
from mdpkit.model.label_values import literals_spelled
from mdpkit.model.labels import ArrayLabels, Labels, encode, native

BLANK = END


def read_labels(table: Table, *names: str) -> tuple[Labels, list[Codes]]:
    """The labels that these columns share, and each column's positions among them, with BLANK for none.

    A name that stands for several columns gives tuples. Integers sort; other labels keep the order in which
    they first appear, column after column.
    """
    if len({len(table.parts(name)) for name in names}) > 1:
        raise ArgumentError(f"columns must map {' and '.join(names)} to the same number of columns.")
    parts = [_read_part(table, part) for part in zip(*map(table.parts, names), strict=True)]
    if len(parts) == 1:
        return parts[0]
    components = np.stack([np.concatenate(codes) for _, codes in parts])
    blank = components == BLANK
    for at in np.flatnonzero(blank.any(0) & ~blank.all(0))[:1]:
        column = table.parts(names[at // len(table)])[int(np.argmax(blank[:, at]))]
        raise table.refuse(at % len(table), column.name, "is empty, but the rest of its label is not.")
    filled = np.flatnonzero(~blank[0])
    combinations, codes = encode(components[:, filled].T)
    positions = np.full(components.shape[1], BLANK, np.int32)
    positions[filled] = codes
    labels = _tuples([part for part, _ in parts], np.asarray(combinations.integers()).T)
    labels.component_names = tuple(column.name for column in table.parts(names[0]))
    return labels, np.split(positions, len(names))


def fill_blocks(codes: Codes, within: Codes | None = None, rows: Flags | bool = True) -> Codes:
    """A column that names each label once for a block of rows, as merged cells do, with these `rows` filled.

    A column that names a label twice, however far apart, stays as it is: a blank there may be a slip. No
    block reaches past a change in `within`, where the naming begins anew.
    """
    if codes.min() != BLANK:
        return codes
    named = codes != BLANK
    above = np.maximum.accumulate(np.where(named, np.arange(len(codes)), 0))
    block = np.zeros(len(codes), np.int64) if within is None else np.cumsum(within != np.roll(within, 1))
    heads = np.sort(block[named] * (int(codes.max()) + 1) + codes[named])
    if (heads[1:] == heads[:-1]).any():
        return codes
    return np.where(rows & (block[above] == block), codes[above], codes)


def require_labels(table: Table, name: str, codes: Codes, needed: Any = True, fix: str = "") -> None:
    """Refuse the first empty label among the rows that need one."""
    for row in np.flatnonzero((codes == BLANK) & needed)[:1] if codes.min() == BLANK else ():
        fix = fix or (
            "Fill it in, or delete the row if it is a total or a note. A blank repeats the cell above, as a "
            "merged cell does, only in a column that names every label just once for its block of rows."
        )
        raise table.refuse(row, table.parts(name)[0].name, f"is empty. {fix}")


def match_labels(found: Labels, known: Labels) -> Codes:
    """Where each label from a table stands among the known ones, by value or else by text; or -1."""
    if found == known:
        return np.arange(len(known), dtype=np.int32)
    places = np.full(len(found), -1, np.int32)
    theirs, ours = (label_column("", labels).cast(pl.String) for labels in (found, known))
    for spell in _as_written, _as_retyped:
        if (places < 0).any():
            codes, distinct = number_cells(pl.concat([spell(ours), spell(theirs)]))
            owner = np.full(len(distinct), -1, np.int32)
            owner[codes[: len(known)]] = np.arange(len(known))
            owner[np.bincount(codes[: len(known)], minlength=len(distinct)) > 1] = -1
            places = np.where(places < 0, owner[codes[len(known) :]], places)
    for at in np.flatnonzero(places < 0)[:1000]:  # few, unless the table is for another model
        places[at] = known.find(found[at])
    return places


def _as_written(text: pl.Series) -> pl.Series:
    return text


def _as_retyped(text: pl.Series) -> pl.Series:
    """What survives a person or a spreadsheet: (1,2) for (1, 2), 3.0 for 3, TRUE for True."""
    text = tidy_label(text).str.replace(r"^(-?\d+)\.0$", "${1}").str.replace_all(", ", ",", literal=True)
    return text.str.replace("(?i)^true$", "true").str.replace("(?i)^false$", "false")


def _tuples(parts: list[Labels], positions: Ints) -> Labels:
    integers = [labels.integers() for labels in parts]
    vectors = [part for part in integers if part is not None and part.ndim == 1]
    if len(vectors) == len(parts):
        return ArrayLabels(np.stack([part[at] for part, at in zip(vectors, positions, strict=True)], axis=1))
    columns = [
        map(list(labels).__getitem__, at.tolist()) for labels, at in zip(parts, positions, strict=True)
    ]
    return Labels(list(zip(*columns, strict=True)))


def _read_part(table: Table, columns: tuple[pl.Series, ...]) -> tuple[Labels, list[Codes]]:
    if any(column.dtype == pl.Object or column.dtype.is_nested() for column in columns):
        cells = [_hashable(cell) for column in columns for cell in column.to_list()]
        labels, codes = encode([cell for cell in cells if cell is not None])
        positions = np.full(len(cells), BLANK, np.int32)
        positions[[cell is not None for cell in cells]] = codes
        return labels, np.split(positions, len(columns))
    count, columns = len(columns), columns if table.typed else _without_points(columns)
    if len({column.dtype for column in columns}) == 1:
        columns = (pl.concat(columns, rechunk=False),)
    rows, shorts = zip(*map(table.distinct, columns), strict=True)
    joined = _joined([_whole_floats_as_integers(short) for short in shorts], table.typed)
    labels, codes = _encode(joined.drop_nulls())
    positions = np.full(len(joined), BLANK, np.int32)
    positions[joined.is_not_null().to_numpy()] = codes
    pieces = np.split(positions, np.cumsum([len(short) for short in shorts])[:-1])
    placed = [
        row if np.array_equal(piece, np.arange(len(piece))) else piece[row]
        for piece, row in zip(pieces, rows, strict=True)
    ]
    return labels, placed if len(placed) == count else np.split(placed[0], count)


def _without_points(columns: tuple[pl.Series, ...]) -> tuple[pl.Series, ...]:
    """pandas writes 2.0 for 2 in a column that has an empty cell, and 2 in the column beside it."""

    def all_match(column: pl.Series, pattern: str) -> bool:
        return column.dtype == pl.String and bool(column.str.contains(pattern).all())

    pointed = [column.has_nulls() and all_match(column, r"^-?\d+\.0$") for column in columns]
    others = [column for column, has_points in zip(columns, pointed, strict=True) if not has_points]
    if any(pointed) and others and all(all_match(column, r"^-?\d+$") for column in others):
        return tuple(column.str.strip_suffix(".0") for column in columns)
    return columns


def _hashable(cell: Any) -> Any:
    if isinstance(cell, dict | list):
        return tuple(map(_hashable, cell.values() if isinstance(cell, dict) else cell))
    return native(cell)


def _whole_floats_as_integers(labels: pl.Series) -> pl.Series:
    """One empty cell turns a pandas column of integers into floats."""
    if labels.dtype.is_float() and ((labels == labels.round()) & (labels.abs() < 2**53)).all():
        return labels.cast(pl.Int64)
    return labels


def _joined(shorts: list[pl.Series], typed: bool) -> pl.Series:
    """The columns end to end in one type: integers, if they are text and every entry round-trips."""
    kinds = {short.dtype for short in shorts if short.null_count() < len(short)}
    if len(kinds) > 1 and all(kind.is_numeric() for kind in kinds):
        kinds = {pl.Int64() if all(kind.is_integer() for kind in kinds) else pl.Float64()}
    kind = next(iter(kinds)) if len(kinds) == 1 else pl.String()
    joined = pl.concat([short.cast(kind) for short in shorts])
    if kind == pl.String and (not typed or len(kinds) > 1):
        integers = joined.cast(pl.Int64, strict=False)
        if integers.null_count() == joined.null_count() and (integers.cast(pl.String) == joined).all():
            return integers
    return joined


def _encode(labels: pl.Series) -> tuple[Labels, Codes]:
    if labels.dtype.is_integer() and not labels.cast(pl.Int64, strict=False).has_nulls():
        return encode(labels.cast(pl.Int64).to_numpy())
    codes, distinct = number_cells(labels)
    return _tuples_spelled(distinct) or Labels(distinct.to_list()), codes


def _tuples_spelled(texts: pl.Series) -> Labels | None:
    """The tuples, if every text is exactly how a table writes one."""
    if texts.dtype != pl.String or not len(texts) or not texts.str.contains(r"^\(.*\)$").all():
        return None
    pieces = texts.str.strip_prefix("(").str.strip_suffix(")").str.split(", ")
    if (pieces.list.len() == (width := len(pieces[0]))).all() and width > 1:
        # A part has few different values, so this is far quicker than parsing each tuple.
        codes, distinct = zip(*(number_cells(pieces.list.get(part)) for part in range(width)), strict=True)
        parts = [part for part in map(_literals, distinct) if part is not None]
        if len(parts) == width:
            return _tuples(parts, np.array(codes))
    return _literals(texts)


def _literals(texts: pl.Series) -> Labels | None:
    if (integers := _joined([texts], typed=False)).dtype == pl.Int64:
        return ArrayLabels(integers.to_numpy(writable=True))
    values = literals_spelled(texts.to_list())
    return None if values is None else Labels(values)
