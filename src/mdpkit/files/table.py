"""The one reader of tables, for models, policies and logs. It imports Polars, so import it on first use."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mdpkit import progress
from mdpkit._jit import Codes, Flags, Floats, offsets_of
from mdpkit._threads import over_blocks
from mdpkit.errors import ArgumentError, FileError
from mdpkit.files import spelling
from mdpkit.files.archive import is_archive
from mdpkit.files.delimited import load_delimited
from mdpkit.files.distinct import number_cells
from mdpkit.files.header import ColumnMap, Wanted
from mdpkit.files.paths import reading
from mdpkit.files.sources import Cells, load_frame, load_parquet, load_workbook

_PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip", ".7z")
_LIKE_A_TIME = r"\d[-/:]\d|\d\.\d+\.\d|\d[- ][A-Za-z]{3}|[A-Za-z]{3}\.? \d"
_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_table(
    source: Any,
    required: Sequence[str | tuple[str, ...]],
    optional: Sequence[str] = (),
    *,
    numeric: Iterable[str] = (),
    columns: ColumnMap | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> "Table":
    """The named columns of a file or a frame, without its empty rows.

    A tuple in `required` asks for exactly one of its names. `numeric` names the columns that will be read
    with `numbers`. The other arguments are the user's.
    """
    wanted = Wanted(required, optional, numeric, columns)
    if decimal not in (None, ".", ","):
        raise ArgumentError(f"decimal is {decimal!r}; it must be '.' or ','.")
    if not isinstance(source, str | PathLike):
        return Table(load_frame(source, wanted), wanted.numeric, decimal)
    with reading(source) as path:
        progress.report("Reading {}", path.name)
        if is_archive(path):
            raise FileError(f"{path} is saved work, not a table. Open it with mk.load.")
        if path.suffix.lower() in _PACKED:
            raise FileError(f"{path} is compressed. Unpack it, or read it with Polars and pass the frame.")
        if path.suffix.lower() in _WORKBOOKS:
            cells = load_workbook(path, wanted, sheet)
        elif path.suffix.lower() in _PARQUET:
            cells = load_parquet(path, wanted)
        else:
            cells = load_delimited(path, wanted, encoding, decimal)
    return Table(cells, wanted.numeric, decimal)


class Table:
    """Columns by our names, read on request as numbers, truth values, an order or labels."""

    def __init__(self, cells: Cells, numeric: Iterable[str], decimal: str | None) -> None:
        self.source, self.headings, self.typed = cells.source, cells.headings, cells.typed
        self._first_row, self._separator, self._decimal = cells.first_row, cells.separator, decimal
        self._columns = {name: [*map(_simplified, parts)] for name, parts in cells.columns.items()}
        self._numeric = [name for name in numeric if name in self._columns]
        every = [part for parts in self._columns.values() for part in parts]
        self._kept = _filled_rows(every)
        if self._kept is not None:
            kept = self._kept
            self._columns = {name: [part[kept] for part in parts] for name, parts in self._columns.items()}
        self._length = len(every[0] if self._kept is None else self._kept)
        if not self._length:
            raise FileError(f"There are no rows under the header in {self.source}.")

    def __len__(self) -> int:
        return self._length

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def parts(self, name: str) -> list[pl.Series]:
        """The user's columns for one of our names, as they were read."""
        return self._columns[name]

    def ending_headings(self) -> list[str]:
        """Those that may mean `terminated`, or may as well cover being cut off."""
        return [heading for heading in self.headings if heading.strip().casefold() in ("done", "terminal")]

    def release(self) -> None:
        """Free the cells, which can be most of the memory in use. `place` and `refuse` still work."""
        self._columns = {}

    def place(self, row: int) -> str:
        """Such as "row 7 of plan.csv": as a spreadsheet counts, or from 0 in a frame or a Parquet file."""
        return f"row {self._first_row + int(row if self._kept is None else self._kept[row])} of {self.source}"

    def refuse(self, row: int, column: str, problem: str) -> FileError:
        return FileError(f"In {self.place(row)}, {column} {problem}")

    def numbers(
        self, name: str, *, blank: float | None = None, needed: Any = False, part: int | None = None
    ) -> Floats:
        """The column as doubles. An empty cell is an error, or means `blank` in the rows not `needed`."""
        column = self._single(name) if part is None else self._columns[name][part]
        if column.dtype.is_float() and blank is not None and not np.all(needed):
            empty_in_pandas = column.is_nan().fill_null(False).to_numpy() & np.logical_not(needed)
            column = column.clone().scatter(np.flatnonzero(empty_in_pandas), None)
        if column.dtype == pl.Float32:  # its 0.1 was typed as 0.1, whatever digits a double would add
            values = column.cast(pl.String).cast(pl.Float64)
        elif column.dtype.is_numeric():
            values = column.cast(pl.Float64)
        else:
            column = _as_text(column)
            values = self._parse_numbers(column)
        found = self._complete(
            column, values, blank, "a number, such as 0.25, 25% or 1/4", np.float64, needed
        )
        return found / 100 if name.endswith("probability") and _is_percent(column, found) else found

    def flags(self, name: str, *, blank: bool | None = False) -> Flags:
        """The column as truth values. An empty cell means `blank`, or is an error if that is None."""
        column = values = self._single(name)
        if column.dtype != pl.Boolean:
            column = _as_text(column.fill_nan(None) if column.dtype.is_float() else column)
            codes, distinct = number_cells(column)
            values = spelling.to_flags(distinct).gather(codes)
        return self._complete(column, values, blank, "true or false, yes or no, 1 or 0", np.bool_)

    def order(self, name: str) -> NDArray[np.int64] | Floats:
        """A column of step numbers or times, as numbers that sort the same way. Times are integers."""
        column = values = self._single(name)
        if not (column.dtype.is_numeric() or column.dtype.is_temporal()):
            column = _as_text(column)
            values = column.cast(pl.Int64, strict=False)
            if values.has_nulls():
                is_time = column.head(100).str.contains(_LIKE_A_TIME).any()
                values = self._times(column) if is_time else self._parse_numbers(column)
        values = values.fill_nan(None) if values.dtype.is_float() else values.to_physical()
        kind = np.float64 if values.dtype.is_float() else np.int64
        expected = "a number, or a date or time such as 2024-01-31 14:05"
        return self._complete(column, values, None, expected, kind)

    def _times(self, column: pl.Series) -> pl.Series:
        """Only the order counts, so it matters whether the day or the month comes first only if that does."""
        codes, distinct = number_cells(column)
        times, *others = spelling.readings_as_times(distinct)
        for other in [] if times.has_nulls() else others:
            for code in (times.rank("dense") != other.rank("dense")).arg_true()[:1]:
                raise self.refuse(
                    int(np.argmax(codes == code)),
                    column.name,
                    f"is {distinct[code]!r}, and no date in the column shows which part is the day. "
                    "Write dates with the year first, such as 2024-01-31.",
                )
        return times.gather(codes)

    def distinct(self, column: pl.Series) -> tuple[Codes, pl.Series]:
        """Each row's place in a short column of labels. That may repeat one, and has null for no label."""
        codes, labels = number_cells(column)
        if labels.dtype.is_float():
            labels = labels.fill_nan(None)
        elif labels.dtype in (pl.Categorical, pl.Enum, pl.String):
            labels = labels.cast(pl.String)
            if not self.typed:
                labels = spelling.tidy_label(labels)
                labels = spelling.unguard(labels) if self._separator else labels
            labels = labels.replace("", None)
        return codes, labels

    def _single(self, name: str) -> pl.Series:
        if len(self._columns[name]) > 1:
            raise ArgumentError(f"columns maps {name!r} to several columns; it takes one.")
        return self._columns[name][0]

    def _complete(
        self,
        column: pl.Series,
        values: pl.Series,
        blank: Any,
        expected: str,
        kind: type[np.generic],
        needed: Any = False,
    ) -> NDArray[Any]:
        if values.has_nulls():
            excused = _is_blank(column).to_numpy() & np.logical_not(needed) & (blank is not None)
            for row in np.flatnonzero(values.is_null().to_numpy() & ~excused)[:1].tolist():
                empty = (
                    "empty"
                    if self.typed or self._separator
                    else "empty, or an error or formula without a value"
                )
                seen = empty if _is_blank(column[row : row + 1])[0] else repr(column[row])[:80]
                raise self.refuse(row, column.name, f"is {seen}. It must be {expected}.")
            values = values.fill_null(blank)
        return _as_array(values, kind)

    def _parse_numbers(self, column: pl.Series) -> pl.Series:
        codes, distinct = number_cells(column)
        values = distinct.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        # Only cells that are not plain, or whose mark may set off thousands, need the slow reading.
        unusual = (values.is_null() | spelling.is_ambiguous(distinct)).arg_true()
        tidy = spelling.tidy_number(distinct.gather(unusual))
        doubtful, mark = spelling.is_ambiguous(tidy), self._decimal
        if mark is None and doubtful.any():
            marks = self._marks_seen
            if not marks and self._separator != ";":
                marks, doubtful = {"."}, doubtful & tidy.str.contains(",")
            elif len(marks) == 1:
                doubtful = doubtful & False
            for code in unusual.filter(doubtful)[:1]:
                raise self.refuse(
                    int(np.argmax(codes == code)),
                    column.name,
                    f"is {distinct[code]!r}, whose mark may be decimal or may set off thousands. "
                    "Say which mark is decimal: decimal='.' or decimal=','.",
                )
            [mark] = marks
        return values.scatter(unusual, spelling.to_doubles(tidy, mark or ".")).gather(codes)

    @cached_property
    def _marks_seen(self) -> set[str]:
        """The decimal marks that any numbers typed in this table show."""
        columns = [part for name in self._numeric for part in self._columns[name]]
        texts = [number_cells(_as_text(part))[1] for part in columns if part.dtype in (pl.String, pl.Object)]
        return {mark for text in texts for mark in spelling.decimal_marks(spelling.tidy_number(text))}


def _is_percent(column: pl.Series, chances: Floats) -> bool:
    """Whether the heading alone has the percent sign. A sheet stores 80% as 0.8, whatever its heading."""
    if "%" not in column.name or not (chances > 1.001).any():
        return False
    return column.dtype != pl.String or not column.str.contains("%", literal=True).any()


def _as_array(column: pl.Series, kind: type[np.generic]) -> NDArray[Any]:
    """A copy. On a long column this is three times faster than Polars' own."""
    chunks = [chunk.to_numpy() for chunk in column.get_chunks()]
    array, starts = np.empty(len(column), kind), offsets_of(np.array(list(map(len, chunks))))

    def copy(lo: int, hi: int) -> None:
        for at in range(lo, hi):
            array[starts[at] : starts[at + 1]] = chunks[at]

    over_blocks(copy, len(chunks), len(array))
    return array


def _simplified(column: pl.Series) -> pl.Series:
    return column.cast(pl.String) if column.dtype == pl.Null else column


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Object or column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        return pl.Series(
            column.name, [cell if cell is None else str(cell) for cell in column.to_list()], pl.String
        )
    return column.cast(pl.String)


def _is_blank(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return (column.str.strip_chars() == "").fill_null(True)
    return column.is_nan().fill_null(True) if column.dtype.is_float() else column.is_null()


def _filled_rows(columns: list[pl.Series]) -> NDArray[np.int64] | None:
    """The rows that hold anything, or None if all do."""
    cheapest, *others = sorted(columns, key=lambda column: (column.dtype == pl.String, column.null_count()))
    empty = _is_blank(cheapest).arg_true()
    for column in others:
        empty = empty.filter(_is_blank(column.gather(empty))) if len(empty) else empty
    return np.delete(np.arange(len(cheapest)), empty.to_numpy()) if len(empty) else None
