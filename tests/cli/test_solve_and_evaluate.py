import polars as pl
import pytest
from command_line import run

import mdpkit as mk

SERVICED = 81 / 0.127


def test_blackjack_gets_a_short_answer():
    ran = run("solve", "blackjack")
    assert "from the start: 0.2960359046\n" in ran.out
    assert len(ran.out.splitlines()) < 20
    answer = run("solve", "blackjack", "--json").json
    assert answer["start_value"] == pytest.approx(0.2960359046, abs=1e-10)
    assert 0 < answer["error_bound"] < 1e-8


@pytest.mark.parametrize(
    ("objective", "value"),
    [(["--discount", 0.9], SERVICED), (["--horizon", 2], 36), (["--discount", 1], 9000)],
)
def test_a_table_is_solved_under_each_objective(machine, objective, value):
    assert run("solve", *machine, *objective, "--json").json["start_value"] == pytest.approx(value)


def test_the_average_replaces_a_problems_own_objective():
    assert run("solve", "forest", "--average", "--json").json["start_value"] == pytest.approx(3.24)


def test_without_a_start_the_answer_is_a_range(machine):
    ran = run("solve", *machine[:3], "--discount", 0.9)
    assert f"depending on the start: {SERVICED:.3f} to {300 + 0.9 * SERVICED:.3f}" in ran.out
    assert run("solve", *machine[:3], "--discount", 0.9, "--json").json["start_value"] is None


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "xlsx"])
@pytest.mark.parametrize("problem", ["blackjack", "river_swim"])
def test_a_written_table_is_accepted_back_as_a_policy(folder, problem, suffix):
    best = run("solve", problem, "--output", f"best.{suffix}", "--json").json
    again = run("evaluate", problem, "--policy", f"best.{suffix}", "--json").json
    assert again["start_value"] == pytest.approx(best["start_value"], abs=1e-8)


def test_a_random_policy_and_a_tuple_start(folder):
    options = ["corner_gridworld", "--start", "0,2", "--json"]
    assert run("evaluate", *options, "--policy", "random", "-o", "mix.csv").json[
        "start_value"
    ] == pytest.approx(-20)
    assert run("evaluate", *options, "--policy", "mix.csv").json["start_value"] == pytest.approx(-20)
    assert "(pair, 8, 17, True, 0):" in run("solve", "blackjack", "--start", "pair,8,17,true,0").out


def test_the_users_own_headings_sheet_and_weights(folder):
    rows = {"Now": ["a", "a"], "Do": ["go", "go"], "Then": ["a", "b"], "Count": [30, 10], "Profit": [1, 1]}
    pl.DataFrame(rows).write_excel("plan.xlsx", "Model")
    (folder / "today.csv").write_text("Now,Do\na,go\n")
    mapping = ["state=Now", "action=Do", "next-state=Then", "probability=Count", "reward=Profit"]
    options = ["plan.xlsx", "--sheet", "Model", "--terminal", "b", "--start", "a", "--discount", 1, "--json"]
    options += [part for pair in mapping for part in ("--column", pair)]
    assert "sum to 40, not 1. Correct them, or add --normalise." in run("solve", *options).error
    assert run("solve", *options, "--normalise").json["start_value"] == pytest.approx(4)

    options += ["--normalise", "--policy", "today.csv"]
    assert '--policy-column "state=' in run("evaluate", *options).error
    options += ["--policy-column", "state=Now", "--policy-column", "action=Do"]
    assert run("evaluate", *options).json["start_value"] == pytest.approx(4)


def test_saved_work_serves_as_model_policy_warm_start_and_final_values(machine):
    run("solve", *machine, "--discount", 0.9, "--save", "best.mdpkit")
    mk.load("best.mdpkit").mdp.save("model.mdpkit")
    model = ["model.mdpkit", "--discount", 0.9]
    for arguments in (
        ["solve", "best.mdpkit"],
        ["evaluate", *model, "--policy", "best.mdpkit"],
        ["solve", *model, "--horizon", 3, "--final-values", "best.mdpkit", "--save", "short.mdpkit"],
        ["solve", "short.mdpkit"],
        ["solve", *model, "--warm-start", "best.mdpkit", "--method", "value-iteration", "--iterations", 1],
    ):
        assert run(*arguments, "--json").json["start_value"] == pytest.approx(SERVICED), arguments
    assert "is a model, not a policy" in run("evaluate", *model, "--policy", "model.mdpkit").error
    assert "not a result" in run("solve", *model, "--warm-start", "model.mdpkit").error


def test_final_values_from_a_table(machine, folder):
    options = ["solve", *machine, "--horizon", 1, "--final-values", "end.csv", "--json"]
    (folder / "end.csv").write_text("State;Value\nworn;10,5\n")
    assert run(*options).json["start_value"] == pytest.approx(3.15)
    (folder / "end.csv").write_text("state,value\nwron,1\n")
    assert "row 2 of end.csv, state 'wron' is unknown. Did you mean 'worn'?" in run(*options).error
    (folder / "end.csv").write_text("state,value\nworn,1\nworn,2\n")
    assert "row 3 of end.csv, state 'worn' comes again" in run(*options).error


def test_a_method_takes_its_settings():
    options = ["--method", "value-iteration", "--setting", "damping=0.5", "--iterations", 3, "--json"]
    answer = run("solve", "forest", *options).json
    same = mk.solve(mk.problems.forest(), mk.ValueIteration(damping=0.5), iterations=3)
    assert (answer["start_value"], answer["error_bound"]) == (same.start_value, same.error_bound)
    assert answer["method"] == "value-iteration"


def test_problem_parameters():
    rules = ["-p", "split=false", "-p", "ties-lose=true"]
    assert run("solve", "blackjack", *rules, "--json").json["start_value"] == pytest.approx(0.1531738495)
    grid = ["-p", "layout=S.../###7", "-p", "terminal=7", "-p", "rewards={'7': 10}"]
    assert run("solve", "gridworld", *grid, "--json").json["start_value"] == pytest.approx(7)


def test_an_infinite_value_is_still_json():
    answer = run("solve", "gridworld", "-p", "layout=S#G", "--json").json
    assert answer["start_value"] == "-Infinity"
    assert "-infinite" in run("solve", "gridworld", "-p", "layout=S#G").out


def test_a_time_limit_is_left_out_and_named():
    ran = run("solve", "FrozenLake-v1", "--discount", 1, "--json")
    assert ran.json["start_value"] == pytest.approx(14 / 17)
    assert "no part of its model" in ran.err
    assert "--horizon 100" in ran.err
    assert "--horizon 200" in run("solve", "FrozenLake8x8-v1").error


def test_the_matching_horizon_needs_no_notice():
    ran = run("solve", "FrozenLake-v1", "--horizon", 100, "--json")
    assert ran.json["start_value"] == pytest.approx(0.74419029)
    assert "limit" not in ran.err
    assert "limit" not in run("solve", "CliffWalking-v1", "--discount", 1).err


def test_an_environment_takes_parameters():
    options = ["FrozenLake-v1", "-p", "is_slippery=false", "--discount", 0.5, "--json"]
    assert run("solve", *options).json["start_value"] == pytest.approx(0.5**5)


def test_models_and_policies_from_a_python_file(folder):
    (folder / "sizes_of_woods.py").write_text("AGES = 3\n")
    (folder / "wood.py").write_text(
        "import mdpkit as mk\n"
        "from sizes_of_woods import AGES\n"
        "print('loaded')\n"
        "def make(fire): return mk.problems.forest(AGES, fire=fire)\n"
        "model = make(0.1)\n"
        "def wait(age): return 'wait'\n"
    )
    ran = run("evaluate", "wood.py:model", "--policy", "wood.py:wait", "--json")
    assert ran.json["start_value"] == pytest.approx(26.244)
    assert ran.err.count("loaded") == 1
    assert run("solve", "wood.py:make", "-p", "fire=0", "--json").json["start_value"] == pytest.approx(32.4)
    assert "'fire'" in run("solve", "wood.py:make").error
    assert "Did you mean model?" in run("solve", "wood.py:modl").error


def test_a_report_and_a_plot_show_the_chosen_components(folder):
    view = ["--plot-rows", "units_aged_0", "--plot-where", "units_aged_1=2"]
    assert run("solve", "perishable", "--plot", "map.svg", "--report", "page.html", *view).status == 0
    assert "units aged 1 = 2" in (folder / "map.svg").read_text(encoding="utf-8")
    assert "<h1>Best policy: perishable</h1>" in (folder / "page.html").read_text(encoding="utf-8")


def test_problems_are_listed_and_described():
    listing = run("problems").out
    assert all(f"\n{name} " in f"\n{listing}" for name in dir(mk.problems))
    assert run("problems", "maze", "--json").json["maze"]["parameters"]["walls"] == "0.2"
    assert "walls" in run("problems", "maze").out
    assert "Did you mean maze?" in run("problems", "mase").error


def test_the_average_warns_where_episodes_end(machine):
    assert "an episode that ends counts as an average of 0" in " ".join(
        run("solve", *machine, "--average").out.split()
    )
    assert "Caution" not in run("solve", "forest", "--average").out


def test_to_table_writes_what_output_does(tmp_path):
    run("solve", "forest", "-o", tmp_path / "command.csv")
    mk.solve(mk.problems.forest()).to_table(tmp_path / "call.csv")
    assert (tmp_path / "call.csv").read_text() == (tmp_path / "command.csv").read_text()
