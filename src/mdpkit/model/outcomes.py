"""Lists each pair's outcomes, for simulation and export."""

import numpy as np

from mdpkit._jit import Flags, offsets_of, spread
from mdpkit.model.dynamics import END, Dynamics, Outcomes
from mdpkit.model.validate import GivenOutcomes


def list_outcomes(dynamics: Dynamics, given: GivenOutcomes | None, terminal: Flags, sign: float) -> Outcomes:
    """The user's own outcomes where they were kept, or else those of the merged rows."""
    if given is None:
        entries, start = spread(dynamics.row_start[dynamics.row], dynamics.row_start[dynamics.row + 1])
        successor, probability = dynamics.successor[entries].view(np.int32), dynamics.probability[entries]
        pair_reward = sign * dynamics.reward + 0.0
        reward, ends = np.repeat(pair_reward, np.diff(start)), np.zeros(len(entries), np.bool_)
        end = dynamics.end[dynamics.row]
    else:
        raw, stops = given.outcomes, given.source < 0
        first = raw.start[given.source]
        entries, start = spread(first, np.where(stops, first, raw.start[given.source + 1]))
        possible = raw.probability[entries] > 0
        entries, start = entries[possible], offsets_of(possible)[start]
        successor, probability = raw.successor[entries], raw.probability[entries]
        probability /= np.repeat(np.add.reduceat(probability, start[:-1][~stops]), np.diff(start)[~stops])
        reward, ends = raw.reward[entries], raw.ends[entries]
        pair_reward, end = np.zeros(len(stops)), stops.astype(np.float64)

    ends |= terminal[successor]
    ending = end > 0
    places = start[1:][ending]
    return Outcomes(
        start + offsets_of(ending),
        np.insert(successor, places, END),
        np.insert(probability, places, end[ending]),
        np.insert(reward, places, pair_reward[ending]),
        np.insert(ends, places, True),
    )
