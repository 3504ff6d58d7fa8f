"""What the ready-made problems share: checks of their parameters, and building from blocks of arrays."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mdpkit._checks import number
from mdpkit._jit import Flags, Floats
from mdpkit.errors import ArgumentError, LimitError
from mdpkit.model.description import Description, Sense
from mdpkit.model.exploration import WAY_OUT
from mdpkit.model.labels import Labels, RangeLabels, as_labels
from mdpkit.model.mdp import MDP
from mdpkit.model.sizing import BYTES_AN_OUTCOME, require_memory

MAX_OUTCOMES = 10**9
_BYTES_SHARED = 21  # an outcome's, at the peak of building


def build(
    states: Labels | int,
    actions: Iterable[Any],
    successor: NDArray[Any],
    probability: ArrayLike,
    reward: ArrayLike,
    *,
    allowed: Flags | None = None,
    terminal: Iterable[int] = (),
    start: int | Floats | None = 0,
    sense: Sense = "reward",
    component_names: Sequence[str] | None = None,
) -> MDP:
    """A model from arrays that broadcast to [states, actions, outcomes]. States are given by position.

    `reward` is by outcome if it has three dimensions, and otherwise broadcasts to [states, actions].
    """
    states = RangeLabels(states) if isinstance(states, int) else states
    actions = as_labels(actions, "action")
    terminal = list(terminal)
    shape = (len(states), len(actions))
    outcomes = np.broadcast_shapes(successor.shape, np.shape(probability))[-1]
    kept = np.broadcast_to(True if allowed is None else allowed, shape).copy()
    kept[terminal] = False
    pairs = np.flatnonzero(kept).astype(np.int32)

    def flat(values: ArrayLike, dtype: type[np.generic], *inner: int) -> NDArray[Any]:
        block = np.broadcast_to(np.asarray(values, dtype), (*shape, *inner))
        if len(pairs) < kept.size:
            return block.reshape(kept.size, -1).take(pairs, axis=0).ravel()
        whole = isinstance(values, np.ndarray) and values.shape == block.shape
        return np.asarray(values, dtype).ravel() if whole else block.flatten()

    by_outcome = np.ndim(reward) == 3
    pair_state, pair_action = np.divmod(pairs, np.int32(shape[1]))
    description = Description(
        states=RangeLabels(len(states)),
        actions=actions,
        pair_state=pair_state,
        pair_action=pair_action,
        offsets=np.arange(0, (len(pairs) + 1) * outcomes, outcomes),
        successor=flat(successor, np.int32, outcomes),
        probability=flat(probability, np.float64, outcomes),
        pair_reward=None if by_outcome else flat(reward, np.float64),
        outcome_reward=flat(reward, np.float64, outcomes) if by_outcome else None,
        options={"terminal": terminal, "sense": sense},
    )
    model = MDP(description)
    model = model.with_start(start) if isinstance(start, int) else model.with_start(start_distribution=start)
    # Named only now, so that finding the start and the terminal states never makes millions of labels.
    model.states = states
    if component_names:
        states.component_names = tuple(component_names)
    return model


def check_size(*factors: int, shared: bool = False) -> None:
    """Refuse a model with this many outcomes before any array is made. Rows that are `shared` take less."""
    outcomes = math.prod(factors)
    advice = f"Choose smaller ones, or write the model for from_function. {WAY_OUT}"
    if outcomes > MAX_OUTCOMES:
        raise LimitError(
            f"These parameters give more than {MAX_OUTCOMES:,} outcomes, the most that a ready-made problem "
            f"stores, in about {BYTES_AN_OUTCOME * MAX_OUTCOMES / 1e9:.0f} GB. {advice}"
        )
    needed = (_BYTES_SHARED if shared else BYTES_AN_OUTCOME) * outcomes
    require_memory(needed, f"These parameters give {outcomes:,} outcomes", advice)


def rates(values: object, name: str, count: int | None = None) -> Floats:
    """The parameter as a vector of numbers from 0."""
    if not isinstance(values, tuple | list | np.ndarray) or len(values) != (count or max(len(values), 1)):
        raise ArgumentError(f"{name} is {values!r}; it must be a sequence of {count or 'some'} numbers.")
    return np.array([number(value, f"An entry of {name}", 0) for value in values])


def poisson(mean: float, most: int) -> Floats:
    """The chances of 0 to `most` events, the last standing for that many or more."""
    from scipy.special import gammaln, pdtrc, xlogy

    counts = np.arange(most)
    tail = pdtrc(most - 1, mean) if most else 1.0
    return np.append(np.exp(xlogy(counts, mean) - mean - gammaln(counts + 1)), tail)
