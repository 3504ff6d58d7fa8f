"""Double Q-learning."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdpkit._jit import Floats, jitable
from mdpkit.experience.loop import Move, Rule, Scene
from mdpkit.experience.schedules import Rate, rate_at
from mdpkit.experience.stream import uniform
from mdpkit.learning.choosing import greedy
from mdpkit.learning.method import Learner, LearningTask
from mdpkit.learning.tabular import TableLearner, learning_world
from mdpkit.learning.temporal_difference import TemporalDifference, explore, target_of


class TwoTables(NamedTuple):
    q: Floats  # [layers, pairs] the mean of the two
    seen: Floats
    step_size: Rate
    exploration: Rate
    leak: float
    halves: Floats  # [2, layers, pairs]
    updates: Floats  # [2, layers, pairs]


@jitable()
def double_q_learning(tables: TwoTables, scene: Scene, move: Move) -> None:
    halves, own, layer, pair = tables.halves, int(2 * uniform(scene.stream)), move.layer, move.pair
    ahead = 0.0
    if move.carry:
        ahead = halves[1 - own, move.next_layer, greedy(halves[own, move.next_layer], scene, move.next_state)]
    tables.updates[own, layer, pair] += 1
    step_size = rate_at(tables.step_size, tables.updates[own, layer, pair])
    halves[own, layer, pair] += step_size * (
        target_of(tables, move, ahead, step_size) - halves[own, layer, pair]
    )
    tables.q[layer, pair] = (halves[0, layer, pair] + halves[1, layer, pair]) / 2


class _Learner(TableLearner):
    learned = "q", "seen", "halves", "updates"


@dataclass(frozen=True, kw_only=True)
class DoubleQLearning(TemporalDifference):
    """Two tables, one choosing the next action and the other valuing it.

    Noise then does not inflate the maximum. Each table sees half the samples, so with little noise it is
    slower than Q-learning.
    """

    rule = Rule(explore, double_q_learning)

    def begin(self, task: LearningTask) -> Learner:
        world = learning_world(self, task)
        table = self.new_table(world)
        halves = np.array([table.q, table.q])
        return _Learner(world, self.rule, TwoTables(*table, halves, np.zeros_like(halves)))
