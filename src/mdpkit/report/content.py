"""What there is to say about a result, apart from where it is shown."""

import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal, Protocol, get_args, get_origin

from mdpkit.errors import ArgumentError
from mdpkit.report.text import method_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Table:
    """A few rows of text. All text here is plain: whoever shows it escapes it."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Collection[str] = ()  # the columns to align right
    caption: str = ""


@dataclass(frozen=True)
class Picture:
    draw: Callable[["Figure"], object]  # sets the figure's size too; users' text goes through `style.literal`
    description: str  # for readers who cannot see it


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[str | Table | Picture]  # a string is a paragraph


@dataclass(frozen=True, kw_only=True)
class Summary:
    """The short answer. It must be cheap to make, whatever the size of the result."""

    title: str  # "Best policy"
    setting: str  # "3 states, 2 actions, discount 0.9"
    question: str  # "Least expected cost from the start"
    answer: str  # "1,234.5"
    meaning: str = ""  # what the answer means, for a reader who is no specialist
    facts: dict[str, str] = field(default_factory=dict)
    table: Table | None = None
    data: dict[str, Any] = field(default_factory=dict)  # what --json prints


class Presenter(Protocol):
    """The module that presents one class of result. `discount_sweeps.py` is for `DiscountSweep`."""

    def summarise(self, result: Any) -> Summary: ...

    def sections(self, result: Any, **options: Any) -> list[Section]:
        """The page, after the summary."""

    def draw(self, result: Any, figure: "Figure", **options: Any) -> None:
        """What `.plot(**options)` shows."""


def presenter(result: Any) -> Presenter:
    for kind in type(result).__mro__:
        name = f"mdpkit.report.{method_name(kind.__name__).replace('-', '_')}s"
        if kind.__module__.startswith("mdpkit.") and find_spec(name):
            return import_module(name)
    raise ArgumentError(f"A {type(result).__name__} is not a result that can be shown.")


def check_options(function: Callable[..., Any], options: dict[str, Any], purpose: str) -> None:
    """Refuse an option that a presenter's function does not take, or a value that its Literal lacks."""
    parameters = inspect.signature(function).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    for name, value in options.items():
        if name not in parameters and not takes_any:
            raise ArgumentError(f"This result's {purpose} has no option {name!r}.")
        annotation = parameters[name].annotation if name in parameters else None
        if get_origin(annotation) is Literal and value not in get_args(annotation):
            choices = " or ".join(map(repr, get_args(annotation)))
            raise ArgumentError(f"{name} is {value!r}; it must be {choices}.")
