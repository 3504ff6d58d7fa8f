"""Finds out early that a function's states have no bound.

Listing a model breadth first may take hundreds of outcomes for each new state, and so minutes and gigabytes
to reach the limit on states. A walk that only looks for new states gets there much sooner.
"""

import math
from collections.abc import Container
from itertools import islice
from typing import Any

from mdpkit import progress
from mdpkit.model.exploration import Search, in_python, refuse_successor
from mdpkit.model.labels import Labels

_PATIENCE = 10_000  # outcomes


def scout(search: Search, known: Container[Any], count: int, state: Any, outcomes_listed: int) -> None:
    """Walk on from `state`, and refuse the model if that finds too many states beyond the `count` known.

    Give up as soon as the walk is not several times cheaper than the listing has been.
    """
    outcomes, actions = in_python(search.outcomes), in_python(search.actions)
    fixed = list(actions) if isinstance(actions, Labels) else []
    allowance, credit = outcomes_listed // (4 * count), _PATIENCE
    if allowance < 2 or state in search.terminal:
        return
    seen, lucky = {None}, 0
    progress.report("Checking that the states are bounded")
    while True:
        step = None
        try:
            allowed = fixed or list(islice(actions(state), _PATIENCE))
            for turn in range(lucky, lucky + len(allowed)):  # the action that last led on may do so again
                action = allowed[turn % len(allowed)]
                for probability, successor, reward in outcomes(state, action):
                    if (credit := credit - 1) < 0:
                        return
                    if (
                        successor not in seen
                        and successor not in known
                        and probability
                        and abs(reward) != math.inf
                    ):
                        step, lucky = successor, turn % len(allowed)
                        break
                if step is not None:
                    break
        except Exception:  # the listing will come to it, and say where
            return
        if step is None:
            return
        if count == search.max_states:
            raise refuse_successor(search, state, action, step)
        seen.add(step)
        state, count, credit = step, count + 1, min(credit + allowance, _PATIENCE)
