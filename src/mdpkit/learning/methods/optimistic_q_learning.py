"""Q-learning with a bonus, of Jin, Allen-Zhu, Bubeck and Jordan (2018)."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdpkit._jit import Floats, jitable
from mdpkit.experience.loop import Move, Rule, Scene
from mdpkit.learning.method import Learner, LearningTask
from mdpkit.learning.model_free_optimism import OptimisticLearner, start_over_if_widened, value_ahead
from mdpkit.learning.optimism import Outlook, TwoBonuses, act_greedily, confidence_log, unit_of

_VISITS, _MEAN, _VARIANCE, _BONUS = range(4)


class Table(NamedTuple):
    outlook: Outlook
    bernstein: bool
    q: Floats  # [horizon, pairs]
    moments: Floats  # [horizon, pairs, 4] of the targets, and the whole bonus that Q holds


@jitable()
def optimistic_q_learning(table: Table, scene: Scene, move: Move) -> None:
    outlook, moments, horizon = table.outlook, table.moments[move.layer, move.pair], float(scene.horizon)
    moments[_VISITS] += 1
    visits, target, unit = moments[_VISITS], move.reward + value_ahead(table, scene, move), unit_of(outlook)
    step_size = (horizon + 1) / (horizon + visits)
    # In practice early targets, which are mostly hope, are forgotten.
    weight, surprise = 1 / visits if outlook.paper else step_size, target - moments[_MEAN]
    moments[_MEAN] += weight * surprise
    moments[_VARIANCE] = (1 - weight) * (moments[_VARIANCE] + weight * surprise**2)
    if outlook.paper:
        log = confidence_log(outlook, scene, 1.0)
        whole = unit * math.sqrt(horizon**3 * log / visits)
        if table.bernstein:
            noise = math.sqrt(horizon * (moments[_VARIANCE] + horizon * unit**2) * log / visits)
            whole = min(noise + unit * math.sqrt(horizon**7 * len(scene.allowed)) * log / visits, whole)
    else:
        reach = unit * outlook.spans[move.layer]
        whole = 0.1 * reach / math.sqrt(visits)
        if table.bernstein:
            whole = 2 * math.sqrt(moments[_VARIANCE] / visits) + 0.1 * reach / visits
    bonus = whole
    if table.bernstein or not outlook.paper:
        bonus = (whole - (1 - step_size) * moments[_BONUS]) / (2 * step_size)
    moments[_BONUS] = whole
    table.q[move.layer, move.pair] += step_size * (
        target + outlook.scale * bonus - table.q[move.layer, move.pair]
    )


@dataclass(frozen=True, kw_only=True)
class OptimisticQLearning(TwoBonuses):
    """Q-learning with a table for each step, and a bonus that falls with the visits.

    It keeps no model, so a step is cheap, but steps share nothing: its regret is several times UCBVI's.
    Its values include the bonuses.
    """

    def begin(self, task: LearningTask) -> Learner:
        world, outlook = self.open_with_bonus(task)
        shape = world.scene.visits.shape
        table = Table(outlook, self.bonus == "bernstein", np.zeros(shape), np.zeros((*shape, 4)))
        rule = Rule(act_greedily, optimistic_q_learning, start_over_if_widened)
        return OptimisticLearner(world, rule, table, self.notes())
