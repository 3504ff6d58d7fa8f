"""One model over several real MPI ranks, on shared memory."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mdpkit as mk

LAUNCHER = shutil.which("mpiexec.gforker", path=Path(sys.executable).parent)
pytestmark = pytest.mark.skipif(not LAUNCHER, reason="needs the mpich wheel")

MODEL = """
import os, sys, numpy as np, mdpkit as mk
from mdpkit import _ranks
_ranks._NARROWEST_STRIP = 1  # so that small models are dealt out as large ones are
RANK, asked = int(os.environ.get("PMI_RANK", 0)), set()

def outcomes(state, action):
    asked.add(state)
    x, y = state
    yield 0.5, (min(x + 1, 29), y), -0.1 * (x + y)
    served = (max(x - 2, 0), min(y + 1, 19)) if action == "first" else (x, max(y - 2, 0))
    yield 0.5, served, -1.0 * (action == "rest")

def actions(state):
    return ["first", "second"] if state[0] < 25 else ["rest", "first"]

def build(outcomes=outcomes, **options):
    return mk.MDP.from_function(outcomes, actions=actions, grid=(30, 20), start=(0, 0), **options)
"""


def launch(folder, *arguments, ranks=2):
    command = [LAUNCHER, "-n", str(ranks), sys.executable, *arguments]
    environment = os.environ | {"UCX_TLS": "self,sm", "MDPKIT_THREADS": "1"}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=150)


def run_script(folder, script, ranks=2):
    (folder / "script.py").write_text(MODEL + script)
    return launch(folder, "script.py", ranks=ranks)


@pytest.mark.parametrize("ranks", [2, 3])
def test_every_rank_gets_the_answer_of_one_process(tmp_path, ranks):
    script = f"""
def saved(mdp):
    mdp.save(path := f"{{RANK}}-{{len(mdp.states)}}.mdpkit")
    return lambda: mk.load(path)

problems = mk.problems.inventory(77), mk.problems.gambler(116)
for make in build, lambda: build(terminal=[(29, 19)]), *map(saved, problems):
    os.environ["MDPKIT_MPI"] = "0"
    whole = make()
    del os.environ["MDPKIT_MPI"]
    asked.clear()
    shared = make()
    assert len(asked) <= 600 / {ranks} + 50
    assert (shared.is_terminal == whole.is_terminal).all()
    pairs = len(shared.part.dynamics.reward) - len(whole.states)  # beyond one for each state
    assert pairs <= 1.2 / {ranks} * (len(whole.dynamics.reward) - len(whole.states))
    whole, shared = whole.with_objective(discount=0.95), shared.with_objective(discount=0.95)
    best = mk.solve(whole, tol=1e-9)
    for method in None, mk.PolicyIteration(), mk.ModifiedPolicyIteration():
        found = mk.solve(shared, method, tol=1e-6)
        assert abs(found.values - best.values).max() <= found.error_bound + 1e-9
        assert mk.is_optimal(whole, found.policy, tol=1e-6)
    assert abs(mk.evaluate(shared, best.policy, tol=1e-6).values - best.values).max() <= 1.01e-6
print("agreed")
"""
    ended = run_script(tmp_path, script, ranks)
    assert (ended.returncode, ended.stdout.count("agreed")) == (0, ranks), ended.stderr


def test_ranks_hold_equal_parts_of_an_uneven_model_and_may_have_none(tmp_path):
    script = """
def to_any_lower(state, action):
    return [(1 / (state + 1), lower, 1.0) for lower in range(state + 1)]

for count in 1, 300:
    mdp = mk.MDP.from_function(to_any_lower, actions=["go"], states=range(count))
    assert abs(mk.solve(mdp, discount=0.5).values - 2).max() < 1e-7
assert 0.47 < len(mdp.part.dynamics.successor) / (300 * 301 / 2) < 0.53
"""
    ended = run_script(tmp_path, script)
    assert ended.returncode == 0, ended.stderr


def test_a_model_that_is_never_stored_is_shared_too(tmp_path):
    script = """
import numba
ring = numba.njit(lambda state, action: [(1.0, ((state[0] + action) % 11,), 1.0 * (state[0] == 0))])
solution = mk.solve(mk.MDP.from_function(ring, actions=[1, 2], grid=[11], stored=False), discount=0.5)
line = f"{solution.value((0,)):.6f} {solution.policy((10,))} {solution.policy((1,))} "
os.write(1, line.encode())  # in one piece, or the ranks' words would mix
"""
    ended = run_script(tmp_path, script)
    assert ended.stdout.split() == [f"{64 / 63:.6f}", "1", "2"] * 2, ended.stderr


def test_the_command_answers_once(tmp_path):
    mdp = mk.problems.tandem_queue(12)
    mdp.save(tmp_path / "model.mdpkit")
    ended = launch(tmp_path, "-m", "mdpkit", "solve", "model.mdpkit", "--json", "--output", "policy.csv")
    assert json.loads(ended.stdout)["start_value"] == pytest.approx(mk.solve(mdp).start_value)
    assert mk.is_optimal(mdp, tmp_path / "policy.csv", tol=1e-4)

    ended = launch(tmp_path, "-m", "mdpkit", "solve", "model.mdpkit", "--average")
    assert ended.returncode
    assert "only a discount below 1" in " ".join(ended.stderr.split())


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("mk.solve(build(lambda s, a: [(1 - (s == (28, 1)) / 2, s, 0)]), discount=0.9)", "sum to 0.5"),
        ("mdp = build(); 1 / (1 - RANK); mk.solve(mdp, discount=0.9)", "ZeroDivisionError"),
        ("mdp = build(); RANK and sys.exit(); mk.solve(mdp, discount=0.9)", "Rank 1 ended"),
        ("mdp = build(); RANK and os.kill(os.getpid(), 9); mk.solve(mdp, discount=0.9)", ""),
        ("mk.solve(build(lambda s, a: [(1, s, RANK)]), discount=0.9)", "different models"),
        ("mk.solve(build(), discount=0.5 + RANK / 4)", "different models or objectives"),
    ],
)
def test_trouble_on_one_rank_ends_them_all_with_its_message(tmp_path, script, message):
    ended = run_script(tmp_path, script)
    assert ended.returncode
    assert message in ended.stderr
