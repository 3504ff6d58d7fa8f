from datetime import datetime, timedelta

import gymnasium
import numpy as np
import polars as pl
import pytest
from logged import HABIT, drifting_frame, ending_model, frame_of

import mdpkit as mk

VISITS = """episode,step,state,action,reward,probability,next_state,terminated
ann,0,new,call,0,0.5,warm,false
ann,1,warm,offer,30,0.25,,true
bob,0,new,wait,0,0.5,new,false
bob,1,new,call,-1,0.5,warm,false
"""


@pytest.fixture
def read(tmp_path):
    def read(text=VISITS, **options):
        (tmp_path / "visits.csv").write_text(text)
        return mk.Logs.from_table(tmp_path / "visits.csv", **options)

    return read


def test_a_table_keeps_its_labels_and_tells_ended_from_cut_off(read):
    logs = read()
    assert (logs.episodes, logs.steps, logs.terminated.tolist()) == (2, 4, [True, False])
    assert logs.to_frame().rows() == [
        ("ann", 0, "new", "call", 0, 0.5, "warm", False, False),
        ("ann", 1, "warm", "offer", 30, 0.25, None, True, False),
        ("bob", 0, "new", "wait", 0, 0.5, "new", False, False),
        ("bob", 1, "new", "call", -1, 0.5, "warm", False, True),
    ]


def test_rows_may_come_in_any_order_with_times_for_steps():
    frame = frame_of(ending_model(), 50, max_steps=6)
    timed = frame.with_columns(step=pl.datetime(2024, 1, 1) + pl.duration(hours=pl.col("step") ** 2))
    for table in frame, timed, timed.with_columns(pl.col("step").cast(pl.String)):
        assert mk.Logs.from_table(table.sample(fraction=1, shuffle=True, seed=0)).to_frame().equals(frame)


def test_columns_are_mapped_and_a_state_may_have_parts(read):
    text = "who,day,ward,bed,did,Cost\n1,3,a,1,x,5\n1,9,b,2,y,7\n2,4,a,1,y,1\n"
    columns = {"episode": "who", "step": "day", "state": ["ward", "bed"], "action": "did"}
    logs = read(text, columns=columns, ending="terminated")
    assert (list(logs.states), logs.sense, logs.probability) == ([("a", 1), ("b", 2)], "cost", None)
    assert logs.lengths.tolist() == [2, 1]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("30,0.25", "30,1.25", "row 3 .* probability is 1.25"),
        ("30,0.25", "30,0", "row 3 .* no chance"),
        ("30,0.25", "nan,0.25", "row 3 .* reward"),
        ("bob,1", "bob,0", "row 5 .* repeats that of row 4"),
        ("wait,0,0.5,new", "wait,0,0.5,warm", "row 4 .* next_state is 'warm'.* row 5"),
        ("0.5,warm,false\nann", "0.5,warm,true\nann", "row 2 .* terminated, yet it goes on in row 3"),
        ("terminated", "done", "ending='terminated'.*'done'"),
        ("episode", "who", "one_step=True"),
        ("step", "when", "no column 'step'"),
        ("bob,0,new,wait", "bob,0,new,", "row 4 .* action is empty"),
    ],
)
def test_a_bad_table_is_refused_by_row(read, old, new, words):
    with pytest.raises(mk.FileError, match=words):
        read(VISITS.replace(old, new))


def test_log_probabilities_are_recognised():
    frame = frame_of(ending_model(), 5).with_columns(pl.col("probability").log())
    with pytest.raises(mk.FileError, match=r"row 0 .* log-probabilities"):
        mk.Logs.from_table(frame)


def test_a_missing_step_is_refused_even_without_next_states():
    frame = frame_of(ending_model(end=0.0), 3, max_steps=5).drop("next_state")
    lacking = frame.filter((pl.col("episode") != 1) | (pl.col("step") != 2))
    with pytest.raises(mk.FileError, match=r"row 7 .* is 3, but .* is 1.*allow_gaps"):
        mk.Logs.from_table(lacking)
    assert mk.Logs.from_table(lacking, allow_gaps=True).steps == 14


def test_every_way_to_say_how_episodes_stop(read):
    frame = read().to_frame()
    bare = frame.drop("terminated", "truncated")
    gone = bare.with_columns(pl.col("next_state").fill_null("gone"))
    assert mk.Logs.from_table(frame.drop("terminated")).terminated.tolist() == [True, False]
    assert mk.Logs.from_table(gone, terminal=["gone"]).terminated.tolist() == [True, False]
    assert mk.Logs.from_table(bare, ending="terminated").terminated.all()
    assert not mk.Logs.from_table(bare, ending="truncated").terminated.any()
    with pytest.raises(mk.ArgumentError, match="says otherwise"):
        mk.Logs.from_table(frame, ending="terminated")


def test_an_empty_terminated_column_says_nothing(read):
    with pytest.raises(mk.FileError, match="ending="):
        read(VISITS.replace("true", "").replace("false", ""))


def test_whole_numbers_that_pandas_wrote_with_a_point(read):
    frame = frame_of(ending_model(), 20, max_steps=4)
    logs = read(frame.with_columns(pl.col("next_state").cast(pl.Float64)).write_csv())
    assert logs.to_frame().equals(frame)


def test_one_step_data_need_no_episode_step_or_state():
    logs = mk.Logs.from_table(
        pl.DataFrame({"action": [3, 7, 3], "reward": [True, False, False]}), one_step=True
    )
    assert logs.reward.tolist() == [1, 0, 0]
    assert (logs.episodes, list(logs.actions), logs.terminated.all()) == (3, [3, 7], True)


def test_measurements_are_continuous_and_levels_are_not():
    frame = drifting_frame(20)
    logs = mk.Logs.from_table(frame, ending="truncated")
    assert logs.continuous
    assert logs.to_frame()["next_state"].equals(frame.sort("episode", "step")["next_state"])
    levels = frame.with_columns((pl.col("state", "next_state") * 2).round() / 2)
    assert not mk.Logs.from_table(levels, ending="truncated").continuous


def test_the_fitted_model_approaches_the_true_one():
    mdp = ending_model(sense="cost")
    for frame in (cut := frame_of(mdp, 20_000, max_steps=3)), cut.drop("next_state"):
        fitted = mk.Logs.from_table(frame).fit()
        assert fitted.sense == "cost"
        assert mk.solve(fitted, discount=1).values == pytest.approx(
            mk.solve(mdp, discount=1).values, rel=0.05
        )


def test_a_state_in_which_nothing_was_done_is_left_out_of_the_model(read):
    fitted = read(VISITS + "cy,0,new,call,0,0.5,lost,false\n").fit()
    assert list(fitted.states) == ["new", "warm"]
    assert mk.evaluate(fitted, {"new": "call", "warm": "offer"}, discount=1).start_value == pytest.approx(
        29.5
    )


def test_logs_are_collected_from_gymnasium():
    lake = gymnasium.make("FrozenLake-v1", is_slippery=False)
    logs = mk.Logs.collect(lake, np.tile([0, 0.75, 0.25, 0], (16, 1)), episodes=300, max_steps=8)
    frame = logs.to_frame()
    assert set(frame.select("action", "probability").rows()) == {(1, 0.75), (2, 0.25)}
    assert (frame["action"] == 1).mean() == pytest.approx(0.75, abs=0.05)
    assert mk.solve(logs.fit(), discount=0.9).start_value == pytest.approx(0.9**5)

    pole = mk.Logs.collect(
        gymnasium.make("CartPole-v1"), lambda seen: int(seen[3] > 0), episodes=3, max_steps=9
    )
    assert (pole.continuous, pole.steps, len(pole.states[0]), pole.terminated.any()) == (True, 27, 4, False)


def test_an_endless_episode_is_refused():
    with pytest.raises(mk.LimitError, match="max_steps"):
        mk.Logs.collect(ending_model(end=0.0).env(), HABIT, episodes=10_000)


def test_logs_are_saved_and_selected(read, tmp_path):
    for logs in read().select([1]), mk.Logs.from_table(drifting_frame(9), ending="truncated"):
        logs.save(tmp_path / "logs.mdpkit")
        assert mk.load(tmp_path / "logs.mdpkit").to_frame().equals(logs.to_frame())
    assert read().select([1]).to_frame().equals(read().to_frame()[2:])


@pytest.mark.parametrize(
    ("typed", "slip"), [("bob,1,new,call", "bob,1,new,Call"), ("bob,0,new", "bob,0,NEW")]
)
def test_a_label_spelled_two_ways_is_not_taken_for_two(read, typed, slip):
    with pytest.raises(mk.FileError, match="two spellings"):
        read(VISITS.replace(typed, slip))


def test_an_episode_may_be_named_once_for_its_block(read):
    assert read(VISITS.replace("ann,1", ",1").replace("bob,1", ",1")).to_frame().equals(read().to_frame())


def dated(days, form):
    """One episode whose rewards count up in time, with its rows reversed."""
    times = [(datetime(2024, 1, 1, 11) + timedelta(days=day)).strftime(form) for day in days]
    frame = pl.DataFrame(
        {"episode": 1, "step": times, "state": "s", "action": "a", "reward": range(len(days))}
    )
    return mk.Logs.from_table(frame.reverse(), ending="terminated")


@pytest.mark.parametrize(
    "form",
    [
        *("%m/%d/%Y %I:%M %p", "%d/%m/%Y %H:%M:%S", "%d.%m.%Y %H:%M", "%m/%d/%y %H:%M", "%d-%b-%y %H:%M"),
        *("%d %B %Y %H:%M", "%b %d, %Y, %I:%M%p", "%Y-%m-%d %I:%M %p", "%Y.%m.%d %H:%M"),
    ],
)
def test_dates_are_read_in_the_order_that_their_column_shows(form):
    assert dated([0, 0.1, 0.6, 4, 20, 32, 400], form).reward.tolist() == list(range(7))


def test_dates_that_show_no_order_are_refused_only_if_it_matters():
    assert dated([0, 31, 60], "%d/%m/%Y").reward.tolist() == [0, 1, 2]
    with pytest.raises(mk.FileError, match=r"'0\d/0\d/2024', and no date .* which part is the day"):
        dated([4, 31], "%d/%m/%Y")
    with pytest.raises(mk.FileError, match=r"'January'.* a number, or a date"):
        dated([4, 20], "%B")


@pytest.mark.parametrize(
    "policy", [{"S": "a"}, pl.DataFrame({"state": "S", "action": "a"})], ids=["mapping", "table"]
)
def test_a_policy_that_spells_a_state_otherwise_is_told_so(policy):
    with pytest.raises(mk.PolicyError, match=r"state 's'.*It lists 'S', which the logs lack"):
        mk.estimate(dated([0, 1], "%Y-%m-%d"), policy, discount=1)


def test_a_file_given_in_place_of_logs_is_not_taken_for_an_environment():
    with pytest.raises(mk.ArgumentError, match=r"Try mk\.Logs\.from_table"):
        mk.learn(__file__, discount=1)


def test_a_blank_among_episodes_that_take_turns_is_not_the_one_above(read):
    rows = "".join(f"{name},{7 * at},new,call,1\n" for at, name in enumerate([*"abca", "", *"cab"]))
    with pytest.raises(mk.FileError, match=r"row 6 .* episode is empty"):
        read(f"episode,step,state,action,reward\n{rows}", ending="truncated")


def test_chances_that_may_all_be_under_one_percent_are_not_taken_for_fractions(read):
    def offers(chance):
        rows = "".join(f"{item},1,{chance}\n" for item in range(200))
        return read(f"action,reward,Probability (%)\n{rows}", one_step=True)

    assert set(offers("0.5%").probability) == {0.005}
    with pytest.raises(mk.FileError, match="a percentage or a fraction"):
        offers("0.5")
