"""Labels and numbers as readers see them."""

import math
import re
from collections.abc import Iterable
from decimal import ROUND_CEILING, Context
from typing import Any

# Control characters, those that reorder text or break a line, and those that UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """The text, with whatever a terminal or a page would act on spelled out, as in \\x1b."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def label(value: Any, longest: int = 80) -> str:
    """A state or an action, on one short line."""
    text = printable(f"({', '.join(map(str, value))})" if isinstance(value, tuple) else str(value))
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"


def method_name(class_name: str) -> str:
    """A method as the command line spells it: QValueIteration is q-value-iteration."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", class_name).lower()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def numbers(values: Iterable[float], error: float = 0.0, digits: int = 6) -> list[str]:
    """A column of numbers that line up, without the digits that `error` makes meaningless."""
    values, error = [float(value) for value in values], error if error < math.inf else 0.0
    sizes = sorted(abs(value) for value in values if math.isfinite(value) and abs(value) > error)
    # A typical entry sets the decimals, so that one huge penalty does not round the others to nothing.
    decimals = digits - 1 - math.floor(math.log10(sizes[len(sizes) // 2])) if sizes else 0
    if error > 0:
        decimals = min(decimals, max(-math.floor(math.log10(error)), decimals - digits + 3))
    decimals = max(decimals, 0)
    while 0 < decimals <= 14 and all(f"{size:.{decimals}f}".endswith("0") for size in sizes):
        decimals -= 1

    def spell(value: float) -> str:
        if not math.isfinite(value):
            return {math.inf: "infinite", -math.inf: "-infinite"}.get(value, "unknown")
        lost = abs(value) > error and round(value, decimals) == 0
        if decimals > 14 or abs(value) >= 1e15 or lost:
            return f"{value + 0.0:.{digits if not lost else 2}g}"
        return f"{round(value, decimals) + 0.0:,.{decimals}f}"

    return [*map(spell, values)]


def number(value: float, error: float = 0.0, digits: int = 6) -> str:
    return numbers([value], error, digits)[0]


def bound(value: float) -> str:
    """An upper bound in two digits, rounded up so that it stays one."""
    if not math.isfinite(value):
        return "infinite"
    return f"{float(Context(prec=2, rounding=ROUND_CEILING).create_decimal(repr(float(value)))):.2g}"


def share(value: float) -> str:
    return "<0.1%" if 0 < value < 0.0005 else f"{value:.1%}"


def level(confidence: float) -> str:
    return f"{confidence * 100:g}%"


def method_of(result: Any) -> str:
    return method_name(type(result.method).__name__)
