"""Logs as a frame. It imports Polars, so import it on first use."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from mdpkit._jit import Codes, Ints
from mdpkit.experience.logs.vectors import VectorLabels
from mdpkit.model.label_columns import label_column
from mdpkit.model.labels import Labels

if TYPE_CHECKING:
    from mdpkit.experience.logs.logs import Logs


def logs_frame(logs: "Logs", episode_labels: Labels, episode: Ints) -> pl.DataFrame:
    terminated, truncated = np.zeros((2, logs.steps), np.bool_)
    last = logs.start[1:] - 1
    terminated[last], truncated[last] = logs.terminated, ~logs.terminated
    numbers = {
        logs.sense: logs.reward,
        "probability": logs.probability,
        "target_probability": logs.target_probability,
    }
    return pl.DataFrame(
        [
            label_column("episode", episode_labels, np.repeat(episode, logs.lengths)),
            pl.Series("step", logs.step_numbers()),
            *_state_columns("state", logs.states, logs.state_at()),
            label_column("action", logs.actions, logs.action_at()),
            *(pl.Series(name, column.copy()) for name, column in numbers.items() if column is not None),
            *_state_columns("next_state", logs.states, logs.moves.successor[logs.move]),
            pl.Series("terminated", terminated),
            pl.Series("truncated", truncated),
        ]
    )


def _state_columns(name: str, states: Labels, positions: Codes) -> list[pl.Series]:
    if not isinstance(states, VectorLabels):
        return [label_column(name, states, positions)]
    parts = np.where(positions >= 0, states.matrix[np.maximum(positions, 0)].T, np.nan)
    names = [name] if len(parts) == 1 else [f"{name}_{part}" for part in range(len(parts))]
    return [pl.Series(heading, part, nan_to_null=True) for heading, part in zip(names, parts, strict=True)]
