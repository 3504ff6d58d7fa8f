"""Loads the cells under a header from CSV and TSV files."""

import csv
import json
import mmap
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl

from mdpkit.errors import ArgumentError, FileError
from mdpkit.files import spelling
from mdpkit.files.header import ROWS_SEARCHED, Wanted
from mdpkit.files.sources import Cells, pick

_SEPARATORS = ",;\t|"
_ROWS_HELD_AS_OBJECTS = 100_000


def load_delimited(path: Path, wanted: Wanted, encoding: str | None, decimal: str | None) -> Cells:
    with path.open("rb") as start:
        codec = encoding or json.detect_encoding(start.read(4))  # UTF-8, or what a byte-order mark says
    try:
        with path.open(encoding=codec, newline="") as lines:
            return _load(path, lines, wanted, codec, decimal)
    except UnicodeError:
        raise FileError(
            f"{path} is not {encoding or 'UTF-8'} text. Save it as CSV UTF-8, or name its encoding: "
            "Windows uses encoding='cp1252' in Western Europe and the Americas."
        ) from None
    except LookupError as error:
        if type(error) is not LookupError:
            raise
        raise ArgumentError(f"There is no text encoding {encoding!r}. Try 'utf-8' or 'cp1252'.") from None


def _records(lines: Iterable[str], separator: str) -> Any:
    padded = re.compile(f'((?:^|[{separator}]) *"(?:[^"]|"")*+") +(?=[{separator}]|[\r\n]*$)')
    trimmed = (padded.sub(r"\1", line) if '" ' in line else line for line in lines)
    return csv.reader(trimmed, delimiter=separator, skipinitialspace=True, strict=True)


def _possible_headers(top: list[str]) -> Iterator[tuple[tuple[int, str], list[str]]]:
    for line in range(min(len(top), ROWS_SEARCHED)):
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                yield (line, separator), next(_records(top[line:], separator))


def _load(path: Path, lines: Iterator[str], wanted: Wanted, codec: str, decimal: str | None) -> Cells:
    top = list(islice(lines, 2 * ROWS_SEARCHED))
    top[:1] = [line.removeprefix("\ufeff") for line in top[:1]]
    header, separator = wanted.header_among(_possible_headers(top), str(path))
    records = _records(chain(top[header:], lines), separator)
    headings = next(records)
    found = wanted.locate(headings, str(path))
    skipped, first_row = header + records.line_num, header + 2

    frame = None
    # Polars is fast but takes only regular files. Python's reader takes the rest, and knows the row.
    if not re.search("\r(?!\n)", "".join(top)):
        while skipped < len(top) and not top[skipped].strip() and next(records) is not None:
            skipped, first_row = skipped + 1, first_row + 1
        width = len(headings)
        with suppress(csv.Error, StopIteration):
            width = max(len(next(_records(top[skipped:], separator))), 1)
        if width >= len(headings):
            numeric = wanted.numeric_places(found)
            mark = decimal or (_mark_shown(top[skipped:], numeric) if separator == ";" else ".")
            # Told of decimal commas, Polars still takes points for decimal too, also that of 1.234 thousands.
            plain = mark == "." or (mark == "," and separator != "," and not _has_points(path, top[:skipped]))
            frame = _read_regular(path, codec, separator, skipped, width, numeric if plain else set(), mark)
    if frame is None or any(map(_has_indented_quotes, frame)):
        frame = _read_irregular(records, len(headings), first_row, path)
    for extra in frame.get_columns()[len(headings) :]:
        for row in (extra.str.strip_chars() != "").arg_true()[:1]:
            raise FileError(
                f"Row {first_row + row} of {path} has more cells than the header's {len(headings)}: "
                f"{extra[row]!r} is left over. Put quotes round a label or number that holds {separator!r}."
            )
    return Cells(str(path), headings, pick(headings, found, frame.to_series), first_row, False, separator)


def _mark_shown(lines: list[str], numeric: set[int]) -> str | None:
    """The decimal mark that the first rows of a file with semicolons leave no doubt about."""
    cells: list[str] = []
    with suppress(csv.Error):
        cells = [cell for record in _records(lines, ";") for at, cell in enumerate(record) if at in numeric]
    marks = spelling.decimal_marks(pl.Series(cells, dtype=pl.String))
    return marks.pop() if len(marks) == 1 else None


def _has_points(path: Path, skipped: list[str]) -> bool:
    """Whether there may be a point below these first lines, each of whose characters takes a byte or more."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(b".", sum(map(len, skipped))) >= 0


def _read_regular(
    path: Path, codec: str, separator: str, skipped: int, width: int, doubles: set[int], mark: str | None
) -> pl.DataFrame | None:
    for numeric in [doubles, set()] if doubles else [doubles]:
        with suppress(pl.exceptions.PolarsError):
            return pl.read_csv(
                path,
                has_header=False,
                separator=separator,
                skip_lines=skipped,
                schema={str(at): pl.Float64 if at in numeric else pl.String for at in range(width)},
                encoding="utf8" if codec.startswith("utf-8") else codec,
                decimal_comma=bool(numeric) and mark == ",",
                glob=False,
            )
    return None


def _has_indented_quotes(column: pl.Series) -> bool:
    """Polars takes a quote that follows a space for part of the text."""
    indented = column.dtype == pl.String and column.str.starts_with(" ").any()
    return bool(indented and column.str.contains('^ +"').any())


def _read_irregular(records: Any, width: int, first_row: int, path: Path) -> pl.DataFrame:
    """The columns under the header, and one more for whatever stands beyond them."""
    schema = {str(at): pl.String for at in range(width + 1)}
    frames, rows = [], []
    try:
        for cells in records:
            rows.append([*cells[:width], *[""] * (width - len(cells)), "".join(cells[width:])])
            if len(rows) == _ROWS_HELD_AS_OBJECTS:
                frames.append(pl.DataFrame(rows, schema, orient="row"))
                rows = []
    except csv.Error as error:
        row = first_row + len(frames) * _ROWS_HELD_AS_OBJECTS + len(rows)
        raise FileError(
            f"Row {row} of {path} has a quote out of place ({error}). "
            "Close it, and write a quote inside quotes twice."
        ) from None
    return pl.concat([*frames, pl.DataFrame(rows, schema, orient="row")])
