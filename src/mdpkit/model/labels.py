"""The user's names for states and actions, and their positions."""

import difflib
import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice, product
from numbers import Integral
from typing import Any, SupportsIndex, overload

import numpy as np
from numpy.typing import NDArray

from mdpkit._jit import Codes
from mdpkit.errors import ArgumentError, ModelError

_SEARCHED_FOR_A_HINT = 20_000


def native(label: Any) -> Any:
    """The label with NumPy's scalars and vectors turned into Python's own."""
    if isinstance(label, np.generic):
        return label.item()
    if isinstance(label, np.ndarray):
        return tuple(map(native, label)) if label.ndim else label.item()
    if type(label) is tuple:
        return tuple(map(native, label))
    return label


def label_text(label: Any) -> str:
    """A label as files and options spell it."""
    return str(label)


class Labels(Sequence[Any]):
    """An ordered set of hashable labels. Subclasses make theirs only when asked for them."""

    def __init__(self, labels: Sequence[Hashable]) -> None:
        self._labels = labels

    def __len__(self) -> int:
        return len(self._labels)

    def _at(self, position: int) -> Any:
        return self._labels[position]

    @overload
    def __getitem__(self, position: SupportsIndex) -> Any: ...
    @overload
    def __getitem__(self, position: slice) -> list[Any]: ...
    def __getitem__(self, position: SupportsIndex | slice) -> Any:
        found = range(len(self))[position]
        return [self._at(k) for k in found] if isinstance(found, range) else self._at(found)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._labels)

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return dict(zip(self, range(len(self)), strict=True))

    @cached_property
    def _positions_by_text(self) -> dict[str, int]:
        return dict(zip(map(label_text, self), range(len(self)), strict=True))

    def find(self, label: Any) -> int:
        """The label's position, or -1."""
        try:
            return self._positions.get(label, -1)
        except TypeError:  # a list or an array stands for the tuple
            return self._positions.get(tuple(label), -1) if isinstance(label, list | np.ndarray) else -1

    def find_text(self, text: str) -> int:
        """The position of the label that is spelled this way, or -1."""
        return self._positions_by_text.get(text, -1)

    def locate(self, label: Any, kind: str, *, by_text: bool = False) -> int:
        """The label's position, or an error that suggests the nearest label."""
        position = self.find(label)
        if position < 0 and by_text:
            position = self.find_text(label_text(label))
        if position < 0:
            raise ArgumentError(f"There is no {kind} {native(label)!r}.{self.hint(label)}")
        return position

    def hint(self, label: Any, among: Iterable[int] | None = None) -> str:
        """A sentence that suggests the label nearest to a wrong one, or nothing."""
        labels = self if among is None else map(self._at, among)
        known = {label_text(other).casefold(): other for other in islice(labels, _SEARCHED_FOR_A_HINT)}
        nearest = difflib.get_close_matches(label_text(label).casefold(), known, n=1, cutoff=0.5)
        return f" Did you mean {known[nearest[0]]!r}?" if nearest else ""

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        return self.locate(value, "label")

    def __contains__(self, label: object) -> bool:
        return self.find(label) >= 0

    def integers(self) -> NDArray[np.int64] | None:
        """The labels as a vector if they are integers, or as rows if they are equal tuples of integers."""
        first = self[0] if len(self) else None
        width = len(first) if type(first) is tuple else None
        if width is None:
            whole = all(type(label) is int for label in self)
        else:
            whole = all(
                type(label) is tuple and len(label) == width and all(type(part) is int for part in label)
                for label in self
            )
        array = np.array(list(self)) if whole else None
        return array if array is not None and array.dtype == np.int64 else None

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sequence) or isinstance(other, str):
            return NotImplemented
        return self is other or (len(self) == len(other) and list(self) == list(other))

    def __repr__(self) -> str:
        shown = ", ".join(map(repr, self[:8]))
        return f"[{shown}]" if len(self) <= 8 else f"[{shown}, … {len(self):,} in all]"


class RangeLabels(Labels):
    """The integers from 0."""

    def __init__(self, count: int) -> None:
        super().__init__(range(count))

    def find(self, label: Any) -> int:
        if isinstance(label, int | np.integer | float) and 0 <= label < len(self) and label == int(label):
            return int(label)
        return -1

    def integers(self) -> NDArray[np.int64]:
        return np.arange(len(self))

    def __eq__(self, other: object) -> bool:
        return len(self) == len(other) if isinstance(other, RangeLabels) else super().__eq__(other)


class ArrayLabels(Labels):
    """Integers held as a vector, or tuples of integers held as the rows of a matrix."""

    def __init__(self, array: NDArray[np.int64]) -> None:
        self._array = array

    def __len__(self) -> int:
        return len(self._array)

    def _at(self, position: int) -> Any:
        return native(self._array[position])

    def __iter__(self) -> Iterator[Any]:
        if self._array.ndim == 1:
            return iter(self._array.tolist())
        return iter(list(zip(*self._array.T.tolist(), strict=True)))

    def integers(self) -> NDArray[np.int64]:
        return self._array


class GridLabels(Labels):
    """Every tuple of integers below `shape`, the last component changing fastest."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape

    def __len__(self) -> int:
        return math.prod(self.shape)

    def _at(self, position: int) -> Any:
        return tuple(map(int, np.unravel_index(position, self.shape)))

    def __iter__(self) -> Iterator[Any]:
        return product(*map(range, self.shape))

    def find(self, label: Any) -> int:
        if not isinstance(label, tuple | list | np.ndarray) or len(label) != len(self.shape):
            return -1
        position = 0
        for part, size in zip(label, self.shape, strict=True):
            if not isinstance(part, Integral) or not 0 <= int(part) < size:
                return -1
            position = position * size + int(part)
        return position

    def integers(self) -> NDArray[np.int64]:
        return np.indices(self.shape).reshape(len(self.shape), -1).T


def as_labels(labels: Iterable[Any], kind: str) -> Labels:
    """Labels in the order given, which must all differ."""
    if isinstance(labels, Labels):
        return labels
    if isinstance(labels, range) and labels == range(len(labels)):
        return RangeLabels(len(labels))
    listed = [native(label) for label in labels]
    distinct, codes = _number(listed)
    if len(distinct) < len(listed):
        repeated = listed[int(np.argmax(codes != np.arange(len(listed))))]
        raise ModelError(f"The {kind} {repeated!r} is listed twice. List each {kind} once.")
    return Labels(listed)


def encode(column: Iterable[Any]) -> tuple[Labels, Codes]:
    """A column's distinct labels, and each entry's position among them.

    Integers sort. Other labels keep the order of their first appearance.
    """
    if isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype.kind in "iu":
        return _encode_integers(column)
    entries = map(native, column) if isinstance(column, np.ndarray) else column
    distinct, codes = _number(list(entries))
    labels = Labels([native(label) for label in distinct])
    integers = labels.integers()
    if integers is None or integers.ndim > 1:
        return labels, codes
    labels, rank = _encode_integers(integers)
    return labels, rank[codes]


def _number(entries: list[Any]) -> tuple[list[Any], Codes]:
    try:
        positions = {label: position for position, label in enumerate(dict.fromkeys(entries))}
    except TypeError as error:
        raise ModelError(f"A label must be hashable ({error}). Use a tuple, a string or a number.") from None
    return list(positions), np.fromiter(map(positions.__getitem__, entries), np.int32, len(entries))


def _encode_integers(column: NDArray[Any]) -> tuple[Labels, Codes]:
    if len(column) and column.min() >= 0 and (top := int(column.max())) <= 4 * len(column):
        present = np.zeros(top + 1, np.bool_)  # small integers need no sort
        present[column] = True
        if present.all():
            return RangeLabels(top + 1), column.astype(np.int32)
        return ArrayLabels(np.flatnonzero(present)), (present.cumsum(dtype=np.int32) - np.int32(1))[column]
    distinct, codes = np.unique(column, return_inverse=True)
    return ArrayLabels(distinct.astype(np.int64)), codes.astype(np.int32)
