import polars as pl
import pytest
from command_line import run
from logged import HABIT, ending_model, frame_of

import mdpkit as mk

MARKUP = "<script>$x$"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame_of(ending_model(), 1000).write_csv("logs.csv")
    mk.solve(ending_model(), discount=1).policy.to_table("best.csv")


def test_estimate_gives_the_librarys_answer():
    expected = mk.estimate(mk.Logs.from_table("logs.csv"), "best.csv", discount=1)
    found = run("estimate", "logs.csv", "--policy", "best.csv", "--discount", 1, "--json").json
    assert (found["value"], *found["interval"]) == (expected.value, *expected.interval)
    assert (found["verdict"], len(found["estimators"])) == ("better", 7)
    mk.Logs.from_table("logs.csv").save("logs.mdpkit")
    assert run("estimate", "logs.mdpkit", "--policy", "best.csv", "--discount", 1, "--json").json == found


def test_a_learned_policy_goes_through_a_file_and_is_judged():
    learned = run(
        "learn", "logs.csv", "--discount", 1, "-o", "new.csv", "--report", "new.html", "--json"
    ).json
    assert learned["estimate"]["episodes"] == 200
    arguments = "--method", "doubly-robust", "--setting", "weighted=true", "--discount", 1, "--json"
    assert run("estimate", "logs.csv", "--policy", "new.csv", *arguments).json["method"] == "doubly-robust"
    assert (
        mk.evaluate(ending_model(), "new.csv", discount=1).start_value
        > 1.2 * mk.evaluate(ending_model(), HABIT, discount=1).start_value
    )


def test_one_step_data_and_a_column_for_the_target():
    pl.DataFrame({"item": ["a", "b"] * 200, "click": [1, 0] * 200, "probability": 0.5}).with_columns(
        target_probability=pl.col("click") * 0.8 + 0.1
    ).write_csv("clicks.csv")
    arguments = (
        "estimate",
        "clicks.csv",
        "--column",
        "action=item",
        "--column",
        "reward=click",
        "--discount",
        1,
    )
    assert "--one-step" in run(*arguments, "--column", "state=").error
    assert run(*arguments, "--one-step", "--json").json["value"] == pytest.approx(0.9)
    assert run(*arguments, "--one-step", "--policy", "random", "--json").json["value"] == pytest.approx(0.5)


def test_errors_name_the_option_that_settles_them():
    pl.read_csv("logs.csv").drop("terminated", "truncated").write_csv("bare.csv")
    assert "--ending 'terminated'" in run("learn", "bare.csv", "--discount", 1).error
    assert "--policy" in run("estimate", "logs.csv", "--discount", 1).error
    assert "--start is for a model" in run("learn", "logs.csv", "--discount", 1, "--start", 0).error
    assert "is for a table of logs" in run("learn", "forest", "--one-step").error


def test_the_page_names_thin_states_and_escapes_them(tmp_path):
    frame = pl.DataFrame(
        {"state": MARKUP, "action": ["a", "b"] * 20, "reward": [0, 1] * 20, "probability": 0.5}
    )
    result = mk.estimate(mk.Logs.from_table(frame, one_step=True), {MARKUP: "c"}, discount=1)
    result.report("page.html")
    page = (tmp_path / "page.html").read_text()
    assert "&lt;script&gt;$x$" in page
    assert "<script>" not in page
    assert "cannot tell" in page
