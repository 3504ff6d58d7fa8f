"""Checks of single arguments. Each returns the value in its plain type, or names it in an error."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import TypeGuard, TypeVar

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
    if _is_number(value):
        found = float(value)
        if math.isfinite(found) and least <= found <= most:
            return found
    limits = (f" from {least:g}" if least > -math.inf else "") + (f" to {most:g}" if most < math.inf else "")
    raise ArgumentError(f"{name} is {value!r}; it must be a finite number{limits}.")


def positive(value: object, name: str, most: float = math.inf) -> float:
    """The value as a finite float above 0."""
    if not _is_number(value) or not (0 < (found := float(value)) <= most and found < math.inf):
        wanted = "a positive number" if most == math.inf else f"above 0 and at most {most:g}"
        raise ArgumentError(f"{name} is {value!r}; it must be {wanted}.")
    return found


def fraction(value: object, name: str, example: float) -> float:
    """The value as a float strictly between 0 and 1."""
    if not _is_number(value) or not 0 < (found := float(value)) < 1:
        raise ArgumentError(f"{name} is {value!r}; it must lie between 0 and 1, as {example} does.")
    return found


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, float | Real) and not isinstance(value, bool)


def one_of(value: Choice, name: str, choices: Sequence[Choice] = (True, False)) -> Choice:  # type: ignore[assignment]
    """The value, if it is among the choices."""
    if value not in choices:
        raise ArgumentError(f"{name} is {value!r}; it must be {' or '.join(map(repr, choices))}.")
    return value
