"""Drives sampling in short stretches, so that it can show progress, be measured and be interrupted."""

import signal
import threading
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from mdpkit import progress

UNLIMITED = 2**62
_CLOSEST_CHECKPOINTS = 64
_SECONDS_A_STRETCH = 0.05


class Tally(NamedTuple):
    """Counts from the start of the first run."""

    steps: int
    episodes: int  # finished or cut off
    total_reward: float  # of those episodes, undiscounted, to be maximised


class Session(ABC):
    """Sampling in progress. How it is cut into stretches must not change its outcome."""

    granule: int = 1  # a stretch ends at a multiple of this many steps, unless the budget ends first
    finished: bool = False  # it has reached its own goal

    @property
    @abstractmethod
    def tally(self) -> Tally: ...

    @abstractmethod
    def advance(self, steps: int, episodes: int) -> None:
        """Go on until the tally reaches either count."""

    def checkpoint(self) -> None:  # noqa: B027
        """Called at steps that do not depend on the budget: the place to plan again."""

    def check(self) -> None:  # noqa: B027
        """Raise if what was learned is unsound. Called at each checkpoint, and at the end."""


def next_checkpoint(steps: int, granule: int = 1) -> int:
    """Eight to each doubling of the steps, so that a curve stays short however long the run."""
    spacing = max(_CLOSEST_CHECKPOINTS, 1 << max(steps.bit_length() - 4, 0))
    return _round_up((steps // spacing + 1) * spacing, granule)


def _round_up(steps: int, granule: int) -> int:
    return -(-steps // granule) * granule


def drive(
    session: Session,
    steps: int | None,
    episodes: int | None,
    measure: Callable[[], None] = lambda: None,
    after_stretch: Callable[[], None] | None = None,
) -> bool:
    """Spend the budget, calling `measure` at each checkpoint. Returns whether Ctrl-C stopped it early."""
    most_steps, most_episodes = steps or UNLIMITED, episodes or UNLIMITED
    stretch, granule, tally = 1, session.granule, session.tally
    due = next_checkpoint(tally.steps, granule)
    with _deferring_interrupts() as interrupted:
        while tally.steps < most_steps and tally.episodes < most_episodes and not session.finished:
            if interrupted.is_set():
                message = f"Interrupted after {tally.steps:,} steps. The result holds the work so far."
                warnings.warn(message, stacklevel=4)
                break
            began, before = time.perf_counter(), tally.steps
            session.advance(min(_round_up(before + stretch, granule), due, most_steps), most_episodes)
            tally = session.tally
            pace = (tally.steps - before) / (time.perf_counter() - began + 1e-9)
            stretch = max(min(int(pace * _SECONDS_A_STRETCH), 16 * stretch), 1)
            if tally.steps >= due:
                session.check()
                session.checkpoint()
                measure()
                due = next_checkpoint(tally.steps, granule)
            if after_stretch:
                after_stretch()
            done = max(tally.steps / most_steps, tally.episodes / most_episodes)
            share = done if steps or episodes else None
            progress.report("Step {:,}, episode {:,}", tally.steps, tally.episodes, done=share)
        else:
            interrupted.clear()
    session.check()
    return interrupted.is_set()


@contextmanager
def _deferring_interrupts() -> Iterator[threading.Event]:
    """The first Ctrl-C waits for the end of the stretch, when all is consistent. A second acts at once."""
    interrupted = threading.Event()
    ours = threading.current_thread() is threading.main_thread()
    if not ours or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield interrupted
        return

    def defer(*_: Any) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, defer)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
