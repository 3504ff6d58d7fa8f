import datetime
import math
from decimal import Decimal
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest

from mdpkit.files.distinct import number_cells, number_keys, rank_integers


def check(column):
    numbers = {}
    expected = [numbers.setdefault(cell, len(numbers)) for cell in column.to_list()]
    for threshold in 0, math.inf:
        with patch("mdpkit.files.distinct._WORTH_COMPILING", threshold):
            codes, distinct = number_cells(column)
        assert codes.tolist() == expected
        assert distinct.to_list() == list(numbers)


def test_texts_that_differ_in_any_one_byte_or_in_length_are_told_apart():
    texts = [
        None,
        "",
        "",
        None,
        None,
        "\0",
        "é",
        "long enough to lie elsewhere",
        "long enough to lie elsewhere",
    ]
    for length in range(1, 42):
        texts += ["x" * length, *("x" * at + "y" + "x" * (length - at - 1) for at in range(length))]
    chunks = [pl.Series(texts), pl.Series(texts[::-1])[3:], pl.Series([], dtype=pl.String), pl.Series(texts)]
    column = pl.concat(chunks, rechunk=False)
    for start in 0, 1, 5, 900:
        check(column[start:])


@pytest.mark.parametrize(
    "column",
    [
        pl.Series([], dtype=pl.String),
        pl.Series([None, None]),
        pl.Series([-1, -1, 0, 0, None, None, 0, 2**63 - 1, None, -(2**63)]),
        pl.Series([5, 0, None, 3, 0, None])[1:],
        pl.Series([2**64 - 1, 0, 2**64 - 1], dtype=pl.UInt64),
        pl.Series([0.0, None, -0.0, 0.1, np.inf, 0.1]),
        pl.Series([True, None, False, True]),
        pl.Series(["b", None, "a", "b"], dtype=pl.Categorical),
        pl.Series([b"\xff", b"", None, b"\xff" * 20, b"\xff"]),
        pl.Series([datetime.date(2024, 1, 2), None, datetime.date(1970, 1, 1), datetime.date(2024, 1, 2)]),
        pl.Series([Decimal("1.5"), Decimal("15"), Decimal("1.5")]),
    ],
    ids=lambda column: str(column.dtype),
)
def test_every_type(column):
    check(column)


@pytest.mark.parametrize(
    ("low", "high", "size"), [(0, 5, 99), (0, 99, 50), (-9, 9, 50), (-(10**15), 10**15, 50_000)]
)
def test_integers_are_ranked(low, high, size):
    keys = np.tile(np.random.default_rng(0).integers(low, high, size), 2)
    ranks, distinct = rank_integers(keys)
    assert distinct.tolist() == sorted(set(keys.tolist()))
    assert np.array_equal(distinct[ranks], keys)


def test_a_long_column_whose_new_entries_come_rarely_and_late():
    rng = np.random.default_rng(0)
    keys = rng.integers(1000, size=4_000_000) << 40
    keys[[2_500_000, 2_500_001, 3_100_000]] = 1, 2, 1
    keys[-300_000:] = rng.integers(200_000, size=300_000)
    distinct, expected = np.unique(keys, return_index=True)
    codes, first = number_keys(keys)
    assert np.array_equal(first, np.sort(expected))
    assert np.array_equal(keys[first][codes], keys)
    text_codes, texts = number_cells(pl.Series(keys).cast(pl.String))
    assert np.array_equal(text_codes, codes)
    assert len(texts) == len(distinct)
