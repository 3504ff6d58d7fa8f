"""Everything that mdpkit raises on purpose."""

from typing import Any


class Error(Exception):
    """The base of all mdpkit errors. The message names the cause and the fix."""


class ArgumentError(Error, ValueError):
    """A setting is missing, out of range, or does not fit the others."""


class ModelError(Error, ValueError):
    """The description is not a valid Markov decision process."""


class PolicyError(Error, ValueError):
    """The policy does not fit the model or the question."""


class FileError(Error):
    """A file cannot be read or written as asked."""


class LimitError(Error):
    """The job is past a stated limit."""


class UnboundedError(ModelError):
    """At discount 1, a cycle gains for ever or its total has no limit."""


class ConvergenceError(Error):
    """A run could not reach its tolerance. `partial` is its result so far, with a true bound."""

    def __init__(self, message: str, partial: Any = None) -> None:
        super().__init__(message)
        self.partial = partial
