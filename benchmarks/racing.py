"""Times a call in a child process, so that a hopeless setting can be stopped."""

import ctypes
import math
import multiprocessing
import re
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

warnings.filterwarnings("ignore", message=".*use of fork.*")

SECONDS_OF_REPEATS = 0.25


class Lap(NamedTuple):
    seconds: float
    name: str = ""


def keep_freed_memory():
    """Stop glibc from returning memory to the system, which makes QuantEcon up to 3× faster."""
    libc = ctypes.CDLL("libc.so.6")
    libc.mallopt(-1, 2**31 - 1), libc.mallopt(-3, 10**9)


def best_time(call, truth=None, *, limit=60.0, accuracy=1e-6, before=None, peer=True):
    """The least time of several calls; infinity if they outlast `limit`, or miss `truth` by over `accuracy`.

    The call returns its values, or a function that fetches them. `before` runs, untimed, ahead of each call.
    """
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def repeat():
        if peer:
            keep_freed_memory()
        spent, laps = 0.0, 0
        while laps < 2 + (spent < 3 * SECONDS_OF_REPEATS) or (spent < SECONDS_OF_REPEATS and laps < 200):
            if before:
                before()
            sender.send(None)
            start = time.perf_counter()
            values = call()
            seconds = time.perf_counter() - start
            error = 0 if truth is None else np.abs((values() if callable(values) else values) - truth).max()
            sender.send(seconds if error <= accuracy else math.inf)
            spent, laps = spent + seconds, laps + 1

    child = multiprocessing.get_context("fork").Process(target=repeat)
    child.start()
    sender.close()
    best = math.inf
    try:
        while receiver.recv() is None and receiver.poll(limit) and (lap := receiver.recv()) < math.inf:
            best = min(best, lap)
    except EOFError:
        pass
    child.kill()
    child.join()
    return best


def resident(field):
    """The bytes of memory that this process holds: "VmRSS" now, or "VmHWM" at the peak."""
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def geometric_mean(numbers):
    return math.exp(sum(map(math.log, numbers)) / len(numbers))


def duration(seconds):
    if seconds == math.inf:
        return "slower"
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))
