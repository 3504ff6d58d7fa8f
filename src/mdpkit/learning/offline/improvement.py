"""Policy iteration in the fitted model, on rewards that are marked down where data are thin."""

import copy
from collections.abc import Callable

import numpy as np

from mdpkit._jit import Flags, Floats
from mdpkit.errors import ArgumentError
from mdpkit.estimation.offline.fitted import Fitted, Values
from mdpkit.estimation.offline.model_error import noise_of
from mdpkit.estimation.offline.question import Episodes
from mdpkit.learning.values import ValueTable

_MOST_ROUNDS = 50


class Improver:
    """Works in rewards to be maximised, whatever the user's units."""

    def __init__(self, episodes: Episodes, method: str) -> None:
        if episodes.logs.continuous:
            raise ArgumentError(
                f"{method} needs states that recur, but these are continuous. Use FittedQIteration."
            )
        self.model = model = Fitted(episodes, episodes.tally)
        self.sign = 1.0 if episodes.logs.sense == "reward" else -1.0
        logged = model.values((model.share * ~model.lost[model.state])[None])
        variance = noise_of(model, logged.after, model.visits(logged.taken)[:, model.state]).variance
        self.error: Floats = np.sqrt(variance / np.maximum(model.count, 1))  # of each pair's value

    def iterate(
        self, start: Floats, improve: Callable[[Floats], Floats], penalty: Floats | float = 0.0
    ) -> Floats:
        """The best of the policies that `improve` makes, each from the pair values of the one before."""
        model = copy.copy(self.model)
        model.reward = model.reward - self.sign * penalty
        chance, best, best_value = start, start, -np.inf
        for round_ in range(_MOST_ROUNDS):
            values = model.values(model.leaning(chance[None]))
            # Under a horizon one policy serves all steps, so a round may lose.
            if round_ and (value := self.sign * (model.start @ values.state[0])) >= best_value:
                best, best_value = chance, value
            previous, chance = chance, improve(self.sign * self._pair_values(model, values))
            if round_ and np.array_equal(previous, chance):
                break
        return best

    def _pair_values(self, model: Fitted, values: Values) -> Floats:
        leaned = model.leaned(values.pair)
        if len(leaned) == 1:
            return np.asarray(leaned[0])
        visits = model.visits(values.taken)[:, model.state] + 1e-12
        return np.asarray((visits * leaned).sum(axis=0) / visits.sum(axis=0))

    def best_among(self, worth: Floats, allowed: Flags) -> Flags:
        """In each state, the allowed pair that is worth most; of equals, the one seen most."""
        state, worth = self.model.state, np.where(allowed, worth, -np.inf)
        top = np.full(self.model.nodes, -np.inf)
        np.maximum.at(top, state, worth)
        tied = np.flatnonzero(allowed & (worth >= top[state] - 1e-9 * abs(top[state])))
        tied = tied[np.lexsort((-self.model.count[tied], state[tied]))]
        best = np.zeros(len(state), np.bool_)
        best[tied[np.unique(state[tied], return_index=True)[1]]] = True
        return best

    def table(self, chance: Floats) -> ValueTable:
        """The policy's values in the model that it was fitted to, which flatters it."""
        model, logs = self.model, self.model.episodes.logs
        values = model.values(model.leaning(chance[None]))
        return ValueTable(
            states=logs.states,
            actions=logs.actions,
            step_values=np.where(model.lost, np.nan, values.state)[:, :-1].copy(),
            pair_state=model.state.astype(np.uint32),
            pair_action=logs.moves.pair_action,
            pair_q=model.leaned(values.pair),
        )
