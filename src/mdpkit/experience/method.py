"""What the methods of `learn` and `estimate` have in common: each takes some kinds of source."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from mdpkit.errors import ArgumentError
from mdpkit.experience.access import Access

_NAMES = {
    "environment": "an environment",
    "simulator": "a simulator",
    "logs": "logs",
    "vector": "a vector environment",
    "jax": "a JAX environment",
}


@dataclass(frozen=True, kw_only=True)
class SamplingMethod:
    """The settings of a method that works from samples."""

    access: ClassVar[tuple[Access, ...]] = ("environment",)  # the kinds of source that it takes


Kind = TypeVar("Kind", bound=SamplingMethod)


def _fits(method: Any, access: Access) -> bool:
    """A simulator can also play episodes, so it serves a method that asks for an environment."""
    return access in method.access or (access == "simulator" and "environment" in method.access)


def check_method(method: Any, kind: type[Kind], access: Access, verb: str) -> Kind:
    """The method, or an error that names those that fit."""
    if isinstance(method, kind) and _fits(method, access):
        return method
    if isinstance(method, kind):
        needs = " or ".join(_NAMES[each] for each in method.access)
        problem = f"{type(method).__name__} needs {needs}, but this is {_NAMES[access]}"
    else:
        problem = f"{repr(method)[:80]} is not a method of {verb}"
    fitting = ", ".join(f"mk.{each.__name__}()" for each in public_methods(kind) if _fits(each, access))
    raise ArgumentError(f"{problem}. " + (f"Leave it out, or use {fitting}." if fitting else "None fits it."))


def public_methods(kind: type[Kind]) -> list[type[Kind]]:
    import mdpkit

    found = []
    for package in "estimation", "learning", "neural":
        for name in mdpkit.names_in(f"mdpkit.{package}"):
            with suppress(ImportError, mdpkit.Error):  # an extra that is not installed
                found.append(getattr(mdpkit, name))
    return [each for each in found if isinstance(each, type) and issubclass(each, kind)]
