"""Which method `learn` picks."""

import math
from importlib.util import find_spec
from typing import Any

import mdpkit
from mdpkit.errors import ArgumentError
from mdpkit.experience.access import access_of
from mdpkit.experience.playing import MOST_TABLE_PAIRS, table_size
from mdpkit.experience.spaces import size_of
from mdpkit.learning.method import LearningMethod, LearningTask

_MOST_FITTED_CELLS = 10**6
_MOST_OPTIMISTIC_CELLS = 20_000
_MOST_TILED_PARTS = 3


def default_method(task: LearningTask) -> LearningMethod:
    access = access_of(task.source, "learn")
    if access == "logs":
        name = "FittedQIteration" if task.source.continuous else "SPIBB"
    elif access == "simulator":
        name = "ModelBased" if task.tol is None else "VarianceReducedQLearning"
    elif access == "environment" and (cells := table_size(task)) <= MOST_TABLE_PAIRS:
        name = "ModelBased" if cells <= _MOST_FITTED_CELLS else "QLearning"
        name = "UCBVI" if task.objective.horizon and cells <= _MOST_OPTIMISTIC_CELLS else name
    elif access == "environment" and _suits_tiles(task.source) and not task.objective.horizon:
        name = "LinearQLearning"
    elif find_spec("jax"):
        name = "PPO"
    else:
        raise ArgumentError(
            "No table fits this environment. Install the neural methods with `pip install 'mdpkit[neural]'`, "
            "or use mk.LinearQLearning() with features of your own."
        )
    return getattr(mdpkit, name)()  # type: ignore[no-any-return]


def _suits_tiles(env: Any) -> bool:
    """A few bounded numbers, and actions that can be listed."""
    seen = env.observation_space
    bounded = hasattr(seen, "low") and max(abs(seen.low).max(), abs(seen.high).max()) < 1e20
    return bool(bounded and seen.low.size <= _MOST_TILED_PARTS and size_of(env.action_space) < math.inf)
