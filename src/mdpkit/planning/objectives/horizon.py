"""A finite horizon."""

from collections.abc import Callable

import numpy as np

from mdpkit._jit import Floats, Indices
from mdpkit.errors import LimitError
from mdpkit.model.dynamics import UNIT
from mdpkit.planning.methods.backward_induction import BackwardInduction
from mdpkit.planning.numerics.bellman import Bellman
from mdpkit.planning.numerics.shaping import shape
from mdpkit.planning.objectives.converge import Answer

MAX_STEP_STATES = 10**9  # 12 bytes each


def solve_horizon(
    at: Callable[[int], Bellman], spells: list[range], final: Floats, tol: float | None
) -> Answer:
    """Values shaped [steps + 1, states], and choices [steps, states]. `at` gives the operator of a step.

    It stays the same within each of `spells`. Each backup adds its rounding to the error of the values, and
    twice that to the policy's loss.
    """
    states, horizon = len(final), spells[-1].stop
    if horizon * states > MAX_STEP_STATES:
        raise LimitError(
            f"A horizon of {horizon:,} over {states:,} states needs {12e-9 * horizon * states:,.0f} GB. "
            f"The limit is {MAX_STEP_STATES:,} steps × states. Use a discount or the average."
        )
    values, choices = np.empty((horizon + 1, states)), np.empty((horizon, states), np.uint32)
    values[-1] = final
    error = 0.0
    for spell in reversed(spells):
        bellman = at(spell.start)
        error += _fill(bellman, values[spell.start : spell.stop + 1], choices[spell.start : spell.stop])
    if tol is not None and 2 * error > tol and bellman.whole:
        error = 0.0
        for spell in reversed(spells):
            bellman = at(spell.start)
            error += sum(_fill_precisely(bellman, values[k : k + 2], choices[k]) for k in reversed(spell))
    return Answer(values, choices, 2 * error * (1 + 2 * horizon * UNIT))


def _fill(bellman: Bellman, values: Floats, choices: Indices) -> float:
    sizes = BackwardInduction().fill(bellman, values, choices)
    return bellman.rounding * sizes + len(choices) * bellman.reward_error


def _fill_precisely(bellman: Bellman, values: Floats, choice: Indices) -> float:
    """One backup in twice the working precision."""
    restated = shape(bellman.model, bellman.discount, values[1])
    step = Bellman(restated, bellman.discount).backup(None)
    values[0], choice[:] = values[1] + step.improved, step.choice
    return (
        restated.reward_error + 2 * restated.reward_rounding * step.size + UNIT * float(abs(values[0]).max())
    )
