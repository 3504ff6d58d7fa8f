"""Time and peak memory on very large models, the backup's bandwidth, and the gain from a second thread.

python benchmarks/scale.py [memory] [kernel] [interrupts]    (Linux; needs about 6 GB)
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import numba
import numpy as np
from models import SIX, pairs_of
from racing import best_time, duration, heading, resident, row

import mdpkit as mk

LARGE = {
    "garnet, 10⁷ non-zeros": lambda: pairs_of(mk.problems.garnet(10**5), 0.99),
    "garnet, 10⁸ non-zeros": lambda: pairs_of(mk.problems.garnet(10**6), 0.99),
    "maze, 400,000 states": lambda: pairs_of(mk.problems.maze(708), 0.999),
    "maze, 4 million states": lambda: pairs_of(mk.problems.maze(2240), 0.999),
    "forest, a million states": lambda: pairs_of(mk.problems.forest(10**6), 0.99),
    "inventory, 10,000 states": lambda: pairs_of(mk.problems.inventory(9999), 0.99),
    "tandem, 400,000 states": lambda: pairs_of(mk.problems.tandem_queue(631), 0.999),
}


def bytes_of(mdp):
    return sum(part.nbytes for part in (*mdp.dynamics, mdp.pair_action) if isinstance(part, np.ndarray))


def measure(name):
    import ctypes

    for small in mk.problems.garnet(20_000), mk.problems.maze(60), mk.problems.tandem_queue(70):
        mk.solve(pairs_of(small, 0.999).build(), discount=0.999)
    pairs = LARGE[name]()
    ctypes.CDLL("libc.so.6").malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before, start = resident("VmRSS"), time.perf_counter()
    mdp = pairs.build()
    built = time.perf_counter()
    solution = mk.solve(mdp, discount=pairs.discount, tol=1e-6)
    solved, peak = time.perf_counter(), resident("VmHWM") - before
    q = pairs.rewards + pairs.discount * (pairs.transitions @ solution.values)
    best = np.maximum.reduceat(q, mdp.dynamics.first_pair[:-1])
    assert abs(best - solution.values).max() <= 2e-6 * (1 - pairs.discount)
    size = bytes_of(mdp)
    row(
        name,
        duration(built - start),
        duration(solved - built),
        f"{size / 1e6:,.0f} MB",
        f"{peak / size:.2f}×",
    )


def memory():
    heading("Large models", "Model", "`from_pairs`", "`solve`", "Model's size", "Peak memory")
    for name in LARGE:
        child = multiprocessing.get_context("spawn").Process(target=measure, args=(name,))
        child.start()
        child.join()


@numba.njit(nogil=True, fastmath=True)
def dot(a, b):
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


def with_threads(call):
    seconds = []
    for threads in "1", "2":
        os.environ["MDPKIT_THREADS"] = threads
        call()
        seconds.append(best_time(call, peer=False))
    return seconds


def kernel():
    from mdpkit.planning.numerics.bellman import Bellman

    heading("Bytes read a second", "Loop", "One thread", "Two threads")
    streams = np.ones((2, 2, 30_000_000))

    def read():
        with ThreadPoolExecutor(int(os.environ["MDPKIT_THREADS"])) as pool:
            list(pool.map(dot, *streams))

    row("dot product of 1 GB", *(f"{streams.nbytes / each / 1e9:.1f} GB/s" for each in with_threads(read)))
    for name, mdp, indices in [
        ("garnet, 10⁷ non-zeros", SIX["garnet"]().build(), True),
        ("dense, 8·10⁷ non-zeros", mk.problems.garnet(2000, 20, dense=True), False),
        ("maze, a million states", mk.problems.maze(1120), True),
    ]:
        bellman, values = Bellman(mdp.dynamics, 0.99), np.random.default_rng(0).random(len(mdp.states))
        bellman._skips = False  # read every row
        size = sum(part.nbytes for part in mdp.dynamics[:6]) + 3 * values.nbytes
        size -= 0 if indices else mdp.dynamics.successor.nbytes
        seconds = with_threads(partial(bellman.backup, values))
        row(f"full backup, {name}", *(f"{size / each / 1e9:.1f} GB/s" for each in seconds))

    heading("The second thread", "`solve`", "One thread", "Two threads", "Gain")
    for name, make in SIX.items():
        pairs = make()
        one, two = with_threads(partial(mk.solve, pairs.build(), discount=pairs.discount, tol=1e-6))
        row(name, duration(one), duration(two), f"{one / two:.2f}×")


def interrupts():
    heading("From Ctrl-C to the exception", "`solve`", "Slowest of three")
    for name, mdp, objective in [
        ("garnet, 10⁸ non-zeros", mk.problems.garnet(10**6), {}),
        ("maze, 4 million states, discount 1", mk.problems.maze(2240), {"discount": 1}),
        ("tandem, 400,000 states", mk.problems.tandem_queue(631), {}),
    ]:
        delays = []
        for wait in 0.1, 0.4, 0.7:
            threading.Timer(wait, os.kill, [os.getpid(), signal.SIGINT]).start()
            start = time.perf_counter()
            with suppress(KeyboardInterrupt):
                while True:
                    mk.solve(mdp, **objective)
            delays.append(time.perf_counter() - start - wait)
        row(name, duration(max(delays)))


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    parts = {"memory": memory, "kernel": kernel, "interrupts": interrupts}
    for part in sys.argv[1:] or parts:
        parts[part]()
