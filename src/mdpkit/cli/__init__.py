"""The command line.

Each module here whose name has no leading underscore is a command: the function of the same name. A
parameter whose type is a dataclass stands for that class's options. Commands import numeric libraries only
when they run, so that help is instant.
"""

import dataclasses
import functools
import gc
import inspect
import pkgutil
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Annotated, Any

import typer

from mdpkit import __version__
from mdpkit.cli._failures import explaining_failures

_FIRST = ("solve", "evaluate", "explain", "audit", "sweep", "simulate", "learn", "estimate", "compare")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, and exit."""
    if arguments is None:
        gc.set_threshold(100_000)  # imports make many objects and little garbage
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_mdpkit)
    names = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]
    for name in sorted(names, key=lambda name: (*_FIRST, name).index(name)):
        app.command()(_as_command(getattr(import_module(f"{__name__}.{name}"), name)))
    app(arguments, prog_name="mdpkit")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"mdpkit {__version__}")
        raise typer.Exit


def _mdpkit(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Solve Markov decision processes, with answers that say how far they can be trusted.

    Try: mdpkit solve blackjack
    """


def _as_command(function: Callable[..., None]) -> Callable[..., None]:
    """The function with its groups of options spread out, and its failures explained."""
    own = inspect.signature(function).parameters
    groups: dict[str, Any] = {
        name: p.annotation
        for name, p in own.items()
        if type(p.annotation) is type and dataclasses.is_dataclass(p.annotation)
    }
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}
    spread = [member for name in own for member in members.get(name, {name: own[name]}).values()]

    @functools.wraps(function)
    def command(**given: Any) -> None:
        with explaining_failures(options=set(given)):
            for name, group in groups.items():
                given[name] = group(**{member: given.pop(member) for member in members[name]})
            function(**given)

    command.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in spread])  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return command
