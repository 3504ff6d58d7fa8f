"""Numbers the elements of Gymnasium's finite spaces."""

import copy
import math
import operator
from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from mdpkit.model.labels import ArrayLabels, GridLabels, Labels, RangeLabels


class Numbering(NamedTuple):
    """A label is an integer, or a tuple nested as the space is. A `Dict` gives its values in key order."""

    labels: Labels
    position: Callable[[Any], int]  # of an element; -1 if it lies outside
    element: Callable[[int], Any]


def size_of(space: Any) -> float:
    """The number of elements, or infinity unless they are made of integers."""
    if isinstance(space, spaces.Discrete):
        return int(space.n)
    parts = _parts(space)
    return math.inf if parts is None else math.prod(map(size_of, parts))


def example_of(space: Any) -> Any:
    """An element of any space, found without disturbing its own random numbers."""
    space = copy.deepcopy(space)
    space.seed(0)
    return space.sample()


def _parts(space: Any) -> list[Any] | None:
    if isinstance(space, spaces.Tuple):
        return list(space.spaces)
    if isinstance(space, spaces.Dict):
        return [space[key] for key in sorted(space.spaces)]
    if isinstance(space, spaces.MultiDiscrete):
        low, high = space.start, space.start + space.nvec - 1
    elif isinstance(space, spaces.MultiBinary):
        low, high = np.zeros(space.shape, int), np.ones(space.shape, int)
    elif isinstance(space, spaces.Box) and space.dtype.kind in "iub" and space.is_bounded():
        low, high = space.low, space.high
    else:
        return None
    ranges = list(zip(map(int, low.flat), map(int, high.flat), strict=True)) if 0 < low.size <= 64 else []
    if not ranges or any(top - bottom > 2**31 for bottom, top in ranges):
        return None
    return [spaces.Discrete(top - bottom + 1, start=bottom) for bottom, top in ranges]


def number_space(space: Any) -> Numbering:
    """The space must have a finite `size_of`."""
    if isinstance(space, spaces.Discrete):
        start, count = int(space.start), int(space.n)

        def position(element: Any) -> int:
            place = int(element) - start
            return place if 0 <= place < count else -1

        labels = ArrayLabels(np.arange(start, start + count)) if start else RangeLabels(count)
        return Numbering(labels, position, start.__add__)
    return _number_product(space, [number_space(part) for part in _parts(space) or ()])


def _number_product(space: Any, parts: list[Numbering]) -> Numbering:
    shape = tuple(len(part.labels) for part in parts)
    split: Callable[[Any], Any] = tuple
    join: Callable[[list[Any]], Any] = tuple
    if isinstance(space, spaces.Dict):
        split = lambda element: [element[key] for key in sorted(space.spaces)]  # noqa: E731
        join = lambda items: dict(zip(sorted(space.spaces), items, strict=True))  # noqa: E731
    elif not isinstance(space, spaces.Tuple):
        split = lambda element: np.ravel(element).tolist()  # noqa: E731
        join = lambda items: np.array(items, space.dtype).reshape(space.shape)  # noqa: E731

    def position(element: Any) -> int:
        total = 0
        for part, size, item in zip(parts, shape, split(element), strict=True):
            if (place := part.position(item)) < 0:
                return -1
            total = total * size + place
        return total

    def element(position: int) -> Any:
        places = map(operator.index, np.unravel_index(position, shape))
        return join([part.element(place) for part, place in zip(parts, places, strict=True)])

    flat = not isinstance(space, spaces.Dict) and all(type(part.labels[0]) is int for part in parts)
    if flat and not any(part.labels[0] for part in parts):
        labels: Labels = GridLabels(shape)
    elif flat:
        labels = ArrayLabels(GridLabels(shape).integers() + np.array([part.labels[0] for part in parts]))
    else:
        labels = Labels(list(product(*(part.labels for part in parts))))
    if isinstance(space, spaces.Dict):
        labels.component_names = tuple(map(str, sorted(space.spaces)))
    return Numbering(labels, position, element)
