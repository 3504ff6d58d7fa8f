"""What the two ways of running a user's function, plain and compiled, have in common."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from mdpkit._jit import Codes, Flags, Floats, Ints
from mdpkit._ranks import Strips, left_to_others
from mdpkit.errors import LimitError, ModelError
from mdpkit.model.labels import Labels, native

MAX_OUTCOMES_OF_A_PAIR = 2_000_000  # stops a generator that never ends
WAY_OUT = (
    "With grid= and outcomes compiled by numba.njit, stored=False computes transitions on the fly instead."
)


class Search(NamedTuple):
    """Which states and actions to ask a function about."""

    outcomes: Callable[[Any, Any], Iterable[Any]]
    actions: Labels | Callable[[Any], Iterable[Any]]
    seeds: Labels  # the states to begin with, the terminal ones among them
    terminal: list[Any]
    closed: bool  # the seeds are all the states there are
    max_states: int
    own: Strips | None = None  # ask only about these of the seeds

    def terminal_flags(self) -> Flags:
        terminal = np.zeros(len(self.seeds), np.bool_)
        terminal[[self.seeds.locate(label, "state") for label in self.terminal]] = True
        return terminal

    def unasked(self) -> Flags:
        """For each seed, whether to pass it over."""
        unasked = self.terminal_flags()
        if self.own is not None:
            unasked |= left_to_others(self.own, len(unasked))
        return unasked


class Found(NamedTuple):
    """The function's answers. The states begin with the seeds."""

    states: Labels
    actions: Labels
    pair_state: Codes
    pair_action: Codes
    offsets: Ints
    successor: Codes
    probability: Floats
    reward: Floats


def in_python(function: Any) -> Any:
    """A compiled function's original: compiled, it cannot hand a range back to Python."""
    return getattr(function, "py_func", function)


def name_pair(state: Any, action: Any) -> str:
    return f"State {native(state)!r}, action {native(action)!r}"


def refuse_successor(search: Search, state: Any, action: Any, successor: Any) -> LimitError | ModelError:
    """The error for a successor that cannot become a new state."""
    arrival = f"{name_pair(state, action)} leads to {native(successor)!r}"
    if search.closed:
        hint = search.seeds.hint(successor) if isinstance(successor, str) else ""
        return ModelError(
            f"{arrival}, which is not among the states given.{hint} "
            "Add it, or yield None as the next state to end the episode."
        )
    return LimitError(
        f"{arrival}, which takes the model past {search.max_states:,} states. "
        f"Check that the states are bounded, or raise max_states. {WAY_OUT}"
    )


def refuse_endless(state: Any, action: Any) -> LimitError:
    return LimitError(
        f"{name_pair(state, action)} has {MAX_OUTCOMES_OF_A_PAIR:,} outcomes or more. "
        "Cut an endless distribution off, and give its tail to the last outcome."
    )
