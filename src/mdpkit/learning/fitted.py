"""What the learners that fit a model share: the best policy of that model."""

from collections.abc import Mapping

import numpy as np

from mdpkit._jit import Flags, Floats, Ints
from mdpkit.errors import UnboundedError
from mdpkit.experience.counts import Counting, Counts
from mdpkit.experience.fitting import exactly, fit, mean_rewards
from mdpkit.learning.method import Findings
from mdpkit.learning.tabular import Layout, PlayingLearner
from mdpkit.model.policy import TablePolicy
from mdpkit.planning.solve import solve


class Plan:
    """The best policy among the actions tried. It shuns a state in which none was."""

    def __init__(self, counts: Counts, layout: Layout, allowed: Flags, span: float) -> None:
        self._layout, self._tried = layout, (counts.total > 0) & allowed
        first, objective, reward = layout.first_pair, layout.task.objective, mean_rewards(counts)
        kept = self._tried.copy()
        kept[layout.best_pairs(np.where(kept, 0.0, np.nan)[None], allowed)[0]] = True
        reward[~self._tried & (layout.pair_action >= 0)] = reward.min(initial=0) * span
        self.notes = {}
        self._fit = fit(counts, first, kept, reward)
        try:
            self._solution = exactly(solve, objective, self._fit.mdp)
        except UnboundedError:
            self._fit = fit(counts, first, kept, reward, leak=1.0)
            self._solution = exactly(solve, objective, self._fit.mdp)
            self.notes["Caution"] = "a cycle that pays was never seen to end; its value may be infinite"
        self._pairs: Ints = first[:-1].astype(np.int64) + np.atleast_2d(
            np.asarray(self._solution.policy.table)
        )

    def policy(self) -> TablePolicy:
        return self._layout.policy(self._pairs)

    def findings(self, start: Floats | None, notes: Mapping[str, str]) -> Findings:
        q = np.full((len(self._pairs), len(self._tried)), np.nan)
        for layer, row in enumerate(q):
            row[self._fit.pairs] = self._solution.pair_q(layer)
        q[:, ~self._tried] = np.nan
        return self._layout.findings(q, self._pairs, start, {**notes, **self.notes})


class FittingLearner(Counting, PlayingLearner):
    """However it explores, its answer is the fitted model's."""

    def _plan(self) -> Plan:
        return Plan(self.knowledge.counts, Layout.of(self.world), self.scene.allowed, self.world.span)

    def policy(self) -> TablePolicy:
        return self._plan().policy()

    def findings(self) -> Findings:
        return self._plan().findings(self.world.start_shares, self.notes)
