"""Logs from a table with one row per step."""

from collections.abc import Iterable
from typing import Any, Literal

from mdpkit.errors import ArgumentError, FileError
from mdpkit.experience.logs.rows import Rows
from mdpkit.files.header import ColumnMap


class NoEpisodesError(FileError):
    """The table has no episode column."""

    may_be_model = False  # it has the columns of one


def read_rows(
    table: Any,
    *,
    columns: ColumnMap | None = None,
    ending: Literal["terminated", "truncated"] | None = None,
    terminal: Iterable[Any] | None = None,
    one_step: bool = False,
    continuous: bool | None = None,
    allow_gaps: bool = False,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> Rows:
    """Logs from a CSV, TSV, Parquet or xlsx file, or from a Polars or pandas frame.

    The columns are episode, step (a number or a time), state, action, and reward or cost; and optionally
    probability, target_probability, next_state, terminated and truncated. `columns` maps those names to
    yours: to a list for a state in several parts, or to None to do without step, state or reward.

    Without a terminated or truncated column, say how episodes stop: `ending="terminated"` if all ended,
    `ending="truncated"` if all were cut off, or `terminal=` with the next states that end one.
    With `one_step`, each row is a whole episode. `continuous` says whether states are measurements; by
    default they are if they have fractions and seldom repeat. `allow_gaps` accepts step numbers that skip.
    """
    from mdpkit.experience.logs.table_rows import Layout, rows_of
    from mdpkit.files.table import read_table

    if ending not in (None, "terminated", "truncated"):
        raise ArgumentError(f"ending is {ending!r}; it must be 'terminated' or 'truncated'.")
    if ending and terminal is not None:
        raise ArgumentError("Give ending= or terminal=, not both.")
    if one_step and (ending or terminal is not None):
        raise ArgumentError("With one_step=True every row ends its episode. Leave out ending= and terminal=.")
    declined = {name for name, theirs in dict(columns or {}).items() if theirs is None}
    waived = declined | ({"step", "state"} if one_step else set())
    required: list[str | tuple[str, ...]] = [name for name in ("state",) if name not in waived]
    required += ["action"] if "reward" in declined else ["action", ("reward", "cost")]
    optional = [
        "episode",
        "step",
        "probability",
        "target_probability",
        "next_state",
        "terminated",
        "truncated",
    ]
    optional += [*({"state"} & waived), *(("reward", "cost") if "reward" in declined else ())]
    rows = read_table(
        table,
        required,
        optional,
        numeric=["reward", "cost", "probability", "target_probability"],
        columns=columns,
        sheet=sheet,
        encoding=encoding,
        decimal=decimal,
    )
    return rows_of(rows, Layout(ending, terminal, one_step, continuous, allow_gaps, "step" in declined))
