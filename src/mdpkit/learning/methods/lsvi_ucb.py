"""LSVI-UCB, of Jin, Yang, Wang and Jordan (2020)."""

import dataclasses
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdpkit._jit import Floats, jitable, kernel
from mdpkit.errors import LimitError
from mdpkit.experience.features import WithFeatures
from mdpkit.experience.linear import feature_rows
from mdpkit.experience.loop import Move, Rule, Scene
from mdpkit.experience.world import MAX_CELLS, World
from mdpkit.learning.choosing import best_value
from mdpkit.learning.method import Findings, Learner, LearningTask
from mdpkit.learning.optimism import BonusExploration, Outlook, act_greedily, caution, unit_of, widen
from mdpkit.learning.tabular import Layout, PlayingLearner

_RIDGE = 0.01  # in practice: small, so that a modest bonus still favours what was never tried
_STALE_AT = 0.05  # in practice it plans again once a log-determinant has grown by this much


class Regressions(NamedTuple):
    """One for each step. Sums over the samples stand in for them, so memory does not grow with the run."""

    outlook: Outlook
    features: Floats  # [pairs, dimension] of length at most 1
    inverse: Floats  # [horizon, dimension, dimension] of ridge·I + Σ φφᵀ
    rewards: Floats  # [horizon, dimension] Σ φ·r
    arrivals: Floats  # [horizon, states, dimension] Σ φ, by next state
    news: Floats  # [horizon] since the last plan
    q: Floats  # [horizon, pairs]
    weights: Floats  # [horizon, dimension]
    room: Floats  # [dimension]


@jitable(reorder=True)
def _apply(matrix: Floats, vector: Floats, product: Floats) -> float:
    """Fills in the product, and returns its product with the vector."""
    form = 0.0
    for row in range(len(vector)):
        total = 0.0
        for column in range(len(vector)):
            total += matrix[row, column] * vector[column]
        product[row] = total
        form += total * vector[row]
    return form


@jitable()
def regress(memory: Regressions, scene: Scene, move: Move) -> None:
    features, inverse, image = memory.features[move.pair], memory.inverse[move.layer], memory.room
    leverage = _apply(inverse, features, image)
    memory.news[move.layer] += leverage
    for row in range(len(features)):
        memory.rewards[move.layer, row] += features[row] * move.reward
        if move.carry:
            memory.arrivals[move.layer, move.next_state, row] += features[row]
        for column in range(len(features)):
            inverse[row, column] -= image[row] * image[column] / (1 + leverage)


@jitable()
def _plan(memory: Regressions, scene: Scene, optimism: float) -> None:
    outlook, room, (pairs, dimension) = memory.outlook, memory.room, memory.features.shape
    unit, steps = unit_of(outlook), scene.cursor[0].steps + scene.horizon
    paper_width = dimension * scene.horizon * math.sqrt(math.log(2 * dimension * steps / outlook.failure))
    for layer in range(scene.horizon - 1, -1, -1):
        for part in range(dimension):
            room[part] = memory.rewards[layer, part]
        for state in range(len(scene.starts) if layer + 1 < scene.horizon else 0):
            value = scene.discount * best_value(memory.q[layer + 1], scene, state)
            for part in range(dimension):
                room[part] += memory.arrivals[layer, state, part] * value
        _apply(memory.inverse[layer], room, memory.weights[layer])
        width = paper_width if outlook.paper else 0.2 * outlook.spans[layer] * math.sqrt(caution(scene))
        ceiling = (outlook.assumed[1] + (0.0 if outlook.trusted else unit)) * outlook.spans[layer]
        for pair in range(pairs):
            doubt = max(_apply(memory.inverse[layer], memory.features[pair], room), 0.0)
            value = optimism * unit * width * math.sqrt(doubt)
            for part in range(dimension):
                value += memory.weights[layer, part] * memory.features[pair, part]
            memory.q[layer, pair] = min(value, ceiling)


@jitable()
def plan_with_bonus(memory: Regressions, scene: Scene) -> None:
    stale = widen(memory.outlook, scene, 1.0) or memory.outlook.paper or scene.cursor[0].steps == 0
    for news in memory.news:
        stale = stale or news > _STALE_AT
    if stale:
        memory.news[:] = 0.0
        _plan(memory, scene, memory.outlook.scale)


@kernel()
def _plan_plainly(memory: Regressions, scene: Scene) -> None:
    _plan(memory, scene, 0.0)


class _Learner(PlayingLearner):
    learned = "inverse", "rewards", "arrivals", "news", "q", "outlook.assumed"
    length = 1.0  # by which the features were divided

    def findings(self) -> Findings:
        memory, layout = self.knowledge, Layout.of(self.world)
        low, high = self.world.reward_range
        seen = np.array([min(low, memory.outlook.assumed[0]), max(high, memory.outlook.assumed[1])])
        memory = memory._replace(q=np.empty_like(memory.q), outlook=memory.outlook._replace(assumed=seen))
        _plan_plainly(memory, self.scene)
        pairs = layout.best_pairs(memory.q, self.scene.allowed)
        found = layout.findings(memory.q, pairs, self.world.start_shares, self.notes)
        return dataclasses.replace(found, weights=self.task.sign * memory.weights / self.length + 0.0)


@dataclass(frozen=True, kw_only=True)
class LSVIUCB(WithFeatures, BonusExploration):
    """Least-squares value iteration, with a bonus where the features have seldom been.

    If transitions and rewards are linear in the features, its regret depends on their number and not on the
    states'. `features` is as in `LinearQLearning`, but the states must be ones that can be listed.
    """

    def begin(self, task: LearningTask) -> Learner:
        world, outlook = self.open_with_bonus(task)
        features, horizon = self._dense_features(world), world.layers
        (pairs, dimension), length = features.shape, float(np.linalg.norm(features, axis=1).max()) or 1.0
        memory = Regressions(
            outlook,
            features / length,
            np.tile(np.eye(dimension) / (1.0 if outlook.paper else _RIDGE), (horizon, 1, 1)),
            np.zeros((horizon, dimension)),
            np.zeros((horizon, len(world.scene.starts), dimension)),
            np.zeros(horizon),
            np.zeros((horizon, pairs)),
            np.zeros((horizon, dimension)),
            np.zeros(dimension),
        )
        notes = self.notes() | {"Features": f"{dimension:,}"}
        learner = _Learner(world, Rule(act_greedily, regress, plan_with_bonus), memory, notes)
        learner.length = length
        return learner

    def _dense_features(self, world: World) -> Floats:
        features, rows = feature_rows(world, self.features)
        pairs, blocks = len(world.pair_action), 1 if features.by_action else len(world.actions)
        dimension = blocks * features.size
        if world.layers * dimension * max(dimension, pairs) > MAX_CELLS:
            raise LimitError(
                f"LSVIUCB would need more than {MAX_CELLS:,} numbers for {dimension:,} features, {pairs:,} "
                f"pairs and {world.layers:,} steps. Give it fewer features."
            )
        row = np.arange(pairs) if features.by_action else world.pair_state
        shift = 0 if features.by_action else np.maximum(world.pair_action, 0)[:, None] * features.size
        dense = np.zeros((pairs, dimension))
        np.put_along_axis(dense, rows.feature[row].astype(np.int64) + shift, rows.value[row], axis=1)
        return dense
