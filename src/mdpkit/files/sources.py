"""Loads the cells under a header from spreadsheets, Parquet files and frames."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from mdpkit.errors import ArgumentError, FileError
from mdpkit.files.header import ROWS_SEARCHED, Wanted


class Cells(NamedTuple):
    """The wanted columns, as they were found."""

    source: str  # as messages name it
    headings: Sequence[str]  # of every column
    columns: dict[str, list[pl.Series]]  # by our name; each series bears the user's
    first_row: int  # the number that the user sees beside the first row of data
    typed: bool  # text is text, and was not typed by hand: labels are taken as they are
    separator: str | None = None


def pick(
    headings: Sequence[str], found: Mapping[str, list[int]], column: Callable[[int], pl.Series]
) -> dict[str, list[pl.Series]]:
    return {name: [column(at).alias(headings[at].strip()) for at in places] for name, places in found.items()}


def first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0].rstrip(".")


def load_frame(frame: Any, wanted: Wanted) -> Cells:
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.DataFrame):
        column = frame.to_series
    elif hasattr(frame, "iloc") and hasattr(frame, "columns"):
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        frame = frame.reset_index(levels) if levels else frame

        def column(index: int = 0) -> pl.Series:
            return _from_pandas(frame.iloc[:, index])

    else:
        raise ArgumentError(
            f"The table is a {type(frame).__name__}; it must be a path, or a Polars or pandas frame."
        )
    headings = list(map(str, frame.columns))
    return Cells("the frame", headings, pick(headings, wanted.locate(headings, "the frame"), column), 0, True)


def _from_pandas(column: Any) -> pl.Series:
    """Polars converts most columns only through PyArrow, which users need not have."""
    if getattr(column.dtype, "storage", None) == "pyarrow":
        return pl.Series(column.rename(""))
    if column.dtype.kind == "M":
        column = column.dt.tz_convert(None) if column.dt.tz else column
        return pl.Series(column.to_numpy("datetime64[ns]"))
    if column.dtype.kind in "biuf" and (array := column.to_numpy()).dtype == column.dtype:
        return pl.Series(array)
    cells = column.astype(object).where(column.notna(), None).tolist()
    kinds = set(map(type, cells)) - {type(None)}
    uniform = len(kinds) <= 1 and kinds <= {str, float, bool, int}
    return pl.Series(cells, dtype=None if uniform else pl.Object)


def load_parquet(path: Path, wanted: Wanted) -> Cells:
    try:
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        headings = scan.collect_schema().names()
        found = wanted.locate(headings, str(path))
        used = sorted({place for places in found.values() for place in places})
        frame = scan.select(pl.nth(used)).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise FileError(f"Cannot read {path} as Parquet: {first_line(error)}.") from None
    return Cells(str(path), headings, pick(headings, found, lambda at: frame[headings[at]]), 0, True)


def load_workbook(path: Path, wanted: Wanted, sheet: str | None) -> Cells:
    import fastexcel

    try:
        book = fastexcel.read_excel(path.read_bytes())
        if sheet is not None and sheet not in book.sheet_names:
            raise FileError(f"There is no sheet {sheet!r} in {path}, which has {book.sheet_names}.")

        def load(name: str, kind: Any) -> pl.DataFrame:
            return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind).to_polars()

        sheets = {name: load(name, "string") for name in (book.sheet_names if sheet is None else [sheet])}
        tops = [
            ((name, row), [cell or "" for cell in cells])
            for name, text in sheets.items()
            for row, cells in enumerate(text.head(ROWS_SEARCHED).rows())
        ]
        sheet, header = wanted.header_among(tops, str(path))
        if len(fitting := {name for (name, _), cells in tops if not wanted.missing(cells)}) > 1:
            raise FileError(
                f"The sheets {sorted(fitting)} of {path} all hold such a table. Choose with sheet=."
            )
        # As text a number keeps nine decimals, and as a number "007" is 7: only truth values tell them apart.
        text, number, truth = sheets[sheet], load(sheet, "float"), load(sheet, "boolean")
        _, errors = book.load_sheet(
            sheet, header_row=None, skip_rows=0, dtypes="string"
        ).to_arrow_with_errors()
    except fastexcel.FastExcelError as error:
        raise FileError(f"Cannot read {path} as a workbook: {first_line(error)}.") from None
    source = str(path) if len(book.sheet_names) == 1 else f"sheet {sheet!r} of {path}"
    headings = dict(tops)[sheet, header]
    found = wanted.locate(headings, source)
    numeric = wanted.numeric_places(found)
    broken = {
        at: row
        for row, at in (error.position for error in (errors.errors[::-1] if errors else ()))
        if row > header
    }

    def column(at: int) -> pl.Series:
        if at in broken:  # it would read as empty, which may mean "no"
            raise FileError(
                f"Row {broken[at] + 1} of {source} has an error like #N/A under {headings[at]!r}. Fix it."
            )
        cells = {"text": text[:, at], "number": number[:, at], "truth": truth[:, at]}
        return _sheet_column(pl.DataFrame(cells)[header + 1 :], at in numeric)

    return Cells(source, headings, pick(headings, found, column), header + 2, False)


def _sheet_column(cells: pl.DataFrame, numeric: bool) -> pl.Series:
    text, number = pl.col("text"), pl.col("number")
    is_number = pl.col("truth").is_not_null() & ~text.is_in(["true", "false"]) & number.is_not_null()
    if numeric and cells.select((is_number | text.is_null()).all()).item():
        return cells["number"]
    spelled = number.cast(pl.String)
    # An exponent keeps a true 1.234 from being taken for typed thousands.
    spelled = spelled.str.replace(r"^([^e]*)$", "${1}e0") if numeric else spelled.str.strip_suffix(".0")
    return cells.select(pl.when(is_number).then(spelled).otherwise(text)).to_series()
