"""Words for a model and its objective, for readers who are no specialists."""

from collections.abc import Sequence

import numpy as np

from mdpkit.model.mdp import MDP
from mdpkit.model.objective import Objective
from mdpkit.report.tables import state_columns
from mdpkit.report.text import counted, label, number

PROVEN = "The error bound is proven, for the model as given."


def size(mdp: MDP) -> str:
    return f"{counted(len(mdp.states), 'state')}, {counted(len(mdp.actions), 'action')}"


def amount(sense: str, objective: Objective) -> str:
    """What one episode comes to: "discounted cost"."""
    if objective.average:
        return f"average {sense} per step"
    return f"{'discounted' if objective.discount < 1 else 'total'} {sense}"


def quantity(sense: str, objective: Objective) -> str:
    """What a value is: "expected discounted cost"."""
    return ("" if objective.average else "expected ") + amount(sense, objective)


def state(mdp: MDP, position: int) -> str:
    """As in "state “worn”", or "the state with row 2, column 3"."""
    columns = state_columns(mdp.states, [position])
    if len(columns) > 1:
        return "the state with " + ", ".join(f"{name} {label(cells[0], 24)}" for name, cells, _ in columns)
    return f"state {in_prose(mdp.states[position])}"


def from_start(mdp: MDP) -> str:
    starts = np.flatnonzero(mdp.require_start("The answer"))
    return f"from state {in_prose(mdp.states[starts[0]])}" if len(starts) == 1 else "from the start"


def meaning(mdp: MDP, objective: Objective) -> str:
    if objective.average:
        return f"This is the {mdp.sense} of a typical step, when the policy is followed for a long time."
    span = f"over {counted(objective.horizon, 'step')}" if objective.horizon else "over all steps to come"
    weights = f", each step counting {objective.discount:.15g} times as much as the one before"
    return f"This adds up the {mdp.sense}s {span}{weights * (objective.discount < 1)}, averaged over chance."


def headline(value: float, error: float) -> str:
    """The answer itself, with more digits than a table gives."""
    return number(value, error, 10 if abs(value) < 1 else 8 if abs(value) < 100 else 6)


def quoted(value: object) -> str:
    return f"“{label(value, 40)}”"


def in_prose(value: object) -> str:
    return quoted(value) if isinstance(value, str) else label(value, 40)


def listing(parts: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
