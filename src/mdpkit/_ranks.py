"""The processes that `mpiexec` started together, and what they exchange. Alone, MPI is never loaded."""

import atexit
import itertools
import os
import sys
import time
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdpkit.errors import Error

_FAREWELL = 20_027  # a message tag, apart from any that the user's own script is likely to use
_SECONDS_FOR_FAREWELLS = 2
_EAGER_TRIES = 200


class Ranks:
    def __init__(self) -> None:
        from mpi4py import MPI

        self._mpi, self._world = MPI, MPI.COMM_WORLD
        self.rank, self.size = int(self._world.rank), int(self._world.size)
        self.failed = False
        self._finished, self._left = 0, dict[int, int]()  # each rank that has left, with its exchanges
        atexit.register(self._leave)

    def block(self, count: int, rank: int | None = None) -> range:
        rank = self.rank if rank is None else rank
        return range(count * rank // self.size, count * (rank + 1) // self.size)

    def meet(self, numbers: Sequence[float] = ()) -> NDArray[np.float64]:
        """Every rank's numbers, a row each. Raises, rather than waits, if a rank will never come."""
        mine, everyones = np.zeros(8), np.empty((self.size, 8))
        mine[: len(numbers)], mine[-1] = numbers, len(numbers)
        self._wait(self._world.Iallgather(mine, everyones))
        if (everyones[:, -1] != len(numbers)).any():
            self._refuse("The ranks are at different steps")
        return everyones[:, : len(numbers)]

    def share(self, vector: NDArray[Any], numbers: Sequence[float] = ()) -> NDArray[np.float64]:
        """`meet`, and fill the rest of the vector from the ranks that own it."""
        everyones = self.meet(numbers)
        counts = [len(self.block(len(vector), rank)) for rank in range(self.size)]
        self._world.Allgatherv(self._mpi.IN_PLACE, [vector, counts])  # every rank is known to be here
        return everyones

    def collect(self, value: Any) -> list[Any]:
        self.meet()
        return list(self._world.allgather(value))

    def agree(self, value: Any, what: str) -> None:
        if any(other != value for other in self.collect(value)):
            self._refuse(f"The ranks have different {what}")

    def _wait(self, request: Any) -> None:
        for tries in itertools.count():
            if request.Test():
                self._finished += 1
                return
            if tries > _EAGER_TRIES:
                time.sleep(1e-5)  # the rank that is awaited may need this core
                self._hear_farewells()
                for rank in (rank for rank, finished in self._left.items() if finished <= self._finished):
                    self._refuse(f"Rank {rank} ended while the others still needed it")

    def _refuse(self, problem: str) -> None:
        self.failed = True
        raise Error(
            f"{problem}. Every rank must build the same model and solve it in the same way. "
            "To give each a job of its own, set MDPKIT_MPI=0."
        )

    def _hear_farewells(self) -> None:
        while message := self._world.improbe(tag=_FAREWELL):
            rank, self._left[rank] = message.recv()

    def _leave(self) -> None:
        if self._mpi.Is_finalized():
            return
        if self.failed or hasattr(sys, "last_value"):  # its message has been printed by now
            sys.stdout.flush()
            sys.stderr.flush()
            time.sleep(0.2)  # for the launcher to pass that on
            self._world.Abort(1)
        for rank in set(range(self.size)) - {self.rank}:
            self._world.send((self.rank, self._finished), rank, _FAREWELL)
        deadline = time.monotonic() + _SECONDS_FOR_FAREWELLS
        while len(self._left) < self.size - 1 and time.monotonic() < deadline:
            time.sleep(1e-3)
            self._hear_farewells()


def launched() -> bool:
    """Whether this process is one of several that are to share their models."""
    size = os.environ.get("OMPI_COMM_WORLD_SIZE") or os.environ.get("PMI_SIZE", "1")
    return size != "1" and os.environ.get("MDPKIT_MPI") != "0" and find_spec("mpi4py") is not None


@cache
def ranks() -> Ranks:
    return Ranks()


def leads() -> bool:
    """Whether this process is the one to write and print an answer that every rank has."""
    return not launched() or ranks().rank == 0


def note_failure() -> None:
    """An error was reported without a traceback, and the other ranks must still be ended."""
    if launched():
        ranks().failed = True


def own_block(count: int) -> range | None:
    """This rank's block of the states, or None if it is alone."""
    return ranks().block(count) if launched() and ranks().size > 1 else None
