"""Results as tables."""

import numpy as np
import polars as pl

from mdpkit.model.label_columns import label_column
from mdpkit.model.policy import Mixture
from mdpkit.planning.following import choices_of
from mdpkit.planning.results import Result


def result_frame(result: Result) -> pl.DataFrame:
    """The columns state, action and value, with step, probability and bias where the result has them."""
    mdp, policy = result.mdp, result.policy
    state, values = np.arange(len(mdp.states)), result.values
    before, between = [], []
    if isinstance(policy.table, Mixture):
        offsets, action, probability = choices_of(policy)
        state = np.repeat(state, np.diff(offsets))
        values, between = values[state], [pl.Series("probability", probability)]
    elif policy.horizon:
        steps = len(result.step_values) - 1
        before = [pl.Series("step", np.repeat(np.arange(steps), len(state)))]
        state, action, values = (
            np.tile(state, steps),
            policy.table[:steps].ravel(),
            result.step_values[:-1].ravel(),
        )
    else:
        action = policy.table
    labels = [label_column("state", mdp.states, state), label_column("action", mdp.actions, action)]
    after = [] if result.bias is None else [pl.Series("bias", result.bias[state])]
    return pl.DataFrame([*before, *labels, *between, pl.Series("value", values), *after])
