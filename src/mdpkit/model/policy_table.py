"""Policies from a table. It imports Polars, so import it on first use."""

from typing import Any

import numpy as np

from mdpkit._jit import Codes, Flags, Ints
from mdpkit.errors import LimitError, PolicyError
from mdpkit.files.distinct import number_keys
from mdpkit.files.header import ColumnMap
from mdpkit.files.table import Table, read_table
from mdpkit.model.dynamics import NO_ACTION
from mdpkit.model.labels import Labels
from mdpkit.model.policy import TablePolicy, tabulate
from mdpkit.model.table_labels import BLANK, fill_blocks, match_labels, read_labels, require_labels

_LARGEST_PLAN = 2**31  # steps × states


def read_policy(
    source: Any,
    states: Labels | None = None,
    actions: Labels | None = None,
    ignored: Flags | None = None,
    *,
    columns: ColumnMap | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> TablePolicy:
    """A policy from the columns state, action, and optionally probability or step.

    Its labels are matched to `states` and `actions` by their text, or else are the table's own. Rows with an
    empty action, and those of `ignored` (terminal) states, give no action.
    """
    reading: dict[str, Any] = {"columns": columns, "sheet": sheet, "encoding": encoding, "decimal": decimal}
    table = read_table(
        source, ["state", "action"], ["probability", "step"], numeric=["probability"], **reading
    )
    found_states, (state,) = read_labels(table, "state")
    found_actions, (action,) = read_labels(table, "action")
    if "probability" in table or "step" in table:  # a state may have several rows
        state = fill_blocks(state, rows=action != BLANK)
    require_labels(table, "state", state)
    if states is not None:
        state = _matched(table, "state", found_states, states, state, True)
    acts = action != BLANK
    if ignored is not None:
        acts &= ~ignored[state]
    chance = (
        table.numbers("probability", blank=0, needed=acts) if "probability" in table else np.ones(len(table))
    )
    if actions is not None:
        action = _matched(table, "action", found_actions, actions, action, acts & (chance != 0))
    states, actions = (
        found_states if states is None else states,
        found_actions if actions is None else actions,
    )

    rows = np.flatnonzero(acts)
    step = _steps(table, len(states)) if "step" in table else np.zeros(len(table), np.int64)
    key = step[rows] * len(states) + state[rows]
    mixed = "probability" in table and "step" not in table
    if mixed:
        _refuse_repeats(table, rows[action[rows] >= 0], state * np.int64(len(actions)) + action, "action")
        rows = rows[np.argsort(key, kind="stable")]
        return TablePolicy(
            states, actions, tabulate(states, actions, state[rows], action[rows], chance[rows])
        )
    for row in rows[(chance[rows] != 0) & (chance[rows] != 1)][:1]:
        raise PolicyError(
            f"In {table.place(row)}, probability is {chance[row]}. A policy with steps must be deterministic."
        )
    rows = rows[chance[rows] == 1]
    _refuse_repeats(table, rows, step * len(states) + state, "step" if "step" in table else None)
    plan = np.full((step.max() + 1, len(states)), NO_ACTION, np.int32)
    plan[step[rows], state[rows]] = action[rows]
    return TablePolicy(states, actions, plan if "step" in table else plan[0])


def _matched(table: Table, kind: str, found: Labels, known: Labels, codes: Codes, needed: Any) -> Codes:
    positions = np.append(match_labels(found, known), np.int32(BLANK))[codes]
    for row in np.flatnonzero((positions < 0) & needed)[:1]:
        label = found[codes[row]]
        raise PolicyError(f"In {table.place(row)}, the {kind} {label!r} is unknown.{known.hint(label)}")
    return positions


def _steps(table: Table, states: int) -> Ints:
    step = table.numbers("step")
    for row in np.flatnonzero(~((step >= 0) & np.isfinite(step) & (step == np.floor(step))))[:1]:
        raise PolicyError(f"In {table.place(row)}, step is {step[row]:g}. It must be a whole number from 0.")
    present = np.unique(step)
    for gap in np.flatnonzero(present != np.arange(len(present)))[:1]:
        raise PolicyError(f"There is no row for step {gap} in {table.source}. Number the steps from 0.")
    if len(present) * states > _LARGEST_PLAN:
        raise LimitError(f"{len(present):,} steps of {states:,} states are over {_LARGEST_PLAN:,} entries.")
    return step.astype(np.int64)


def _refuse_repeats(table: Table, rows: Ints, keys: Ints, also: str | None) -> None:
    codes, first = number_keys(keys[rows])
    for at in np.flatnonzero(first[codes] != np.arange(len(rows)))[:1]:
        what = f"state and {also}" if also else "state"
        fix = "Keep one." if also else "Keep one, or mix them with a probability column."
        again, before = table.place(rows[at]), table.place(rows[first[codes[at]]])
        raise PolicyError(f"In {again}, the {what} of {before} comes again. {fix}")
