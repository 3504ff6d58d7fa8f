"""UCBVI, of Azar, Osband and Munos (2017)."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdpkit._jit import Flags, Floats, Ints, jitable
from mdpkit.experience.counts import Counts, count_move, new_counts
from mdpkit.experience.loop import Move, Rule, Scene, pairs_of
from mdpkit.learning.choosing import best_value
from mdpkit.learning.fitted import FittingLearner
from mdpkit.learning.method import Learner, LearningTask
from mdpkit.learning.optimism import (
    Outlook,
    TwoBonuses,
    act_greedily,
    caution,
    ceiling_of,
    confidence_log,
    hope_of,
    tries_wanted,
    unit_of,
    widen,
)

_STALE_AT = 1.02  # in practice it plans again once a pair's count has grown by this factor
_WORK_A_STEP = 2000  # but no sooner than keeps a large model's planning to this


class Optimist(NamedTuple):
    counts: Counts
    outlook: Outlook
    bernstein: bool
    q: Floats  # [horizon, pairs]
    planned: Floats  # [pairs] the counts at the last plan
    stale: Flags  # [1]
    next_plan: Ints  # [1] the step before which none is made
    # Room to work in:
    values: Floats  # [states + 1] of the next step, and 0 for the end
    sums: Floats  # [3, pairs] over a pair's samples: of the target, its square, and the paper's doubt
    doubt: Floats  # [states + 1]


@jitable()
def count_and_note(memory: Optimist, scene: Scene, move: Move) -> None:
    count_move(memory, scene, move)
    if memory.counts.total[move.pair] > _STALE_AT * memory.planned[move.pair]:
        memory.stale[0] = True


@jitable()
def plan_optimistically(memory: Optimist, scene: Scene) -> None:
    counts, outlook, values, sums = memory.counts, memory.outlook, memory.values, memory.sums
    widened = widen(outlook, scene, 1.0)
    steps, work = scene.cursor[0].steps, scene.horizon * (counts.size[0] + len(counts.total))
    memory.stale[0] |= widened
    if not (outlook.paper or (memory.stale[0] and steps >= memory.next_plan[0])):
        return
    memory.next_plan[0] = steps + work // _WORK_A_STEP
    memory.stale[0] = False
    keeps_least = outlook.paper and not widened and steps > 0
    log, wanted = (
        confidence_log(outlook, scene, 5.0) if outlook.paper else caution(scene),
        tries_wanted(counts.total, scene),
    )
    values[:] = 0.0
    for layer in range(scene.horizon - 1, -1, -1):
        if outlook.paper and memory.bernstein:
            _doubt_next_values(memory, scene, layer, log)
        sums[:] = 0.0
        for entry in range(counts.size[0]):
            pair, successor, times = counts.pair[entry], counts.successor[entry], counts.times[entry]
            target = counts.reward[entry] + scene.discount * values[successor]
            sums[0, pair] += times * target
            sums[1, pair] += times * target * target
            sums[2, pair] += times * memory.doubt[successor]
        q, ceiling = memory.q[layer], ceiling_of(outlook, layer)
        for each in range(len(q)):
            value, n = ceiling, counts.total[each]
            if n > 0:
                mean = sums[0, each] / n
                variance = max((sums[1, each] + counts.scatter[each]) / n - mean * mean, 0.0)
                value = mean + outlook.scale * _bonus(memory, layer, n, variance, sums[2, each] / n, log)
                value = min(value + (hope_of(outlook) if n < wanted else 0.0), ceiling)
            q[each], memory.planned[each] = min(value, q[each]) if keeps_least else value, n
        for state in range(counts.states):
            values[state] = best_value(q, scene, state)


@jitable()
def _bonus(memory: Optimist, layer: int, n: float, variance: float, doubt: float, log: float) -> float:
    unit, horizon = unit_of(memory.outlook), len(memory.q)
    if not memory.outlook.paper:
        reach = unit * memory.outlook.spans[layer]
        return float(
            math.sqrt(log * variance / n) + 0.3 * log * reach / n
            if memory.bernstein
            else 0.1 * reach * math.sqrt(log / n)
        )
    if not memory.bernstein:
        return 7 * unit * horizon * log / math.sqrt(n)
    return math.sqrt(8 * log * variance / n) + unit * (
        14 * horizon * log / (3 * n) + math.sqrt(8 * doubt / n)
    )


@jitable()
def _doubt_next_values(memory: Optimist, scene: Scene, layer: int, log: float) -> None:
    horizon, states = float(scene.horizon), len(scene.starts)
    for state in range(states):
        visits = 0.0
        if layer + 1 < scene.horizon:
            for pair in pairs_of(scene, state):
                visits += scene.visits[layer + 1, pair]
        memory.doubt[state] = min(
            1e4 * horizon**3 * states * len(scene.allowed) * log**2 / visits, horizon**2
        )


class _Learner(FittingLearner):
    learned = "q", "planned", "stale", "next_plan", "outlook.assumed"


@dataclass(frozen=True, kw_only=True)
class UCBVI(TwoBonuses):
    """Follows the best policy of the fitted model with a bonus on each reward, which falls with the visits.

    The Bernstein bonus also falls with the variance of what follows, and is far better than Hoeffding's.
    The result is the fitted model's best policy, without bonuses.
    """

    def begin(self, task: LearningTask) -> Learner:
        world, outlook = self.open_with_bonus(task)
        states, pairs = len(world.scene.starts), len(world.pair_action)
        memory = Optimist(
            new_counts(states, pairs),
            outlook,
            self.bonus == "bernstein",
            np.zeros((world.layers, pairs)),
            np.zeros(pairs),
            np.ones(1, np.bool_),
            np.zeros(1, np.int64),
            np.zeros(states + 1),
            np.zeros((3, pairs)),
            np.zeros(states + 1),
        )
        return _Learner(world, Rule(act_greedily, count_and_note, plan_optimistically), memory, self.notes())
