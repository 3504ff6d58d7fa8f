"""Real processes: local workers, a Dask cluster, crashes and kills."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import distributed
import gymnasium
import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_info

import mdpkit as mk

# A scheduler with no dashboard would still take a fixed port for its health pages.
ANY_PORT = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}


def saved(comparison, folder):
    comparison.save(folder / "comparison.mdpkit")
    return (folder / "comparison.mdpkit").read_bytes()


def test_every_executor_gives_the_same_bytes(tmp_path):
    # The wrapper remembers rewards, so an environment that was shared between runs would show.
    env = gymnasium.wrappers.NormalizeReward(gymnasium.make("FrozenLake-v1"))
    # So many pairs that BLAS would split the regret's sum among threads.
    wide = mk.problems.garnet(states=6000, actions=4).simulator()
    methods = [mk.QLearning(), mk.QLearning(step_size=0.3)]

    def results(**where):
        played = mk.compare(env, methods, seeds=3, discount=0.9, steps=600, **where)
        sampled = mk.compare(wide, methods[0], seeds=2, discount=0.9, steps=100_000, **where)
        return saved(played, tmp_path), saved(sampled, tmp_path)

    blas = threadpool_info()
    with ThreadPoolExecutor(3) as threads:
        expected = results(executor=threads)
        assert all(library in threadpool_info() for library in blas)
    assert results(workers=2) == expected
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        assert results(executor=processes) == expected
    settings = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(**settings, dashboard_address=None, scheduler_kwargs=ANY_PORT) as cluster,
        distributed.Client(cluster) as client,
    ):
        assert results(executor=client.get_executor()) == expected
        with pytest.raises(mk.ArgumentError, match=r"client.get_executor\(\)"):
            results(executor=client)


SCRIPT = """
import os, pathlib, sys, time
import gymnasium, numpy as np
import mdpkit as mk

class Corridor(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(4), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            with open("begun", "a") as file:
                print(seed, file=file)
            if os.path.exists(f"crash-{seed}"):
                os._exit(1)
            while os.path.exists(f"hang-{seed}"):
                time.sleep(0.05)
        self.place = 0
        return 0, {}

    def step(self, action):
        self.place += int(action)
        return self.place, np.random.random() - 1, self.place == 3, False, {}

gymnasium.register("Corridor-v0", "__main__:Corridor")
print("script ran")
method = mk.LinearQLearning(features=lambda place: [1.0, place / 3 * ("left" in {"left", "right", "up"})])
found = mk.compare(
    lambda: gymnasium.make("Corridor-v0"), method,
    seeds=4, discount=0.9, steps=300, workers=1, checkpoint="runs",
)
print([trial.error for trial in found.trials], found.interrupted)
found.save("found.mdpkit")
"""


def wait_for(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.05)
    raise AssertionError("It never happened.")


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
def test_a_script_with_no_guard_survives_a_crash_an_interrupt_and_a_kill(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    begun = tmp_path / "begun"

    def start(*faults):
        for old in *tmp_path.glob("crash-*"), *tmp_path.glob("hang-*"):
            old.unlink()
        for fault in faults:
            (tmp_path / fault).touch()
        begun.write_text("")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([sys.executable, "script.py"], cwd=tmp_path, **pipes)

    def stop(script, seed, how):
        wait_for(lambda: seed in begun.read_text().split() or script.poll() is not None)
        workers = psutil.Process(script.pid).children()
        script.send_signal(how)
        wait_for(lambda: all(map(has_ended, workers)))
        return script.communicate()[0]

    out = stop(start("crash-0", "hang-2"), "2", signal.SIGINT)
    assert out.count("script ran") == 1
    assert 'ran out of memory.", None] True' in out
    survivor = mk.load(tmp_path / "found.mdpkit").trials[1]

    stop(start("hang-3"), "3", signal.SIGKILL)
    assert begun.read_text().split() == ["0", "2", "3"]

    assert "[None, None, None, None] False" in start().communicate()[0]
    assert begun.read_text().split() == ["3"]
    whole = mk.load(tmp_path / "found.mdpkit")
    assert np.array_equal(whole.trials[1].curve.total, survivor.curve.total)
    assert len({trial.final_return for trial in whole.trials}) == 4


def test_a_network_learns_alike_in_a_worker_and_is_never_forked():
    def weights(**where):
        method = mk.NeuralREINFORCE(hidden=(4,), features=lambda seen: 2 * seen)
        options = {"seeds": 1, "discount": 0.9, "steps": 600, "keep_policies": True}
        return mk.compare(gymnasium.make("CartPole-v1"), method, **options, **where).trials[0].policy.weights

    with ThreadPoolExecutor(1) as thread:
        assert np.array_equal(weights(executor=thread), weights())
    if "fork" in multiprocessing.get_all_start_methods():
        with pytest.raises(mk.ArgumentError, match="JAX hangs"):
            weights(executor=ProcessPoolExecutor(1, multiprocessing.get_context("fork")))
