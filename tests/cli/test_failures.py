import os
import signal
import subprocess
import sys
import time

import pytest
from command_line import COMMAND, run, run_process

from mdpkit.cli._failures import in_options


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("blakjack", "Did you mean blackjack?"),
        ("missing.csv", "There is no file missing.csv."),
        ("Frozen-v1", "Gymnasium cannot make 'Frozen-v1'"),
        ("CartPole-v1", "has no transition table"),
        ("machine.csv --discount 0.9", "with --terminal STATE"),
        ("machine.csv --terminal scrapped", "needs an objective: --discount"),
        ("machine.csv --terminal scrapped --start nwe", "Did you mean 'new'?"),
        ("machine.csv --column state", "Write it as NAME=VALUE."),
        ("machine.csv -p size=3", "--param is for a problem"),
        ("maze -p siz=3", "Did you mean size?"),
        ("maze -p size=big", "size is 'big'"),
        ("maze --terminal 3", "--terminal is for reading a table"),
        ("maze --plot-rows row", "needs --plot or --report"),
        ("maze --plot-rows x --plot maze.png", "no component 'x'"),
        ("forest --discount 1.5", "from 0 to 1"),
        ("forest --discount 1", "unbounded"),
        ("forest --method policy-iterations", "Did you mean policy-iteration?"),
        ("forest --method value-iteration --setting damp=1", "Did you mean damping?"),
        ("forest --method backward-induction", "use adaptive, "),
        ("forest --method value-iteration --max-iterations 1", "Raise --max-iterations"),
        ("forest --output best.doc", "End the name in .csv"),
        ("forest --report nowhere/page.html", "its folder does not exist"),
    ],
)
def test_bad_input_gets_one_message_and_touches_no_file(machine, folder, arguments, message):
    (folder / "old.mdpkit").write_text("earlier work")
    assert message in run("solve", *arguments.split(), "--save", "old.mdpkit").error
    assert sorted(os.listdir()) == ["machine.csv", "old.mdpkit"]
    assert (folder / "old.mdpkit").read_text() == "earlier work"


def test_an_input_is_never_overwritten(machine, folder):
    model = (folder / "machine.csv").read_text()
    os.link("machine.csv", "alias.csv")
    for name in "machine.csv", "./machine.csv", "alias.csv":
        assert "would overwrite the input" in run("solve", *machine, "--discount", 0.9, "-o", name).error
    assert (folder / "machine.csv").read_text() == model
    run("solve", "forest", "-o", "best.csv")
    assert "would overwrite" in run("evaluate", "forest", "--policy", "best.csv", "-o", "best.csv").error


def test_outputs_are_checked_before_the_model_is_built(folder):
    (folder / "slow.py").write_text("open('built', 'w').close()")
    assert "folder does not exist" in run("solve", "slow.py:model", "-o", "nowhere/best.csv").error
    assert not (folder / "built").exists()


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def model():\n    return 1 / 0", "line 2: ZeroDivisionError"),
        ("\nmodel = (", "line 2: SyntaxError"),
        ("import mdpkit as mk\nmodel = mk.problems.forest(fire=2)", "line 2: fire is 2"),
        ("model = 3", "its type is int"),
    ],
)
def test_a_fault_in_the_users_python_names_its_line(folder, code, message):
    (folder / "mine.py").write_text(code)
    assert message in run("solve", "mine.py:model").error


def test_labels_are_neither_markup_nor_escapes(folder, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    state, action = "[/red]:smile:", "\x1b]0;title\x07\u202e"
    rows = f"state,action,next_state,probability,reward\n{state},{action},{state},"
    (folder / "odd.csv").write_text(rows + "1,1\n", encoding="utf-8")
    shown = run("solve", "odd.csv", "--discount", 0.5).out
    (folder / "odd.csv").write_text(rows + "0.5,1\n", encoding="utf-8")
    for text in shown, run("solve", "odd.csv", "--discount", 0.5).err:
        assert state in text
        assert r"\x1b]0;title\x07\u202e" in text
        assert action not in text


def test_keywords_become_options_but_labels_stay():
    message = "State 'sheet=1' is odd. Choose with sheet=, or encoding='cp1252', or axes='san'."
    assert in_options(message, {"sheet", "encoding"}) == (
        "State 'sheet=1' is odd. Choose with --sheet, or --encoding 'cp1252', or axes='san'."
    )


@pytest.mark.parametrize("arguments", [["--help"], ["solve", "--help"], ["problems"]])
def test_help_loads_no_numeric_library(arguments):
    ran = run_process(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in ran.err.splitlines()}
    assert ran.status == 0
    assert "typer" in loaded
    assert not loaded & {"numpy", "numba", "scipy", "polars", "matplotlib", "gymnasium"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_compiling_is_announced_and_ctrl_c_ends_cleanly(folder):
    (folder / "endless.py").write_text(
        "import numba, time\nnumba.njit(lambda: 1)()\nprint('ready', flush=True)\ntime.sleep(600)"
    )
    process = subprocess.Popen(
        [*COMMAND, "solve", "endless.py:model", "-o", "best.csv"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with process:
        said = [process.stderr.readline(), process.stderr.readline()]
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read() == "Interrupted.\n"
    assert said[0].startswith("Compiling")
    assert process.returncode == 130
    assert not (folder / "best.csv").exists()


def test_long_work_reports_progress(folder, monkeypatch):
    monkeypatch.setattr("mdpkit.cli._terminal._SECONDS_BETWEEN_LOG_LINES", 0)
    assert "Writing the report" in run("solve", "forest", "--report", "page.html").err
