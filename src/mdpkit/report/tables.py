"""Tables with a row for each of a few states."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from mdpkit._jit import Floats, Ints
from mdpkit.model.labels import Labels
from mdpkit.report.content import Table
from mdpkit.report.text import label, numbers

_MOST_COMPONENTS = 6


class Length(NamedTuple):
    """How long a table may be."""

    few: int  # the rows to show of many
    complete: int  # up to how many to show them all

    def of(self, count: int) -> int:
        return count if count <= self.complete else self.few


SUMMARY, PAGE = Length(10, 20), Length(15, 60)


class Column(NamedTuple):
    name: str
    cells: Sequence[str]
    numeric: bool = False


def table_of(columns: Sequence[Column], *caption: str) -> Table:
    return Table(
        [column.name for column in columns],
        list(zip(*(column.cells for column in columns), strict=True)),
        {column.name for column in columns if column.numeric},
        " ".join(filter(None, caption)),
    )


def state_columns(states: Labels, shown: Iterable[int]) -> list[Column]:
    """The states at these positions, with a column for each component if those have names."""
    labels = [states[state] for state in shown]
    names = states.component_names or getattr(states[0], "_fields", ())
    alike = all(isinstance(state, tuple) and len(state) == len(names) for state in labels)
    if not (alike and 0 < len(names) <= _MOST_COMPONENTS):
        return [Column("state", [*map(label, labels)])]
    return [
        Column(label(name).replace("_", " "), [label(state[at]) for state in labels])
        for at, name in enumerate(names)
    ]


def action_column(name: str, actions: Labels, chosen: Iterable[int]) -> Column:
    return Column(name, [label(actions[action]) if action >= 0 else "" for action in chosen])


def number_column(name: str, values: Floats, error: float = 0.0, digits: int = 6) -> Column:
    return Column(name, numbers(values, error, digits), numeric=True)


def largest(weights: Floats | Ints, count: int) -> Ints:
    """The positions of up to `count` of the largest positive weights, largest first, and ties in order."""
    from mdpkit.planning.analysis.finding import lowest

    return lowest(np.where(weights > 0, -weights, np.nan), count)


def choose_states(count: int, length: Length, weights: Floats | None, order: str) -> tuple[Ints, str]:
    """Every state, or else those of most weight, with a caption that calls that `order`."""
    first = np.arange(length.of(count))
    if len(first) == count:
        return first, ""
    heaviest = first[:0] if weights is None else largest(weights, len(first))
    shown = np.array(list(dict.fromkeys([*heaviest, *first]))[: len(first)])
    return shown, f"{len(shown)} of {count:,} states{f', {order} first' if len(heaviest) > 1 else ''}."
