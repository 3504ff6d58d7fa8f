"""Step sizes: checking them, and the sequences that adaptive ones follow."""

from collections.abc import Iterator
from itertools import repeat
from typing import Literal

import numpy as np

from mdpkit._checks import positive
from mdpkit._jit import Floats
from mdpkit.errors import ArgumentError

StepSize = float | Literal["adaptive", "theory"]

_HALVINGS = 40
_DOUBLINGS = 400  # of an adaptive step; beyond that it could overflow


def check_step_size(step_size: StepSize, names: tuple[str, ...] = ("adaptive", "theory")) -> None:
    if not isinstance(step_size, str):
        positive(step_size, "step_size")
    elif step_size not in names:
        raise ArgumentError(
            f"step_size is {step_size!r}; it must be {', '.join(map(repr, names))}, or a positive number."
        )


def doubling(fixed: float | None, direction: Floats) -> Iterator[float]:
    """The fixed step for ever; or steps that begin by moving no entry more than 1, and double."""
    if fixed:
        yield from repeat(fixed)
    first = 1 / max(float(abs(direction).max()), 1e-100)
    for count in range(_DOUBLINGS):
        yield first * 2.0**count


def halvings(size: float) -> Iterator[float]:
    """The step sizes that one line search tries."""
    return (size / 2**count for count in range(_HALVINGS))


def secant_step(moved: Floats, flattened: Floats, last: float) -> float:
    """Barzilai and Borwein's step size, from a move and how much it flattened the slope followed."""
    bend = float(np.vdot(moved, flattened))
    return float(np.vdot(moved, moved)) / bend if bend > 0 else 2 * last
