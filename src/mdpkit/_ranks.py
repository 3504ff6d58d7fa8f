"""The processes that `mpiexec` started together, and what they exchange. Alone, MPI is never loaded."""

import atexit
import os
import sys
import time
from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdpkit._threads import Result, over_blocks
from mdpkit.errors import Error

_FAREWELL = 20_027  # a message tag, apart from any that the user's own script is likely to use
_SECONDS_FOR_FAREWELLS = 2
_ROUNDS = 13  # a prime, so that strips seldom keep step with a side of a grid
_NARROWEST_STRIP = 1000  # each costs a call and a message in every sweep
_give_way = getattr(os, "sched_yield", lambda: time.sleep(0))  # Windows has none

Strips = Sequence[range]  # one rank's states, in increasing order


class Ranks:
    def __init__(self) -> None:
        from mpi4py import MPI

        self._mpi, self._world = MPI, MPI.COMM_WORLD
        self.rank, self.size = int(self._world.rank), int(self._world.size)
        self.failed = False
        self._finished, self._left = 0, dict[int, int]()  # each rank that has left, with its exchanges
        atexit.register(self._leave)

    def deal(self, count: int) -> list[list[range]]:
        """Rounds of a strip of states for each rank, back and forth, so that the ranks' work is alike."""
        ranks, states, rounds = self.size, range(count), list[list[range]]()
        length = max(-(-count // _ROUNDS), _NARROWEST_STRIP * ranks)
        for start in states[::length]:
            dealt = states[start : start + length]
            strips = [dealt[len(dealt) * k // ranks : len(dealt) * (k + 1) // ranks] for k in range(ranks)]
            rounds.append(strips[::-1] if len(rounds) % 2 else strips)
        return rounds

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
        rounds = [
            [vector, ([len(strip) for strip in strips], [strip.start for strip in strips])]
            for strips in self.deal(len(vector))
        ]
        # Even for one round, MPICH's blocking form takes several times as long.
        self._wait(*[self._world.Iallgatherv(self._mpi.IN_PLACE, dealt) for dealt in rounds])
        return everyones

    def collect(self, value: Any) -> list[Any]:
        self.meet()
        return list(self._world.allgather(value))

    def agree(self, value: Any, what: str) -> None:
        if any(other != value for other in self.collect(value)):
            self._refuse(f"The ranks have different {what}")

    def _wait(self, *requests: Any) -> None:
        while not self._mpi.Request.Testall(requests):
            _give_way()  # the rank that is awaited may need this core
            self._hear_farewells()
            for rank in (rank for rank, finished in self._left.items() if finished <= self._finished):
                self._refuse(f"Rank {rank} ended while the others still needed it")
        self._finished += 1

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


def own_strips(count: int) -> Strips | None:
    """This rank's states, or None if it is alone."""
    if not (count and launched() and ranks().size > 1):
        return None
    return [strips[ranks().rank] for strips in ranks().deal(count)]


def left_to_others(own: Strips, count: int) -> NDArray[np.bool_]:
    others = np.ones(count, np.bool_)
    for strip in own:
        others[strip.start : strip.stop] = False
    return others


def over_own(
    task: Callable[..., Result], states: int, own: Strips | None, work: float, *arguments: Any
) -> list[Result]:
    """`over_blocks`, but only over this rank's `own` states, if others have the rest."""
    if own is None:
        return over_blocks(task, states, work, *arguments)
    starts = [0, *accumulate(map(len, own))]

    def in_block(lo: int, hi: int) -> list[Result]:
        parts = (strip[max(lo - at, 0) : max(hi - at, 0)] for strip, at in zip(own, starts, strict=False))
        return [task(*arguments, part.start, part.stop) for part in parts if part]

    return [found for block in over_blocks(in_block, starts[-1], work) for found in block]
