"""How nearly a model is linear in given features."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mdpkit._jit import Floats
from mdpkit.errors import ArgumentError, LimitError, UnboundedError
from mdpkit.model.dynamics import NO_ACTION
from mdpkit.model.mdp import MDP
from mdpkit.model.validate import numbers
from mdpkit.planning import request
from mdpkit.planning.numerics.sparse import transition_matrix
from mdpkit.planning.solve import solve

_MOST_CELLS = 10**10  # pairs × states, each of which is compared
_CELLS_AT_ONCE = 10**6


class LinearFit(NamedTuple):
    """Least squares over the pairs. In a linear MDP both errors are 0, but for rounding."""

    weights: Floats  # θ, for Q* ≈ features·θ: [features], or [steps, features] under a horizon
    measures: Floats  # μ, for P(· | state, action) ≈ features·μ: [features, states]
    q_error: float  # the largest in any pair
    transition_error: float  # the largest in any pair, summed over the next states


def fit_linear(
    mdp: MDP, features: ArrayLike | None = None, *, discount: float | None = None, horizon: int | None = None
) -> LinearFit:
    """Fit the best Q and the transitions as linear in `features`: states × actions × features.

    By default they are the model's own. The objective is as in `solve`.
    """
    request.check_model(mdp, "fit_linear", "learn")
    given = numbers(getattr(mdp, "features", ()) if features is None else features, "features")
    states, actions = len(mdp.states), len(mdp.actions)
    if given.shape[:-1] != (states, actions) or not given.size or not np.isfinite(given).all():
        raise ArgumentError(f"features must be finite numbers, shaped ({states}, {actions}, features).")
    real = np.flatnonzero(mdp.pair_action != NO_ACTION)
    if len(real) * states > _MOST_CELLS:
        raise LimitError(f"fit_linear takes at most {_MOST_CELLS:,} pairs × states. Use a smaller model.")
    best = solve(mdp, discount=discount, horizon=horizon)
    q = np.array([best.pair_q(step)[real] for step in range(best.objective.horizon or 1)])
    if not np.isfinite(q).all():
        raise UnboundedError(
            "Some Q is infinite, so no weights fit it. Give a discount below 1, or a horizon."
        )
    design = given[mdp.pair_state[real], mdp.pair_action[real]]
    onward, inverse = transition_matrix(mdp.dynamics)[real], np.linalg.pinv(design)
    weights, measures, block = q @ inverse.T, inverse @ onward, _CELLS_AT_ONCE // states + 1
    misses = (
        design[at : at + block] @ measures - onward[at : at + block] for at in range(0, len(real), block)
    )
    return LinearFit(
        weights if best.objective.horizon else weights[0],
        measures,
        float(abs(weights @ design.T - q).max()),
        max(float(abs(miss).sum(axis=1).max()) for miss in misses),
    )
