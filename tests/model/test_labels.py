import itertools

import numpy as np
import pytest

from mdpkit.model.labels import ArrayLabels, GridLabels, Labels, RangeLabels

TUPLES = list(itertools.product(range(40), range(30)))


@pytest.mark.parametrize("labels", [Labels(TUPLES), ArrayLabels(np.array(TUPLES)), GridLabels((40, 30))])
def test_every_store_of_tuples_finds_the_same(labels):
    assert (list(labels), labels[-1], labels) == (TUPLES, (39, 29), Labels(TUPLES))
    for label in (2, 5), [2, 5], np.array([2.0, 5.0]), (np.int8(2), 5), {"y": 5, "x": np.array(2)}:
        assert labels.find(label) == 65
    for label in (2, 30), (-1, 5), (2, 5.5), (2,), 2, "(2, 5)", [{2}, 5], None:
        assert labels.find(label) == -1
    assert labels.find_text("(2,5)") == 65


def test_nested_observations_stand_for_nested_tuples():
    assert Labels([(0, (1, 2))]).find({"goal": 0, "place": np.array([1, 2])}) == 0
    assert [RangeLabels(3).find(label) for label in (np.array(2), 2.0, 3, "2")] == [2, 2, -1, -1]
