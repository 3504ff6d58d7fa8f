"""Turns whatever stops a command into one message and an exit status."""

import _thread
import ast
import re
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer

from mdpkit.cli._terminal import note
from mdpkit.errors import Error
from mdpkit.report.text import method_name

USER_MODULE = "mdpkit_user_"  # how the module names of users' Python files begin

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# Quoted text comes first, so that a label which looks like a keyword stays as it is.
_KEYWORD = re.compile(
    rf"(?<!\w)(?:{_QUOTED})|columns=(?P<columns>\{{(?:{_QUOTED}): (?:{_QUOTED})\}})"
    r"|(?:mk\.|^)(?P<method>[A-Z]\w+)\([^()]*\)"
    rf"|(?<![\w-])(?P<name>[a-z_]+(?==)|(?:max_iterations|max_steps|warm_start|final_values|tol)\b)(?:=(?P<value>{_QUOTED}|True|(?=\w))?)?"
)
_PHRASES = {
    "terminal": ("declare it terminal.", "declare it terminal with --terminal STATE."),
    "normalise": ("ask to normalise.", "add --normalise."),
    "resume": ("use mk.load(path).resume(env, steps=…).", "use --resume."),
    "start": (" Give the model start= or start_distribution=.", " Add --start STATE."),
    "iterations": (
        " The error's `partial` holds the result.",
        " --iterations COUNT shows an unfinished answer.",
    ),
    "tol": (" The error's `partial` holds the result.", ""),
}


@contextmanager
def explaining_failures(options: set[str]) -> Iterator[None]:
    """Only a fault of mdpkit's own still ends in a traceback."""
    swallowed = threading.Event()
    usual_hook = sys.unraisablehook

    def interrupt_again(unraisable: Any) -> None:
        # Ctrl-C inside one of the compiler's callbacks cannot be raised there.
        if unraisable.exc_type is KeyboardInterrupt:
            swallowed.set()
            timer = threading.Timer(0.02, _thread.interrupt_main)
            timer.daemon = True
            timer.start()
        else:
            usual_hook(unraisable)

    sys.unraisablehook = interrupt_again
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        if isinstance(error, KeyboardInterrupt) or swallowed.is_set():
            note("Interrupted.")
            _end_other_ranks()
            raise typer.Exit(130) from None
        message = _explain(error, options)
        if message is None:
            raise
        note(message, heading="Error:")
        _end_other_ranks()
        raise typer.Exit(1) from None
    finally:
        sys.unraisablehook = usual_hook


def _end_other_ranks() -> None:
    from mdpkit._ranks import note_failure

    note_failure()


def _explain(error: BaseException, options: set[str]) -> str | None:
    if isinstance(error, MemoryError):
        return "There is not enough memory for this job. Try a smaller model."
    places = [
        f"{frame.f_code.co_filename}, line {line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").startswith(USER_MODULE)
    ]
    if places:  # the user is writing Python, so keywords stay keywords
        return f"{places[-1]}: {'' if isinstance(error, Error) else type(error).__name__ + ': '}{error}"
    return in_options(str(error), options) if isinstance(error, Error) else None


def in_options(message: str, options: set[str], prefix: str = "--") -> str:
    """The library's message, with the keywords that it suggests spelled as this command's options."""

    def respell(found: re.Match[str]) -> str:
        if found["columns"] and "column" in options:
            [(ours, theirs)] = ast.literal_eval(found["columns"]).items()
            return f'{prefix}column "{ours}={theirs}"'
        if found["method"]:
            return method_name(found["method"]) if "method" in options else found[0]
        if found["name"] not in options:
            return found[0]
        value = "" if found["value"] in (None, "True") else f" {found['value']}"
        return f"{prefix}{found['name'].replace('_', '-')}{value}"

    for option, phrases in _PHRASES.items():
        message = message.replace(*phrases) if option in options else message
    return _KEYWORD.sub(respell, message)
