import polars as pl
import pytest
from command_line import run

import mdpkit as mk

MODEL = """
import enum, threading
import gymnasium
import mdpkit as mk

class Move(enum.Enum):
    STAY, GO = 1, 2

walk = mk.MDP.from_function(
    lambda state, move: [(1.0, None if move is Move.GO else state, -1.0)], actions=list(Move), start=0
)

class Locked(gymnasium.Wrapper):
    def reset(self, *, seed=None, options=None):
        if seed == 1:
            print("noise")
            raise RuntimeError("jammed")
        return super().reset(seed=seed)

def locked():
    env = Locked(walk.env())
    env.lock = threading.Lock()
    return env
"""


def test_it_gives_the_librarys_figures_and_writes_its_files(folder):
    asked = [
        "compare",
        "river-swim",
        "--method",
        "q-learning",
        "--method",
        "q-learning:step_size=0.5,exploration=1",
    ]
    asked += ["--steps", "1e3", "--seed", 4, "--seeds", 2, "--workers", 1, "--checkpoint", "runs"]
    found = run(*asked, "--json", "--save", "all.mdpkit", "-o", "table.csv").json
    method, env = mk.QLearning(step_size=0.5, exploration=1), mk.problems.river_swim().env()
    regrets = [mk.learn(env, method, steps=1000, seed=seed).regret for seed in (4, 5)]
    rows = {row["method"]: row for row in found["methods"]}
    assert rows["q-learning:step_size=0.5,exploration=1"]["regret"] == pytest.approx(sum(regrets) / 2)
    assert pl.read_csv("table.csv")["method"].to_list() == list(rows)
    again = run(*asked, "--resume", "all.mdpkit")
    assert "2 methods × 2 seeds, 1,000 steps a run, horizon 20" in again.out
    assert "Verdict: none; that takes 5 seeds" in again.out
    assert run("show", "all.mdpkit", "--json").json == found


def test_a_python_file_serves_the_workers_and_a_failure_sets_the_status(folder, capfd):
    (folder / "mine.py").write_text(MODEL)
    asked = ["--method", "q-learning", "--discount", 0.9, "--steps", 200, "--seeds", 2, "--workers", 1]
    assert run("compare", "mine.py:walk", *asked, "--json").json["methods"][0]["policy_value"] == -1
    ran = run("compare", "mine.py:locked", *asked)
    assert ran.status == 1
    assert "q-learning, seed 1: RuntimeError: jammed (in Locked.reset, line 17)" in ran.out
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("q-lerning,sarsa", "Did you mean q-learning?"),
        ("sarsa:stepsize=1", "no setting 'stepsize'"),
        ("sarsa step_size=1", "after a colon"),
        ("sarsa,sarsa", "given twice"),
    ],
)
def test_a_misspelled_method_is_named(method, message):
    assert message in run("compare", "river-swim", "--method", method).error
