"""The states of a table of steps, as labels or as measurements. It imports Polars."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from mdpkit._jit import Codes, Flags, Floats
from mdpkit.errors import ArgumentError, FileError
from mdpkit.experience.logs.rows import Rows
from mdpkit.experience.logs.vectors import VectorLabels
from mdpkit.files.table import Table
from mdpkit.model.labels import Labels
from mdpkit.model.table_labels import BLANK, read_labels, require_labels

NO_STATE = "any"  # the one state of logs that have no state column
_SAMPLE = 20_000
_FEWEST_MEASUREMENTS = 30


class States(NamedTuple):
    labels: Labels
    state: Codes  # [rows]
    successor: Codes | None  # [rows] BLANK where the cell is empty

    def alike(self, some: Codes, others: Codes) -> Flags:
        if not isinstance(self.labels, VectorLabels):
            return np.equal(some, others)
        matrix = self.labels.matrix
        close = [np.isclose(part[some], part[others], 1e-5, 1e-6 * part.std()) for part in matrix.T]
        return np.asarray(np.all(close, 0))


def read_states(table: Table, continuous: bool | None, *, wants_next: bool) -> States:
    if "state" not in table:
        return States(Labels([NO_STATE]), np.zeros(len(table), np.int32), None)
    names = ("state", "next_state") if wants_next and "next_state" in table else ("state",)
    if _seem_measured(table) if continuous is None else continuous:
        return _measurements(table, names)
    labels, codes = read_labels(table, *names)
    require_labels(table, "state", codes[0])
    return States(labels, codes[0], codes[1] if len(codes) > 1 else None)


def _seem_measured(table: Table) -> bool:
    sample = pl.DataFrame([part.head(_SAMPLE).alias(str(k)) for k, part in enumerate(table.parts("state"))])
    if all(kind.is_integer() for kind in sample.dtypes):
        return False
    if pl.Object in sample.dtypes or sample.n_unique() < max(_FEWEST_MEASUREMENTS, sample.height / 2):
        return False
    try:
        matrix = _matrix(table, "state", needed=True)
    except (FileError, pl.exceptions.PolarsError):
        return False
    return bool((matrix != np.round(matrix)).any())


def _matrix(table: Table, name: str, *, needed: bool) -> Floats:
    columns = []
    for part, column in enumerate(table.parts(name)):
        if isinstance(column.dtype, pl.List | pl.Array):
            lists = column.cast(pl.List(pl.Float64))
            width = range(int(lists.list.len().max() or 0))  # type: ignore[arg-type]
            columns += [lists.list.get(k, null_on_oob=True).to_numpy() for k in width]
        else:
            columns.append(table.numbers(name, blank=np.nan, needed=needed, part=part))
    return np.column_stack(columns)


def _measurements(table: Table, names: tuple[str, ...]) -> States:
    matrix, state = _matrix(table, "state", needed=True), np.arange(len(table), dtype=np.int32)
    for row in np.flatnonzero(~np.isfinite(matrix).all(1))[:1]:
        raise table.refuse(row, "state", f"is {matrix[row].tolist()}. It must be finite numbers.")
    successor = None
    if "next_state" in names:
        after = _matrix(table, "next_state", needed=False)
        if after.shape != matrix.shape:
            raise ArgumentError("columns must map state and next_state to the same number of columns.")
        told = np.isfinite(after).all(1)
        successor = np.where(told, len(table) - 1 + np.cumsum(told), BLANK).astype(np.int32)
        matrix = np.concatenate([matrix, after[told]])
    labels = VectorLabels(matrix)
    if len(headings := tuple(part.name for part in table.parts("state"))) == matrix.shape[1]:
        labels.component_names = headings
    return States(labels, state, successor)


def without_spare_states(rows: Rows) -> Rows:
    """Measured next states repeat the following rows, so keep only those where episodes were cut off."""
    if not isinstance(rows.states, VectorLabels):
        return rows
    cut, steps = rows.last_state >= 0, len(rows.state)
    states = VectorLabels(rows.states.matrix[np.append(rows.state, rows.last_state[cut])])
    states.component_names = rows.states.component_names
    last_state = np.where(cut, steps - 1 + np.cumsum(cut), rows.last_state).astype(np.int32)
    return replace(rows, states=states, state=np.arange(steps, dtype=np.int32), last_state=last_state)
