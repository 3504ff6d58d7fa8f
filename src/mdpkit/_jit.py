"""How hot loops are compiled and cached, and the array types that they take."""

import hashlib
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Codes = NDArray[np.int32]  # positions of labels, with -1 for none
Indices = NDArray[np.uint32]  # unsigned, so that kernels skip the check for negative indices
Flags = NDArray[np.bool_]

# Casts for kernels, where an unsigned number plus a signed one would be a float.
signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint64)

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(rb"^from (mdpkit[\w.]+) import", re.MULTILINE)


@cache
def _source(module: str) -> bytes:
    path = _PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")
    return path.read_bytes() if path.is_file() else b""


@cache
def _fingerprint(modules: tuple[str, ...]) -> str:
    """A hash of the modules' text and of everything in the package that they import names from."""
    found = list(dict.fromkeys(modules))
    for module in found:
        found += [
            name
            for name in dict.fromkeys(map(bytes.decode, _IMPORT.findall(_source(module))))
            if name not in found
        ]
    return hashlib.blake2b(b"".join(map(_source, found)), digest_size=6).hexdigest()


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own first loads all that compiling needs, which takes longer than the rest of a small solve.
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def _options(reorder: bool, allocates: bool) -> dict[str, Any]:
    # Not fastmath=True, which assumes that nothing is infinite. Without `_nrt`, no call counts references.
    fastmath = {"reassoc", "contract"} if reorder else False
    return {"fastmath": fastmath, "error_model": "numpy", "_nrt": allocates}


def kernel(
    *,
    reorder: bool = False,
    allocates: bool = False,
    cached: bool = True,
    parts: Iterable[Callable[..., Any]] = (),
) -> Callable[[Function], Function]:
    """Compile a function on its first call, cache it on disk, and let it run without the GIL.

    `reorder` lets the compiler regroup sums. A kernel that creates or returns arrays needs `allocates`.
    A kernel made by a factory lists the `jitable` functions that it closes over as `parts`.
    One that calls a user's function must not be `cached`.
    """

    def decorate(function: Function) -> Function:
        # Numba's cache only notices edits to the kernel's own file, so the name carries the rest.
        members: list[Callable[..., Any]] = [*parts, function]
        names = "_".join(member.__name__ for member in members)
        function.__qualname__ = f"{names}_{_fingerprint(tuple(member.__module__ for member in members))}"
        compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **_options(reorder, allocates))(function)
        if cached:
            with suppress(RuntimeError):  # no folder is writable: run uncached
                compiled._cache = _Cache(function)
        return cast(Function, compiled)

    return decorate


def jitable(*, reorder: bool = False, allocates: bool = False) -> Callable[[Function], Function]:
    """Let kernels call a function, inlined. From Python it stays plain Python."""
    decorate = register_jitable(forceinline=True, no_cfunc_wrapper=True, **_options(reorder, allocates))
    return cast(Callable[[Function], Function], decorate)


def plain(array: ArrayLike, dtype: type[np.generic]) -> NDArray[Any]:
    """The array as kernels take it. Any other layout, or a read-only one, would compile anew."""
    return np.require(array, dtype, ("C", "W", "E"))


def offsets_of(lengths: NDArray[Any], dtype: type[np.generic] = np.int64) -> NDArray[Any]:
    """Where runs of these lengths start when laid end to end, followed by their total."""
    offsets = np.zeros(len(lengths) + 1, dtype)
    lengths.cumsum(dtype=dtype, out=offsets[1:])
    return offsets


def spread(start: NDArray[Any], stop: NDArray[Any]) -> tuple[Ints, Ints]:
    """The ranges from each `start` to its `stop` laid end to end, and their offsets."""
    lengths = stop.astype(np.int64) - start
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(start - offsets[:-1], lengths), offsets
