"""Finds the text that a misspelled one was meant to be."""

import difflib
from bisect import bisect
from collections.abc import Collection

_NEIGHBOURS = 500


def nearest(text: str, known: Collection[str]) -> str | None:
    if len(known) > 4 * _NEIGHBOURS:  # too many to compare, but a slip spares either the start or the end
        backwards = _neighbours(text[::-1], [other[::-1] for other in known])
        known = {*_neighbours(text, known), *(other[::-1] for other in backwards)}
    return next(iter(difflib.get_close_matches(text, known, n=1, cutoff=0.5)), None)


def _neighbours(text: str, known: Collection[str]) -> list[str]:
    ordered = sorted(known)
    place = bisect(ordered, text)
    return ordered[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS]
