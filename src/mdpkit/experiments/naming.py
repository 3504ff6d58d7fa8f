"""What a comparison calls its methods."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from mdpkit.errors import ArgumentError
from mdpkit.model.fingerprint import fingerprint

_LONGEST_SETTING = 60


def listed_methods(methods: Any) -> list[Any]:
    if isinstance(methods, Mapping):
        for name in methods:
            if not isinstance(name, str):
                raise ArgumentError(f"A method's name is {name!r}; it must be text.")
        methods = methods.values()
    found = list(methods) if isinstance(methods, Iterable) and not isinstance(methods, str) else [methods]
    if not found:
        raise ArgumentError("There are no methods. Give some, as in [mk.QLearning(), mk.SARSA()].")
    return found


def names_of(methods: list[Any]) -> list[str]:
    """Each one's class, with the settings that tell it from others of that class."""
    names = []
    for method in methods:
        kin = [other for other in methods if type(other) is type(method)]
        differing = [
            field.name
            for field in (fields(method) if len(kin) > 1 else ())
            if len({fingerprint(getattr(other, field.name)) for other in kin}) > 1
        ]
        names.append(_spell(method, differing) if differing else type(method).__name__)
    return [
        name if names.count(name) == 1 else f"{name} #{names[: at + 1].count(name)}"
        for at, name in enumerate(names)
    ]


def describe(method: Any) -> str:
    """The method with all its settings."""
    return _spell(method, [field.name for field in fields(method) if field.repr])


def _spell(method: Any, settings: list[str]) -> str:
    listing = ", ".join(f"{name}={_setting(getattr(method, name))}" for name in settings)
    return f"{type(method).__name__}({listing})"


def _setting(value: Any) -> str:
    text = repr(value.item() if isinstance(value, np.generic) else value)
    if " at 0x" in text or "\n" in text or len(text) > _LONGEST_SETTING:
        return str(getattr(value, "__name__", type(value).__name__))
    return text
