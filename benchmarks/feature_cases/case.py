"""What a case is."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Case(NamedTuple):
    name: str  # holds the public names that it covers
    small: int
    large: int | None  # None if the input has one size
    unit: str
    given: Callable[[int], Any]  # makes an input of that size before each call, untimed
    call: Callable[[Any], Any]
    check: Callable[[Any, Any], bool]  # takes the answer and the input
    warms_up: bool = True  # false if each call is a new process


CASES: list[Case] = []


def case(name, sizes, given, call, check, **options):
    CASES.append(Case(name, *sizes, given, call, check, **options))


def states(large, small=100):
    return small, large, "state"


def steps(large, small=2000):
    return small, large, "step"


ONE_SIZE = 1, None, "call"
