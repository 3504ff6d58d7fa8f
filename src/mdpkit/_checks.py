"""Checks of single arguments. Each returns the value in its plain type, or names it in an error."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import TypeVar

from mdpkit.errors import ArgumentError

Choice = TypeVar("Choice")


def whole_number(value: object, name: str, least: int = 1) -> int:
    """The value as an integer, also if it was written like 1e6."""
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if whole and not isinstance(value, bool) and (number := int(value)) >= least:  # type: ignore[call-overload]
        return int(number)
    raise ArgumentError(f"{name} is {value!r}; it must be a whole number from {least}.")


def number(value: object, name: str, least: float = -math.inf, most: float = math.inf) -> float:
    """The value as a finite float within its range."""
    if isinstance(value, Real) and not isinstance(value, bool):
        found = float(value)
        if math.isfinite(found) and least <= found <= most:
            return found
    limits = (f" from {least:g}" if least > -math.inf else "") + (f" to {most:g}" if most < math.inf else "")
    raise ArgumentError(f"{name} is {value!r}; it must be a finite number{limits}.")


def one_of(value: Choice, name: str, choices: Sequence[Choice] = (True, False)) -> Choice:  # type: ignore[assignment]
    """The value, if it is among the choices."""
    if value not in choices:
        raise ArgumentError(f"{name} is {value!r}; it must be {' or '.join(map(repr, choices))}.")
    return value
