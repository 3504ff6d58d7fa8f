"""Least squares from logged pairs to the values of every state and action."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from mdpkit._checks import positive
from mdpkit._jit import Floats
from mdpkit.errors import LimitError
from mdpkit.estimation.offline.bumps import Bumps
from mdpkit.estimation.offline.fitted import Fitted
from mdpkit.experience.features import Domain, Features, FeaturesLike, as_features
from mdpkit.experience.logs.logs import Logs
from mdpkit.experience.logs.vectors import as_matrix
from mdpkit.model.labels import Labels

_LARGEST_DESIGN = 5 * 10**8
_DENSE_SHARE = 0.2


class Design:
    """The features of all the logs' states, with each action if they take one."""

    def __init__(self, logs: Logs, actions: Labels, given: FeaturesLike | None) -> None:
        self.shape = len(logs.states), len(actions)
        points = as_matrix(logs.states) if logs.continuous else None
        if points is None:
            self.features: Features = as_features(given, Domain(logs.states[0], logs.states, actions))
        elif given is None:
            self.features = Bumps.among(points, len(logs.actions))
        else:
            low, high = points.min(axis=0), points.max(axis=0)
            self.features = as_features(given, Domain(points[0], None, actions, low, high + (high == low)))
        states: Any = logs.states if points is None else points
        self.by_action = self.features.by_action
        entries = self.features.encode(states[:1], actions[:1]).value.size * (
            len(actions) if self.by_action else 1
        )
        if len(states) * (entries + len(actions)) > _LARGEST_DESIGN:
            raise LimitError(
                f"The features of {len(states):,} states are over {_LARGEST_DESIGN:,} numbers. "
                "Use fewer features, or logs.select() some of the episodes."
            )
        self.matrix: Any
        if points is not None and isinstance(self.features, Bumps):
            self.matrix = self.features.at(points)
            return
        if self.by_action:
            each = [state for state in states for _ in actions]
            self.matrix = self.features.matrix(each, list(actions) * len(states))
        else:
            self.matrix = self.features.matrix(states)
        if self.matrix.nnz > _DENSE_SHARE * self.matrix.shape[0] * self.matrix.shape[1]:
            self.matrix = self.matrix.toarray()

    @cached_property
    def sizes(self) -> Floats:
        """Each feature's greatest magnitude, or 1 if it is always 0."""
        ends = [end(axis=0) for end in (self.matrix.min, self.matrix.max)]
        low, high = (np.ravel(end.todense() if sparse.issparse(end) else end) for end in ends)
        return np.where((sizes := np.maximum(-low, high)) > 0, sizes, 1.0)

    def predict(self, weights: Floats) -> Floats:
        """From weights shaped [features, actions or 1], to [states, actions]."""
        return np.asarray(self.matrix @ weights).reshape(self.shape)

    def gather(self, table: Floats) -> Floats:
        """The transpose of `predict`."""
        return np.asarray(self.matrix.T @ (table.reshape(-1, 1) if self.by_action else table))


class Regression:
    """Fits the pairs whose successors the logs show. Where the features reach no data, it gives 0."""

    def __init__(self, design: Design, model: Fitted, ridge: float) -> None:
        ridge = positive(ridge, "ridge")
        moves = model.episodes.logs.moves
        self.design, self.pairs = design, (moves.pair_state, moves.pair_action)
        astray = model.transition @ (np.arange(model.nodes) == model.nodes - 1) > 0
        self.count = model.count if model.rows == 1 and model.episodes.horizon else model.count * ~astray
        counts = self._table(self.count)
        columns = [counts.ravel()] if design.by_action else list(counts.T)
        self._solvers = [_solver(design, column, ridge) for column in columns]

    def _table(self, by_pair: Floats) -> Floats:
        table = np.zeros(self.design.shape)
        table[self.pairs] = by_pair
        return table

    def _divide(self, sums: Floats) -> Floats:
        return np.column_stack([solve(column) for solve, column in zip(self._solvers, sums.T, strict=True)])

    def fit(self, outcomes: Floats) -> Floats:
        """The weights that best give each pair's mean outcome."""
        return self._divide(self.design.gather(self._table(self.count * outcomes)))

    def leverage(self, flow: Floats) -> Floats:
        """How much Σ flow × prediction moves with one logged outcome of each pair."""
        return np.where(
            self.count > 0, self.design.predict(self._divide(self.design.gather(flow)))[self.pairs], 0
        )


def _solver(design: Design, count: Floats, ridge: float) -> Callable[[Floats], Floats]:
    used = np.flatnonzero(count)
    rows = design.matrix[used]
    gram = sparse.csc_array(rows.T @ (sparse.diags_array(count[used]) @ rows))
    # In proportion to each feature's own size, so that its units do not matter.
    penalty = sparse.diags_array(ridge * design.sizes**2)
    return splu(sparse.csc_array(gram + penalty), "MMD_AT_PLUS_A", 0.0).solve  # type: ignore[no-any-return]
