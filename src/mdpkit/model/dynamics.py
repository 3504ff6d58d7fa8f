"""A model as numbers: the arrays that kernels read."""

from typing import NamedTuple

import numpy as np

from mdpkit._jit import Codes, Flags, Floats, Indices, Ints

UNIT = 2.0**-53  # the largest relative error of one rounding
END = -1  # the successor of an outcome that ends the episode nowhere in particular
NO_ACTION = -1


class Dynamics(NamedTuple):
    """States point to their pairs, and pairs to rows of successors. Rewards are always to be maximised.

    Every state has a pair. A terminal state has just one, which pays nothing and uses the last row:
    that row is always empty and ends at once. A row names each successor once, with positive probability.
    """

    first_pair: Indices  # [states + 1]
    reward: Floats  # [pairs] expected
    row: Indices  # [pairs]
    row_start: Indices  # [rows + 1]
    successor: Indices  # [entries]
    probability: Floats  # [entries]
    end: Floats  # [rows] the probability that the episode ends
    longest_row: int
    shared: bool  # so many pairs share rows that it pays to read each row once
    ascending: bool  # every row lists its successors in increasing order
    can_end: bool
    # How far building moved the numbers from the user's, for the error bound:
    probability_error: float  # relative, beyond a factor common to the row
    reward_error: float = 0.0  # absolute
    reward_rounding: float = 0.0  # relative, on top of that


class Outcomes(NamedTuple):
    """What can follow each pair, with its own reward in the user's units: what simulation draws from."""

    start: Ints  # [pairs + 1]
    successor: Codes  # [outcomes] END only where the episode ends
    probability: Floats  # [outcomes] positive
    reward: Floats  # [outcomes]
    ends: Flags  # [outcomes] also true on entering a terminal state


def state_count(dynamics: Dynamics) -> int:
    return len(dynamics.first_pair) - 1


def stop_row(dynamics: Dynamics) -> int:
    return len(dynamics.end) - 1


def pair_states(dynamics: Dynamics) -> Indices:
    """The state of each pair."""
    return np.repeat(np.arange(state_count(dynamics), dtype=np.uint32), np.diff(dynamics.first_pair))
