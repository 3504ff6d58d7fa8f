"""Models from NumPy arrays and SciPy sparse matrices."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import takewhile
from operator import le
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mdpkit._jit import Codes, Floats
from mdpkit.errors import ArgumentError, ModelError
from mdpkit.model.description import Description, Options, listed
from mdpkit.model.labels import Labels, RangeLabels, as_labels, encode
from mdpkit.model.validate import numbers


def describe_pairs(
    states: Iterable[Any],
    actions: Iterable[Any],
    rewards: Any,
    transitions: Any,
    *,
    end_probability: ArrayLike | None = None,
    state_labels: Iterable[Any] | None = None,
    **options: Unpack[Options],
) -> Description:
    """A model from one row per state-action pair, in any order.

    `transitions` is pairs × states, sparse or dense. `rewards` has one entry per pair, or the shape of
    `transitions` for rewards by outcome. `states` holds column numbers or labels. The columns follow
    `state_labels`; without it, integer labels sort and others come in order of first appearance.
    """
    matrix = _sparse(transitions, "transitions")
    pairs, columns = matrix.shape
    action_labels, pair_action = encode(_column(actions))
    labels, pair_state = _pair_states(_column(states), columns, state_labels, listed(options.get("terminal")))
    for name, column in ("states", pair_state), ("actions", pair_action):
        if len(column) != pairs:
            raise ModelError(f"transitions has {pairs:,} rows but {name} has {len(column):,} entries.")
    return _describe(
        labels, action_labels, pair_state, pair_action, matrix, rewards, end_probability, options
    )


def describe_arrays(
    transitions: Any,
    rewards: Any,
    *,
    axes: Literal["san", "asn"] | None = None,
    end_probability: ArrayLike | None = None,
    state_labels: Iterable[Any] | None = None,
    action_labels: Iterable[Any] | None = None,
    **options: Unpack[Options],
) -> Description:
    """A model from a three-dimensional array, or a list of sparse matrices.

    `axes` gives their order: "san" is state, action, next state; "asn" is action, state, next state.
    `rewards` is by state, states × actions (under either order), or shaped like `transitions`.
    `end_probability` is states × actions.
    """
    if axes not in ("san", "asn"):
        raise ArgumentError(
            f"axes is {axes!r}. Give axes='san' for transitions[state, action, next_state] "
            "or axes='asn' for transitions[action, state, next_state]."
        )
    matrix, shape = _stack(transitions, "transitions")
    states, actions = shape[:2] if axes == "san" else shape[1::-1]
    if states != shape[2]:
        raise ModelError(
            f"transitions has shape {shape}, which axes={axes!r} reads as {states} states "
            f"but {shape[2]} next states. Check the order of the axes."
        )
    outer, inner = np.divmod(np.arange(states * actions, dtype=np.int32), np.int32(shape[1]))
    pair_state, pair_action = (outer, inner) if axes == "san" else (inner, outer)

    def by_pair(values: Any, name: str, other_forms: str = "") -> Floats:
        array = numbers(values.toarray() if _is_sparse(values) else values, name)
        if array.shape not in ((), (states,), (states, actions)):
            raise ModelError(
                f"{name} has shape {array.shape}. It must be ({states},) by state{other_forms} "
                f"or ({states}, {actions}) by state and action."
            )
        table = np.broadcast_to(array[:, None] if array.ndim == 1 else array, (states, actions))
        return table[pair_state, pair_action]

    if _dimensions(rewards) == 3:
        rewards, reward_shape = _stack(rewards, "rewards", sparse=False)
        if reward_shape != shape:
            raise ModelError(f"rewards has shape {reward_shape} but transitions has {shape}.")
    else:
        rewards = by_pair(rewards, "rewards", f", {shape} by outcome")
    ending = None if end_probability is None else by_pair(end_probability, "end_probability")
    labels = _sized(state_labels, states, "state"), _sized(action_labels, actions, "action")
    return _describe(*labels, pair_state, pair_action, matrix, rewards, ending, options)


def _describe(
    states: Labels,
    actions: Labels,
    pair_state: Codes,
    pair_action: Codes,
    matrix: Any,
    rewards: Any,
    end_probability: ArrayLike | None,
    options: Options,
) -> Description:
    pairs = matrix.shape[0]
    rewards = _sparse(rewards, "rewards") if _is_sparse(rewards) else numbers(rewards, "rewards")
    if rewards.shape not in ((pairs,), matrix.shape):
        raise ModelError(
            f"rewards has shape {rewards.shape}. It must be ({pairs},) by pair or {matrix.shape} by outcome."
        )
    by_outcome = rewards.ndim == 2
    ending = None if end_probability is None else numbers(end_probability, "end_probability")
    if ending is not None:
        if by_outcome:
            raise ArgumentError(
                "With end_probability, give rewards by pair: ending has no column to pay from."
            )
        if ending.shape not in ((), (pairs,)):
            raise ModelError(f"end_probability has shape {ending.shape}, but there are {pairs:,} pairs.")
        ending = np.broadcast_to(ending, pairs)
    successor, probability = matrix.indices[: matrix.nnz], matrix.data[: matrix.nnz]
    if by_outcome:
        successor, probability = successor.copy(), probability.copy()
        rewards = rewards[np.repeat(np.arange(pairs), np.diff(matrix.indptr)), successor]
    return Description(
        states=states,
        actions=actions,
        pair_state=pair_state,
        pair_action=pair_action,
        offsets=matrix.indptr,
        successor=successor,
        probability=probability,
        pair_reward=None if by_outcome else rewards,
        outcome_reward=numbers(rewards, "rewards") if by_outcome else None,
        end_probability=ending,
        options=options,
    )


def _is_sparse(matrix: Any) -> bool:
    return hasattr(matrix, "tocsr")


def _is_list_of_sparse(array: Any) -> bool:
    holds_objects = isinstance(array, Sequence) or getattr(array, "dtype", None) == np.object_
    return holds_objects and any(map(_is_sparse, array))


def _dimensions(array: Any) -> int:
    if _is_list_of_sparse(array):
        return 3
    return int(array.ndim if _is_sparse(array) else numbers(array, "rewards").ndim)


def _sparse(matrix: Any, name: str) -> Any:
    from scipy.sparse import csr_array

    matrix = matrix if _is_sparse(matrix) else numbers(matrix, name)
    if matrix.ndim != 2:
        raise ModelError(
            f"{name} has shape {matrix.shape}. It must have a row per pair and a column per state."
        )
    if _is_sparse(matrix):
        return csr_array(matrix)
    # Several times faster than SciPy's own conversion, which goes through coordinates.
    present = matrix != 0
    columns = np.broadcast_to(np.arange(matrix.shape[1], dtype=np.int32), matrix.shape)
    offsets = np.append(0, np.count_nonzero(present, axis=1).cumsum())
    offsets = offsets.astype(np.int32 if offsets[-1] < 2**31 else np.int64)
    if offsets[-1] == matrix.size:
        return csr_array((matrix.ravel(), columns.ravel().copy(), offsets), matrix.shape)
    return csr_array((matrix[present], columns[present], offsets), matrix.shape)


def _stack(array: Any, name: str, *, sparse: bool = True) -> tuple[Any, tuple[int, ...]]:
    """Three dimensions as a matrix whose rows run over the first two, and the shape they had."""
    from scipy.sparse import vstack

    if _is_list_of_sparse(array):
        blocks = [_sparse(block, name) for block in array]
        if len({block.shape for block in blocks}) > 1:
            raise ModelError(f"The matrices of {name} differ in shape: {[block.shape for block in blocks]}.")
        return vstack(blocks, format="csr"), (len(blocks), *blocks[0].shape)
    array = array if _is_sparse(array) else numbers(array, name)
    if array.ndim != 3:
        raise ModelError(
            f"{name} has shape {array.shape}. It needs three dimensions; for two, use from_pairs."
        )
    matrix = array.reshape((array.shape[0] * array.shape[1], array.shape[2]))
    return _sparse(matrix, name) if sparse else matrix, array.shape


def _column(values: Iterable[Any]) -> NDArray[Any] | list[Any]:
    return np.asarray(values) if hasattr(values, "__array__") else list(values)


def _sized(labels: Iterable[Any] | None, count: int, kind: str) -> Labels:
    sized = RangeLabels(count) if labels is None else as_labels(labels, kind)
    if len(sized) != count:
        raise ModelError(f"{kind}_labels has {len(sized):,} entries, but transitions has {count:,} {kind}s.")
    return sized


def _pair_states(
    column: NDArray[Any] | list[Any], count: int, state_labels: Iterable[Any] | None, terminal: list[Any]
) -> tuple[Labels, Codes]:
    found, codes = encode(column)
    labels = _sized(state_labels, count, "state")
    if found == labels:
        return labels, codes
    if (places := _all_among(found, labels)) is not None:
        return labels, places[codes]
    if state_labels is None:
        labels, places = (
            encode([*found, *terminal]) if terminal else (found, np.arange(len(found), dtype=np.int32))
        )
        if len(labels) != count:
            raise ModelError(
                f"transitions has {count:,} columns, but states and terminal name {len(labels):,} states: "
                f"{labels}. Give state_labels, one for each column."
            )
        return labels, places[codes]
    if (places := _all_among(found, RangeLabels(count))) is None:
        places = np.array([labels.locate(label, "state") for label in found], np.int32)
    return labels, places[codes]


def _all_among(found: Labels, labels: Labels) -> Codes | None:
    """Each one's position, or None as soon as one has none."""
    places = np.fromiter(takewhile(partial(le, 0), map(labels.find, found)), np.int32)
    return places if len(places) == len(found) else None
