"""Checks a table of steps and puts it in order. It imports Polars, so import it on first use."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from mdpkit._jit import Codes, Flags, Floats, Ints
from mdpkit.errors import ArgumentError, FileError
from mdpkit.experience.logs.from_table import NoEpisodesError
from mdpkit.experience.logs.rows import UNKNOWN, Rows
from mdpkit.experience.logs.table_states import States, read_states, without_spare_states
from mdpkit.files.table import Table
from mdpkit.model.description import listed
from mdpkit.model.dynamics import END
from mdpkit.model.labels import Labels
from mdpkit.model.misspelled import look_alikes
from mdpkit.model.table_labels import BLANK, fill_blocks, read_labels, require_labels

_LARGEST_REWARD = 1e50  # its fourth power, summed, must be a double
_COUNTER = 0.75  # where this share of steps follow the last by 1, they are counted and not timed


class Layout(NamedTuple):
    """What the user said about the table."""

    ending: str | None
    terminal: Iterable[Any] | None
    one_step: bool
    continuous: bool | None
    allow_gaps: bool
    in_order: bool  # there is no step column, and each episode's rows stand in order


class _Sequence(NamedTuple):
    order: Ints  # [steps] the table's row for each
    start: Ints  # [episodes + 1]
    labels: Labels | None

    def inner(self) -> Flags:
        """For each step but the very last, whether the next is of the same episode."""
        same = np.ones(len(self.order) - 1, np.bool_)
        same[self.start[1:-1] - 1] = False
        return same


def rows_of(table: Table, layout: Layout) -> Rows:
    sequence = _sequence(table, layout)
    order, last = sequence.order, sequence.order[sequence.start[1:] - 1]
    states = read_states(table, layout.continuous, wants_next=not layout.one_step)
    actions, (action,) = read_labels(table, "action")
    require_labels(table, "action", action)
    for kind, labels in ("actions", actions), ("states", states.labels):
        if alike := look_alikes(labels):
            raise FileError(
                f"The {kind} {alike[0]!r} and {alike[1]!r} look like two spellings of one. "
                "Spell them alike, or rename one."
            )
    ended = np.ones(len(last), np.bool_) if layout.one_step else _ended(table, layout, sequence, states)
    last_state = np.full(len(last), UNKNOWN, np.int32)
    if states.successor is not None:
        _refuse_broken_chains(table, sequence, states, states.successor)
        last_state = np.where(states.successor[last] == BLANK, last_state, states.successor[last])
    probability, target = (_chances(table, name) for name in ("probability", "target_probability"))
    if probability is not None and len(actions) >= 100:
        _refuse_small_percentages(table)
    rows = Rows(
        states=states.labels,
        actions=actions,
        start=sequence.start,
        state=states.state[order],
        action=action[order],
        reward=_rewards(table)[order],
        last_state=np.where(ended, np.int32(END), last_state),
        probability=None if probability is None else probability[order],
        target_probability=None if target is None else target[order],
        sense="cost" if "cost" in table else "reward",
        episode_labels=sequence.labels,
    )
    return without_spare_states(rows)


def _sequence(table: Table, layout: Layout) -> _Sequence:
    order = np.arange(len(table))
    if layout.one_step:
        return _Sequence(order, np.arange(len(table) + 1), None)
    if "episode" not in table:
        error = NoEpisodesError(
            f"There is no column 'episode' in {table.source}. If each row is a decision that stands alone, "
            "say one_step=True. Otherwise map the column: columns={'episode': 'your heading'}."
        )
        error.may_be_model = "next_state" in table and "probability" in table
        raise error
    if "step" not in table and not layout.in_order:
        raise FileError(
            f"There is no column 'step' in {table.source}. Map the step number or the time: "
            "columns={'step': 'your heading'}. If each episode's rows are in order, map it to None."
        )
    labels, (episode,) = read_labels(table, "episode")
    episode = fill_blocks(episode)
    require_labels(table, "episode", episode)
    step = order if layout.in_order else table.order("step")
    same = episode[1:] == episode[:-1]
    if (episode[1:] < episode[:-1]).any() or (same & (step[1:] < step[:-1])).any():
        keys = pl.DataFrame({"episode": episode, "step": step})
        order = keys.select(pl.arg_sort_by("episode", "step", maintain_order=True)).to_series().to_numpy()
        order = order.astype(np.int64)
        episode, step = episode[order], step[order]
        same = episode[1:] == episode[:-1]
    start = np.concatenate([[0], np.flatnonzero(~same) + 1, [len(table)]])
    if not layout.in_order:
        _refuse_repeats_and_gaps(table, order, step, same, layout.allow_gaps)
    return _Sequence(order, start, labels)


def _refuse_repeats_and_gaps(
    table: Table, order: Ints, step: Ints | Floats, same: Flags, allow_gaps: bool
) -> None:
    heading, rise = table.parts("step")[0].name, np.diff(step)
    for at in np.flatnonzero(same & (rise == 0))[:1]:
        raise table.refuse(
            order[at + 1],
            heading,
            f"repeats that of {table.place(order[at])}, in the same episode. Keep one row for each step.",
        )
    skips = np.flatnonzero(same & (rise != 1))
    is_time = table.parts("step")[0].dtype.is_temporal()
    if len(skips) and not (allow_gaps or is_time) and len(skips) <= (1 - _COUNTER) * np.count_nonzero(same):
        at = skips[0]
        raise table.refuse(
            order[at + 1],
            heading,
            f"is {step[at + 1]:.15g}, but the episode's step before it is {step[at]:.15g}. Restore the "
            "missing rows. If the column holds times and no decision is missing, say allow_gaps=True.",
        )


def _ended(table: Table, layout: Layout, sequence: _Sequence, states: States) -> Flags:
    """For each episode, whether it ended."""
    marks = {name: table.flags(name) for name in ("terminated", "truncated") if name in table}
    # A column with nothing in it says nothing.
    marks = {
        name: marked
        for name, marked in marks.items()
        if marked.any() or not table.flags(name, blank=True).all()
    }
    if layout.terminal is not None:
        if states.successor is None:
            raise ArgumentError(
                f"terminal= needs a next_state column, which {table.source} lacks. Map one, or give ending=."
            )
        ends = [states.labels.locate(label, "state") for label in listed(layout.terminal)]
        marks["terminated"] = np.isin(states.successor, ends) | marks.get("terminated", False)
    inner, last = sequence.inner(), sequence.order[sequence.start[1:] - 1]
    for name, marked in marks.items():
        for at in np.flatnonzero(marked[sequence.order[:-1]] & inner)[:1]:
            raise FileError(
                f"In {table.place(sequence.order[at])}, the episode is {name}, yet it goes on in "
                f"{table.place(sequence.order[at + 1])}. Mark only an episode's last row, and give each "
                "episode a name of its own."
            )
    if "terminated" in marks:
        ended = marks["terminated"][last]
    elif "truncated" in marks and layout.ending != "truncated":
        ended = ~marks["truncated"][last]
    elif layout.ending:
        ended = np.full(len(last), layout.ending == "terminated")
    else:
        done = table.ending_headings()
        hint = (
            f" If {done[0]!r} marks true ends only, map it: columns={{'terminated': {done[0]!r}}}."
            if done
            else ""
        )
        raise FileError(
            f"Nothing in {table.source} says whether an episode ended at its last row or was cut off there. "
            "Add a terminated column, or say ending='terminated' if all ended, or ending='truncated' if all "
            f"were cut off.{hint}"
        )
    for row in last[ended != (layout.ending == "terminated")][: 1 if layout.ending else 0]:
        raise ArgumentError(
            f"ending is {layout.ending!r}, but {table.place(row)} says otherwise. Leave it out."
        )
    return ended


def _refuse_broken_chains(table: Table, sequence: _Sequence, states: States, successor: Codes) -> None:
    order = sequence.order
    told, found = successor[order[:-1]], states.state[order[1:]]
    for at in np.flatnonzero(sequence.inner() & (told != BLANK) & ~states.alike(told, found))[:1]:
        raise table.refuse(
            order[at],
            "next_state",
            f"is {states.labels[told[at]]!r}, but the episode's next row, {table.place(order[at + 1])}, has "
            f"the state {states.labels[found[at]]!r}. Restore the missing rows, or correct the state.",
        )


def _rewards(table: Table) -> Floats:
    name = "cost" if "cost" in table else "reward"
    if name not in table:
        return np.zeros(len(table))
    try:
        reward = table.numbers(name)
    except FileError:
        with suppress(FileError):  # a click or a sale may be logged as true or false
            return table.flags(name, blank=None).astype(np.float64)
        raise
    for row in np.flatnonzero(~(abs(reward) <= _LARGEST_REWARD))[:1]:
        problem = f"is {reward[row]}. It must be a number no larger than {_LARGEST_REWARD:g}."
        raise table.refuse(row, table.parts(name)[0].name, problem)
    return reward


def _chances(table: Table, name: str) -> Floats | None:
    if name not in table:
        return None
    chance, logged = table.numbers(name), name == "probability"
    # Rounding in single precision leaves a certain action a hair over 1.
    for row in np.flatnonzero(~((chance > 0 if logged else chance >= 0) & (chance <= 1 + 1e-6)))[:1]:
        if chance.max() <= 0 and chance.min() < 0:
            hint = " These look like log-probabilities: take their exponential."
        elif chance[row] > 1:
            hint = " Divide percentages by 100; invert inverse weights."
        else:
            hint = " An action that was taken cannot have had no chance." if chance[row] == 0 else ""
        allowed = "above 0 and at most 1" if logged else "from 0 to 1"
        raise table.refuse(row, table.parts(name)[0].name, f"is {chance[row]:g}. It must be {allowed}.{hint}")
    return np.minimum(chance, 1.0)


def _refuse_small_percentages(table: Table) -> None:
    """Among so many actions every chance may be under 1%, and then nothing shows which is meant."""
    column = table.parts("probability")[0]
    if "%" in column.name and (column.cast(pl.Float64, strict=False) <= 1.001).fill_null(False).all():
        raise table.refuse(
            0,
            column.name,
            f"is {column[0]}, which may be a percentage or a fraction of 1. "
            "Write fractions, and take the % out of the heading.",
        )
