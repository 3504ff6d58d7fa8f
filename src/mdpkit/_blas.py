"""Holds BLAS to one thread, for it rounds a sum by its number of threads."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

_lock, _process_limit, _holders = threading.Lock(), ExitStack(), 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Some libraries have a limit for each thread. Others have one, which must outlast the last run."""
    global _holders
    import scipy.linalg  # noqa: F401  (it has a BLAS of its own, which must be loaded to be limited)

    with _lock:
        if not _holders:
            # Only the thread that set a limit can lift it, and a run's thread may end before the others.
            keeper = _process_limit.enter_context(ThreadPoolExecutor(1))
            limit = keeper.submit(threadpool_limits, 1, "blas").result()
            _process_limit.callback(lambda: keeper.submit(limit.__exit__, None, None, None).result())
        _holders += 1
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _process_limit.close()
