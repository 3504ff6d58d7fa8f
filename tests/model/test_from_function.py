import enum
import itertools
import math
from fractions import Fraction
from typing import NamedTuple

import numba
import numpy as np
import pytest
from model_contents import outcomes_of, rows_of

import mdpkit as mk


def gamble(capital, stake):
    yield 0.4, capital + stake, 1.0 * (capital + stake == 4)
    yield 0.6, capital - stake, 0.0


def stakes(capital):
    return range(1, min(capital, 4 - capital) + 1)


GAMBLE = {
    (1, 1): (0, {2: 0.4, 0: 0.6}),
    (2, 1): (0, {3: 0.4, 1: 0.6}),
    (2, 2): (0.4, {4: 0.4, 0: 0.6}),
    (3, 1): (0.4, {4: 0.4, 2: 0.6}),
}
compiled_gamble, compiled_stakes = numba.njit(gamble), numba.njit(stakes)
BOTH = pytest.mark.parametrize(
    ("outcomes", "actions"), [(gamble, stakes), (compiled_gamble, compiled_stakes)], ids=["plain", "compiled"]
)


@BOTH
@pytest.mark.parametrize("states", [{"start": 2}, {"states": range(5)}, {"start_distribution": {3: 1}}])
@pytest.mark.filterwarnings("error")
def test_states_are_found_or_given(outcomes, actions, states):
    mdp = mk.MDP.from_function(outcomes, actions=actions, terminal=[0, 4], **states)
    assert rows_of(mdp) == GAMBLE
    assert (list(mdp.states), mdp.terminal, mdp.actions_in(2)) == ([0, 1, 2, 3, 4], [0, 4], [1, 2])
    assert mk.solve(mdp, discount=1).values == pytest.approx([0, 0.16, 0.4, 0.64, 0])


@BOTH
def test_a_successor_outside_the_given_states_is_named(outcomes, actions):
    with pytest.raises(mk.ModelError, match="State 2, action 1 leads to 3, which is not among the states"):
        mk.MDP.from_function(outcomes, actions=actions, states=[1, 2], terminal=[0, 4])


@BOTH
def test_the_limit_on_states_is_exact(outcomes, actions):
    model = {"actions": actions, "start": 2, "terminal": [0, 4]}
    assert len(mk.MDP.from_function(outcomes, max_states=5, **model).states) == 5
    with pytest.raises(mk.LimitError, match=r"past 4 states.*raise max_states"):
        mk.MDP.from_function(outcomes, max_states=4, **model)


@pytest.mark.parametrize("capacity", [math.inf, 9_999])
def test_a_forgotten_capacity_is_refused_long_before_the_states_are_listed(capacity, monkeypatch):
    monkeypatch.setattr("mdpkit.model.explore_plain._OUTCOMES_BEFORE_SCOUTING", 10_000)
    calls = itertools.count()

    def outcomes(stock, order):
        next(calls)
        return [(0.1, min(max(stock + order - demand, 0), capacity), 0) for demand in range(10)]

    model = {"actions": range(10), "start": 0, "max_states": 10_000}
    if capacity == math.inf:
        with pytest.raises(mk.LimitError, match="past 10,000 states"):
            mk.MDP.from_function(outcomes, **model)
        assert next(calls) < 15_000  # listing them takes 100,000
    else:
        assert list(mk.MDP.from_function(outcomes, **model).states) == list(range(10_000))


def wander(state, action):
    """A walk whose steps are `stride` long, so that a large one leaves the states far apart."""
    x, y, stride = state
    if abs(x) + abs(y) > 60 * stride:
        yield 1.0, None, 5.0
    else:
        yield 0.25, (x + stride, y, stride), 1.0
        yield 0.0, (x + 1000 * stride, y, stride), 0.0
        yield 0.5, (x - action * stride, y - stride, stride), float(action)
        yield 0.25, (x, y + stride, stride), -math.inf if action == 2 and x == 0 else 0.5


compiled_wander = numba.njit(wander)


@pytest.mark.parametrize("stride", [1, 10**15])
@pytest.mark.filterwarnings("error")
def test_compiled_listing_equals_the_plain_one(stride):
    plain, compiled = (
        mk.MDP.from_function(function, actions=[1, 2], start=(0, 0, stride))
        for function in (wander, compiled_wander)
    )
    assert len(plain.states) > 7000
    assert list(compiled.states) == list(plain.states)
    assert compiled.to_frame().equals(plain.to_frame())
    assert compiled.actions_in((0, 0, stride)) == [1]


def test_a_function_that_cannot_run_compiled_warns_and_is_still_right():
    flip = numba.njit(lambda state, action: [(1.0, 1.0 - state, 2.0)])
    with pytest.warns(UserWarning, match="did not compile"):
        mdp = mk.MDP.from_function(flip, actions=[0], start=0)
    assert rows_of(mdp) == {(0, 0): (2, {1: 1}), (1, 0): (2, {0: 1})}


def test_a_grid_lists_its_tuples_in_order():
    mdp = mk.MDP.from_function(
        lambda s, a: [(1, (s[0], (s[1] + 1) % 3), s[0])], actions=["a", "b"], grid=(2, 3)
    )
    assert list(mdp.states) == list(itertools.product(range(2), range(3)))
    assert rows_of(mdp)[(1, 2), "b"] == (1, {(1, 0): 1})
    assert mdp.start_distribution is None


class Light(enum.Enum):
    ON = 1
    OFF = 2


class Room(NamedTuple):
    light: Light
    guests: frozenset


def test_any_hashable_is_a_label_and_any_number_a_probability():
    def outcomes(room, light):
        yield Fraction(1, 4), Room(light, frozenset("a")), np.float32(2)
        yield 0.75, None, 0

    mdp = mk.MDP.from_function(outcomes, actions=Light, start=Room(Light.OFF, frozenset()))
    assert [type(state) for state in mdp.states] == [Room] * 3
    assert mk.solve(mdp, discount=1).start_value == pytest.approx(2 / 3)


def test_repeated_successors_are_merged_for_planning_and_kept_for_simulation():
    mdp = mk.MDP.from_function(lambda s, a: [(0.25, "s", 4), (0.75, "s", -4)], actions=["a"], start="s")
    assert rows_of(mdp) == {("s", "a"): (-2, {"s": 1})}
    assert outcomes_of(mdp) == {("s", "a"): [(0.25, "s", 4), (0.75, "s", -4)]}


@pytest.mark.parametrize(
    ("outcomes", "error", "message"),
    [
        (lambda s, a: [(1, 0)], mk.ModelError, r"State 0, action 'a'.*\(probability, next_state, reward\)"),
        (lambda s, a: None, mk.ModelError, "State 0, action 'a'.*must yield"),
        (lambda s, a: [(1, [0], 0)], mk.ModelError, "hashable"),
        (lambda s, a: [("up", 0, 0)], mk.ModelError, "probability 'up', which is no number"),
        (lambda s, a: [(1, 0, None)], mk.ModelError, "State 0, action 'a' has reward None"),
        (lambda s, a: [(1, 0, math.nan)], mk.ModelError, "State 0, action 'a' has reward nan"),
        (lambda s, a: [(0.5, 0, 1)], mk.ModelError, r"sum to 0\.5, not 1"),
        (lambda s, a: [], mk.ModelError, "sum to 0, not 1"),
        (lambda s, a: [(1, s + 1, 0)], mk.LimitError, "past 100 states"),
        (lambda s, a: itertools.repeat((0, 0, 0)), mk.LimitError, "outcomes or more"),
    ],
)
def test_bad_outcomes_name_the_pair(outcomes, error, message):
    with pytest.raises(error, match=message):
        mk.MDP.from_function(outcomes, actions=["a"], start=0, max_states=100)


def test_an_error_in_the_function_keeps_its_type_and_gains_the_state():
    with pytest.raises(ZeroDivisionError) as caught:
        mk.MDP.from_function(lambda s, a: [(1, s - 1, 1 / s)], actions=["a"], start=2)
    assert caught.value.__notes__ == ["State 0, action 'a' was being listed."]


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({}, mk.ArgumentError, "The states are unknown"),
        ({"states": 5}, mk.ArgumentError, "must list the states"),
        ({"states": [0], "grid": (2,)}, mk.ArgumentError, "not both"),
        ({"start": 0, "actions": 3}, mk.ArgumentError, "must list the actions"),
        ({"start": 0, "actions": lambda s: []}, mk.ModelError, "has no actions"),
        ({"start": 0, "actions": lambda s: [1, 1]}, mk.ModelError, "given twice"),
        ({"states": [0, 0]}, mk.ModelError, "listed twice"),
        ({"start": (0, 1), "terminal": (0, 1)}, mk.ArgumentError, r"terminal=\[\(0, 1\)\]"),
        ({"grid": (10**6,) * 4}, mk.LimitError, "smaller grid"),
        ({"grid": (2000, 2000)}, mk.LimitError, "GB.*raise max_states.*stored=False"),
        ({"states": itertools.count(), "max_states": 9}, mk.LimitError, "more than 9 states"),
    ],
)
def test_bad_settings(settings, error, message):
    with pytest.raises(error, match=message):
        mk.MDP.from_function(lambda s, a: [(1, s, 0)], **{"actions": [0]} | settings)
