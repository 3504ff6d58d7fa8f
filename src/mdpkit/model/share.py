"""One rank's share of a stored model: the whole, with every other rank's states cut down to terminal ones."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit._jit import Codes, Ints, offsets_of
from mdpkit._ranks import Strips, left_to_others
from mdpkit.files.storable import stored_offsets
from mdpkit.model.dynamics import NO_ACTION, Dynamics


class Share(NamedTuple):
    dynamics: Dynamics  # `can_end` tells only of this rank's own states
    pair_action: Codes
    own: Strips
    identity: str  # the same on ranks that have the same model


def share_of(dynamics: Dynamics, pair_action: Codes, own: Strips, identity: str) -> Share:
    first = dynamics.first_pair
    can_end = any(dynamics.end[dynamics.row[first[strip.start] : first[strip.stop]]].any() for strip in own)
    return Share(dynamics._replace(can_end=can_end), pair_action, own, identity)


def fingerprint(fields: dict[str, Any]) -> str:
    """Tells saved models apart, by the checksums of their arrays."""
    return repr([getattr(fields[name], "checksum", None) for name in sorted(fields)])


def own_fields(fields: dict[str, Any], states: int, own: Strips) -> dict[str, Any]:
    """An archive's fields, cut down to these states. Only their part of a mapped array is read."""
    first_pair, others = stored_offsets(fields, "first_pair", states, least=1), left_to_others(own, states)
    counts = np.where(others, 1, np.diff(first_pair))
    mine = np.repeat(~others, counts)
    pairs = first_pair[[(strip.start, strip.stop) for strip in own]]

    def of_pairs(name: str, filler: int) -> NDArray[Any]:
        padded = np.full(len(mine), filler, fields[name].dtype)
        padded[mine] = _read(fields[name], pairs)
        return padded

    action, row = of_pairs("pair_action", NO_ACTION), of_pairs("pair_row", 0).astype(np.int64)
    moving, kept_first_pair = action != NO_ACTION, offsets_of(counts)
    used = (row[lo:hi][moving[lo:hi]] for lo, hi in kept_first_pair[[(s.start, s.stop) for s in own]])
    rows = _without_overlaps([(each.min(), each.max() + 1) for each in used if len(each)] or [(0, 1)])
    lengths = _read(fields["row_start"], rows + 1).astype(np.int64) - _read(fields["row_start"], rows)
    entries = fields["row_start"][rows]
    skipped = rows[:, 0] - offsets_of(rows[:, 1] - rows[:, 0])[:-1]
    return fields | {
        "first_pair": kept_first_pair,
        "pair_action": action,
        "pair_reward": of_pairs("pair_reward", 0),
        "pair_row": np.where(moving, row - skipped[rows[:, 0].searchsorted(row, "right") - 1], 0),
        "row_start": offsets_of(lengths),
        "row_end_probability": _read(fields["row_end_probability"], rows),
        "successor": _read(fields["successor"], entries),
        "probability": _read(fields["probability"], entries),
    }


def _without_overlaps(runs: list[tuple[int, int]]) -> Ints:
    """Runs that cover the same places once, in order. Strips whose pairs share rows need the same ones."""
    start, stop = np.array(sorted(runs)).T
    stop = np.maximum.accumulate(stop)
    return np.column_stack([np.maximum(start, np.append(0, stop[:-1])), stop])


def _read(array: NDArray[Any], runs: NDArray[Any]) -> NDArray[Any]:
    """These runs, each a start and a stop, laid end to end."""
    if isinstance(array, np.memmap):  # a mapping of its own, whose pages are given back on return
        array = np.memmap(str(array.filename), array.dtype, "r", array.offset, array.shape)
    return np.concatenate([array[start:stop] for start, stop in runs])
