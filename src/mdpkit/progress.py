"""Long work tells whoever listens how far it has come. By default nobody does."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# What is being done, and the share of it that is finished where that is known.
Listener = Callable[[str, float | None], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the progress of the work inside the block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(template: str, *values: object, done: float | None = None) -> None:
    """Tell the listener. The text is only formatted if there is one."""
    listener = _listener.get()
    if listener is not None:
        listener(template.format(*values), done)
