import polars as pl
import pytest
from command_line import run

import mdpkit as mk

SERVICED = 81 / 0.127  # from new; a worn machine is then worth 300 + 0.9 of that
NEGLECTED = 0.27 * 1200 / 0.37  # never serviced


@pytest.fixture
def today(machine, folder):
    (folder / "today.csv").write_text("state,action\nnew,run\nworn,run\n")
    return [*machine, "--discount", 0.9, "--policy", "today.csv"]


def test_explain_names_the_runner_up_and_what_it_costs(machine):
    worn = 300 + 0.9 * SERVICED
    [call] = run("explain", *machine, "--discount", 0.9, "--json", "-o", "why.csv").json["close_calls"]
    assert call == {
        "state": "worn",
        "action": "service",
        "runner_up": "run",
        "deviation_cost": pytest.approx(120 + 0.9 * worn - worn),
        "tie": False,
        "share": pytest.approx(0.27 / 1.27),
    }
    assert pl.read_csv("why.csv")["runner_up"].to_list() == [None, "run", None]
    shown = run("explain", *machine, "--discount", 0.9).out
    assert "worn service run 32.6 874.016 21.3%" in " ".join(shown.split())


def test_explain_takes_a_step_of_the_horizon():
    first, last = (run("explain", "river_swim", "--step", step).out.split("\n0 ")[1] for step in (0, 19))
    assert (first.split()[0], last.split()[0]) == ("right", "left")
    assert "step is 20" in run("explain", "river_swim", "--step", 20).error


def test_audit_blames_the_decision_that_loses(today):
    answer = run("audit", *today, "--json").json
    assert answer["loss"] == pytest.approx(NEGLECTED - SERVICED)
    assert (answer["start_value"], answer["best_start_value"]) == pytest.approx((NEGLECTED, SERVICED))
    [worst] = answer["worst"]
    assert (worst["state"], worst["action"], worst["best_action"]) == ("worn", "run", "service")
    assert worst["contribution"] == pytest.approx(answer["loss"])
    assert f"Extra discounted cost from state “new”: {NEGLECTED - SERVICED:.2f}" in run("audit", *today).out


def test_sweep_finds_where_servicing_begins_to_pay(machine):
    # The actions tie where 120 / (1 − γ) = 300 + γ·V(new), so where 300·(1 − 0.7γ) = 120·(1 + 0.3γ).
    options = ["sweep", *machine, "--high", 0.95, "--discount", 0.9]
    answer = run(*options, "--json").json
    assert answer["discounts"] == pytest.approx([180 / 246])
    assert answer["stable_range"] == pytest.approx([180 / 246, 0.95])
    assert "0.731707 worn run service" in " ".join(run(*options).out.split())
    assert "changes at: no discount" in run("sweep", *machine, "--high", 0.5).out


def test_simulate_plays_the_best_policy_unless_given_another(machine, today):
    for options, truth in ([*machine, "--discount", 0.9], SERVICED), (today, NEGLECTED):
        answer = run("simulate", *options, "--episodes", "4e3", "--json").json
        assert answer["mean"] == pytest.approx(truth, abs=4 * answer["standard_error"])
        assert answer["standard_error"] < 5
    assert "Add --start STATE" in run("simulate", *machine[:3], "--discount", 0.9).error


def test_simulate_writes_logs(today):
    answer = run("simulate", *today, "--episodes", 3, "--max-steps", 5, "-o", "logs.csv", "--json").json
    logs = pl.read_csv("logs.csv")
    assert logs["step"].to_list() == [*range(5)] * 3
    assert (logs["cost"] * 0.9 ** logs["step"]).sum() / 3 == pytest.approx(answer["mean"])


@pytest.mark.parametrize("command", ["solve", "evaluate", "explain", "audit", "sweep", "simulate"])
def test_show_repeats_a_saved_answer(today, command):
    options = today if command in ("evaluate", "audit") else today[:-2]
    first = run(command, *options, "--save", "kept.mdpkit", "--json").json
    assert run("show", "kept.mdpkit", "--json").json == first


def test_a_kind_of_plot_is_checked_before_the_work(folder):
    assert run("solve", "forest", "--plot", "x.svg", "--plot-kind", "value").status == 2
    assert "--plot-kind needs --plot" in run("solve", "forest", "--plot-kind", "values").error
    run("sweep", "forest", "--plot", "x.svg", "--plot-kind", "value")
    assert "The best value by discount" in (folder / "x.svg").read_text(encoding="utf-8")


def test_export_writes_a_table_and_a_model_that_solve_alike(machine):
    ran = run("export", *machine, "--discount", 0.9, "-o", "again.csv", "--save", "model.mdpkit")
    assert "a valid model of 3 states, 3 actions, discount 0.9" in ran.out
    assert mk.load("model.mdpkit").objective == mk.Objective(discount=0.9)
    for options in ["model.mdpkit"], ["again.csv", *machine[1:], "--discount", 0.9]:
        assert run("solve", *options, "--json").json["start_value"] == pytest.approx(SERVICED)
    assert "holds no result" in run("show", "model.mdpkit").error


@pytest.mark.parametrize("command", ["explain blackjack", "audit blackjack --policy random", "problems"])
def test_a_table_fits_a_narrow_terminal_with_its_words_whole(monkeypatch, command):
    piped = run(*command.split()).out
    monkeypatch.setattr("mdpkit.cli._terminal._PIPED_WIDTH", 80)
    narrow = run(*command.split()).out
    assert sorted(narrow.split()) == sorted(piped.split())
    assert max(map(len, narrow.split("\n\n")[-1].splitlines())) <= 80 < max(map(len, piped.splitlines()))
