"""The options that say what to optimise."""

import re
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any

from mdpkit.cli._settings import count_option, option
from mdpkit.cli._sources import ModelSource, is_environment, is_saved_work, load_solved
from mdpkit.cli._terminal import note
from mdpkit.errors import ArgumentError, Error, FileError

if TYPE_CHECKING:
    from mdpkit.model.mdp import MDP
    from mdpkit.planning.results import Result


Discount = Annotated[
    float | None, option("What a reward one step later is worth, from 0 to 1.", "NUMBER", "Objective")
]
Horizon = Annotated[int | None, count_option("Count only this many steps.", "Objective", "STEPS")]
Average = Annotated[bool, option("The long-run average per step.", None, "Objective", "--average")]
FinalValues = Annotated[
    str | None,
    option(
        "What states are worth at the horizon: a table of state and value, or a saved result.",
        "FILE",
        "Objective",
    ),
]
Tolerance = Annotated[
    float | None, option("The largest error allowed. Default: 1e-8 of a typical value.", "NUMBER", "Method")
]


@dataclass(frozen=True)
class ObjectiveOptions:
    discount: Discount = None
    horizon: Horizon = None
    average: Average = False
    final_values: FinalValues = None

    def pose(self, source: ModelSource, required: bool = True) -> tuple["MDP", dict[str, Any]]:
        """The model, and the keywords that give a verb this objective."""
        from mdpkit.model.from_gymnasium import time_limit
        from mdpkit.model.objective import choose_objective
        from mdpkit.planning.results import Result

        asked = self.discount is not None or self.horizon is not None or self.average
        objective = choose_objective(None, self.discount, self.horizon, self.average) if asked else None
        opened = source.open()
        mdp = source.as_model(opened)
        limit = time_limit(opened) if is_environment(opened) else None
        final_values = _read_values(self.final_values, mdp) if self.final_values else None
        if objective is None and isinstance(opened, Result):  # ask what it answered
            objective = opened.objective
            if objective.horizon and final_values is None:
                final_values = opened.step_values[-1]
        objective = objective or mdp.objective
        if objective is None and required:
            matching = f" --horizon {limit} matches the environment's time limit." if limit else ""
            raise ArgumentError(
                f"{source.model} needs an objective: --discount NUMBER (1 for a plain total), "
                f"--horizon STEPS or --average.{matching}"
            )
        if limit and (objective and objective.horizon) != limit:
            note(
                f"{source.model} cuts episodes off after {limit:,} steps. That time limit is no part of its "
                f"model, so this answer ignores it. To match it, use --horizon {limit}."
            )
        keywords = {} if objective is None else asdict(objective)
        return mdp, keywords | ({} if final_values is None else {"final_values": final_values})


def load_result(text: str) -> "Result":
    from mdpkit.planning.results import Result

    result = load_solved(text)
    if not isinstance(result, Result):
        raise ArgumentError(f"{text} is not a result that --save wrote: its type is {type(result).__name__}.")
    return result


def _read_values(text: str, mdp: "MDP") -> Any:
    """The values in a saved result, or in a table of state and value, where a state left out is worth 0."""
    import numpy as np

    from mdpkit.files.table import read_table
    from mdpkit.model.table_labels import match_labels, read_labels, require_labels

    if is_saved_work(text):
        result = load_result(text)
        same = result.mdp.states == mdp.states
        return result.values if same else dict(zip(result.mdp.states, result.values, strict=True))
    try:
        table = read_table(text, ["state", "value"], numeric=["value"])
    except Error as error:  # --column is for the model's table
        raise FileError(re.sub(", or map it: .*", ".", str(error))) from None
    labels, (codes,) = read_labels(table, "state")
    require_labels(table, "state", codes)
    states = match_labels(labels, mdp.states)[codes]
    for row in np.flatnonzero(states < 0)[:1]:
        label = labels[codes[row]]
        raise table.refuse(row, "state", f"{label!r} is unknown.{mdp.states.hint(label)}")
    for row in np.flatnonzero(np.bincount(states)[states] > 1)[-1:]:
        raise table.refuse(row, "state", f"{labels[codes[row]]!r} comes again. Give each state one value.")
    return np.bincount(states, table.numbers("value"), len(mdp.states))
