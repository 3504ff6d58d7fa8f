"""Models and policies as tables that can be read back. It imports Polars, so import it on first use."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from mdpkit.errors import ModelError
from mdpkit.files.spelling import tidy_label
from mdpkit.model.dynamics import NO_ACTION
from mdpkit.model.label_columns import label_column
from mdpkit.model.labels import Labels
from mdpkit.model.policy import Mixture, TablePolicy

if TYPE_CHECKING:
    from mdpkit.model.mdp import MDP


def model_frame(mdp: "MDP") -> pl.DataFrame:
    outcomes, states = mdp.outcomes, _spelled(mdp.states, "state")
    counts = np.diff(outcomes.start)
    state, action = np.repeat(mdp.pair_state, counts), np.repeat(mdp.pair_action, counts)
    # Gathering text from a column in two chunks is ten times slower.
    frame = pl.DataFrame(
        {
            "state": states.gather(state),
            "action": _spelled(mdp.actions, "action").extend_constant(None, 1).rechunk().gather(action),
            "next_state": states.clone().extend_constant(None, 1).rechunk().gather(outcomes.successor),
            "probability": outcomes.probability,
            mdp.sense: outcomes.reward,
        }
    )
    return frame.with_columns(terminated=outcomes.ends) if outcomes.ends.any() else frame


def _spelled(labels: Labels, kind: str) -> pl.Series:
    """Every label as a cell, provided that a reader can tell the cells apart."""
    cells = label_column(kind, labels)
    if cells.dtype == pl.String and type(labels) is Labels:
        read = tidy_label(cells)
        for at in (read.is_duplicated() | (read == "")).arg_true()[:1]:
            alike = " and ".join(repr(labels[other]) for other in (read == read[at]).arg_true()[:2])
            raise ModelError(
                f"In a table, the {kind} label {alike} would be blank or read as one. Use save(), or rename."
            )
    return cells


def policy_frame(policy: TablePolicy) -> pl.DataFrame:
    table, state = policy.table, np.arange(len(policy.states))
    if isinstance(table, Mixture):
        counts = np.diff(table.start)
        idle = table.start[:-1][counts == 0]
        action, chance = np.insert(table.action, idle, NO_ACTION), np.insert(table.probability, idle, np.nan)
        state, more = (
            np.repeat(state, np.maximum(counts, 1)),
            [pl.Series("probability", chance, nan_to_null=True)],
        )
    else:
        state, action, more = np.tile(state, policy.horizon or 1), table.ravel(), []
    steps = (
        [pl.Series("step", np.arange(policy.horizon).repeat(len(policy.states)))] if policy.horizon else []
    )
    labels = label_column("state", policy.states, state), label_column("action", policy.actions, action)
    return pl.DataFrame([*steps, *labels, *more])
