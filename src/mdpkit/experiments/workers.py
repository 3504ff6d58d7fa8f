"""Gets jobs done: on this machine's cores, or on the user's executor."""

import gc
import os
import pickle
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import closing
from typing import Any

from mdpkit._threads import thread_count
from mdpkit.errors import Error
from mdpkit.experiments.trial import Job, Trial, perform

_BYTES_IN_FLIGHT, _LEAST_IN_FLIGHT = 2**30, 8  # an executor may copy the source for each waiting job


class _LocalWorkers:
    """Each process is a pool of its own, so that a crash breaks one run and no other.

    loky starts them afresh. It neither forks, which JAX cannot bear, nor runs the caller's script again.
    """

    def __init__(self, count: int) -> None:
        self._pools: list[tuple[Any, Future[bytes]]] = []
        self._environment = {
            "MDPKIT_THREADS": str(max(thread_count() // count, 1)),
            "OPENBLAS_NUM_THREADS": "1",
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # or the first worker takes most of a GPU's memory
        }

    def submit(self, function: Callable[[Job], bytes], job: Job) -> Future[bytes]:
        from loky import ProcessPoolExecutor

        idle = next((entry for entry in self._pools if entry[1].done()), None)
        if idle is not None:
            try:
                future: Future[bytes] = idle[0].submit(function, job)
                self._pools[self._pools.index(idle)] = idle[0], future
                return future
            except BrokenExecutor:
                self._pools.remove(idle)
                idle[0].shutdown(kill_workers=True)
        arguments = os.getpid(), sys.stdout is sys.stderr
        pool = ProcessPoolExecutor(1, initializer=_settle_in, initargs=arguments, env=self._environment)
        future = pool.submit(function, job)
        self._pools.append((pool, future))
        return future

    def close(self) -> None:
        for pool, future in self._pools:
            busy = not future.done()
            pool.shutdown(wait=busy, kill_workers=busy)


def _settle_in(caller: int, prints_to_stderr: bool) -> None:
    def end_with_caller() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    parent = caller if os.name == "posix" else os.getppid()  # Windows may put a launcher between them
    threading.Thread(target=end_with_caller, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller decides what Ctrl-C does
    if prints_to_stderr:
        os.dup2(2, 1)
    gc.freeze()  # loky collects garbage between jobs


def run_jobs(
    jobs: Sequence[Job], executor: Executor | None, workers: int, receive: Callable[[Trial], None]
) -> None:
    """Give `receive` each job's trial as it ends. On any exception, the jobs still to come are dropped."""
    if executor is None:
        count = min(workers, len(jobs))
        with closing(_LocalWorkers(count)) as local:
            _feed(jobs, local.submit, count, receive)
    else:
        most = _BYTES_IN_FLIGHT // max(len(job.source) + len(job.method) for job in jobs)
        _feed(jobs, executor.submit, max(most, _LEAST_IN_FLIGHT), receive, cancels=True)


def _feed(
    jobs: Sequence[Job],
    submit: Callable[..., Future[bytes]],
    most: int,
    receive: Callable[[Trial], None],
    cancels: bool = False,
) -> None:
    waiting, running = deque(jobs), dict[Future[bytes], Job]()
    try:
        while waiting or running:
            while waiting and len(running) < most:
                job = waiting.popleft()
                try:
                    running[submit(perform, job)] = job
                except Exception as error:  # the executor is broken or shut down
                    receive(job.failed(error))
            wait(running, timeout=0.2, return_when=FIRST_COMPLETED)  # which misses a cancelled future
            for future in [future for future in running if future.done()]:
                receive(_outcome(future, running.pop(future)))
    finally:
        for future in running if cancels else ():
            future.cancel()


def _outcome(future: Future[bytes], job: Job) -> Trial:
    try:
        trial: Trial = pickle.loads(future.result())
    except BrokenExecutor:
        return job.failed(Error("A worker's process died: it crashed, was killed or ran out of memory."))
    except Exception as error:
        return job.failed(error.with_traceback(None))
    return trial
