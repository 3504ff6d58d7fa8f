"""Writes to the terminal. Users' text never acts as markup or as an escape sequence."""

import gc
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import cache
from typing import TYPE_CHECKING, Any

from mdpkit import progress
from mdpkit.report.content import Summary, Table
from mdpkit.report.text import printable

if TYPE_CHECKING:
    from rich.console import Console

_SECONDS_BETWEEN_LOG_LINES = 10
_PIPED_WIDTH = 10_000
_NARROWEST_WRAPPED = 24  # wider than any number


def _console(stderr: bool = False) -> "Console":
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="backslashreplace")  # a label may not fit the terminal's encoding
    width = None if stream.isatty() else _PIPED_WIDTH
    return Console(file=stream, width=width, markup=False, emoji=False, highlight=False, soft_wrap=False)


def note(message: str, *, heading: str = "") -> None:
    """Say something beside the answer, on standard error."""
    console = _console(stderr=True)
    if heading:
        console.print(heading, style="bold red", end=" ")
    console.print("\n".join(map(printable, message.split("\n"))), soft_wrap=True)


def say(text: str = "", style: str | None = None) -> None:
    """Print a line of the answer."""
    _console().print(printable(text), style=style, soft_wrap=True)


def show_table(table: Table) -> None:
    from rich.table import Table as Grid

    console, names = _console(), [*map(printable, table.columns)]
    rows = [[*map(printable, row)] for row in table.rows]
    widths, gap = _fit(names, rows, console.width)
    console.width = max(console.width, sum(widths) + gap * (len(widths) - 1))  # never cut a number short
    grid = Grid(box=None, pad_edge=False, padding=(0, gap, 0, 0), show_header=any(names))
    for given, name, width in zip(table.columns, names, widths, strict=True):
        grid.add_column(
            name, justify="right" if given in table.numeric else "left", width=width, overflow="fold"
        )
    for row in rows:
        grid.add_row(*row)
    with console.capture() as drawn:
        console.print(grid)
    console.file.write("".join(f"{line.rstrip(' ')}\n" for line in drawn.get().splitlines()))
    if table.caption:
        say(table.caption, "dim")


def _fit(names: list[str], rows: list[list[str]], room: int) -> tuple[list[int], int]:
    """The columns' widths and their gap. Headings wrap first, then the gap shrinks, then long text wraps."""
    from rich.cells import cell_len

    def widths(headings: Iterable[Iterable[str]]) -> list[int]:
        return [
            max([1, *map(cell_len, [*parts, *(row[at] for row in rows)])])
            for at, parts in enumerate(headings)
        ]

    full, narrow, gaps = widths([name] for name in names), widths(map(str.split, names)), len(names) - 1
    for tried in full, narrow:
        if sum(tried) + 2 * gaps <= room:
            return tried, 2
    gap = 1 if len(names) > 3 else 2
    while sum(narrow) + gap * gaps > room and max(narrow) > _NARROWEST_WRAPPED:
        narrow[narrow.index(max(narrow))] -= 1
    return narrow, gap


def show_summary(summary: Summary, subject: str) -> None:
    say(f"{subject}: {summary.setting}", "dim")
    say(f"{summary.question}: {summary.answer}", "bold")
    for name, value in summary.facts.items():
        say(f"{name}: {value}")
    if summary.table:
        say()
        show_table(summary.table)


@contextmanager
def working() -> Iterator[None]:
    """Show progress, and say when Numba compiles. What users' code prints goes to standard error."""
    with ExitStack() as stack:
        update = stack.enter_context(_spinner()) if sys.stderr.isatty() else _log_lines()
        stack.enter_context(redirect_stdout(sys.stderr))
        stack.enter_context(progress.listening(update))
        stack.enter_context(_compile_notice())
        yield


@contextmanager
def _spinner() -> Iterator[progress.Listener]:
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    console = _console(stderr=True)
    text = TextColumn("{task.description}", markup=False)
    columns = SpinnerColumn("line" if console.options.ascii_only else "dots"), TimeElapsedColumn(), text
    with Progress(*columns, console=console, transient=True, refresh_per_second=8) as display:
        task = display.add_task("Working", total=None)
        yield lambda text, done: display.update(task, description=_with_share(text, done))


def _log_lines() -> progress.Listener:
    due = time.monotonic() + _SECONDS_BETWEEN_LOG_LINES

    def update(text: str, done: float | None) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _SECONDS_BETWEEN_LOG_LINES
            note(_with_share(text, done))

    return update


def _with_share(text: str, done: float | None) -> str:
    return printable(text) + ("" if done is None else f" ({done:.0%})")


@contextmanager
def _compile_notice() -> Iterator[None]:
    event = _load_numba()

    class Notice(event.Listener):  # type: ignore[misc, name-defined]
        def on_start(self, _: Any) -> None:
            _say_compiling()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        yield


@cache
def _load_numba() -> Any:
    from numba.core import event

    gc.freeze()  # or else collecting the libraries' objects at exit takes a fifth of a short run
    return event


@cache
def _say_compiling() -> None:
    note("Compiling for this machine. Later runs reuse the result, except for your own functions.")
