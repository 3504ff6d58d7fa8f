"""What a table's rows mean, and that exported tables mean the same."""

import csv
import datetime
import math
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from model_contents import outcomes_of, rows_of

import mdpkit as mk

COLUMNS = ["state", "action", "next_state", "probability", "reward", "terminated"]
SUFFIXES = ["csv", "tsv", "parquet", "xlsx"]


def build(rows, **options):
    return mk.MDP.from_table(pl.DataFrame(rows, COLUMNS[: len(rows[0])], orient="row"), **options)


def test_mapped_columns_and_labels_in_several_parts():
    frame = pl.DataFrame(
        {"x": [0, 1], "y": ["a", "b"], "Do": "go", "x2": [1, 0], "y2": ["b", "a"], "P": 1, "€": 3}
    )
    columns = {
        "state": ["x", "y"],
        "action": "Do",
        "next_state": ["x2", "y2"],
        "probability": "P",
        "cost": "€",
    }
    mdp = mk.MDP.from_table(frame, columns=columns, start=(1, "b"))
    assert rows_of(mdp) == {((0, "a"), "go"): (3, {(1, "b"): 1}), ((1, "b"), "go"): (3, {(0, "a"): 1})}
    assert mdp.states.component_names == ("x", "y")
    assert mk.solve(mdp, discount=0.5).start_value == pytest.approx(6)
    with pytest.raises(mk.ArgumentError, match="map our names to yours"):
        mk.MDP.from_table(frame, columns={"Do": "action"})


@pytest.mark.parametrize(
    "labels",
    [[(0, 1), "end"], ["1", "2"], [0.5, 1.5], [datetime.date(2024, 1, 1), datetime.date(2020, 1, 1)]],
)
def test_a_frame_keeps_the_types_of_its_labels(labels):
    frame = pd.DataFrame(
        {"state": labels, "action": 0, "next_state": labels[::-1], "probability": 1, "reward": 0}
    )
    assert list(mk.MDP.from_table(frame).states) == labels


def test_a_terminated_row_ends_the_episode_wherever_it_leads():
    mdp = build(
        [
            ("s", "a", "s", 0.25, 4, True),
            ("s", "a", "s", 0.5, 0, False),
            ("s", "a", None, 0.125, 8, True),
            ("s", "a", "sold", 0.125, 0, True),
        ]
    )
    assert rows_of(mdp) == {("s", "a"): (2, {"s": 0.5, None: 0.5})}
    assert mdp.terminal == ["sold"]
    assert mk.solve(mdp, discount=1).value("s") == pytest.approx(4)


def test_a_state_without_rows_must_be_declared_if_an_episode_can_go_on_there():
    rows = [("s", "a", "sold", 0.5, 1, True), ("s", "a", "sold", 0.5, 1, False)]
    with pytest.raises(mk.ModelError, match="'sold', which has no actions"):
        build(rows)
    assert mk.solve(build(rows, terminal="sold"), discount=1).values.tolist() == [1, 0]


def test_integer_labels_survive_pandas_and_an_empty_next_state(tmp_path):
    frame = pd.DataFrame([(1, 0, 2, 1, 1, False), (2, 0, None, 1, 5, True)], columns=COLUMNS)
    frame.to_csv(tmp_path / "model.csv")
    for table in frame, tmp_path / "model.csv":
        mdp = mk.MDP.from_table(table)
        assert rows_of(mdp) == {(1, 0): (1, {2: 1}), (2, 0): (5, {None: 1})}
        assert type(mdp.states[0]) is int


@pytest.mark.parametrize("typo", ["dpot 29999", "depot 29999x"])
def test_the_nearest_of_many_labels_is_suggested(typo):
    rows = [(f"depot {number}", "stay", typo, 1, 0) for number in range(30_000)]
    with pytest.raises(mk.ModelError, match="Did you mean 'depot 29999'"):
        build(rows)


def test_a_forbidden_action_needs_no_successor():
    mdp = build([("s", "no", None, None, -math.inf), ("s", "yes", "s", 1.0, 2.0)])
    assert mdp.actions_in("s") == ["yes"]


def test_a_cost_column_cannot_be_maximised_by_accident():
    frame = pl.DataFrame([("s", "a", "s", 1, 2)], [*COLUMNS[:4], "cost"], orient="row")
    with pytest.raises(mk.ArgumentError, match="has a cost column"):
        mk.MDP.from_table(frame, sense="reward")
    assert mk.MDP.from_table(frame, columns={"reward": "cost"}).sense == "reward"


def test_the_order_of_rows_does_not_matter():
    rng = np.random.default_rng(0)
    rows = [
        (state, action, int(rng.integers(40)), 0.25, float(rng.integers(9)))
        for state in range(40)
        for action in rng.choice(500, 3, replace=False).tolist()
        for _ in range(4)
    ]
    expected = {}
    for state, action, successor, probability, reward in rows:
        expected.setdefault((state, action), []).append((probability, successor, reward))
    for order in np.arange(len(rows))[::-1], rng.permutation(len(rows)):
        found = outcomes_of(build([rows[at] for at in order]))
        assert {pair: sorted(found[pair]) for pair in found} == {
            pair: sorted(expected[pair]) for pair in expected
        }


AWKWARD = [
    "007",
    "NA",
    "=A1",
    "+1",
    "-x",
    "@a",
    "'=q",
    "'plain",
    'a,"b"',
    "two\nlines",
    "naïve",
    "1e3",
    "TRUE",
    "<r>x</r>",
]


def awkward_model():
    def outcomes(state, action):
        yield 1 / 3, AWKWARD[AWKWARD.index(state) - 1], 0.1 + 0.2
        yield 1 / 3, "end", -1e-300
        yield 1 / 3, None, 1234.567

    return mk.MDP.from_function(
        outcomes, actions=["=go", "01"], states=AWKWARD, terminal=["end"], sense="cost"
    )


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_exported_model_reads_back_the_same(tmp_path, suffix):
    mdp = awkward_model()
    mdp.to_table(tmp_path / f"model.{suffix}")
    read = mk.MDP.from_table(tmp_path / f"model.{suffix}")
    assert (list(read.states), read.terminal, read.sense) == ([*AWKWARD, "end"], ["end"], "cost")
    assert outcomes_of(read) == outcomes_of(mdp)


def test_no_exported_cell_runs_as_a_formula(tmp_path):
    for name in "model.csv", "model.xlsx":
        awkward_model().to_table(tmp_path / name)
    with (tmp_path / "model.csv").open(encoding="utf-8-sig", newline="") as file:
        assert not [cell for row in csv.reader(file) for cell in row[:3] if cell.startswith(tuple("=+-@"))]
    with zipfile.ZipFile(tmp_path / "model.xlsx") as book:
        assert b"<f>" not in book.read("xl/worksheets/sheet1.xml")
        assert b"<t>=A1</t>" in book.read("xl/sharedStrings.xml")


def test_exported_tuples_come_back_and_also_match_their_text(tmp_path):
    mdp = mk.problems.blackjack()
    mdp.to_table(tmp_path / "blackjack.csv")
    read = mk.MDP.from_table(tmp_path / "blackjack.csv")
    assert list(read.states) == list(mdp.states)
    assert mk.solve(read, discount=1).values == pytest.approx(mk.solve(mdp).values, abs=1e-7)
    assert read.with_start(str(mdp.states[5])).start_distribution[5] == 1


def test_labels_that_a_table_would_confuse_are_not_exported():
    mdp = mk.MDP.from_function(lambda s, a: [(1, s, 0)], actions=[0], states=[1, "1"])
    with pytest.raises(mk.ModelError, match="1 and '1'"):
        mdp.to_frame()


def cycle_through(labels):
    rows = {"state": labels, "next_state": [*labels[1:], labels[0]]}
    return pl.DataFrame(rows).with_columns(action=0, probability=1, reward=0)


@pytest.mark.parametrize(
    "labels",
    [
        [(0, -1), (2, 3)],
        [(1,), (2,)],
        [("a, b", 1.5), ("it's", None)],
        [((0, 1), 2), (3,), ()],
        [(b"x", True)],
    ],
)
def test_tuples_are_read_from_their_text(labels):
    assert list(mk.MDP.from_table(cycle_through([*map(str, labels)])).states) == labels


@pytest.mark.parametrize(
    "labels",
    [["(0, 1)", "end"], ["(0,1)"], ["(007, 1)"], ["(a, b)"], ["(1)"], ["(1, 0)", "(True, 0)"], ["([1], 2)"]],
)
def test_text_that_is_not_exactly_tuples_stays_text(labels):
    assert list(mk.MDP.from_table(cycle_through(labels)).states) == labels


IN_BLOCKS = """state,action,next_state,probability,cost,terminated
good,run,good,0.75,0,
,,worn,0.25,0,
worn,run,worn,0.5,20,
,,,0.5,900,true
,repair,good,1,60,
scrapped,,,,,true
"""


def test_a_state_and_an_action_may_be_named_once_for_their_block(tmp_path):
    full = IN_BLOCKS.replace(",,worn", "good,run,worn").replace(",,,0.5", "worn,run,,0.5")
    full = full.replace(",repair", "worn,repair")
    by_pair = full.replace("good,run,worn", ",,worn").replace("worn,run,,", ",,,")
    models = []
    for text in full, IN_BLOCKS, by_pair:
        (tmp_path / "machine.csv").write_text(text)
        models.append(mk.MDP.from_table(tmp_path / "machine.csv").to_frame())
    assert models[0].equals(models[1])
    assert models[0].equals(models[2])


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (",,worn", "good,run,worn", "row 6 .* state is empty.*merged"),
        ("worn,run,worn", "worn,,worn", "row 4 .* action is empty"),
        ("scrapped,,,,,true", ",,,3,980,", "row 7 .* state is empty"),
    ],
)
def test_a_blank_that_may_be_a_slip_or_a_total_is_not_filled(tmp_path, old, new, words):
    (tmp_path / "machine.csv").write_text(IN_BLOCKS.replace(old, new))
    with pytest.raises(mk.FileError, match=words):
        mk.MDP.from_table(tmp_path / "machine.csv")


def test_a_blank_among_states_that_take_turns_is_not_the_one_above():
    rows = {"state": [*"abc", None, "b"], "action": [*"xxxyy"], "next_state": [*"abcba"]}
    with pytest.raises(mk.FileError, match=r"row 3 .* state is empty"):
        mk.MDP.from_table(pl.DataFrame(rows).with_columns(probability=1, reward=1))
    with pytest.raises(mk.FileError, match=r"row 3 .* state is empty"):
        mk.Policy.from_table(pl.DataFrame(rows | {"step": [0, 0, 0, 1, 1]}))
