"""Finds the header row of a table, and the wanted columns in it."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from itertools import count, takewhile
from typing import TypeVar

from mdpkit.errors import ArgumentError, FileError

Where = TypeVar("Where")

# Our name for a column, to the user's: several if together they make a label, or None to ignore it.
ColumnMap = Mapping[str, str | Sequence[str] | None]

ROWS_SEARCHED = 100


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())


def _key_without_unit(heading: str) -> str:
    return _key(re.sub(r"[(\[].*[)\]]\s*$", "", unicodedata.normalize("NFKC", heading)))


def _resembles(heading: str, name: str) -> bool:
    """Whether it shortens, lengthens or misspells the name. A wilder guess would be taken for advice."""
    related = len(heading) > 2 and (name.startswith(heading) or name in heading)
    return related or difflib.SequenceMatcher(None, heading, name).ratio() >= 0.7


def _places(name: str, headings: Sequence[str]) -> list[int]:
    """The columns that bear the name, at the strictest spelling that finds any."""
    for spell, wanted in (str.strip, name.strip()), (_key, _key(name)), (_key_without_unit, _key(name)):
        if wanted and (found := [place for place, text in enumerate(headings) if spell(text) == wanted]):
            return found
    return []


class Wanted:
    """The columns that a reader asks for. A tuple among the required asks for just one of its names."""

    def __init__(
        self,
        required: Sequence[str | tuple[str, ...]],
        optional: Sequence[str],
        numeric: Iterable[str],
        columns: ColumnMap | None,
    ) -> None:
        self.numeric = set(numeric)
        groups = [(need,) if isinstance(need, str) else need for need in required]
        known = [*(name for group in groups for name in group), *optional]
        columns = {} if columns is None else columns
        if not isinstance(columns, Mapping) or not columns.keys() <= set(known):
            raise ArgumentError(
                f"columns is {columns!r}. It must map our names to yours, as in "
                f"{{{known[0]!r}: 'your heading'}}. Ours are {', '.join(known)}."
            )
        self._mapped = {
            name: [*map(str, theirs)] if isinstance(theirs, list | tuple) else [str(theirs)]
            for name, theirs in columns.items()
            if theirs is not None
        }
        # A mapped column settles a choice, and is no longer found under its own heading.
        self._groups = [tuple(name for name in group if name in self._mapped) or group for group in groups]
        taken = {_key(heading) for theirs in self._mapped.values() for heading in theirs}
        offered = [*(name for group in self._groups for name in group), *optional]
        free = {name: [name] for name in offered if name not in columns and _key(name) not in taken}
        self._headings = free | self._mapped
        self._groups += [(name,) for name in optional if name in self._mapped]

    def missing(self, headings: Sequence[str]) -> list[tuple[str, ...]]:
        return [group for group in self._groups if not any(self._has(name, headings) for name in group)]

    def _has(self, name: str, headings: Sequence[str]) -> bool:
        return name in self._headings and all(
            _places(each, headings) for each in self._theirs(name, headings)
        )

    def _theirs(self, name: str, headings: Sequence[str]) -> list[str]:
        """The headings that one of our names stands for. A state may come as state_0, state_1 and so on."""
        if name in self._mapped or not name.endswith("state") or _places(name, headings):
            return self._headings[name]
        parts = list(takewhile(headings.__contains__, (f"{name}_{part}" for part in count())))
        return parts or [name]

    def header_among(self, rows: Iterable[tuple[Where, Sequence[str]]], source: str) -> Where:
        """Where the first row with every required heading stands, or an error about the closest row."""
        closest: tuple[int, int, Sequence[str]] = (-len(self._groups), 0, [])
        for where, headings in rows:
            missing = self.missing(headings)
            if not missing:
                return where
            closeness = -len(missing), sum(bool(text.strip()) for text in headings)
            if closeness > closest[:2]:
                closest = (*closeness, headings)
        raise self._refuse(closest[2], source)

    def _refuse(self, headings: Sequence[str], source: str) -> FileError:
        headings = [text.strip() for text in headings if text.strip()]
        if not headings:
            return FileError(f"There is nothing in {source}. It needs a header row, and rows under it.")
        missing = self.missing(headings)
        names = [
            " or ".join(
                repr(theirs)
                for name in group
                for theirs in self._mapped.get(name, [name])
                if name not in self._mapped or not _places(theirs, headings)
            )
            for group in missing
        ]
        used = {
            place
            for theirs in self._headings.values()
            for name in theirs
            for place in _places(name, headings)
        }
        spare = [text for place, text in enumerate(headings) if place not in used]
        alike = (text for text in spare if _resembles(_key_without_unit(text), _key(missing[0][0])))
        shown = ", ".join(repr(text[:40]) for text in headings[:20])
        return FileError(
            f"There is no column {', and no '.join(names)} in {source}, which has {shown}. "
            f"Rename yours, or map it: columns={{{missing[0][0]!r}: {next(alike, 'your heading')!r}}}."
        )

    def locate(self, headings: Sequence[str], source: str) -> dict[str, list[int]]:
        """The place of each column that is present."""
        if self.missing(headings):
            raise self._refuse(headings, source)
        found = {}
        for name in self._headings:
            theirs = self._theirs(name, headings)
            places = [_places(heading, headings) for heading in theirs]
            for heading, repeats in zip(theirs, places, strict=True):
                if len(repeats) > 1:
                    raise FileError(
                        f"There are {len(repeats)} columns called {heading!r} in {source}. Keep one."
                    )
            if all(places):
                found[name] = [place for [place] in places]
        for group in self._groups:
            if len(both := [name for name in group if name in found]) > 1:
                raise FileError(
                    f"There is both a {both[0]} and a {both[1]} column in {source}. Combine them, or choose "
                    f"one: columns={{{both[0]!r}: {headings[found[both[0]][0]]!r}}}."
                )
        return found

    def numeric_places(self, found: Mapping[str, list[int]]) -> set[int]:
        """The columns that are read as numbers and as nothing else."""
        others = {place for name in found.keys() - self.numeric for place in found[name]}
        return {place for places in found.values() for place in places} - others
