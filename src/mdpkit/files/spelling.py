"""How people type numbers, truth values, times and labels in a cell. What cannot be read becomes null."""

from collections.abc import Callable

import polars as pl

_CURRENCY = r"\p{Sc}"
_TRUE = ["true", "yes", "1", "1.0", "1,0", "t", "y"]
_FALSE = ["false", "no", "0", "0.0", "0,0", "f", "n"]
_DATE_ORDERS = [
    *(f"{order}/{year}" for order in ("%d/%m", "%m/%d", "%d/%B", "%B/%d") for year in ("%Y", "%y")),
    "%y/%m/%d",
    "%Y/%m/%d",
]
_RUNS_AS_FORMULA = r"[=+\-@\s]"


def _where(cells: pl.Series, pattern: str, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Change only the cells that match. Most do not, and one search is much faster than the change."""
    places = cells.str.contains(pattern).arg_true()
    return cells.clone().scatter(places, change(cells.gather(places))) if len(places) else cells


def tidy_number(cells: pl.Series) -> pl.Series:
    """A sign, then digits with their points and commas, and perhaps an exponent, a fraction or a percent."""
    return _where(cells, r"[^0-9.,%/e-]|-$", _tidy_number)


def _tidy_number(cells: pl.Series) -> pl.Series:
    text = cells.str.normalize("NFKC").str.strip_chars()
    text = text.str.replace_many(["−", "–", "⁄", "∞", "’"], ["-", "-", "/", "inf", "'"])
    text = text.str.replace(rf"^{_CURRENCY} *-$|^- *{_CURRENCY}$", "0")  # a spreadsheet's accounting format
    if text.str.extract(f"({_CURRENCY})").drop_nulls().n_unique() == 1:
        text = text.str.replace(rf"^([(+-]?) ?{_CURRENCY} ?| ?{_CURRENCY}(\)?)$", "${1}${2}")
    text = text.str.replace(r"^\(([\d.,].*)\)$|^([\d.,].*)-$", "-${1}${2}").str.replace(r" *([/%]) *", "${1}")
    spaced = text.str.contains(r"^[+-]?\d{1,3}([ ']\d{3})+([.,]\d+)?%?$")
    return text.str.replace_all("[ ']", "").zip_with(spaced.fill_null(False), text)


def is_ambiguous(tidy: pl.Series) -> pl.Series:
    """Whether the mark may be decimal or may set off thousands, as in 1,234."""
    return tidy.str.contains(r"^[+-]?[1-9]\d{0,2}[.,]\d{3}%?$").fill_null(False)


def decimal_marks(tidy: pl.Series) -> set[str]:
    """The decimal marks that the cells show beyond doubt."""
    certain = tidy.filter(~is_ambiguous(tidy))
    return {
        mark
        for mark, other in (".,", ",.")
        if certain.str.contains(rf"^[+-]?[\d{other}]*[{mark}]\d+%?$|^[+-]?\d+([{other}]\d{{3}}){{2,}}$").any()
    }


def to_doubles(tidy: pl.Series, decimal: str) -> pl.Series:
    """`decimal` settles the cells that are ambiguous. The others speak for themselves."""
    text = pl.col("text")
    grouped = r"^[+-]?[1-9]\d{{0,2}}([{}]\d{{3}})+([{}]\d*)?%?$".format
    doubtful = pl.lit(is_ambiguous(tidy))
    ungrouped = (
        pl.when(text.str.contains(grouped(",", ".")) & ~(doubtful & (decimal == ",")))
        .then(text.str.replace_all(",", ""))
        .when(text.str.contains(grouped(".", ",")) & ~(doubtful & (decimal == ".")))
        .then(text.str.replace_all(".", "", literal=True))
        .otherwise(text)
    )
    # As an exponent, 7% is the very double that 0.07 is.
    plain = tidy.alias("text").to_frame().select(ungrouped.str.replace_all(",", ".").str.replace("%$", "e-2"))
    above, below = (
        text.str.extract(r"^([+-]?\d+)/(\d*[1-9]\d*)$", part).cast(pl.Float64, strict=False)
        for part in (1, 2)
    )
    return plain.select(pl.coalesce(text.cast(pl.Float64, strict=False), above / below)).to_series()


def to_flags(cells: pl.Series) -> pl.Series:
    meaning = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)
    return (
        cells.str.strip_chars()
        .str.to_lowercase()
        .replace_strict(meaning, default=None, return_dtype=pl.Boolean)
    )


def readings_as_times(cells: pl.Series) -> list[pl.Series]:
    """The times in UTC, under each order of day, month and year that reads the most cells."""
    if cells.head(100).str.contains(r"^\s*\d{4}[-/]").any():
        return [_year_first(cells)]
    parts = cells.str.extract_groups(r"^\s*(\w+)[-/. ]+(\w+)[-/., ]+(\d+)[T, ]*(.*)$").struct.unnest()
    day = parts.select(pl.concat_str("1", "2", "3", separator="/")).to_series()
    readings = [day.str.to_date(order, strict=False) for order in _DATE_ORDERS]
    # %Y also takes a year of two digits, as one of the first century.
    readings = [dates.set((dates.dt.year() < 1000).fill_null(False), None) for dates in readings]
    fewest = min(dates.null_count() for dates in readings)
    return [
        _year_first(dates.cast(pl.String) + " " + parts["4"])
        for dates in readings
        if dates.null_count() == fewest
    ]


def _year_first(cells: pl.Series) -> pl.Series:
    text = cells.str.strip_chars().str.replace(r"^(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[T ]|$)", "${1}-${2}-${3} ")
    text = text.str.replace(r"^(\d{4}-\d+-\d+ )$", "${1}00:00").str.replace(
        r"( \d\d?:\d\d)([^:]|$)", "${1}:00${2}"
    )
    text = _where(text, r"(?i)[AP]M$", _to_24_hours)
    text = text.str.replace(r" ?(Z|UTC)$", "+00:00").str.replace(r"( [\d:.]+)$", "${1}+00:00")
    times = text.str.to_datetime(
        "%Y-%m-%d %H:%M:%S%.f%#z", time_unit="ns", time_zone="UTC", strict=False, cache=False
    )
    return times.set(~text.str.contains(r"^\d{4}-").fill_null(False), None)


def _to_24_hours(text: pl.Series) -> pl.Series:
    times = text.str.replace(r"\s*(..)$", " ${1}").str.to_datetime("%Y-%m-%d %I:%M:%S%.f %p", strict=False)
    return times.dt.to_string("%Y-%m-%d %H:%M:%S%.f")


def tidy_label(cells: pl.Series) -> pl.Series:
    """Without the differences that nobody can see: outer and zero-width spaces, composed accents."""

    def tidy(text: pl.Series) -> pl.Series:
        visible = text.str.replace_many(["\xa0", "\u200b", "\ufeff"], [" ", "", ""])
        return visible.str.normalize("NFC").str.strip_chars()

    return _where(cells, r"[^ -~]|^ | $", tidy)


def guard(cells: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run on opening a CSV file."""
    number = cells.str.contains(r"^-\d+(\.\d+)?$").fill_null(True)
    return cells.zip_with(number, cells.str.replace(f"^('*{_RUNS_AS_FORMULA})", "'${1}"))


def unguard(cells: pl.Series) -> pl.Series:
    guarded = cells.str.starts_with("'").any()
    return cells.str.replace(f"^'('*{_RUNS_AS_FORMULA})", "${1}") if guarded else cells
