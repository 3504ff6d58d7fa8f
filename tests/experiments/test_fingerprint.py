"""A finished run is reused when, and only when, nothing that decides it has changed."""

import sys
import threading
from types import ModuleType

import gymnasium
import numpy as np
import pytest

import mdpkit as mk
from mdpkit.experiments.fingerprint import fingerprint

SCRIPT = """
import functools, numba, numpy as np
SCALE, TABLE = 2.0, np.array([1.0, 2.0])

@functools.cache
def cached(x): return x + 10

@numba.njit
def compiled(x): return x + 20

class Base:
    limit = 30
    @property
    def width(self): return 40
    @staticmethod
    def shift(): return 50

class Mine(Base):
    def __init__(self): self.names = {"a", "b"}

def make(offset, mine=Mine()):
    def features(state, power=60):
        shift = cached(compiled(state)) + offset + mine.width
        return [SCALE * TABLE[i] + shift for i in (0, 1)] + helper.more()
    return features

subject = make(70)
"""


def digest(script=SCRIPT, helper="def more(): return [80]", file="script.py"):
    module = ModuleType("helper")
    exec(helper, vars(module))
    names = {"__name__": "__main__", "helper": module}
    exec(compile(script, file, "exec"), names)
    return fingerprint(names["subject"])


def test_moving_code_changes_nothing():
    assert digest() == digest("\n\n# a comment\nunused = 1\n" + SCRIPT, file="cell-7.py")


@pytest.mark.parametrize("part", ["2.0,", "1.0", "10", "20", "30", "40", "50", "60", "70", '"b'])
def test_any_edit_that_a_function_can_reach_shows(part):
    assert digest() != digest(SCRIPT.replace(part, part[0] + "9" + part[1:]))


def test_an_edit_to_the_users_own_module_shows():
    assert "helper" not in sys.modules
    assert digest() != digest(helper="def more(): return [81]")


def test_use_of_a_model_changes_nothing_but_its_numbers_do():
    env = mk.problems.forest().env()
    before = fingerprint(env)
    mk.learn(env, mk.QLearning(), steps=100)
    env.reset(), env.step(0), env.states.find(0)
    assert fingerprint(env) == before == fingerprint(mk.problems.forest().env())
    assert before != fingerprint(mk.problems.forest().with_start(1).env())


def test_an_environment_counts_with_its_wrappers_and_attributes():
    plain, heavy = gymnasium.make("CartPole-v1"), gymnasium.make("CartPole-v1")
    heavy.action_space.sample(), heavy.spec
    plain.unwrapped.rng, heavy.unwrapped.rng = np.random.default_rng(), np.random.default_rng()
    assert fingerprint(plain) == fingerprint(heavy)
    heavy.unwrapped.gravity = 20
    short = gymnasium.make("CartPole-v1", max_episode_steps=5)
    assert len({*map(fingerprint, [plain, heavy, short])}) == 3


def test_what_is_too_deep_to_follow_matches_nothing():
    chain = []
    for _ in range(2000):
        chain = [chain]
    assert fingerprint(chain) != fingerprint(chain)


def test_cycles_locks_and_look_alikes():
    cycle = [threading.Lock()]
    cycle.append(cycle)
    values = (
        cycle,
        1,
        1.0,
        "1",
        True,
        [1],
        (1,),
        {1},
        {1: 1},
        np.ones(1),
        np.ones((1, 1)),
        np.ones(0),
        np.array(1.0),
    )
    assert len({*map(fingerprint, values)}) == len(values)
