"""Saved work: one zip file of JSON and .npy arrays. Loading runs no code from the file."""

import json
import math
import zipfile
import zlib
from functools import partial
from importlib import import_module
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from mdpkit._ranks import launched, ranks
from mdpkit.errors import Error, FileError
from mdpkit.files.paths import FilePath, reading, replacing
from mdpkit.files.storable import find_class, require, storable
from mdpkit.files.tree import ARRAY_KINDS, Packer, UnknownClassError, Unpacker

VERSION = 1
SUFFIX = ".mdpkit"
_MANIFEST = "mdpkit.json"
# What the zip, JSON and .npy readers and the classes' own checks raise on bytes that are not theirs.
_SIGNS_OF_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, SyntaxError, TokenError),
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError, Error),
)


class Saveable:
    """Gives a class `save`, and lets `load` find it. See `mdpkit.files.storable` for what is stored."""

    __slots__ = ()

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        storable(cls)

    def save(self, path: FilePath) -> None:
        """Write an archive that `mk.load` reads back. A failure leaves any older file as it was."""
        save(self, path)


def save(value: Any, path: FilePath) -> None:
    """Write any storable value, or a list or dict of them."""
    packer = Packer()
    content = packer.pack(value)
    manifest = {
        "format": "mdpkit",
        "version": VERSION,
        "written_by": import_module("mdpkit").__version__,
        "content": content,
        "objects": packer.objects,
    }
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_member(_MANIFEST), json.dumps(manifest, allow_nan=False))
        for number, array in enumerate(packer.arrays):
            with archive.open(_member(f"arrays/{number}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, array, (1, 0), allow_pickle=False)


def _member(name: str) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name)  # undated, so that the same work gives the same bytes
    member.external_attr = 0o644 << 16
    return member


def is_archive(path: FilePath) -> bool:
    """Whether the file begins as an archive does, whatever its name and even if it is cut short."""
    with reading(path) as file, file.open("rb") as start:
        head = start.read(30 + len(_MANIFEST))
    return head.startswith(b"PK") and head.endswith(_MANIFEST.encode())


def load(path: FilePath) -> Any:
    """The model, policy or result that `save` wrote."""
    with reading(path) as file:
        try:
            return _load(file)
        except UnknownClassError as name:
            problem = (
                f"holds a {str(name)!r}, which is unknown here. Upgrade mdpkit, or import that class first"
            )
        except _NewerError as error:
            problem = f"{error}. Upgrade mdpkit to open it"
        except _SIGNS_OF_DAMAGE as error:
            if is_archive(file) or (file.suffix == SUFFIX and file.stat().st_size < 30 + len(_MANIFEST)):
                problem = (
                    f"is cut short or damaged ({str(error).rstrip('.')}). Copy it again, or save it anew"
                )
            else:
                problem = "is not an mdpkit archive. load reads what save wrote; for a table, use from_table"
    raise FileError(f"{file} {problem}.")


class _NewerError(Exception):
    pass


def _load(file: Path) -> Any:
    with zipfile.ZipFile(file) as archive:
        manifest = json.loads(archive.read(_MANIFEST))
        version = manifest["version"]
        require(manifest["format"] == "mdpkit" and type(version) is int and version >= 1, "a format version")
        if version > VERSION:
            raise _NewerError(f"has format version {version}, newer than this release's {VERSION}")
        content, objects = manifest["content"], manifest["objects"]
        read = partial(_read_array, archive)
        if launched() and isinstance(content, dict) and "object" in content:
            whole = find_class(objects[content["object"]]["class"])
            read = partial(read, mapped_from=file if getattr(whole, "loads_in_part", False) else None)
        return Unpacker(objects, read).unpack(content)


def _read_array(archive: zipfile.ZipFile, number: int, mapped_from: Path | None = None) -> NDArray[Any]:
    entry = archive.getinfo(f"arrays/{number}.npy")
    with archive.open(entry) as member:
        require(npy.read_magic(member) == (1, 0), f"version 1.0 of .npy in {entry.filename}")
        shape, _, dtype = npy.read_array_header_1_0(member)
        # Before any memory is taken. It also means that the last byte is read, which checks the checksum.
        whole = member.tell() + math.prod(shape) * dtype.itemsize == entry.file_size
        require(whole and dtype.kind in ARRAY_KINDS, f"a whole array of numbers in {entry.filename}")
        if mapped_from and len(shape) == 1 and shape[0] and entry.compress_type == zipfile.ZIP_STORED:
            header = member.tell()
            while number % ranks().size == ranks().rank and member.read(2**22):  # some rank checks each sum
                pass
            return _Mapped.of(mapped_from, entry, header, dtype, shape)
        member.seek(0)
        return np.require(npy.read_array(member, allow_pickle=False), dtype.newbyteorder("="), ("C", "W"))


class _Mapped(np.memmap[Any, Any]):
    """An array that stays in the archive, so that only the parts that are used are read."""

    checksum: int

    @classmethod
    def of(
        cls, file: Path, entry: zipfile.ZipInfo, header: int, dtype: Any, shape: tuple[int, ...]
    ) -> "_Mapped":
        name_and_extra = np.fromfile(file, "<u2", 2, offset=entry.header_offset + 26)  # of the 30 fixed bytes
        array = cls(file, dtype, "r", entry.header_offset + 30 + sum(name_and_extra.tolist()) + header, shape)
        array.checksum = entry.CRC
        return array
