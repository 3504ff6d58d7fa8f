"""Models from a table with one row per outcome."""

from itertools import islice
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from mdpkit._jit import Codes, Flags, Ints, kernel, offsets_of
from mdpkit.errors import ArgumentError, FileError
from mdpkit.files.distinct import number_keys
from mdpkit.files.header import ColumnMap
from mdpkit.model.description import Description, Options, listed
from mdpkit.model.dynamics import END
from mdpkit.model.labels import Labels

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
    require_labels(rows, "state", state)
    acts = action != BLANK  # the other rows declare their state terminal
    require_labels(rows, "action", action, True if ends is None else ~ends | (successor != BLANK))
    _refuse_miscased(rows, states, state, action, successor)
    reward = rows.numbers("cost" if "cost" in rows else "reward", blank=0.0, needed=acts)
    forbidden = np.isinf(reward)
    probability = rows.numbers("probability", blank=1.0, needed=acts & ~forbidden)
    fix = "If the episode ends there, put true in a column called terminated."
    require_labels(rows, "next_state", successor, ~forbidden if ends is None else ~(forbidden | ends), fix)
    successor[successor == BLANK] = END

    order: Ints | slice = slice(None)
    if not acts.all():
        for row in np.flatnonzero(~acts & (reward != 0))[:1]:
            raise rows.refuse(row, "action", "is empty, which makes the state terminal, yet the row pays.")
        options["terminal"] = [*listed(options.get("terminal")), *(states[at] for at in state[~acts])]
        order = np.flatnonzero(acts)
    offsets, regrouped = _group(state[order] * np.int64(len(actions)) + action[order])
    if regrouped is not None:
        order = regrouped if isinstance(order, slice) else order[regrouped]
    first = offsets[:-1] if isinstance(order, slice) else order[offsets[:-1]]
    return Description(
        states=states,
        actions=actions,
        pair_state=state[first],
        pair_action=action[first],
        offsets=offsets,
        successor=successor[order],
        probability=probability[order],
        outcome_reward=reward[order],
        ends=None if ends is None else ends[order],
        options=options,
        by_text=True,
        place=lambda outcome: rows.place(outcome if isinstance(order, slice) else order[outcome]),
    )


def _terminated(rows: "Table", columns: ColumnMap) -> Flags | None:
    if "terminated" in rows:
        return rows.flags("terminated")
    for heading in rows.headings:
        mapped = "terminated" in columns or any(heading in listed(theirs) for theirs in columns.values())
        if heading.strip().casefold() in ("done", "terminal") and not mapped:
            raise FileError(
                f"The column {heading!r} in {rows.source} may say that a row ends the episode. If so, "
                f"map it: columns={{'terminated': {heading!r}}}. If not, rename it."
            )
    return None


def _refuse_miscased(rows: "Table", states: Labels, state: Codes, action: Codes, successor: Codes) -> None:
    """Typing Worn for worn on the rows of one action would pass every other check, and lose the action."""
    if rows.typed or not isinstance(states[0], str):
        return
    reached = np.zeros(len(states) + 1, np.bool_)
    reached[successor] = True
    unreached = {states[at].casefold(): at for at in np.flatnonzero(~reached[:-1]).tolist()}
    twins = (
        (unreached.get(label.casefold(), at), at) for at, label in enumerate(states if unreached else ())
    )
    for typo, meant in islice(((typo, meant) for typo, meant in twins if typo != meant), 20):
        if not np.isin(action[state == typo], action[state == meant]).any():
            raise rows.refuse(
                int(np.argmax(state == typo)),
                "state",
                f"is {states[typo]!r}, which nothing leads to and which differs from {states[meant]!r} only "
                "in case. Spell them alike, or rename one.",
            )


def _group(keys: Ints) -> tuple[Ints, Ints | None]:
    """Where each pair's run of rows starts, and the order that makes such runs, if the rows need one."""
    starts = np.flatnonzero(np.append(len(keys) > 0, keys[1:] != keys[:-1]))
    codes, first = number_keys(keys[starts])
    if len(first) == len(starts):
        return np.append(starts, len(keys)), None
    pair = np.repeat(codes, np.diff(starts, append=len(keys)))
    offsets, order = offsets_of(np.bincount(pair)), np.empty(len(keys), np.int64)
    _sort_by_counting(pair, offsets.copy(), order)
    return offsets, order


@kernel()
def _sort_by_counting(pair: Codes, free: Ints, order: Ints) -> None:
    for row in range(len(pair)):
        order[free[pair[row]]] = row
        free[pair[row]] += 1
