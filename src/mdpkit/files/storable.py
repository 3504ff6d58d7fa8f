"""Which classes an archive may hold, and how their objects become fields and back.

A dataclass or NamedTuple is stored as the fields that its constructor takes. Any class may instead define
`to_stored(self) -> dict` and the class method `from_stored(cls, fields)`. Either way the class's name and
its fields are part of the file format, and whatever builds the object must check arrays that kernels read.
"""

import dataclasses
from importlib import import_module
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from mdpkit._lazy import exports, modules_defining
from mdpkit.errors import FileError

Class = TypeVar("Class", bound=type)

_registered: dict[str, type] = {}


def storable(cls: Class) -> Class:
    """Let archives hold a class that has no public name in `mdpkit`."""
    _registered[cls.__name__] = cls
    return cls


def load_class(name: str) -> Any:
    """`find_class`, also for a class of mdpkit's that this process has yet to import."""
    if find_class(name) is None:
        for module in modules_defining(name):
            import_module(module)
    return find_class(name)


def find_class(name: str) -> Any:
    """The class that files call by this name, or None."""
    package = import_module("mdpkit")
    cls = getattr(package, name) if name in exports("mdpkit") else _registered.get(name)
    has_fields = dataclasses.is_dataclass(cls) or hasattr(cls, "_fields") or hasattr(cls, "from_stored")
    return cls if isinstance(cls, type) and has_fields else None


def take_apart(value: Any) -> tuple[str, dict[str, Any]]:
    """The name and the fields under which an object is stored."""
    for cls in type(value).__mro__ if hasattr(value, "to_stored") else [type(value)]:
        if find_class(cls.__name__) is cls:
            break
    else:
        raise FileError(
            f"A {type(value).__name__} cannot be stored: {repr(value)[:80]}. Labels and settings may be "
            "text, numbers, dates, bytes, None, enums, and tuples, frozensets or frozen dataclasses of these."
        )
    if hasattr(value, "to_stored"):
        return cls.__name__, value.to_stored()
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.init]
        return cls.__name__, {name: getattr(value, name) for name in names}
    return cls.__name__, value._asdict()


def put_together(cls: Any, fields: dict[str, Any]) -> Any:
    return cls.from_stored(fields) if hasattr(cls, "from_stored") else cls(**fields)


def require(condition: Any, what: str) -> None:
    """In `from_stored`: refuse the file as damaged unless `what` holds."""
    if not np.all(condition):
        raise ValueError(f"expected {what}")


def stored_array(
    fields: dict[str, Any],
    name: str,
    dtype: type[np.generic],
    shape: tuple[int | None, ...],
    within: tuple[float, float] | None = None,
) -> NDArray[Any]:
    """In `from_stored`: a field as kernels take it. None in `shape` is any length; `within` is inclusive."""
    array, kind = fields[name], np.dtype(dtype).kind
    kinds = "iu" if kind in "iu" else kind
    require(isinstance(array, np.ndarray) and array.dtype.kind in kinds, f"{name} to hold {dtype.__name__}")
    fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
    require(fits, f"{name} to have shape {shape}, not {array.shape}")
    if within is not None and array.size:
        low, high = within
        require(low <= array.min().item() and array.max().item() <= high, f"{name} from {low} to {high}")
    return np.require(array, dtype, ("C", "W", "E"))


def stored_offsets(
    fields: dict[str, Any], name: str, runs: int | None, *, least: int = 0
) -> NDArray[np.int64]:
    """In `from_stored`: where runs of at least `least` entries start, followed by their total."""
    offsets = stored_array(fields, name, np.int64, (None if runs is None else runs + 1,), (0, 2**62))
    require(len(offsets) and offsets[0] == 0 and (np.diff(offsets) >= least).all(), f"{name} to rise from 0")
    return offsets
