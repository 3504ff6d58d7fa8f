"""Safe policy improvement with baseline bootstrapping."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mdpkit._checks import number, whole_number
from mdpkit._jit import Floats
from mdpkit.estimation.offline.fitted import PRIOR
from mdpkit.estimation.offline.question import Episodes
from mdpkit.learning.method import LearningTask
from mdpkit.learning.offline.baseline import baseline_of
from mdpkit.learning.offline.improvement import Improver
from mdpkit.learning.offline.method import LogLearner, Trained
from mdpkit.learning.offline.policy import LoggedPolicy
from mdpkit.model.policy import TablePolicy, tabulate


@dataclass(frozen=True, kw_only=True)
class SPIBB(LogLearner):
    """Changes the logging policy only where the logs show enough.

    An action seen fewer than `min_count` times in a state keeps its probability. That of the others goes to
    the best of them, each marked down by `caution` standard errors. If the held-out episodes find the result
    worse, or the state is not Markov and they do not find it better, the logging policy is kept.
    """

    min_count: int = 2
    caution: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "min_count", whole_number(self.min_count, "min_count"))
        number(self.caution, "caution", 0)

    def train(self, episodes: Episodes, task: LearningTask) -> Trained:
        logs, improver = episodes.logs, Improver(episodes, "SPIBB")
        model, pairs = improver.model, (logs.moves.pair_state, logs.moves.pair_action)
        baseline = baseline_of(logs, task.behaviour)
        logged: Floats = np.ravel(baseline.table[pairs])
        free = model.count >= self.min_count
        # What a copy gives to unseen actions is only a guess at the logging policy, so it may move too.
        unseen = np.maximum(1 - model.by_state(logged), 0) * (task.behaviour is None)
        movable = (model.by_state(logged * free) + unseen)[model.state]

        def improve(worth: Floats) -> Floats:
            best = improver.best_among(worth - self.caution * improver.error, free)
            return np.asarray(logged * ~free + movable * best)

        chance = improver.iterate(logged, improve)
        # As in the model, a choice is followed in proportion to the data behind it.
        trust = model.by_state((free & (chance > 0)) * model.count / (model.count + PRIOR))[:-1]
        if not trust.any():
            episodes.note(
                f"No action is seen {self.min_count} times in a state, so the logging policy is kept."
            )
        improved = sparse.csr_array((chance, pairs), baseline.table.shape)
        if task.behaviour is not None:
            improved = improved + baseline.table - sparse.csr_array((logged, pairs), baseline.table.shape)

        def policy(step: float) -> LoggedPolicy:
            mixed = sparse.diags_array(step * trust) @ (improved - baseline.table) + baseline.table
            entries = sparse.csr_array(mixed).sorted_indices().tocoo()
            table = tabulate(
                logs.states,
                baseline.actions,
                entries.row,
                entries.col.astype(np.int32),
                np.maximum(entries.data, 0),
            )
            return LoggedPolicy.of(
                TablePolicy(logs.states, baseline.actions, table), logs, task.behaviour, baseline.elsewhere
            )

        return Trained(policy(1.0), improver.table(chance), partway=policy)
