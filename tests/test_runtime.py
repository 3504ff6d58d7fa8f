"""Threads, forks, interrupts and the cache of compiled code."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mdpkit as mk

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def run(script, **environment):
    command = [sys.executable, "-c", script]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=True
    ).stdout


@pytest.mark.parametrize(
    ("problem", "size", "objective"),
    [
        ("garnet", 30_000, {}),
        ("garnet", 30_000, {"average": True}),
        ("inventory", 9999, {"horizon": 5}),
        ("maze", 250, {}),
        ("tandem_queue", 150, {}),
    ],
    ids=str,
)
def test_results_do_not_depend_on_the_thread_count(problem, size, objective, monkeypatch):
    solutions = []
    for threads in "1", "2", "5":
        monkeypatch.setenv("MDPKIT_THREADS", threads)
        solutions.append(mk.solve(getattr(mk.problems, problem)(size), **objective))
    for other in solutions[1:]:
        assert np.array_equal(other.step_values, solutions[0].step_values)
        assert np.array_equal(other.policy.table, solutions[0].policy.table)
        assert other.error_bound == solutions[0].error_bound


@posix_only
def test_a_forked_child_can_solve_after_its_parent():
    script = """
import os, mdpkit as mk
mdp = mk.problems.garnet(30_000)
value = mk.solve(mdp).start_value
if not os.fork():
    os._exit(mk.solve(mdp).start_value != value)
print(os.wait()[1])
"""
    assert run(script, MDPKIT_THREADS="2") == "0\n"


@posix_only
@pytest.mark.parametrize(
    "endless",
    [
        "mk.solve(mk.problems.random_walk(300), mk.ValueIteration(), iterations=10**12)",
        "mk.solve(mk.problems.garnet(30_000), mk.ModifiedPolicyIteration(sweeps=10**9))",
        "mk.solve(mk.problems.garnet(30_000), mk.LinearProgram())",
    ],
)
def test_ctrl_c_stops_a_solve_that_would_take_hours(endless):
    script = f"""
import os, signal, threading, mdpkit as mk
signal.signal(signal.SIGINT, signal.default_int_handler)
mk.solve(mk.problems.garnet(30_000)), mk.solve(mk.problems.forest(), mk.LinearProgram())
mk.solve(mk.problems.random_walk(300), mk.ValueIteration(), iterations=100)
threading.Timer(0.7, os.kill, [os.getpid(), signal.SIGINT]).start()
{endless}
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=240)
    assert ended.returncode == -signal.SIGINT
    assert "KeyboardInterrupt" in ended.stderr


def test_the_cache_is_reused_and_notices_an_edit_in_another_file(tmp_path):
    package = tmp_path / "mdpkit"
    shutil.copytree(Path(mk.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    part = "from mdpkit._jit import jitable\n@jitable()\ndef number():\n    return {}\n"
    imports = "from mdpkit._jit import kernel\nfrom mdpkit.part import number\n"
    (package / "whole.py").write_text(imports + "@kernel()\ndef call():\n    return number()\n")
    script = "from mdpkit.whole import call; print(call(), len(call.stats.cache_hits))"
    printed = []
    for number in 1, 1, 22:
        (package / "part.py").write_text(part.format(number))
        printed.append(run(script, PYTHONPATH=str(tmp_path), NUMBA_CACHE_DIR=str(tmp_path / "cache")))
    assert printed == ["1 0\n", "1 1\n", "22 0\n"]
