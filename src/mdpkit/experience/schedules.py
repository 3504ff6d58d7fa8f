"""Rates that fall with experience."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from mdpkit._checks import number, whole_number
from mdpkit._jit import jitable
from mdpkit.errors import ArgumentError


@dataclass(frozen=True, kw_only=True)
class Decay:
    """On the n-th visit, start · (1 + (n − 1) / delay)^−power, but at least `floor`.

    A table counts the visits of each state or pair apart, and a linear method counts steps. The
    defaults give 1/n.
    """

    start: float = 1.0
    power: float = 1.0
    delay: float = 1.0
    floor: float = 0.0

    def __post_init__(self) -> None:
        number(self.floor, "floor", 0, number(self.start, "start", 0))
        number(self.power, "power", 0)
        number(self.delay, "delay", 1e-9)

    def at(self, visit: int) -> float:
        """The rate on this visit, from 1."""
        return rate_at(as_rate(self, self), whole_number(visit, "visit"))

    @property
    def converges(self) -> bool:
        """Robbins and Monro's conditions: the rates sum to infinity, and their squares do not."""
        return self.start > 0 and self.floor == 0 and 0.5 < self.power <= 1


Schedule = float | Decay


class Rate(NamedTuple):
    start: float
    power: float
    haste: float  # 1 / delay
    floor: float
    settled: float  # the visit from which the floor holds


def check_schedule(settings: object, name: str, most: float = 1.0, *, zero: bool = False) -> None:
    """Check a method's field. A mapping, which the command line can spell, becomes a `Decay`."""
    given = getattr(settings, name)
    if isinstance(given, dict):
        if unknown := given.keys() - vars(Decay()).keys():
            raise ArgumentError(f"{name} has no part {unknown.pop()!r}, only start, power, delay and floor.")
        object.__setattr__(settings, name, given := Decay(**given))
    if given is not None and not number(getattr(given, "start", given), name, 0, most) and not zero:
        raise ArgumentError(f"{name} is {given!r}, so nothing would be learned. It must be above 0.")


def as_rate(schedule: Schedule | None, default: Decay) -> Rate:
    if schedule is None:
        schedule = default
    if not isinstance(schedule, Decay):
        schedule = Decay(start=schedule, power=0)
    start, power, floor = float(schedule.start), float(schedule.power), float(schedule.floor)
    if not power:
        return Rate(start, 0.0, 0.0, start, 0.0)
    age = math.exp(min(math.log(start / floor) / power, 700)) if floor else math.inf
    return Rate(start, power, 1 / schedule.delay, floor, 1 + (age - 1) * schedule.delay)


@jitable()
def rate_at(rate: Rate, visit: float) -> float:
    if visit >= rate.settled:
        return rate.floor
    slowing = age = 1 + (visit - 1) * rate.haste
    # A general power would cost a third of a whole step, so the defaults are ones that roots give.
    if rate.power == 0.5:
        slowing = math.sqrt(age)
    elif rate.power == 0.75:
        slowing = math.sqrt(age * math.sqrt(age))
    elif rate.power != 1:
        slowing = age**rate.power
    return max(rate.start / slowing, rate.floor)
