"""Opening users' files: clear errors, and writes that replace a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from mdpkit.errors import ArgumentError, FileError

FilePath = str | os.PathLike[str]


def as_path(path: FilePath) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ArgumentError(f"The path is {path!r}; it must be a string or a Path.")
    return Path(os.path.expanduser(path))


@contextmanager
def reading(path: FilePath) -> Iterator[Path]:
    """The path of a file that can be read. Within the block, the system's errors become FileError."""
    file = as_path(path)
    try:
        if file.exists() and not file.is_file():
            raise FileError(f"Cannot read {file}: it is not an ordinary file.")
        file.open("rb").close()
        yield file
    except OSError as error:
        raise FileError(f"Cannot read {file}: {error.strerror or error}.") from None


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block succeeds."""
    named = as_path(path)
    target = Path(os.path.realpath(named))  # write through a link, and keep the link
    draft = target.parent / f".{target.name[:40]}.{secrets.token_hex(4)}.part"
    try:
        if named.exists() and not (named.is_file() and os.access(named, os.W_OK)):
            raise FileError(f"Cannot write {named}: it is read-only, or not an ordinary file.")
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        reason = (error.strerror or error) if target.parent.is_dir() else "its folder does not exist"
        raise FileError(f"Cannot write {named}: {reason}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()
