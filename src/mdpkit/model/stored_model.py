"""A model's numbers as archives hold them. docs/files.md describes the form, which must stay readable."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mdpkit._jit import Codes, Flags, Floats
from mdpkit.files.storable import require, stored_array, stored_offsets
from mdpkit.model.dynamics import END, NO_ACTION, UNIT, Dynamics, Outcomes
from mdpkit.model.rows import RawRows, pack, survey
from mdpkit.model.validate import LARGEST_REWARD

if TYPE_CHECKING:
    from mdpkit.model.mdp import MDP

_SUM_ERROR = 1e-9
_ERRORS = "probability_error", "reward_error", "reward_rounding"


def store_dynamics(mdp: "MDP") -> dict[str, Any]:
    dynamics = mdp.dynamics
    return {
        "first_pair": dynamics.first_pair,
        "pair_action": mdp.pair_action,
        "pair_reward": mdp.sign * dynamics.reward + 0.0,
        "pair_row": dynamics.row,
        "row_start": dynamics.row_start,
        "row_end_probability": dynamics.end,
        "successor": dynamics.successor,
        "probability": dynamics.probability,
        **{name: float(getattr(dynamics, name)) for name in _ERRORS},
    }


def restore_dynamics(
    fields: dict[str, Any], states: int, actions: int, sign: float
) -> tuple[Dynamics, Codes]:
    """The checked dynamics, and each pair's action."""
    first_pair = stored_offsets(fields, "first_pair", states, least=1)
    row_start = stored_offsets(fields, "row_start", None)
    pairs, rows, entries = int(first_pair[-1]), len(row_start) - 1, int(row_start[-1])
    action = stored_array(fields, "pair_action", np.int32, (pairs,), (NO_ACTION, actions - 1))
    reward = stored_array(fields, "pair_reward", np.float64, (pairs,), (-LARGEST_REWARD, LARGEST_REWARD))
    row = stored_array(fields, "pair_row", np.int64, (pairs,), (0, rows - 1))
    if getattr(fields["successor"], "dtype", None) == np.uint32:  # as saved; a cast would copy it
        fields = fields | {"successor": fields["successor"].view(np.int32)}
    raw = RawRows(
        row_start,
        stored_array(fields, "successor", np.int32, (entries,), (0, states - 1)),
        stored_array(fields, "probability", np.float64, (entries,), (0, 1 + _SUM_ERROR)),
        stored_array(fields, "row_end_probability", np.float64, (rows,), (0, 1 + _SUM_ERROR)),
    )
    errors: dict[str, Any] = {name: float(fields[name]) for name in _ERRORS}
    require([0 <= error < np.inf for error in errors.values()], "finite errors")

    rises, stops = np.diff(action) > 0, action == NO_ACTION
    rises[first_pair[1:-1] - 1] = True
    require(rises, "each state's actions in increasing order")
    alone = np.diff(first_pair)[stops[first_pair[:-1]]] == 1
    require(alone.all() and not reward[stops].any(), "a terminal state to have no action and no reward")
    checked = survey(raw, states)
    require(abs(checked.total - 1) <= _SUM_ERROR, "probabilities that sum to 1")
    # Rows that are off by no more than the model admits stay as they are, to the last bit.
    admitted = (2 * np.diff(row_start) + 4) * UNIT + 2 * errors["probability_error"]
    checked.total[abs(checked.total - 1) <= admitted] = 1
    source = np.where(stops, -1, row)
    dynamics = pack(raw, checked, first_pair.astype(np.uint32), sign * reward + 0.0, source)
    errors["probability_error"] += dynamics.probability_error
    return dynamics._replace(**errors), action


def store_outcomes(outcomes: Outcomes) -> dict[str, Any]:
    names = "start", "successor", "probability", "reward", "ends"
    return {f"outcome_{name}": getattr(outcomes, name) for name in names}


def restore_outcomes(fields: dict[str, Any], pairs: int, terminal: Flags) -> Outcomes:
    start = stored_offsets(fields, "outcome_start", pairs, least=1)
    shape = (int(start[-1]),)
    successor = stored_array(fields, "outcome_successor", np.int32, shape, (END, len(terminal) - 1))
    probability = stored_array(fields, "outcome_probability", np.float64, shape, (0, 1 + _SUM_ERROR))
    reward = stored_array(fields, "outcome_reward", np.float64, shape, (-LARGEST_REWARD, LARGEST_REWARD))
    ends = stored_array(fields, "outcome_ends", np.bool_, shape)
    require(abs(np.add.reduceat(probability, start[:-1]) - 1) <= _SUM_ERROR, "outcomes that sum to 1")
    require(ends | ~np.append(terminal, True)[successor], "an outcome to end where no state goes on")
    return Outcomes(start, successor, probability, reward, ends)


def restore_start(fields: dict[str, Any], states: int) -> Floats | None:
    if fields["start_distribution"] is None:
        return None
    start = stored_array(fields, "start_distribution", np.float64, (states,), (0, 1))
    require(abs(start.sum() - 1) <= _SUM_ERROR, "start probabilities that sum to 1")
    return start
