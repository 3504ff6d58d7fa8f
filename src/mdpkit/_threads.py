"""Runs a kernel over blocks of rows on a pool of threads."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from threading import Thread
from typing import Any, TypeVar

from mdpkit.errors import ArgumentError

Result = TypeVar("Result")

# Work is counted in entries read, about a nanosecond each.
_WORTH_A_THREAD = 250_000
_LONGEST_BLOCK = 20_000_000  # keeps Ctrl-C prompt


def thread_count() -> int:
    """MDPKIT_THREADS if it is set, or else the cores that this process may use."""
    setting = os.environ.get("MDPKIT_THREADS")
    if not setting:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise ArgumentError(f"MDPKIT_THREADS is {setting!r}. Set it to a whole number from 1, or unset it.")
    return int(setting)


@cache
def _pool(workers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers, thread_name_prefix="mdpkit")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


def over_blocks(task: Callable[..., Result], rows: int, work: float, *arguments: Any) -> list[Result]:
    """Call `task(*arguments, lo, hi)` on blocks that cover `rows`, and return its results in any order.

    The blocks depend on the thread count, so combine the results exactly: by maximum, or as integers.
    """
    if work < 2 * _WORTH_A_THREAD:
        return [task(*arguments, 0, rows)]
    available = thread_count()
    threads = min(available, int(work // _WORTH_A_THREAD))
    # Several blocks a thread even out rows of unequal cost.
    each = max(
        min(4, int(work // (threads * 2 * _WORTH_A_THREAD))), 1, int(work // (threads * _LONGEST_BLOCK))
    )
    count = threads * each
    blocks = iter([(rows * k // count, rows * (k + 1) // count) for k in range(count)])

    def drain() -> list[Result]:
        return [task(*arguments, lo, hi) for lo, hi in blocks]

    helpers = [_pool(available - 1).submit(drain) for _ in range(threads - 1)]
    try:
        results = drain()
    finally:
        list(blocks)  # after an interrupt, leave the helpers nothing to start
    for helper in helpers:
        if not helper.cancel():
            results += helper.result()
    return results


def interruptibly(call: Callable[[], Result]) -> Result:
    """Run a long library call on a thread that can be abandoned, so that Ctrl-C need not wait for it."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    Thread(target=run, daemon=True).start()
    while not wait([outcome], timeout=0.2).done:
        pass
    return outcome.result()
