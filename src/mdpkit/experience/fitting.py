"""The model that counts suggest."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from mdpkit import progress
from mdpkit._jit import Flags, Floats, Indices, Ints, offsets_of
from mdpkit.errors import ConvergenceError
from mdpkit.experience.counts import Counts
from mdpkit.model.description import Description
from mdpkit.model.dynamics import END
from mdpkit.model.labels import RangeLabels
from mdpkit.model.mdp import MDP
from mdpkit.model.objective import Objective

Answer = TypeVar("Answer")


class Fit(NamedTuple):
    """States are positions, an action is its place within its state, and rewards are to be maximised."""

    mdp: MDP
    pairs: Ints  # which of all the pairs each of the model's is


def exactly(verb: Callable[..., Answer], objective: Objective, *arguments: Any) -> Answer:
    """`solve` or `evaluate`, as closely as rounding allows, and without showing progress."""
    with progress.listening(lambda *_: None):
        try:
            return verb(*arguments, discount=objective.discount, horizon=objective.horizon)
        except ConvergenceError as error:
            if error.partial is None:
                raise
            return error.partial  # type: ignore[no-any-return]


def mean_rewards(counts: Counts) -> Floats:
    """Each pair's, or 0 if it was never tried."""
    used = slice(counts.size[0])
    share = counts.times[used] / counts.total[counts.pair[used]]
    return np.bincount(counts.pair[used], share * counts.reward[used], len(counts.total)).astype(np.float64)


def fit(counts: Counts, first_pair: Indices, kept: Flags, reward: Floats, leak: float = 0.0) -> Fit:
    """The model of the `kept` pairs, of which each state needs one. One never tried ends the episode.

    `leak` is a number of made-up endings for each pair.
    """
    entries = np.flatnonzero(kept[counts.pair[: counts.size[0]]])
    entries = entries[np.argsort(counts.pair[entries], kind="stable")]
    pairs, successor = np.flatnonzero(kept), counts.successor[entries].astype(np.int32)
    state = np.searchsorted(first_pair, pairs, "right") - 1
    action, total = pairs - first_pair[state], counts.total[pairs]
    description = Description(
        states=RangeLabels(counts.states),
        actions=RangeLabels(int(action.max()) + 1),
        pair_state=state.astype(np.int32),
        pair_action=action.astype(np.int32),
        offsets=offsets_of(np.bincount(counts.pair[entries], minlength=len(kept))[pairs]),
        successor=np.where(successor == counts.states, np.int32(END), successor),
        probability=counts.times[entries] / (counts.total[counts.pair[entries]] + leak),
        pair_reward=reward[pairs],
        end_probability=np.where(total > 0, leak / np.maximum(total + leak, 1), 1.0),
        options={},
    )
    return Fit(MDP(description), pairs)
