"""Results are immutable, and so are their arrays."""

from typing import Any, TypeVar

import numpy as np

Array = TypeVar("Array", bound=np.ndarray[Any, Any])


def frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array


def freeze_fields(result: object) -> None:
    """Every array among the fields, also within a named tuple."""
    for field in vars(result).values():
        for array in field if hasattr(field, "_fields") else [field]:
            if isinstance(array, np.ndarray):
                frozen(array)
