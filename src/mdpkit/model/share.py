"""One rank's share of a stored model: the whole, with every other rank's states cut down to terminal ones."""

from typing import Any, NamedTuple

import numpy as np

from mdpkit._jit import Codes
from mdpkit.files.storable import require, stored_offsets
from mdpkit.model.dynamics import NO_ACTION, Dynamics


class Share(NamedTuple):
    dynamics: Dynamics  # `can_end` tells only of this rank's own states
    pair_action: Codes
    own: range
    identity: str  # the same on ranks that have the same model


def share_of(dynamics: Dynamics, pair_action: Codes, own: range, identity: str) -> Share:
    rows = dynamics.row[dynamics.first_pair[own.start] : dynamics.first_pair[own.stop]]
    return Share(dynamics._replace(can_end=bool(dynamics.end[rows].any())), pair_action, own, identity)


def fingerprint(fields: dict[str, Any]) -> str:
    """Tells saved models apart, by the checksums of their arrays."""
    return repr([getattr(fields[name], "checksum", None) for name in sorted(fields)])


def own_fields(fields: dict[str, Any], states: int, own: range) -> dict[str, Any]:
    """An archive's fields, cut down to these states. Only their part of a mapped array is read."""
    first_pair = stored_offsets(fields, "first_pair", states, least=1)
    pairs = slice(first_pair[own.start], first_pair[own.stop])
    action, row = fields["pair_action"][pairs], fields["pair_row"][pairs].astype(np.int64)
    require(len(action) == len(row) == pairs.stop - pairs.start, "an action and a row for each pair")
    used = row[action != NO_ACTION]
    first, last = (int(used.min()), int(used.max())) if len(used) else (0, 0)
    row_start = fields["row_start"][first : last + 2].astype(np.int64)
    entries, others = slice(row_start[0], row_start[-1]), (own.start, states - own.stop)
    counts = np.pad(np.diff(first_pair[own.start : own.stop + 1]), others, constant_values=1)
    return fields | {
        "first_pair": np.append(0, counts.cumsum()),
        "pair_action": np.pad(action, others, constant_values=NO_ACTION),
        "pair_reward": np.pad(fields["pair_reward"][pairs], others),
        "pair_row": np.pad(np.where(action == NO_ACTION, 0, row - first), others),
        "row_start": row_start - row_start[0],
        "row_end_probability": fields["row_end_probability"][first : last + 1],
        "successor": fields["successor"][entries],
        "probability": fields["probability"][entries],
    }
