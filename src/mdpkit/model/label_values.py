"""The plain Python values that stand as labels, whatever form they were given in."""

import ast
import re
import warnings
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

_PLAIN = frozenset((int, str, bool, float))


def native(label: Any) -> Any:
    """The label in Python's own scalars and tuples. A dict stands for its values, by sorted key."""
    if isinstance(label, np.generic):
        return label.item()
    if isinstance(label, np.ndarray):
        return tuple(map(native, label)) if label.ndim else label.item()
    if isinstance(label, list):
        return tuple(map(native, label))
    if isinstance(label, dict):
        return tuple(native(label[key]) for key in sorted(label, key=str))
    if type(label) is tuple:
        return label if _PLAIN.issuperset(map(type, label)) else tuple(map(native, label))
    return label


def natives(labels: list[Any]) -> list[Any]:
    """`native` for many labels, without a call for each if none needs it."""
    kinds = set(map(type, labels))
    if kinds == {tuple}:
        kinds = set(map(type, chain.from_iterable(labels)))
    return labels if kinds <= _PLAIN else list(map(native, labels))


def is_whole(label: Any) -> bool:
    return isinstance(label, int | np.integer) or (
        isinstance(label, float | np.floating) and label.is_integer()
    )


def integers_spelled(text: str) -> Any:
    """The integer or tuple of integers that the text spells, or None."""
    with suppress(SyntaxError, ValueError):
        if re.fullmatch(r"0|-?[1-9][0-9]*|\([-0-9, ]*,[-0-9 ]*\)", text):
            return ast.literal_eval(text)
    return None


def literals_spelled(texts: list[str]) -> list[Any] | None:
    """The labels of which these texts are the exact reprs, if there are such and they all differ."""
    failures = SyntaxError, ValueError, TypeError, MemoryError, RecursionError
    with suppress(*failures), warnings.catch_warnings(action="ignore"):
        values = list(map(ast.literal_eval, texts))
        if list(map(repr, values)) == texts and len(set(values)) == len(values):
            return values
    return None
