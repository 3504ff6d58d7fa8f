"""Models from a table with one row per outcome."""

from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from mdpkit._jit import Codes, Flags
from mdpkit.errors import ArgumentError, FileError
from mdpkit.files.header import ColumnMap
from mdpkit.model.description import Description, Options, listed
from mdpkit.model.grouping import group_rows, moved
from mdpkit.model.misspelled import refuse_misspelled

if TYPE_CHECKING:
    from mdpkit.files.table import Table


def describe_table(
    table: Any,
    *,
    columns: ColumnMap | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    **options: Unpack[Options],
) -> Description:
    """A model from a CSV, TSV, Parquet or xlsx file, or from a Polars or pandas frame.

    The columns are state, action, next_state, probability, reward or cost, and optionally terminated.
    `columns` maps those names to yours: `{"state": "Condition"}`, or to a list for a label in several parts.
    `sheet`, `encoding` and `decimal` ("." or ",") settle what a file leaves open.
    """
    from mdpkit.files.table import read_table
    from mdpkit.model.table_labels import BLANK, read_labels, require_labels

    rows = read_table(
        table,
        ["state", "action", "next_state", "probability", ("reward", "cost")],
        ["terminated"],
        numeric=["probability", "reward", "cost"],
        columns=columns,
        sheet=sheet,
        encoding=encoding,
        decimal=decimal,
    )
    if "cost" in rows and options.setdefault("sense", "cost") == "reward":
        raise ArgumentError(
            f"sense is 'reward', but {rows.source} has a cost column. To maximise it, map it as the reward."
        )
    states, (state, successor) = read_labels(rows, "state", "next_state")
    actions, (action,) = read_labels(rows, "action")
    ends = _terminated(rows, columns or {})
    if min(state.min(), action.min()) == BLANK:
        state, action = _unmerged(state, action, successor, ends)
    require_labels(rows, "state", state)
    acts = action != BLANK  # the other rows declare their state terminal
    require_labels(rows, "action", action, True if ends is None else ~ends | (successor != BLANK))
    reward = rows.numbers("cost" if "cost" in rows else "reward", blank=0.0, needed=acts)
    forbidden = np.isinf(reward)
    probability = rows.numbers("probability", blank=1.0, needed=acts & ~forbidden)
    fix = "If the episode ends there, put true in a column called terminated."
    require_labels(rows, "next_state", successor, ~forbidden if ends is None else ~(forbidden | ends), fix)

    rows.release()

    kept: Flags | slice = slice(None)
    if not acts.all():
        for row in np.flatnonzero(~acts & (reward != 0))[:1]:
            raise rows.refuse(row, "action", "is empty, which makes the state terminal, yet the row pays.")
        options["terminal"] = [*listed(options.get("terminal")), *(states[at] for at in state[~acts])]
        kept = acts
    pairs, offsets, position = group_rows(state[kept], action[kept], len(actions))

    def place(outcome: int) -> str:
        at = outcome if position is None else int(np.argmax(position == outcome))
        return rows.place(at if isinstance(kept, slice) else np.flatnonzero(kept)[at])

    model = Description(
        states=states,
        actions=actions,
        pair_state=pairs[0],
        pair_action=pairs[1],
        offsets=offsets,
        successor=moved(successor[kept], position),  # BLANK is END
        probability=moved(probability[kept], position),
        outcome_reward=moved(reward[kept], position),
        ends=None if ends is None else moved(ends[kept], position),
        options=options,
        place=place,
    )
    if not rows.typed:
        refuse_misspelled(model, place)
    return model


def _unmerged(state: Codes, action: Codes, successor: Codes, ends: Flags | None) -> tuple[Codes, Codes]:
    """Where a state is named once for all its rows or once for each action, and an action once."""
    from mdpkit.model.table_labels import BLANK, fill_blocks

    has_outcome = successor != BLANK if ends is None else (successor != BLANK) | (ends & (state == BLANK))
    state = fill_blocks(state, rows=has_outcome | (action != BLANK))
    state = fill_blocks(state, within=np.cumsum(action != BLANK, dtype=np.int32), rows=has_outcome)
    return state, fill_blocks(action, within=state, rows=has_outcome)


def _terminated(rows: "Table", columns: ColumnMap) -> Flags | None:
    if "terminated" in rows:
        return rows.flags("terminated")
    for heading in rows.ending_headings():
        if "terminated" not in columns and not any(heading in listed(theirs) for theirs in columns.values()):
            raise FileError(
                f"The column {heading!r} in {rows.source} may say that a row ends the episode. If so, "
                f"map it: columns={{'terminated': {heading!r}}}. If not, rename it."
            )
    return None
