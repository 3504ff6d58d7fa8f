"""Turns observations into rows of numbers, and rows into what a network reads.

Functions that take `xp` run on NumPy or on jax.numpy, so that both drivers share them.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from mdpkit.errors import ArgumentError, LimitError, ModelError
from mdpkit.files.storable import storable

MOST_CATEGORIES = 100_000
_MOST_DEVIATIONS = 10.0

Kind = Literal["numbers", "features", "category", "picture"]


@storable
@dataclass(frozen=True)
class Part:
    """One array in an observation."""

    kind: Kind
    path: tuple[Any, ...]  # the keys and positions that lead to it
    shape: tuple[int, ...]
    first: tuple[int, ...] = ()  # each entry's lowest category
    counts: tuple[int, ...] = ()  # and its number of categories
    scale: float = 1.0  # a picture's largest value
    whole: bool = False  # its values fit in a byte

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)


def parts_of(space: Any, path: tuple[Any, ...] = ()) -> Iterator[Part]:
    if isinstance(space, spaces.Dict):
        for key in sorted(space.spaces):
            yield from parts_of(space[key], (*path, key))
    elif isinstance(space, spaces.Tuple):
        for place, inner in enumerate(space.spaces):
            yield from parts_of(inner, (*path, place))
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        if counts.sum() > MOST_CATEGORIES:
            raise LimitError(
                f"The observations have {counts.sum():,} categories, and a network reads at most "
                f"{MOST_CATEGORIES:,}. Describe each state by numbers, with features=."
            )
        first = tuple(np.ravel(space.start).tolist())
        yield Part("category", path, space.shape or (), first, tuple(counts.tolist()))
    elif isinstance(space, spaces.Box | spaces.MultiBinary):
        shape = tuple(map(int, space.shape))
        bounds = (space.low, space.high) if isinstance(space, spaces.Box) else 1
        if _is_picture(shape):
            largest = float(np.abs(np.asarray(bounds, np.float64)).max())
            whole = space.dtype in (np.uint8, np.bool_) or isinstance(space, spaces.MultiBinary)
            yield Part("picture", path, shape, scale=largest if 0 < largest < 1e6 else 1.0, whole=whole)
        else:
            yield Part("numbers", path, shape)
    else:
        raise ArgumentError(
            f"A network cannot read observations in {str(space)[:80]}. Turn them into numbers with "
            "features=, or with a wrapper."
        )


def _is_picture(shape: tuple[int, ...]) -> bool:
    """A short stack of vectors, such as four frames of four numbers, is none."""
    return (len(shape) == 2 and min(shape) >= 5) or (len(shape) == 3 and sorted(shape)[1] >= 3)


@storable
@dataclass(frozen=True)
class Inputs:
    """A row holds the parts that are numbers, then the categories, then the pictures."""

    parts: tuple[Part, ...]  # in the order of the observation
    per_action: bool = False  # the one part is actions × features

    @cached_property
    def _ordered(self) -> list[tuple[Part, slice]]:
        ordered = sorted(self.parts, key=lambda part: (part.kind != "numbers") + (part.kind == "picture"))
        stops = np.cumsum([part.size for part in ordered]).tolist()
        return [(part, slice(stop - part.size, stop)) for part, stop in zip(ordered, stops, strict=True)]

    def _count(self, *kinds: Kind) -> int:
        return sum(part.size for part in self.parts if part.kind in kinds)

    @cached_property
    def width(self) -> int:
        return sum(part.size for part in self.parts)

    @cached_property
    def numbers(self) -> int:
        """The columns that are standardised."""
        return self._count("numbers")

    @cached_property
    def checked(self) -> int:
        """The columns that `check` reads."""
        return self._count("numbers", "category")

    @cached_property
    def dtype(self) -> Any:
        return np.uint8 if all(part.whole for part in self.parts) else np.float32

    def encode(self, xp: Any, observations: Any, count: int) -> Any:
        """[count, width], from a batch as a vector environment gives it, or from one observation."""
        columns = []
        for part, _ in self._ordered:
            leaf = observations
            for key in part.path:
                leaf = leaf[key]
            if part.kind == "category":  # counted from 0 first, as single precision would lose a large start
                leaf = xp.asarray(leaf).reshape(count, part.size) - np.array(part.first)
            columns.append(xp.asarray(leaf, self.dtype).reshape(count, part.size))
        return columns[0] if len(columns) == 1 else xp.concatenate(columns, axis=1)

    def check(self, rows: Any, whose: str = "The environment gave") -> None:
        if not np.isfinite(rows).all():
            raise ModelError(
                f"{whose} an observation that holds {rows[~np.isfinite(rows)][0]}. "
                "All its numbers must be finite in single precision."
            )
        for part, columns in self._ordered:
            if part.kind == "category":
                codes = rows[:, columns]
                for row, entry in np.argwhere((codes < 0) | (codes >= part.counts))[:1]:
                    first = part.first[entry]
                    raise ModelError(
                        f"{whose} an observation that holds {first + int(codes[row, entry])}, where its "
                        f"space allows {first} to {first + part.counts[entry] - 1}."
                    )

    def expand(self, xp: Any, rows: Any, scales: Any) -> list[Any]:
        """A batch of floats for each part, in its own shape. Categories become one-hot vectors."""
        found = {}
        for part, columns in self._ordered:
            block = rows[:, columns]
            if part.kind == "category":
                entry = np.repeat(np.arange(part.size), part.counts)
                codes = np.concatenate([np.arange(count, dtype=np.float32) for count in part.counts])
                block = ((block if part.size == 1 else block[:, entry]) == codes).astype(np.float32)
            elif part.kind == "numbers":
                block = (block - scales[0, columns]) * scales[1, columns]
                block = xp.minimum(xp.maximum(block, -_MOST_DEVIATIONS), _MOST_DEVIATIONS)
            elif part.kind == "picture":
                block = block.astype(np.float32) / part.scale
            if part.kind != "category" and len(part.shape) > 1:
                block = block.reshape(-1, *part.shape[self.per_action :])
            found[part.path] = block
        return [found[part.path] for part in self.parts]

    def examples(self) -> list[Any]:
        """What `expand` makes of one observation of zeros."""
        batch = self.expand(np, np.zeros((1, self.width), self.dtype), np.zeros((2, self.numbers), "f"))
        return [block[0] for block in batch]
