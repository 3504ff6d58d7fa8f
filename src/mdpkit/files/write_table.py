"""Writes a frame as CSV, TSV, Parquet or xlsx, whole or not at all, with its text kept as text."""

import math
from typing import TYPE_CHECKING, Any, BinaryIO

from mdpkit.errors import FileError, LimitError
from mdpkit.files.paths import FilePath, as_path, replacing

if TYPE_CHECKING:
    import polars as pl

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx")
_SHEET_ROWS = 1_048_576
_CELL_CHARACTERS = 32_767


def table_suffix(path: FilePath) -> str:
    """The format that the path asks for, or an error. Call it before long work."""
    suffix = as_path(path).suffix.lower()
    if suffix not in TABLE_SUFFIXES:
        raise FileError(f"Cannot write a table to {path}. End the name in {', '.join(TABLE_SUFFIXES)}.")
    return suffix


def write_table(frame: "pl.DataFrame", path: FilePath) -> None:
    """Write the frame in the format that the path ends in."""
    import polars as pl

    suffix = table_suffix(path)
    with replacing(path) as file:
        try:
            if suffix == ".parquet":
                frame.write_parquet(file)
            elif suffix == ".xlsx":
                _write_workbook(frame, file)
            else:
                _write_delimited(frame, file, "," if suffix == ".csv" else "\t")
        except pl.exceptions.PolarsError as error:
            raise FileError(f"Cannot write {path}: {error}") from None


def _write_delimited(frame: "pl.DataFrame", file: BinaryIO, separator: str) -> None:
    import polars as pl

    from mdpkit.files.spelling import guard

    columns, accents = [], not "".join(frame.columns).isascii()
    for column, heading in zip(frame, guard(pl.Series(frame.columns)), strict=True):
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            column = column.cast(pl.String)
            if column.str.contains(r"^[=+\-@\s']|[^\x00-\x7f]").any():
                accents |= bool(column.str.contains(r"[^\x00-\x7f]").any())
                column = guard(column)
        columns.append(column.alias(heading))
    # Without a byte-order mark, Excel garbles accents.
    pl.DataFrame(columns).write_csv(file, separator=separator, include_bom=accents)


class _AllDigits(float):
    """XlsxWriter formats 16 digits, and a double may need 17."""

    def __format__(self, _: str) -> str:
        return repr(float(self))


def _write_workbook(frame: "pl.DataFrame", file: BinaryIO) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import XlsxFileError

    if len(frame) >= _SHEET_ROWS:
        raise LimitError(
            f"The table has {len(frame):,} rows, and a sheet holds {_SHEET_ROWS - 1:,}. Write CSV or Parquet."
        )
    try:
        with Workbook(file, {"in_memory": True}) as book:
            sheet = book.add_worksheet()
            sheet.freeze_panes(1, 0)
            for place, column in enumerate(frame):
                sheet.set_column(place, place, max(len(column.name) + 2, 14))
                for row, cell in enumerate([column.name, *column.to_list()]):
                    _write_cell(sheet, row, place, cell)
    except XlsxFileError as error:
        raise OSError(str(error)) from None


def _write_cell(sheet: Any, row: int, place: int, cell: Any) -> None:
    if isinstance(cell, bool):
        sheet.write_boolean(row, place, cell)
    elif isinstance(cell, float) and math.isfinite(cell):
        sheet.write_number(row, place, _AllDigits(cell))
    elif isinstance(cell, int) and abs(cell) < 10**15:  # Excel drops further digits
        sheet.write_number(row, place, cell)
    elif cell is not None:
        text = str(cell)
        if len(text) > _CELL_CHARACTERS:
            raise LimitError(f"{text[:40]!r}… is too long for a spreadsheet's cell. Write CSV or Parquet.")
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own markup
            sheet.write_rich_string(row, place, text[0], text[1], text[2:])
        else:
            sheet.write_string(row, place, text)
