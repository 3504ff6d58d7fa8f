"""Options of the form NAME=VALUE, and methods by name."""

import ast
import difflib
import inspect
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import typer

from mdpkit._lazy import exports, load_export
from mdpkit.errors import ArgumentError
from mdpkit.report.text import method_name

Result = TypeVar("Result")


def split_pairs(entries: Iterable[str] | None, flag: str) -> list[tuple[str, str]]:
    """Each NAME=VALUE as its name, spelled as in Python, and its text."""
    pairs = []
    for entry in entries or ():
        name, equals, text = entry.partition("=")
        if not (equals and name.strip()):
            raise ArgumentError(f"{flag} is {entry!r}. Write it as NAME=VALUE.")
        pairs.append((name.strip().replace("-", "_"), text.strip()))
    return pairs


def parse_value(text: str) -> Any:
    """A number, truth value, tuple or mapping where the text spells one, or else the text."""
    with suppress(ValueError, SyntaxError, TypeError):
        return ast.literal_eval(text.capitalize() if text.lower() in ("true", "false", "none") else text)
    return text


def option(help: str, metavar: str | None = None, panel: str | None = None, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=panel, **more)


def count_option(help: str, panel: str | None = None, metavar: str = "COUNT") -> Any:
    """An option for a whole number, which may be written like 1e6."""

    def parse(text: Any) -> int:
        value = parse_value(str(text))
        if type(value) is not int and not (type(value) is float and value.is_integer()):
            raise typer.BadParameter(f"{text!r} is no whole number. Write it like 2500 or 1e6.")
        return int(value)

    return option(help, metavar, panel, parser=parse)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(name.lower(), list(known), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def call_with(function: Callable[..., Result], title: str, entries: list[str] | None, flag: str) -> Result:
    """Call the function with keywords from the option's entries, or say which it takes."""
    parameters = inspect.signature(function).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    keywords = {}
    for name, text in split_pairs(entries, flag):
        if name not in parameters and not takes_any:
            listing = f"It takes {', '.join(parameters)}." if parameters else "It takes none."
            raise ArgumentError(f"{title} has no {flag} {name!r}.{did_you_mean(name, parameters)} {listing}")
        wants_text = name in parameters and isinstance(parameters[name].default, str)
        keywords[name] = text if wants_text else parse_value(text)
    try:
        inspect.signature(function).bind(**keywords)
    except TypeError as error:
        raise ArgumentError(f"{title} cannot be called: {error}. Give it as {flag} NAME=VALUE.") from None
    return function(**keywords)


def method_classes(*packages: str) -> dict[str, str]:
    """The public classes of these packages, by their names on the command line. Nothing is imported."""
    return {
        method_name(name): name
        for name, module in exports("mdpkit").items()
        if module.startswith(packages) and not module.endswith(".result") and name[0].isupper()
    }


@dataclass(frozen=True)
class MethodOptions:
    method: Annotated[str | None, option("A method in place of the default.", "NAME", "Method")] = None
    setting: Annotated[
        list[str] | None, option("A setting of the method. Repeatable.", "NAME=VALUE", "Method")
    ] = None

    def choose(self, classes: dict[str, str]) -> Any:
        """The method asked for among `method_classes(…)`, or None for the default."""
        if self.method is None:
            if self.setting:
                raise ArgumentError(f"--setting needs --method, one of {', '.join(classes)}.")
            return None
        for name, class_name in classes.items():
            if re.sub(r"[-_ ]", "", self.method.lower()) == class_name.lower():
                method: Any = load_export("mdpkit", class_name)
                return call_with(method, name, self.setting, "--setting")
        raise ArgumentError(
            f"There is no method {self.method!r}.{did_you_mean(self.method, classes)} "
            f"The methods are {', '.join(classes)}."
        )
