"""Fit a model, then solve it."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from mdpkit._checks import number
from mdpkit._jit import Floats, Ints, jitable
from mdpkit.experience.access import Access
from mdpkit.experience.counts import (
    Counts,
    count_draws,
    count_move,
    new_counts,
    restore_counts,
    store_counts,
    with_room,
)
from mdpkit.experience.fitting import exactly, fit, mean_rewards
from mdpkit.experience.loop import Move, Rule, Scene
from mdpkit.experience.simulator import Draws, Simulator
from mdpkit.learning.choosing import best_value, greedy, reward_unit, untried
from mdpkit.learning.fitted import FittingLearner, Plan
from mdpkit.learning.method import Findings, Learner, LearningMethod, LearningTask
from mdpkit.learning.optimism import FAR
from mdpkit.learning.run import Run
from mdpkit.learning.sweeping import Sweeping
from mdpkit.learning.tabular import learning_world
from mdpkit.model.policy import TablePolicy
from mdpkit.planning.solve import solve

_EXPLORING_DISCOUNT = 0.99  # in place of 1, at which a bonus would make every cycle gain for ever
_STEP_SIZE = 0.1
_PATIENCE = 2
_SMALL_PLAN = 20_000


class Explorer(NamedTuple):
    """Q for exploring: solved at checkpoints with a bonus on each reward, and kept fresh in between."""

    counts: Counts
    q: Floats  # [layers, pairs]
    plans: Ints  # [2] how many were made, and the step of the last
    bonus: float
    discount: float


@jitable()
def try_everything(explorer: Explorer, scene: Scene, layer: int, state: int) -> int:
    pair = untried(explorer.counts.total, scene, state)
    return pair if pair >= 0 else greedy(explorer.q[layer], scene, state)


@jitable()
def count_and_refresh(explorer: Explorer, scene: Scene, move: Move) -> None:
    count_move(explorer, scene, move)
    times, q = explorer.counts.total[move.pair], explorer.q
    target = move.reward + explorer.bonus * reward_unit(scene) / math.sqrt(times)
    if move.carry:
        target += explorer.discount * best_value(q[move.next_layer], scene, move.next_state)
    q[move.layer, move.pair] += max(_STEP_SIZE, 1 / times) * (target - q[move.layer, move.pair])


class _Exploring(FittingLearner):
    learned = "q", "plans"

    def checkpoint(self) -> None:
        explorer, scene, steps = self.knowledge, self.scene, self.tally.steps
        counts, size = explorer.counts, explorer.q.size + int(explorer.counts.size[0]) * len(explorer.q)
        if size > _SMALL_PLAN and steps - explorer.plans[1] < size:
            return
        objective = dataclasses.replace(self.task.objective, discount=explorer.discount)
        bonus = explorer.bonus * reward_unit(scene) / np.sqrt(np.maximum(counts.total, 1))
        reward, span = mean_rewards(counts) + bonus, objective.horizon or 1 / (1 - objective.discount)
        if explorer.plans[0] % 2:  # every other plan seeks out what was seldom tried
            reward[counts.total < _PATIENCE * math.log(steps)] += FAR * reward_unit(scene)
        reward[(counts.total == 0) & (self.world.pair_action >= 0)] = max(reward.max(), 0) * span
        model = fit(counts, scene.first_pair, scene.allowed, reward)
        solution = exactly(solve, objective, model.mdp)
        for layer, row in enumerate(explorer.q):
            row[model.pairs] = solution.pair_q(layer)
        explorer.plans[:] = explorer.plans[0] + 1, steps


class _Sampling(Sweeping):
    def __init__(self, task: LearningTask) -> None:
        super().__init__(task)
        self._counts = new_counts(len(self.layout.states), len(self.allowed))

    def wanted(self) -> int:
        self._counts, room = with_room(self._counts)
        return room

    def take(self, draws: Draws, first: int) -> None:
        count_draws(self._counts, self.pairs, first, draws)

    def _plan(self) -> Plan:
        objective = self.task.objective
        span = objective.horizon or (
            1 / (1 - objective.discount) if objective.discount < 1 else len(self.pairs)
        )
        return Plan(self._counts, self.layout, self.allowed, span)

    def policy(self) -> TablePolicy:
        return self._plan().policy()

    def findings(self) -> Findings:
        notes = {"Samples of each pair": f"{self.steps // max(len(self.pairs), 1):,}"}
        return self._plan().findings(self.simulator.outline.start_distribution, notes)

    def memory(self) -> dict[str, Any]:
        return super().memory() | {"counts": store_counts(self._counts)}

    def restore(self, memory: dict[str, Any]) -> None:
        super().restore(memory)
        self._counts = restore_counts(memory["counts"], self._counts.states, len(self.allowed))


@dataclass(frozen=True, kw_only=True)
class ModelBased(LearningMethod):
    """Counts transitions, and solves the model that they suggest. It gets the most from each sample.

    With a simulator it samples all pairs alike. In an environment it explores by adding to each reward
    `bonus` × the range of the rewards seen / √visits. Its memory grows with the different transitions seen,
    so it is a poor choice where each pair has thousands of successors.
    """

    bonus: float = 0.1

    access: ClassVar[tuple[Access, ...]] = ("environment", "simulator", "logs")

    def __post_init__(self) -> None:
        number(self.bonus, "bonus", 0)

    def from_logs(self, task: LearningTask) -> Run:
        from mdpkit.learning.offline.fit_and_solve import fit_and_solve

        return fit_and_solve(self, task)

    def begin(self, task: LearningTask) -> Learner:
        if isinstance(task.source, Simulator):
            return _Sampling(task)
        world, objective = learning_world(self, task), task.objective
        scene = world.scene
        explorer = Explorer(
            new_counts(len(scene.starts), len(scene.allowed)),
            np.zeros(scene.visits.shape),
            np.zeros(2, np.int64),
            float(self.bonus),
            _EXPLORING_DISCOUNT if world.endless else objective.discount,
        )
        return _Exploring(world, Rule(try_everything, count_and_refresh), explorer)
