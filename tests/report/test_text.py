import math

import pytest

import mdpkit as mk
from mdpkit.report.choices import policy_in_words
from mdpkit.report.text import bound, numbers


@pytest.mark.parametrize(
    ("values", "error", "expected"),
    [
        ([1234.5678, 2], 0, ["1,234.57", "2.00"]),
        ([1.23456, 2.34567], 0.02, ["1.23", "2.35"]),
        ([-1e13, 0.25, 0.5], 0, ["-10,000,000,000,000.00", "0.25", "0.50"]),
        ([3e-12, 4.5e-12], 0, ["3e-12", "4.5e-12"]),
        ([-1e-13, 5], 1e-9, ["0", "5"]),
        ([1e-9, 5, 6], 0, ["1e-09", "5", "6"]),
        ([-math.inf, math.nan], math.inf, ["-infinite", "unknown"]),
    ],
)
def test_numbers_keep_the_digits_that_mean_something(values, error, expected):
    assert numbers(values, error) == expected


def test_a_bound_is_rounded_up():
    assert [*map(bound, (1.01e-9, 0.5, 0, 991))] == ["1.1e-09", "0.5", "0", "1e+03"]


def test_a_short_policy_is_given_whole_and_a_long_one_counted():
    engines = mk.problems.engine_replacement(50)
    policy = mk.evaluate(engines, lambda age: "keep" if age < 30 or age == 40 else "replace").policy
    assert policy_in_words(policy) == (
        "The policy takes “keep” in states 0 to 29 and 40; “replace” in states 30 to 39 and 41 to 49."
    )
    policy = mk.evaluate(engines, lambda age: "keep" if age % 5 else "replace").policy
    assert policy_in_words(policy) == "The policy takes “keep” in 40 and “replace” in 10 of the 50 states."
    assert policy_in_words(mk.solve(mk.problems.forest()).policy) == "The policy takes “wait” in every state."
