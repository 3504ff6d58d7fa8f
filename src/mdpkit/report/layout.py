"""Arranges tuple states in rows, columns and panels."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, NamedTuple, TypedDict

import numpy as np

from mdpkit._jit import Codes, Ints
from mdpkit.errors import ArgumentError
from mdpkit.model.labels import ArrayLabels, GridLabels, Labels, RangeLabels, encode
from mdpkit.model.mdp import MDP
from mdpkit.report.grid_worlds import compass, exit_prizes
from mdpkit.report.text import counted

MOST_PANELS = 6
_LEAST_SHARE_OF_TUPLES = 0.75
MOST_CELLS_ACROSS = 300  # past this, one state stands for a block of them


class View(TypedDict, total=False):
    """Which components of a tuple state to show, each by name or by position."""

    rows: int | str | None
    columns: int | str | None
    panels: int | str | None
    where: Mapping[Any, Any] | None  # the values of the others; by default those of the likeliest start


class Panel(NamedTuple):
    title: str
    rows: Sequence[Any]
    columns: Sequence[Any]
    cells: Ints  # [rows, columns] the state in each cell, or -1


@dataclass(frozen=True)
class Layout:
    panels: list[Panel]
    row_name: str
    column_name: str
    remarks: list[str]  # what is held fixed or left out
    arrows: Ints | None = None  # [actions, 2] each action's direction, down and right, in a grid world
    prizes: dict[int, str] = field(default_factory=dict)  # what its exits pay, if they differ


class _Component(NamedTuple):
    name: str
    values: Labels
    codes: Codes  # [states]
    keeps_empty: bool = False  # whether a value that no state shown has still gets its row or column

    def at(self, value: Any) -> str:
        return f"{self.name.replace('_', ' ')} = {value}"


def thinned(count: int, most: int = MOST_CELLS_ACROSS) -> range:
    return range(0, count, math.ceil(count / most))


def lay_out(states: Labels, mdp: MDP | None, view: View) -> Layout | None:
    """The states as a heat map shows them, or None if they are not tuples of one length."""
    if unknown := view.keys() - View.__optional_keys__:
        raise ArgumentError(f"There is no option {min(unknown)!r}. Try rows, columns, panels or where.")
    if (found_parts := _components(states)) is None:
        if any(value is not None for value in view.values()):
            raise ArgumentError("rows, columns, panels and where need states that are tuples of one length.")
        return None
    parts, regular = found_parts
    wanted = {_find(parts, key): value for key, value in (view.get("where") or {}).items()}
    row, column, panel = _choose_axes(parts, view, set(wanted))
    typical = _typical_state(parts, regular, mdp, wanted)
    fixed = [part for at, part in enumerate(parts) if at not in (row, column, panel) or at in wanted]
    shown = _matching(regular, [(part, part.codes[typical]) for part in fixed])
    held = [part.values[part.codes[typical]] for part in fixed]
    remarks = [part.at(value) for part, value in zip(fixed, held, strict=True)]
    if len(held) > 3 and len(set(held)) == 1 and not wanted:
        remarks = [f"the other {len(held)} components = {held[0]}"]
    acting = np.ones(len(states), np.bool_) if mdp is None else ~mdp.is_terminal
    if others := int(acting.sum() - acting[regular].sum()):
        remarks.append(f"all but {counted(others, 'state')} of another form")

    arrows, signs, prizes = None, (1, 1), {}
    if mdp is not None and (found := compass(mdp, parts[row].codes, parts[column].codes)):
        (arrows, swapped, signs), prizes = found, exit_prizes(mdp)
        row, column = (column, row) if swapped else (row, column)
        parts[row], parts[column] = _with_walls(parts[row]), _with_walls(parts[column])
    groups = [("", shown)] if panel is None else _split(parts[panel], shown)
    panels = [_panel(title, members, parts[row], parts[column], signs) for title, members in groups]
    layout = Layout(panels, parts[row].name, parts[column].name, remarks, arrows, prizes)
    complete = sum(np.count_nonzero(panel.cells >= 0) for panel in panels) == len(shown)
    return (
        layout if complete else replace(layout, remarks=[*remarks, "one state for each block of neighbours"])
    )


def _components(states: Labels) -> tuple[list[_Component], Ints] | None:
    """The components, and the states that have them. A few others, such as "done", may stand beside those."""
    columns: Any
    if isinstance(states, ArrayLabels | GridLabels | RangeLabels):
        if not isinstance(typical := states[0], tuple):
            return None
        columns, regular = states.integers().T, np.arange(len(states))
    else:
        lengths = np.array([len(state) if isinstance(state, tuple) else 0 for state in states])
        regular = np.flatnonzero(lengths == np.bincount(lengths).argmax())
        if len(regular) < _LEAST_SHARE_OF_TUPLES * len(states) or not lengths[regular[0]]:
            return None
        listed, typical = list(states), states[regular[0]]
        for other in np.flatnonzero(lengths != len(typical)):
            listed[other] = typical
        columns = [[state[at] for state in listed] for at in range(len(typical))]
    if len(columns) < 2:
        return None
    names = states.component_names or getattr(typical, "_fields", None)
    parts = [_component(names[at] if names else f"state[{at}]", column) for at, column in enumerate(columns)]
    return parts, regular


def _component(name: str, column: Any) -> _Component:
    values, codes = encode(column)
    if isinstance(values, ArrayLabels | RangeLabels):
        return _Component(name, values, codes)
    listed = list(values)
    # Numbers come first, sorted. The rest keep their order.
    order = sorted(
        range(len(listed)), key=lambda at: (0, listed[at]) if isinstance(listed[at], Real) else (1, 0)
    )
    return _Component(name, Labels([listed[at] for at in order]), np.argsort(order).astype(np.int32)[codes])


def _with_walls(part: _Component) -> _Component:
    """A grid world's coordinate, with the lines that are all wall and so hold no state."""
    places = part.values.integers()
    if places is None or places.ndim > 1 or np.ptp(places) > 3 * len(places):
        return part
    whole = Labels(range(places.min(), places.max() + 1))
    return _Component(part.name, whole, (places - places.min()).astype(np.int32)[part.codes], True)


def _find(parts: list[_Component], key: Any) -> int:
    for at, part in enumerate(parts):
        if str(key).replace(" ", "_") in (part.name.replace(" ", "_"), str(at)):
            return at
    names = ", ".join(part.name for part in parts)
    raise ArgumentError(f"The states have no component {key!r}. Give one of {names}, or a position from 0.")


def _choose_axes(parts: list[_Component], view: View, fixed: set[int]) -> tuple[int, int, int | None]:
    keys = view.get("rows"), view.get("columns"), view.get("panels")
    row, column, panel = (None if key is None else _find(parts, key) for key in keys)
    chosen = [at for at in (row, column, panel) if at is not None]
    free = sorted(set(range(len(parts))) - set(chosen), key=lambda at: (at in fixed, at))
    if len(set(chosen)) < len(chosen) or len(free) < (row is None) + (column is None):
        raise ArgumentError("rows, columns and panels must be different components of the state.")
    sizes = [len(part.values) for part in parts]
    if not chosen and len(free) - len(fixed) > 2:
        fewest = min(free[2::-1], key=sizes.__getitem__)
        if sizes[fewest] <= MOST_PANELS:
            free.remove(panel := fewest)
    if panel is not None and sizes[panel] > MOST_PANELS:
        raise ArgumentError(
            f"{parts[panel].name} has {sizes[panel]:,} values, and at most {MOST_PANELS} panels fit. "
            "Fix its value with where."
        )
    return free.pop(0) if row is None else row, free.pop(0) if column is None else column, panel


def _matching(found: Ints, conditions: list[tuple[_Component, Any]]) -> Ints:
    for part, code in conditions:
        found = found[part.codes[found] == code]
    return found


def _typical_state(parts: list[_Component], regular: Ints, mdp: MDP | None, wanted: dict[int, Any]) -> int:
    conditions = [(parts[at], parts[at].values.locate(value, parts[at].name)) for at, value in wanted.items()]
    found = _matching(regular, conditions)
    if not len(found):
        raise ArgumentError("No state has all the values that where asks for.")
    if mdp is None:
        return int(found[0])
    weight = ~mdp.is_terminal[found] + (
        0 if mdp.start_distribution is None else mdp.start_distribution[found]
    )
    return int(found[weight.argmax()])


def _split(part: _Component, shown: Ints) -> list[tuple[str, Ints]]:
    groups = [
        (value if isinstance(value, str) else part.at(value), shown[part.codes[shown] == code])
        for code, value in enumerate(part.values)
    ]
    return [(title, members) for title, members in groups if len(members)]


def _panel(title: str, members: Ints, row: _Component, column: _Component, signs: tuple[int, int]) -> Panel:
    def axis(part: _Component, sign: int) -> tuple[list[Any], Ints]:
        codes = part.codes[members]
        present = np.flatnonzero(np.bincount(codes, minlength=len(part.values)) + part.keeps_empty)[::sign]
        block = thinned(len(present)).step
        place = np.zeros(len(part.values), np.int64)
        place[present] = np.arange(len(present)) // block
        return [part.values[code] for code in present[::block]], place[codes]

    (rows, down), (columns, across) = axis(row, signs[0]), axis(column, signs[1])
    cells = np.full((len(rows), len(columns)), -1)
    np.maximum.at(cells, (down, across), members)
    return Panel(title, rows, columns, cells)
