"""A finished run is reused when, and only when, nothing that decides it has changed."""

import sys
import threading
from types import ModuleType

import gymnasium
import numpy as np
import pytest

import mdpkit as mk
from mdpkit.model.fingerprint import fingerprint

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


@pytest.mark.parametrize("name", ["CartPole-v1", "Taxi-v4", "Blackjack-v1", "Pendulum-v1"])
def test_the_episode_under_way_does_not_count(name):
    used = gymnasium.make(name)
    used.reset(), used.step(used.action_space.sample())
    assert fingerprint(used) == fingerprint(gymnasium.make(name))


def test_a_setting_counts_even_if_reset_or_step_assigns_it():
    class Tank(gymnasium.Env):
        def __init__(self, size=1, wear=0):
            self.size, self.wear = size, wear

        def reset(self):
            self.size = self.level = int(self.size)

        def step(self):
            self.level -= 1
            self.wear *= 2

    (used := Tank()).reset(), used.step()
    assert fingerprint(used) == fingerprint(Tank())
    assert len({*map(fingerprint, [Tank(), Tank(size=2), Tank(wear=1)])}) == 3


@pytest.mark.parametrize("mode", ["sync", "vector_entry_point"])
def test_a_vector_environment_counts_by_its_copies(mode):
    used, fresh, wider = (gymnasium.make_vec("CartPole-v1", copies, mode) for copies in (2, 2, 3))
    used.reset(), used.step(used.action_space.sample())
    assert fingerprint(used) == fingerprint(fresh) != fingerprint(wider)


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
