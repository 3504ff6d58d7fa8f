"""Seeds, checkpoints, resuming, and what goes wrong."""

import dataclasses
import signal
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from command_line import run as command
from gymnasium import spaces
from neural_cases import Fork, PgxRows, Quiz, machine

import mdpkit as mk

DQN = mk.DQN(hidden=16, warm_up=100)
STEADY = dataclasses.replace(DQN, anneal=False)


def cartpole():
    return gymnasium.make("CartPole-v1")


def python(program, *arguments):
    return subprocess.run(
        [sys.executable, "-c", program, *map(str, arguments)], capture_output=True, text=True
    )


def assert_same(one, other):
    assert (one.steps, one.episodes) == (other.steps, other.episodes)
    np.testing.assert_array_equal(one.curve.points(), other.curve.points())
    for left, right in zip(*(run.bookmark.memory["training"] for run in (one, other)), strict=True):
        np.testing.assert_array_equal(left, right)


def test_the_seed_decides_the_run():
    first, again, other = (
        mk.learn(cartpole(), DQN, discount=0.99, steps=600, seed=seed) for seed in (3, 3, 4)
    )
    assert_same(first, again)
    assert not np.array_equal(first.policy.weights, other.policy.weights)


@pytest.mark.parametrize(
    ("make", "method"),
    [
        (cartpole, STEADY),
        (lambda: machine().env(), STEADY),
        (
            PgxRows,
            mk.NeuralREINFORCE(anneal=False, rollout=256, hidden=4, features=lambda seen: seen.ravel()),
        ),
    ],
    ids=["gymnasium", "model", "jax"],
)
def test_a_saved_run_resumes_exactly(make, method, tmp_path):
    mk.learn(make(), method, discount=0.9, steps=1024).save(tmp_path / "run.mdpkit")
    resumed = mk.load(tmp_path / "run.mdpkit").resume(make(), method, steps=1024)
    assert_same(resumed, mk.learn(make(), method, discount=0.9, steps=2048))


def test_an_environment_that_cannot_be_put_back_begins_a_new_episode():
    run = mk.learn(cartpole(), STEADY, discount=0.9, steps=512)
    shifted = gymnasium.wrappers.TransformObservation(cartpole(), lambda seen: seen + 0.01, None)
    resumed = run.resume(shifted, steps=256)
    assert resumed.steps == 768
    assert "new episodes" in resumed.notes["Resumed"]
    with pytest.raises(mk.ArgumentError, match="does not fit"):
        run.resume(gymnasium.make("Acrobot-v1"), steps=256)


KILLED = """
import os, signal, sys, gymnasium, mdpkit as mk

class Doomed(gymnasium.Wrapper):
    def step(self, action):
        if len(sys.argv) > 2 and os.path.exists(sys.argv[1]):
            os.kill(os.getpid(), signal.SIGKILL)
        return super().step(action)

env = Doomed(gymnasium.make("CartPole-v1"))
mk.learn(env, mk.DQN(hidden=16, warm_up=100), discount=0.99, steps=1500, checkpoint=sys.argv[1])
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")
def test_a_killed_run_goes_on_from_its_checkpoint_to_its_budget(tmp_path):
    path = tmp_path / "run.mdpkit"
    assert python(KILLED, path, "die").returncode == -signal.SIGKILL
    with pytest.raises(mk.FileError, match="another source"):
        mk.learn(cartpole(), DQN, discount=0.99, steps=1500, checkpoint=path)
    assert mk.load(path).interrupted
    again = python(KILLED, path)
    assert again.returncode == 0, again.stderr
    assert_same(mk.load(path), mk.learn(cartpole(), DQN, discount=0.99, steps=1500))


def test_the_command_line_learns_reports_and_keeps_a_checkpoint(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = "--method dqn --setting hidden=16 --setting warm_up=100 --discount 0.99 --steps 512"
    first = command(
        "learn", "CartPole-v1", *settings.split(), "--checkpoint", "a.mdpkit", "--report", "a.html"
    )
    assert first.status == 0, first.err
    page, onward = (
        (tmp_path / "a.html").read_bytes(),
        ["learn", "CartPole-v1", "--resume", "a.mdpkit", "--steps", "256"],
    )
    assert "not a saved run" in command(*onward, "--checkpoint", "a.html").error
    assert (tmp_path / "a.html").read_bytes() == page
    assert command(*onward, "--checkpoint", "a.mdpkit").status == 0
    assert mk.load("a.mdpkit").steps == 768


WITHOUT_JAX = """
import sys
sys.modules["jax"] = None
import gymnasium, mdpkit as mk

print(mk.load(sys.argv[1]).policy.q_value([0, 0, 0.1, 0], 1))
try:
    mk.learn(gymnasium.make("CartPole-v1"), mk.DQN(), discount=0.99)
except mk.Error as error:
    print(error)
"""


def test_without_jax_a_saved_policy_acts_and_learning_says_what_to_install(tmp_path):
    run = mk.learn(cartpole(), DQN, discount=0.99, steps=256)
    run.save(tmp_path / "run.mdpkit")
    value, message = python(WITHOUT_JAX, tmp_path / "run.mdpkit").stdout.splitlines()
    assert float(value) == pytest.approx(run.q_value([0, 0, 0.1, 0], 1))
    assert "pip install 'mdpkit[neural]'" in message


@pytest.mark.parametrize(
    ("question", "reward", "mask", "message"),
    [
        ([np.nan], 0, [1, 1], "observation that holds nan"),
        ([0], np.inf, [1, 1], "reward inf"),
        ([0, 1], 0, [1, 1], "does not fit its space"),
        ([0], 0, [0, 0], "allow at least one"),
        ([0], 0, [1, 1, 1], "each of the 2 actions"),
    ],
)
def test_what_an_environment_gets_wrong_is_named(question, reward, mask, message):
    env = Quiz(spaces.Box(0, 1), spaces.Discrete(2), [question], lambda *_: reward, masks=[mask])
    with pytest.raises(mk.ModelError, match=message):
        mk.learn(env, DQN, discount=0.8, steps=256)


def test_weights_that_become_nan_are_an_error():
    with pytest.raises(mk.DivergenceError, match="NaN"):
        mk.learn(Fork(), dataclasses.replace(DQN, step_size=1e30), discount=0.8, steps=1000)


@pytest.mark.parametrize(
    "settings",
    [
        {"hidden": (0,)},
        {"activation": "elu"},
        {"double": "no"},
        {"step_size": 0},
        {"exploration": 2},
        {"network": 3},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(mk.ArgumentError, match=next(iter(settings))):
        mk.DQN(**settings)


def test_a_horizon_is_refused():
    with pytest.raises(mk.ArgumentError, match="not horizon="):
        mk.learn(cartpole(), mk.PPO(), horizon=10)
