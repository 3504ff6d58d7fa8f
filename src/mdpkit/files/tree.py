"""Turns a tree of values into JSON and a list of arrays, and back. docs/files.md describes the form."""

import math
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdpkit.errors import FileError
from mdpkit.files.label_classes import LabelClass, describe_class
from mdpkit.files.storable import find_class, load_class, put_together, take_apart

ARRAY_KINDS = "biufU"
_AS_THEY_ARE = {str, int, bool, type(None)}
_COLLECTIONS = {"tuple": tuple, "frozenset": frozenset}
_SCALARS: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    float: (repr, float),  # JSON has no infinity
    complex: (repr, complex),
    bytes: (bytes.hex, bytes.fromhex),
    Fraction: (lambda number: number.as_integer_ratio(), lambda parts: Fraction(*map(int, parts))),
    Decimal: (str, Decimal),
    date: (date.isoformat, date.fromisoformat),
    time: (time.isoformat, time.fromisoformat),
    datetime: (datetime.isoformat, datetime.fromisoformat),
    timedelta: (lambda span: (span.days, span.seconds, span.microseconds), lambda parts: timedelta(*parts)),
}
_READ_SCALAR = {kind.__name__: read for kind, (_, read) in _SCALARS.items()}


def _kinds(values: Iterable[Any]) -> set[type]:
    return set(map(type, values))


class Packer:
    """Collects arrays and objects, each once however often it is met."""

    def __init__(self) -> None:
        self.arrays: list[NDArray[Any]] = []
        self.objects: list[dict[str, Any]] = []
        self._met: dict[int, tuple[Any, dict[str, int]]] = {}  # holds the value, so that its id stays its own
        self._label_classes: dict[type, LabelClass | None] = {}

    def pack(self, value: Any) -> Any:
        kind = type(value)
        if kind in _AS_THEY_ARE or (kind is float and math.isfinite(value)):
            return value
        if kind is list and _kinds(value) == {tuple} and _kinds(chain.from_iterable(value)) <= _AS_THEY_ARE:
            return [{"tuple": parts} for parts in value]  # labels, of which there may be millions
        if kind is list or kind in (tuple, frozenset):
            items = list(value) if _kinds(value) <= _AS_THEY_ARE else list(map(self.pack, value))
            return items if kind is list else {kind.__name__: items}
        if kind in _SCALARS:
            return {kind.__name__: _SCALARS[kind][0](value)}
        if isinstance(value, np.generic) and value.dtype.kind in ARRAY_KINDS:
            return self.pack(value.item())
        if isinstance(value, Mapping) and not hasattr(value, "to_stored"):
            return {"dict": [[self.pack(key), self.pack(item)] for key, item in value.items()]}
        if kind not in self._label_classes:
            ours = kind.__module__.startswith("mdpkit.") or find_class(kind.__name__) is kind
            self._label_classes[kind] = None if ours else describe_class(kind)
        if label_class := self._label_classes[kind]:
            return {"label": self.pack([label_class, *label_class.take_apart(value)])}
        if id(value) not in self._met:
            self._met[id(value)] = value, self._add(value)
        return self._met[id(value)][1]

    def _add(self, value: Any) -> dict[str, int]:
        if isinstance(value, np.ndarray) and value.dtype.kind in ARRAY_KINDS:
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        name, fields = take_apart(value)
        self.objects.append({"class": name, "fields": {key: self.pack(item) for key, item in fields.items()}})
        return {"object": len(self.objects) - 1}


class UnknownClassError(FileError):
    """The message is the name of the class."""


class Unpacker:
    def __init__(self, objects: list[dict[str, Any]], read_array: Callable[[int], NDArray[Any]]) -> None:
        self._objects, self._read_array = objects, read_array
        self._made: dict[tuple[str, int], Any] = {}

    def unpack(self, node: Any) -> Any:
        if type(node) is list:
            return list(map(self.unpack, node)) if {list, dict} & _kinds(node) else node
        if type(node) is not dict:
            return node
        [(tag, content)] = node.items()
        if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](self.unpack(content))
        if tag == "dict":
            return dict(self.unpack(content))
        if tag == "label":
            label_class, *parts = self.unpack(content)
            return LabelClass.put_together(label_class, parts)
        if tag not in ("array", "object"):
            return _READ_SCALAR[tag](content)
        if (tag, content) not in self._made:
            self._made[tag, content] = self._read_array(content) if tag == "array" else self._make(content)
        return self._made[tag, content]

    def _make(self, number: int) -> Any:
        stored = self._objects[number]
        cls = load_class(stored["class"])
        if cls is None:
            raise UnknownClassError(stored["class"])
        return put_together(cls, {key: self.unpack(node) for key, node in stored["fields"].items()})
