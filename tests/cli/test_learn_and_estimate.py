import signal

import pytest
from command_line import run

import mdpkit as mk
from mdpkit.learning.tabular import PlayingLearner


def test_a_table_is_learned_saved_and_judged(machine):
    objective = "--discount", 0.9
    found = run(
        "learn", *machine, *objective, "--steps", "2e4", "--save", "run.mdpkit", "-o", "p.csv", "--json"
    ).json
    assert (found["method"], found["loss"], found["sense"]) == ("model-based", 0, "cost")
    assert found["policy_value"] == pytest.approx(81 / 0.127)
    for policy in "run.mdpkit", "p.csv":
        low, high = run(
            "estimate", *machine, *objective, "--policy", policy, "--episodes", 999, "--json"
        ).json["interval"]
        assert low < 81 / 0.127 < high < low + 80


def test_a_written_policy_over_tuples_plays_its_environment(folder):
    game = "Blackjack-v1", "--discount", 1
    run("learn", *game, "--steps", 500, "--save", "run.mdpkit", "-o", "p.csv")
    saved, written = (
        run("estimate", *game, "--policy", policy, "--episodes", 99, "--json").json
        for policy in ("run.mdpkit", "p.csv")
    )
    assert written == saved
    learned, read = mk.load("run.mdpkit").policy, mk.Policy.from_table("p.csv")
    assert [read(state) for state in learned.states] == [learned(state) for state in learned.states]


def test_ctrl_c_saves_a_run_that_resumes_as_if_unbroken(folder, monkeypatch):
    command = "learn", "forest", "--method", "q-learning", "--setting", "exploration={'delay': 50}", "--json"
    with monkeypatch.context() as patch:
        patch.setattr(PlayingLearner, "checkpoint", lambda _: signal.raise_signal(signal.SIGINT))
        stopped = run(*command, "--steps", 5000, "--save", "run.mdpkit")
    assert (stopped.status, mk.load("run.mdpkit").steps) == (130, 64)
    assert "--resume run.mdpkit" in stopped.err
    assert (
        run("learn", "forest", "--resume", "run.mdpkit", "--json").json == run(*command, "--steps", 5000).json
    )
    assert "another --discount" in run("learn", "forest", "--resume", "run.mdpkit", "--discount", 0.5).error


def test_a_tolerance_means_a_simulator():
    found = run("learn", "forest", "--tol", 1, "--json").json
    assert found["method"] == "variance-reduced-q-learning"
    assert found["start_value"] == pytest.approx(26.244, abs=1)


def test_pages_and_plots(folder):
    lake = "FrozenLake-v1", "--discount", 0.9, "--steps", 500
    assert run("learn", *lake, "--method", "sarsa", "--report", "run.html", "--plot", "run.svg").status == 0
    assert "Regret" in (folder / "run.svg").read_text()
    assert (folder / "run.html").read_text().count("<img") == 2
    shown = run(
        "estimate", "forest", "--policy", "random", "--method", "td", "--steps", 500, "--report", "e.html"
    )
    assert "no measure of its error" in shown.out
    assert (folder / "e.html").read_text().count("<img") == 2


def test_failures_speak_in_options():
    baird = "baird", "--policy", "own", "--behaviour", "own"
    assert "Use tdc or lstd" in run("estimate", *baird, "--method", "linear-td").error
    assert "--discount" in run("learn", "FrozenLake-v1").error
    assert "--horizon" in run("learn", "forest", "--method", "ucbvi").error


def test_a_table_that_cannot_hold_the_policy_is_announced(folder):
    said = run("learn", "MountainCar-v0", "--discount", "0.9", "--steps", "50", "-o", "policy.csv").err
    assert "policy.csv gets the learning curve" in said
    assert "--save" in said
