"""The user's names for states and actions, and their positions."""

import math
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice, product
from typing import Any, SupportsIndex, overload

import numpy as np
from numpy.typing import NDArray

from mdpkit._jit import Codes
from mdpkit.errors import ArgumentError, ModelError
from mdpkit.files.distinct import number_rows, rank_integers
from mdpkit.files.storable import require, storable, stored_array
from mdpkit.model.label_values import integers_spelled, is_whole, natives
from mdpkit.model.label_values import native as native
from mdpkit.model.nearest import nearest

_SEARCHED_FOR_A_HINT = 20_000  # of labels that are not text
_SCANS_BEFORE_AN_INDEX = 50


def label_text(label: Any) -> str:
    """A label as files and options spell it."""
    return str(label)


@storable
class Labels(Sequence[Any]):
    """An ordered set of hashable labels. Subclasses make theirs only when asked for them."""

    component_names: tuple[str, ...] | None = None  # what the parts of tuple labels are called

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
        except TypeError:  # a list, an array or a dict stands for a tuple
            with suppress(TypeError):
                return self._positions.get(native(label), -1)
            return -1

    def find_text(self, text: str) -> int:
        """The position of the label that is spelled this way, or -1."""
        position = self._positions_by_text.get(text, -1)
        return self._positions_by_text.get(re.sub(", *", ", ", text), -1) if position < 0 else position

    def match(self, label: Any) -> int:
        """The position of the label, or else of the one that a table would spell alike; or -1."""
        position = self.find(label)
        return self.find_text(label_text(native(label))) if position < 0 else position

    def locate(self, label: Any, kind: str) -> int:
        """`match`, or an error that suggests the nearest label."""
        if (position := self.match(label)) < 0:
            raise ArgumentError(f"There is no {kind} {native(label)!r}.{self.hint(label)}")
        return position

    def hint(self, label: Any, among: Iterable[int] | None = None) -> str:
        """A sentence that suggests the label nearest to a wrong one, or nothing."""
        labels = self if among is None else map(self._at, among)
        searched = islice(labels, None if len(self) and isinstance(self[0], str) else _SEARCHED_FOR_A_HINT)
        known = {label_text(other).casefold(): other for other in searched}
        meant = nearest(label_text(label).casefold(), known)
        return "" if meant is None else f" Did you mean {known[meant]!r}?"

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        return self.locate(value, "label")

    def __contains__(self, label: object) -> bool:
        return self.find(label) >= 0

    def integers(self) -> NDArray[np.int64] | None:
        """The labels as a vector if they are integers, or as rows if they are equal tuples of integers."""
        return self._integers

    @cached_property
    def _integers(self) -> NDArray[np.int64] | None:
        first = self[0] if len(self) else 0
        if type(first) not in (int, tuple):
            return None
        width = len(first) if type(first) is tuple else None
        if width is not None and (set(map(type, self)) != {tuple} or set(map(len, self)) != {width}):
            return None

        def parts() -> Iterator[Any]:
            return iter(self) if width is None else chain.from_iterable(self)

        if width == 0 or not set(map(type, parts())) <= {int}:
            return None
        try:
            return np.fromiter(parts(), np.int64).reshape((-1,) if width is None else (-1, width))
        except OverflowError:
            return None

    def to_stored(self) -> dict[str, Any]:
        return {**self._stored_form(), "component_names": self.component_names}

    def _stored_form(self) -> dict[str, Any]:
        integers = self.integers()
        return {"items": list(self)} if integers is None else {"integers": integers}

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> "Labels":
        if "items" in fields:
            labels = Labels(fields["items"])
            require(len(set(labels)) == len(labels), "labels that all differ")
        elif "integers" in fields:
            shape = (None,) if np.ndim(fields["integers"]) == 1 else (None, None)
            labels = ArrayLabels(stored_array(fields, "integers", np.int64, shape))
        else:
            sizes = fields["grid"] if "grid" in fields else [fields["count"]]
            require([type(size) is int and size >= 0 for size in sizes], "whole sizes")
            labels = GridLabels(tuple(sizes)) if "grid" in fields else RangeLabels(*sizes)
        labels.component_names = fields["component_names"]
        return labels

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sequence) or isinstance(other, str):
            return NotImplemented
        if self is other or len(self) != len(other):
            return self is other
        if isinstance(self, _IntegerLabels) and isinstance(other, _IntegerLabels):
            return self._same_integers(other)
        return list(self) == list(other)

    def __repr__(self) -> str:
        shown = ", ".join(map(repr, self[:8]))
        return f"[{shown}]" if len(self) <= 8 else f"[{shown}, … {len(self):,} in all]"


class _IntegerLabels(Labels):
    """Labels that are found without listing them all."""

    def find_text(self, text: str) -> int:
        return self.find(integers_spelled(text))

    def _same_integers(self, other: "_IntegerLabels") -> bool:
        mine, theirs = self._stored_form(), other._stored_form()
        if "integers" not in mine and mine.keys() == theirs.keys():
            return mine == theirs
        return np.array_equal(self.integers(), other.integers())  # type: ignore[arg-type]


class RangeLabels(_IntegerLabels):
    """The integers from 0."""

    def __init__(self, count: int) -> None:
        super().__init__(range(count))

    def find(self, label: Any) -> int:
        label = label if type(label) is int else native(label)
        return int(label) if is_whole(label) and 0 <= label < len(self) else -1

    def integers(self) -> NDArray[np.int64]:
        return np.arange(len(self))

    def _stored_form(self) -> dict[str, Any]:
        return {"count": len(self)}


class ArrayLabels(_IntegerLabels):
    """Integers held as a vector, or tuples of integers held as the rows of a matrix."""

    def __init__(self, array: NDArray[np.int64]) -> None:
        self._array, self._scans = array, 0

    def __len__(self) -> int:
        return len(self._array)

    def _at(self, position: int) -> Any:
        return native(self._array[position])

    def __iter__(self) -> Iterator[Any]:
        columns: list[Any] = self._array.T.tolist()
        return iter(columns) if self._array.ndim == 1 else zip(*columns, strict=True)

    def find(self, label: Any) -> int:
        # Indexing millions of labels takes seconds, and most callers look up one or two.
        self._scans += 1
        if self._scans > _SCANS_BEFORE_AN_INDEX or len(self) < 1000:
            return super().find(label)
        label = native(label)
        is_tuple, columns = isinstance(label, tuple), self._array.reshape(len(self), -1).T
        parts = list(label) if is_tuple else [label]
        if is_tuple != (self._array.ndim == 2) or len(parts) != len(columns) or not all(map(is_whole, parts)):
            return -1
        matches = np.flatnonzero(columns[0] == int(parts[0]))
        for column, part in zip(columns[1:], parts[1:], strict=True):
            matches = matches[column[matches] == int(part)]
        return int(matches[0]) if len(matches) else -1

    def integers(self) -> NDArray[np.int64]:
        return self._array


class GridLabels(_IntegerLabels):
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
        label = native(label)
        if not isinstance(label, tuple) or len(label) != len(self.shape):
            return -1
        position = 0
        for part, size in zip(label, self.shape, strict=True):
            if not is_whole(part) or not 0 <= int(part) < size:
                return -1
            position = position * size + int(part)
        return position

    def integers(self) -> NDArray[np.int64]:
        return np.indices(self.shape).reshape(len(self.shape), -1).T

    def _stored_form(self) -> dict[str, Any]:
        return {"grid": list(map(int, self.shape))}


def stored_labels(fields: dict[str, Any]) -> tuple[Labels, Labels]:
    """The states and the actions among an archive's fields."""
    states, actions = fields["states"], fields["actions"]
    require(isinstance(states, Labels) and isinstance(actions, Labels), "labels for states and actions")
    require(0 < len(states) < 2**31 and len(actions) < 2**31, "from 1 to 2³¹ states")
    return states, actions


def as_labels(labels: Iterable[Any], kind: str) -> Labels:
    """Labels in the order given, which must all differ."""
    if isinstance(labels, Labels):
        return labels
    if isinstance(labels, range) and labels == range(len(labels)):
        return RangeLabels(len(labels))
    if isinstance(labels, set | frozenset):  # its order changes from run to run
        labels = encode(sorted(labels, key=repr))[0]
    listed = natives(list(labels))
    distinct, codes = _number(listed)
    if len(distinct) < len(listed):
        repeated = listed[int(np.argmax(codes != np.arange(len(listed))))]
        raise ModelError(f"The {kind} {repeated!r} is listed twice. List each {kind} once.")
    return Labels(listed)


def encode(column: Iterable[Any]) -> tuple[Labels, Codes]:
    """A column's distinct labels, and each entry's position among them.

    Integers sort. Other labels keep the order of their first appearance.
    """
    if isinstance(column, np.ndarray) and column.dtype.kind in "iu" and column.max(initial=0) < 2**63:
        return _encode_integers(column)
    entries = map(native, column) if isinstance(column, np.ndarray) else column
    distinct, codes = _number(list(entries))
    labels = Labels(natives(distinct))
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
    if column.ndim > 1:
        codes, first = number_rows(column)
        return ArrayLabels(column[first].astype(np.int64)), codes
    codes, distinct = rank_integers(column)
    from_zero = len(distinct) and distinct[0] == 0 and distinct[-1] == len(distinct) - 1
    return RangeLabels(len(distinct)) if from_zero else ArrayLabels(distinct), codes
