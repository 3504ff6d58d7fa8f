"""A digest of a model, source or method: the same in every process, and changed when the thing is.

A pickle will not do. It holds line numbers, caches and the order of sets, and leaves out imported code.
"""

import copyreg
import dis
import hashlib
import os
import random
import secrets
import site
import sys
import sysconfig
from collections.abc import Mapping
from functools import cache, cached_property
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from mdpkit.errors import FileError
from mdpkit.files.paths import FilePath
from mdpkit.model.labels import Labels
from mdpkit.model.mdp import MDP

_PLAIN = {type(None), bool, int, float, complex, str, bytes}
_GYMNASIUM_CACHES = "_np_random", "_np_random_seed", "_cached_spec"


def fingerprint(value: Any) -> str:
    try:
        return _Digests().of(value).hex()
    except RecursionError:  # too deep to be known again, so it must match nothing
        return secrets.token_hex(16)


def job_of(**parts: Any) -> dict[str, str]:
    """What a checkpoint records of the call that made it."""
    return {name: fingerprint(part) for name, part in parts.items()}


def require_same_job(
    path: FilePath, saved: Mapping[str, str], job: Mapping[str, str], advice: str = ""
) -> None:
    if differing := [name for name in job if saved.get(name) != job[name]]:
        raise FileError(
            f"{path} is the checkpoint of a job with another {' and '.join(differing)}. "
            f"Choose another name, or delete it to begin again.{advice}"
        )


def is_library(module: str | None) -> bool:
    """Whether a module is installed, rather than the user's own and open to editing."""
    package = (module or "__main__").partition(".")[0]
    if package == "mdpkit" or package in sys.stdlib_module_names:
        return True
    file = getattr(sys.modules.get(module or ""), "__file__", None) or ""
    return package != "__main__" and file.startswith(_library_folders())


@cache
def _library_folders() -> tuple[str, ...]:
    folders = sysconfig.get_path("purelib"), site.getusersitepackages(), *site.getsitepackages()
    return tuple(os.path.join(folder, "") for folder in folders)


class _Digests:
    def __init__(self) -> None:
        self._met: dict[int, tuple[Any, bytes]] = {}  # holds the value, so that its id stays its own

    def of(self, value: Any) -> bytes:
        if type(value) in _PLAIN:
            return _hash(ascii(value).encode())
        if id(value) not in self._met:
            self._met[id(value)] = value, _hash(b"a cycle")
            self._met[id(value)] = value, _hash(type(value).__name__.encode(), self._content(value))
        return self._met[id(value)][1]

    def _content(self, value: Any) -> Any:
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            flat = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
            return _hash(f"{value.dtype}{value.shape}".encode(), flat)
        if type(value) in (set, frozenset):
            return b"".join(sorted(map(self.of, value)))
        if type(value) in (list, tuple):
            plain = set(map(type, value)) <= _PLAIN
            return ascii(value).encode() if plain else b"".join(map(self.of, value))
        return self.of(_parts(value))


def _hash(*pieces: Any) -> bytes:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.digest()[:16]


def _parts(value: Any) -> Any:
    """What makes the value what it is."""
    if type(value) is dict:
        return list(value), list(value.values())
    if isinstance(value, MDP | Labels):
        return value.to_stored()
    if "defining_parts" in vars(type(value)):  # not inherited, as a subclass may have more
        return value.defining_parts()
    if type(value).__module__.startswith("gymnasium.vector") and hasattr(type(value), "call"):
        # Not its buffers or processes. Copies in other processes are known only by what made them.
        return type(value), getattr(value, "envs", value.env_fns), value.autoreset_mode
    if isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
        return None  # a run seeds it anew, or else no run repeats anyway
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names, value.co_argcount
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, type):
        if is_library(value.__module__):
            return value.__module__, value.__qualname__
        members = [
            (name, member)
            for name, member in vars(value).items()
            if isinstance(member, FunctionType) or not (name.startswith("__") or name == "_abc_impl")
        ]
        return value.__name__, value.__bases__, members
    if isinstance(value, property | cached_property):
        return value.fget if isinstance(value, property) else value.func
    return _object_parts(value)


def _function_parts(function: FunctionType) -> Any:
    cells = [cell.cell_contents for cell in function.__closure__ or () if _is_filled(cell)]
    if is_library(function.__globals__.get("__name__")):
        return (
            function.__module__,
            function.__qualname__,
            cells if "<" in function.__code__.co_qualname else (),
        )
    used = _named(function.__globals__, _names_read(function.__code__, "LOAD_GLOBAL", "LOAD_NAME"))
    attributes = _names_read(function.__code__, "LOAD_ATTR", "LOAD_METHOD")
    modules = [each for each in (*used.values(), *cells) if isinstance(each, ModuleType)]
    imported = []
    for module in modules:  # the list grows, for package.module.name
        if not is_library(module.__name__):
            imported.append(found := _named(vars(module), attributes))
            modules += [
                each for each in found.values() if isinstance(each, ModuleType) and each not in modules
            ]
    return function.__code__, function.__defaults__, function.__kwdefaults__, cells, used, imported


def _is_filled(cell: Any) -> bool:
    return bool(cell != type(cell)())


def _named(space: Mapping[str, Any], names: list[str]) -> dict[str, Any]:
    return {name: space[name] for name in names if name in space}


def _names_read(code: CodeType, *operations: str) -> list[str]:
    names = {step.argval for step in dis.get_instructions(code) if step.opname in operations}
    inner = [_names_read(each, *operations) for each in code.co_consts if isinstance(each, CodeType)]
    return sorted(names.union(*inner))


def _episode_attributes(kind: type) -> set[str]:
    """Where an environment keeps the episode under way, which says nothing of what environment it is.

    A user's `reset` may also keep a setting, and a `step` may move one, so both must assign the attribute.
    """
    reset, step = (
        {
            name
            for base in kind.__mro__
            if isinstance(function := vars(base).get(method), FunctionType)
            for name in _names_read(function.__code__, "STORE_ATTR")
        }
        for method in ("reset", "step")
    )
    return reset | step if kind.__module__.startswith("gymnasium.") else reset & step


def _object_parts(value: Any) -> Any:
    kind = type(value)
    try:
        if "__wrapped__" in dir(value):  # a function that is cached, compiled or bound to its class
            return value.__wrapped__
        reduced = (
            copyreg.dispatch_table[kind](value) if kind in copyreg.dispatch_table else value.__reduce_ex__(4)
        )
    except Exception:  # a lock, a file or a connection
        return kind
    if isinstance(reduced, str):
        return reduced
    build, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
    if type(state) is dict:
        passing = {*_GYMNASIUM_CACHES, *_episode_attributes(kind)}
        state = {
            name: state[name]
            for name in sorted(state, key=str)
            if name not in passing and not isinstance(getattr(kind, str(name), None), cached_property)
        }
    return build, arguments, state, list(items or ()), list(pairs or ())
