"""Fit a model, then evaluate the policy in it."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import ndtri

from mdpkit._jit import Floats, offsets_of
from mdpkit.errors import UnboundedError
from mdpkit.estimation.method import EstimationMethod, EstimationTask, Estimator
from mdpkit.estimation.policies import PlayingEstimator, Policies, follow, open_with_policies
from mdpkit.estimation.ranges import Rewards, in_user_units
from mdpkit.estimation.result import Estimate
from mdpkit.experience.access import Access
from mdpkit.experience.counts import Counting, Counts, count_move, new_counts
from mdpkit.experience.fitting import exactly, fit, mean_rewards
from mdpkit.experience.loop import Rule
from mdpkit.experience.world import World
from mdpkit.model.policy import Mixture, TablePolicy
from mdpkit.planning.evaluate import evaluate
from mdpkit.planning.results import Evaluation


class Tallies(NamedTuple):
    policies: Policies
    counts: Counts


class _Estimator(Counting, PlayingEstimator):
    def __init__(self, world: World, policies: Policies, task: EstimationTask) -> None:
        counts = new_counts(len(world.scene.starts), len(world.pair_action))
        super().__init__(world, Rule(follow, count_move), Tallies(policies, counts))
        self._rewards, self._factor = (
            Rewards(world, task.reward_range),
            float(ndtri((1 + task.confidence) / 2)),
        )

    @property
    def steps_between_findings(self) -> int:
        return max(self.tally.steps // 4, int(self.scene.visits.size + 20 * self.knowledge.counts.size[0]))

    def _evaluate(self, chances: Floats, leak: float) -> Evaluation:
        counts, first, owner = self.knowledge.counts, self.scene.first_pair, self.world.pair_state
        mdp = fit(counts, first, self.scene.allowed, mean_rewards(counts), leak).mdp
        layer, pair = np.nonzero(chances)
        action = mdp.pair_action[pair]
        table: Any = action.reshape(len(chances), -1) if len(chances) > 1 else None
        if table is None:
            table = Mixture(offsets_of(np.bincount(owner[pair])), action, chances[layer, pair])
        return exactly(evaluate, self.task.objective, mdp, TablePolicy(mdp.states, mdp.actions, table))

    def findings(self) -> dict[str, Any]:
        world, counts, first = self.world, self.knowledge.counts, self.scene.first_pair[:-1]
        chances = self.knowledge.policies.target.copy()
        chances[:, first] += (
            np.add.reduceat(chances, first, axis=1) == 0
        )  # any action, where none was asked for
        try:
            evaluation = self._evaluate(chances, 0.0)
        except UnboundedError:
            evaluation = None
        if endless := evaluation is None or not np.isfinite(evaluation.step_values).all():
            evaluation = self._evaluate(chances, 1.0)
        assert evaluation is not None
        start, values = np.asarray(world.start_shares), evaluation.step_values
        use = evaluation.visits(start)[: world.layers, world.pair_state] * chances
        value, whole = float(values[0] @ start), self._rewards.total(world.span)
        unknown = min(float(use[:, (counts.total == 0) & (world.pair_action >= 0)].sum()), 1.0)
        error = self._standard_error(use, values, start)
        low, high = value - self._factor * error, value + self._factor * error
        notes = {}
        if unknown:
            low, high = low + unknown * whole.low, high + unknown * whole.high
            notes["Untried actions"] = (
                f"met with chance {unknown:.2g} and valued at 0; the interval allows for it"
            )
        if endless:
            low, high = -math.inf, math.inf
            notes["Caution"] = "a cycle was never seen to end; its value may be infinite"
        visited = np.add.reduceat(counts.total, first) > 0
        return self.by_state(np.where(visited, values[0], np.nan)) | {
            "value": self.task.sign * value + 0.0,
            "interval": in_user_units(world, low, high),
            "standard_error": error,
            "notes": notes,
        }

    def _standard_error(self, use: Floats, values: Floats, start: Floats) -> float:
        """By the delta method: each sample moves the value by its surprise, times its pair's use."""
        counts, discount = self.knowledge.counts, self.scene.discount
        used, total = slice(counts.size[0]), np.maximum(counts.total, 1)
        pair, successor, share = counts.pair[used], counts.successor[used], counts.times[used]
        share, whole = share / total[pair], use.sum(axis=0)
        effect = whole[pair] * counts.reward[used]
        for layer, ahead in enumerate(values[1:] if self.scene.horizon else values):
            effect += use[layer, pair] * discount * np.append(ahead, 0.0)[successor]
        effect -= np.bincount(pair, share * effect, len(total))[pair]
        variance = np.bincount(pair, share * effect**2, len(total)) + whole**2 * counts.scatter / total
        # An outcome not yet seen may lie anywhere in the range, and be about as likely as one sample.
        single = self._rewards.single
        reach = float(np.ptp(np.append(values, 0.0))) + single.high - single.low
        if not (reach or self._rewards.known):
            return math.inf
        variance += (whole * reach) ** 2 / total
        of_pairs = float((variance / total)[counts.total > 0].sum())
        if self.task.simulator is not None:
            return math.sqrt(of_pairs)
        starts = float(self.scene.starts.sum())  # the start distribution is estimated too
        return math.sqrt(
            of_pairs + (float(start @ (values[0] - values[0] @ start) ** 2) + reach**2 / starts) / starts
        )


@dataclass(frozen=True, kw_only=True)
class FittedModel(EstimationMethod):
    """Counts transitions, and evaluates the policy exactly in the model that they suggest.

    It needs no importance weights, so it is the best choice off-policy, and cutting episodes off does it no
    harm. It assumes that the observation is the whole state.
    """

    access: ClassVar[tuple[Access, ...]] = ("environment", "logs")

    def from_logs(self, task: EstimationTask) -> Estimate:
        from mdpkit.estimation.offline.model_answer import fitted_model_estimate

        return fitted_model_estimate(self, task)

    def begin(self, task: EstimationTask) -> Estimator:
        return _Estimator(*open_with_policies(self, task, tabular=True), task)
