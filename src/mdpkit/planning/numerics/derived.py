"""Models made from other models: fewer pairs, merged states, or mixed actions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdpkit._jit import Codes, Floats, Ints, offsets_of, spread
from mdpkit.model.dynamics import UNIT, Dynamics, state_count, stop_row
from mdpkit.model.rows import RawRows, expected_rewards, pack, survey

STOP = -1  # in place of a pair: end the episode at once


def select(
    model: Dynamics, owner: NDArray[Any], pairs: Ints, reward: Floats, renumber: Codes | None = None
) -> Dynamics:
    """A model of these pairs, with these rewards, in the states `owner`, which must be sorted.

    `renumber` gives each old state's new number; states that share one are merged.
    Without it no row is copied.
    """
    first_pair = offsets_of(np.bincount(owner), np.uint32)
    stops = pairs == STOP
    if renumber is None:
        row = np.where(stops, np.uint32(stop_row(model)), model.row[pairs])
        shared = model.shared and 2 * len(model.end) <= len(row)
        can_end = bool(stops.any() or (model.can_end and model.end[row].any()))
        return model._replace(first_pair=first_pair, reward=reward, row=row, shared=shared, can_end=can_end)
    rows = RawRows(model.row_start.astype(np.int64), renumber[model.successor], model.probability, model.end)
    source = np.where(stops | (model.row[pairs] == stop_row(model)), -1, model.row[pairs].astype(np.int64))
    return _inherit(pack(rows, survey(rows, len(first_pair) - 1), first_pair, reward, source), model, 0)


def mix(model: Dynamics, weight: Floats) -> Dynamics:
    """The chain in which each state takes its pairs with these probabilities."""
    states, row, offsets = state_count(model), model.row, model.first_pair.astype(np.int64)
    entries, starts = spread(model.row_start[row], model.row_start[row + 1])
    probability = model.probability[entries] * np.repeat(weight, np.diff(starts))
    end = np.add.reduceat(model.end[row] * weight, offsets[:-1])
    rows = RawRows(starts[offsets], model.successor[entries].view(np.int32), probability, end)
    given = model.reward
    reward, error, _ = expected_rewards(RawRows(offsets, rows.successor[:0], weight, end), given)
    chain = pack(
        rows, survey(rows, states), np.arange(states + 1, dtype=np.uint32), reward, np.arange(states)
    )
    # The weights were normalised in floating point, and the rows that they scale may be a little off 1.
    chain = _inherit(chain, model, 2 * model.longest_row + 8 + int(np.diff(offsets).max()))
    error += (model.reward_rounding + 4 * UNIT) * float(
        np.add.reduceat(weight * abs(given), offsets[:-1]).max()
    )
    return chain._replace(reward_error=model.reward_error + error, reward_rounding=2 * UNIT)


def hesitate(model: Dynamics) -> Dynamics:
    """The model in which every action stays put half of the time. No policy of it is periodic."""
    states = state_count(model)
    entries, starts = spread(model.row_start[model.row], model.row_start[model.row + 1])
    owner = np.repeat(np.arange(states, dtype=np.int32), np.diff(model.first_pair))
    successor = np.insert(model.successor[entries].view(np.int32), starts[1:], owner)
    probability = np.insert(model.probability[entries], starts[1:], 1.0) / 2
    rows = RawRows(starts + np.arange(len(starts)), successor, probability, model.end[model.row] / 2)
    hesitant = pack(rows, survey(rows, states), model.first_pair, model.reward, np.arange(len(owner)))
    return _inherit(hesitant, model, 2 * model.longest_row + 4)


def _inherit(derived: Dynamics, model: Dynamics, roundings: int) -> Dynamics:
    return derived._replace(
        probability_error=derived.probability_error + model.probability_error + roundings * UNIT,
        reward_error=model.reward_error,
        reward_rounding=model.reward_rounding,
    )
