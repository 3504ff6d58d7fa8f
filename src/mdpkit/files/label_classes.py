"""Labels of the user's own classes in an archive: enums, named tuples and frozen dataclasses.

No file chooses a module to import. A class that the program has defined is used, and else a stand-in like it.
"""

import dataclasses
import sys
from collections import namedtuple
from enum import Enum, Flag, IntEnum, StrEnum
from functools import cache, cached_property
from typing import Any

from mdpkit.files.storable import storable

_ENUMS: dict[str, Any] = {"enum": Enum, "int enum": IntEnum, "str enum": StrEnum}


@storable
@dataclasses.dataclass(frozen=True)
class LabelClass:
    kind: str  # "named tuple", "dataclass", or a key of _ENUMS
    module: str
    name: str
    parts: tuple[str, ...]  # the names of its fields or members
    values: tuple[Any, ...] = ()  # those of the members, where they count as numbers or text

    def take_apart(self, label: Any) -> list[Any]:
        return [label.name] if self.kind in _ENUMS else [getattr(label, part) for part in self.parts]

    def put_together(self, parts: list[Any]) -> Any:
        if self.kind in _ENUMS:
            return self._class[parts[0]]
        named = dict(zip(self.parts, parts, strict=True))
        if self.kind == "named tuple":
            return tuple.__new__(self._class, parts)
        label = object.__new__(self._class)  # its constructor has already had its say
        for name, part in named.items():
            object.__setattr__(label, name, part)
        return label

    @cached_property
    def _class(self) -> Any:
        found: Any = sys.modules.get(self.module)
        for name in self.name.split("."):
            found = getattr(found, "__dict__", {}).get(name)
        return found if isinstance(found, type) and describe_class(found) == self else _stand_in(self)


def describe_class(cls: Any) -> LabelClass | None:
    """How an archive names the class, or None if it is not of these kinds."""
    where = cls.__module__, cls.__qualname__
    if issubclass(cls, Enum) and not issubclass(cls, Flag):
        kind = "int enum" if issubclass(cls, int) else "str enum" if issubclass(cls, str) else "enum"
        values = () if kind == "enum" else tuple(member.value for member in cls)
        return LabelClass(kind, *where, tuple(member.name for member in cls), values)
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return LabelClass("named tuple", *where, tuple(cls._fields))
    if dataclasses.is_dataclass(cls) and vars(cls).get("__hash__"):
        return LabelClass("dataclass", *where, tuple(field.name for field in dataclasses.fields(cls)))
    return None


@cache  # so that the labels of two files are equal
def _stand_in(like: LabelClass) -> Any:
    name = like.name.rpartition(".")[2]
    make_tuple: Any = namedtuple  # type checkers take its name for a definition
    if like.kind == "named tuple":
        cls = make_tuple(name, like.parts, rename=True)
    elif like.kind == "dataclass":
        cls = dataclasses.make_dataclass(name, list(map(str, like.parts)), frozen=True)
    else:
        cls = _ENUMS[like.kind](
            name, list(zip(like.parts, like.values or range(len(like.parts)), strict=True))
        )
    cls.__module__, cls.__qualname__ = like.module, like.name
    return cls
