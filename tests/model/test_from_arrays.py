"""`from_arrays` and `from_pairs`, and through them the validator."""

import tracemalloc

import numpy as np
import pytest
from model_contents import outcomes_of, rows_of
from scipy import sparse

import mdpkit as mk

SAN = np.array([[[0.5, 0.5, 0], [0, 0, 1]], [[1, 0, 0], [0, 0.25, 0.75]], [[0, 0, 1], [0, 0, 1]]])
ASN = SAN.transpose(1, 0, 2)
REWARDS = np.array([[1.0, 2], [3, 4], [0, 0]])
PAIRS = {"states": [0, 0, 1, 1, 2, 2], "actions": [0, 1] * 3, "rewards": REWARDS.ravel()}


def expected(rewards=REWARDS):
    return {
        (s, a): (rewards[s, a], {n: SAN[s, a, n] for n in range(3) if SAN[s, a, n]})
        for s, a in np.ndindex(3, 2)
    }


def changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


def build(transitions=SAN, rewards=REWARDS, **options):
    return mk.MDP.from_arrays(transitions, rewards, **{"axes": "san"} | options)


@pytest.mark.parametrize(
    ("transitions", "axes"),
    [
        (SAN, "san"),
        (SAN.tolist(), "san"),
        (np.asfortranarray(SAN, np.float32), "san"),
        (np.broadcast_to(SAN, SAN.shape), "san"),
        (ASN, "asn"),
        ([sparse.csr_matrix(block) for block in ASN], "asn"),
        ([sparse.coo_array(block) for block in SAN], "san"),
    ],
)
def test_every_layout_gives_the_same_model(transitions, axes):
    assert rows_of(build(transitions, axes=axes)) == expected()


def test_rewards_by_state_and_by_outcome():
    assert rows_of(build(rewards=[5, 6, 7])) == expected(np.repeat([[5], [6], [7]], 2, axis=1))
    by_outcome = np.arange(18.0).reshape(3, 2, 3)
    blocks = [sparse.csr_array(block) for block in by_outcome.transpose(1, 0, 2)]
    for mdp in build(rewards=by_outcome), build(ASN, blocks, axes="asn"):
        assert rows_of(mdp) == expected((SAN * by_outcome).sum(2))
        assert outcomes_of(mdp)[1, 1] == [(0.25, 1, 10), (0.75, 2, 11)]


@pytest.mark.parametrize(
    "form", [np.array, sparse.csr_array, sparse.csc_matrix, sparse.coo_array, sparse.lil_array]
)
def test_pairs_in_any_order_and_format(form):
    order = [3, 0, 5, 1, 4, 2]
    columns = {name: np.array(column)[order] for name, column in PAIRS.items()}
    assert rows_of(mk.MDP.from_pairs(**columns, transitions=form(SAN.reshape(6, 3)[order]))) == expected()


@pytest.mark.parametrize(
    ("states", "options"),
    [(["new", "new", "old"], {}), ([0, 0, 1], {"state_labels": ["new", "old", "gone"]})],
)
def test_labelled_pairs_with_different_actions_in_each_state(states, options):
    mdp = mk.MDP.from_pairs(
        states,
        ["use", "sell", "sell"],
        [4, 5, 2],
        np.eye(3)[[1, 2, 2]],
        terminal=["gone"],
        start="new",
        **options,
    )
    assert [mdp.actions_in(state) for state in mdp.states] == [["use", "sell"], ["sell"], []]
    solution = mk.solve(mdp, discount=1)
    assert (solution.start_value, solution.policy("new"), solution.policy("gone")) == (6, "use", None)


def test_repeated_entries_add_up_and_the_callers_arrays_are_left_alone():
    matrix = sparse.csr_array(([0.25, 0.5, 0.25, 0.0, 1.0], [1, 0, 1, 0, 1], [0, 3, 5]))
    rewards = np.array([1.0, 2.0])
    mdp = mk.MDP.from_pairs([0, 1], [0, 0], rewards, matrix)
    assert (matrix.indices.tolist(), matrix.data.tolist()) == ([1, 0, 1, 0, 1], [0.25, 0.5, 0.25, 0, 1])
    matrix.data[:], matrix.indices[:], rewards[:] = np.nan, 0, np.nan
    assert rows_of(mdp) == {(0, 0): (1, {0: 0.5, 1: 0.5}), (1, 0): (2, {1: 1})}


def test_sparse_input_stays_sparse():
    states = 200_000
    shift = sparse.csr_array((np.ones(states), np.roll(np.arange(states), 1), np.arange(states + 1)))
    build()
    tracemalloc.start()
    mdp = mk.MDP.from_arrays([shift, shift.T], [shift, shift.T * 2], axes="asn")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * states
    assert mk.solve(mdp, discount=0.5).values == pytest.approx(np.full(states, 4))


def test_costs_stay_costs_and_an_infinite_one_forbids():
    assert mk.solve(build(sense="cost"), discount=0).values.tolist() == [1, 3, 0]
    for sense, infinity in ("reward", -np.inf), ("cost", np.inf):
        mdp = build(changed(SAN, (0, 0), 0), changed(REWARDS, (0, 0), infinity), sense=sense)
        assert mdp.actions_in(0) == [1]


def test_end_probability():
    mdp = build(SAN / 2, end_probability=np.full((3, 2), 0.5))
    assert mk.solve(mdp, discount=1).values == pytest.approx(mk.solve(build(), discount=0.5).values)


def test_sums_near_one_are_renormalised_and_others_on_request():
    assert rows_of(build(SAN * 0.99999)) == rows_of(build(SAN * 40, normalise=True)) == expected()


@pytest.mark.parametrize(
    ("options", "start"),
    [
        ({"start": 1}, [0, 1, 0]),
        ({"start_distribution": {0: 0.25, 2: 0.75}}, [0.25, 0, 0.75]),
        ({"start_distribution": [0.5, 0.5, 0]}, [0.5, 0.5, 0]),
    ],
)
def test_starts(options, start):
    assert (
        build(**options).start_distribution.tolist()
        == build().with_start(**options).start_distribution.tolist()
        == start
    )


BAD = [
    ({"axes": None}, "Give axes='san'"),
    ({"axes": "asn"}, "Check the order of the axes"),
    ({"transitions": SAN[0]}, "needs three dimensions"),
    ({"transitions": [[["x"]]]}, "array of numbers"),
    ({"rewards": REWARDS.T}, r"rewards has shape \(2, 3\)"),
    ({"transitions": SAN * 0.9999}, "State 0, action 0: the probabilities sum to 0.9999, not 1"),
    ({"transitions": changed(SAN, (1, 1), 0), "normalise": True}, "State 1, action 1: .* sum to 0"),
    ({"transitions": changed(SAN, (1, 1, 0), np.nan)}, "State 1, action 1 has probability nan"),
    ({"transitions": changed(SAN, (1, 0), [1.5, -0.5, 0])}, "State 1, action 0 has probability -0.5"),
    ({"rewards": changed(REWARDS, (1, 0), np.nan)}, "State 1, action 0 has reward nan"),
    ({"rewards": changed(REWARDS, (1, 0), np.inf)}, "has reward inf"),
    ({"rewards": changed(REWARDS, (1, 0), -np.inf), "sense": "cost"}, "has cost -inf"),
    ({"rewards": changed(REWARDS, 1, -np.inf)}, "Every action in state 1 is forbidden"),
    ({"end_probability": -0.5}, "end_probability -0.5"),
    ({"terminal": [1]}, "State 1, action 0 moves or pays, but the state is declared terminal"),
    ({"terminal": [2], "rewards": REWARDS + 1}, "State 2, action 0 moves or pays"),
    ({"terminal": ["ol"], "state_labels": ["new", "worn", "old"]}, "no state 'ol'. Did you mean 'old'"),
    ({"state_labels": "ab"}, "has 2 entries"),
    ({"action_labels": ["a", "a"]}, "listed twice"),
    ({"start": 3}, "no state 3"),
    ({"start": 0, "start_distribution": [1, 0, 0]}, "not both"),
    ({"start_distribution": [0.5, 0.4, 0]}, "sum to 0.9"),
    ({"start_distribution": [2, -1, 0]}, "State 1 has start probability -1"),
    ({"start_distribution": [1]}, "there are 3 states"),
    ({"sense": "min"}, "'reward' or 'cost'"),
    ({"discount": 0.9}, "no option 'discount'"),
]


@pytest.mark.parametrize(("arguments", "message"), BAD, ids=[message for _, message in BAD])
def test_bad_arrays(arguments, message):
    with pytest.raises(mk.Error, match=message):
        build(**arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"actions": [0, 1, 0, 0, 0, 1]}, "State 1, action 0 is given twice"),
        ({"actions": [0, 1]}, "6 rows but actions has 2"),
        ({"states": [0, 0, 1, 1, 1, 1], "actions": range(6)}, "leads to 2, which has no actions"),
        ({"states": list("aaaabb"), "actions": range(6)}, "Give state_labels"),
        ({"rewards": [1, 2]}, r"rewards has shape \(2,\)"),
    ],
)
def test_bad_pairs(arguments, message):
    with pytest.raises(mk.ModelError, match=message):
        mk.MDP.from_pairs(**PAIRS | arguments, transitions=SAN.reshape(6, 3))
