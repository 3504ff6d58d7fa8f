"""A copy of the logging policy."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mdpkit.errors import PolicyError
from mdpkit.estimation.offline.behaviour import logger_of, refuse_impossible
from mdpkit.estimation.offline.target import Target
from mdpkit.experience.logs.logs import Logs
from mdpkit.model.labels import Labels

_LEAST_ROOM = 0.01
_LARGEST_FILL = 10**7


class Baseline(NamedTuple):
    table: Any  # sparse, states × actions
    actions: Labels
    elsewhere: dict[Any, float] | None  # for states that the logs never show, unless the policy was given


def baseline_of(logs: Logs, behaviour: Any) -> Baseline:
    if behaviour is None:
        return _copied(logs)
    given = Target(behaviour, logs)
    if given.horizon:
        raise PolicyError("SPIBB needs a behaviour that does not depend on the step. Leave behaviour out.")
    refuse_impossible(logs, np.flatnonzero(given.chance[0] == 0))
    return Baseline(given.tables[0], given.actions, None)


def _copied(logs: Logs) -> Baseline:
    """The chance that is left for a state's unseen actions goes to those that seem to be allowed everywhere.

    Without them, a state that was seen once would repeat one action, and could trap an episode for ever.
    """
    known, state, action = logger_of(logs), logs.moves.pair_state, logs.moves.pair_action
    shape = len(logs.states), len(logs.actions)
    acted = np.bincount(state, minlength=shape[0]) > 0
    rarest = np.full(shape[1], np.inf)
    np.minimum.at(rarest, action, known.chance)
    # An action is ruled out of a state that has no room left for it, even at its rarest.
    least_room = rarest / 2 if known.exact else np.full(shape[1], _LEAST_ROOM)
    full = np.searchsorted(np.sort(known.spare[acted]), least_room, "right")
    shown_in_full = np.bincount(action, known.spare[state] <= least_room[action], shape[1])
    general = np.flatnonzero(np.isfinite(rarest) & (shown_in_full == full))
    spread = np.bincount(action, minlength=shape[1])

    table = sparse.csr_array((known.chance, (state, action)), shape)
    open_ = np.flatnonzero(acted & (known.spare > 0))
    if 0 < len(open_) * len(general) <= _LARGEST_FILL:
        weight = (table[open_][:, general].toarray() == 0) * spread[general]
        row, column = np.nonzero(weight)
        chance = known.spare[open_[row]] * weight[row, column] / weight.sum(axis=1)[row]
        table = table + sparse.csr_array((chance, (open_[row], general[column])), shape)
    scale = 1 / np.maximum(table.sum(axis=1), 1e-300)
    usual = general if len(general) else np.array([spread.argmax()])
    elsewhere = {logs.actions[each]: float(spread[each] / spread[usual].sum()) for each in usual}
    return Baseline(sparse.csr_array(sparse.diags_array(scale) @ table), logs.actions, elsewhere)
