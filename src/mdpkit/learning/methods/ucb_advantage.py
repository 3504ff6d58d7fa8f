"""UCB-Advantage, of Zhang, Zhou and Ji (2020)."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdpkit._checks import whole_number
from mdpkit._jit import Floats, jitable
from mdpkit.experience.loop import Move, Rule, Scene
from mdpkit.learning.choosing import best_value
from mdpkit.learning.method import Learner, LearningTask
from mdpkit.learning.model_free_optimism import OptimisticLearner, start_over_if_widened, value_ahead
from mdpkit.learning.optimism import BonusExploration, Outlook, act_greedily, ceiling_of, unit_of

# Of a pair: its visits, and sums over all of them of the reference target u; then, for the present batch,
# its length, its visits, and sums of the target v and of v − u. A state's first pair also holds the state's
# visits and its reference value.
_N, _U, _UU, _LENGTH, _M, _V, _VV, _D, _DD, _STATE_VISITS, _REFERENCE = range(11)


class Table(NamedTuple):
    outlook: Outlook
    settled_at: float  # the visits to a state at which its reference value is fixed
    q: Floats  # [horizon, pairs]
    moments: Floats  # [horizon, pairs, 11]


@jitable()
def ucb_advantage(table: Table, scene: Scene, move: Move) -> None:
    outlook, sums = table.outlook, table.moments[move.layer, move.pair]
    target, reference = move.reward + value_ahead(table, scene, move), move.reward
    if move.carry:
        ahead = table.moments[move.next_layer, scene.first_pair[move.next_state]]
        settled = ahead[_STATE_VISITS] >= table.settled_at
        reference += move.carry * (ahead[_REFERENCE] if settled else ceiling_of(outlook, move.next_layer))
    if sums[_N] == 0:
        sums[_LENGTH] = scene.horizon if outlook.paper else 1
    sums[_N] += 1
    sums[_M] += 1
    _add(sums, _U, reference)
    _add(sums, _V, target)
    _add(sums, _D, target - reference)
    if sums[_M] >= sums[_LENGTH]:
        table.q[move.layer, move.pair] = _after_batch(table, scene, move, sums)
        growth = sums[_LENGTH] * (1 + 1 / scene.horizon)
        sums[_LENGTH] = math.floor(growth) if outlook.paper else sums[_LENGTH] * (1 + 2 / scene.horizon)
        sums[_M : _DD + 1] = 0.0
    own = table.moments[move.layer, scene.first_pair[move.state]]
    own[_STATE_VISITS] += 1
    if own[_STATE_VISITS] == table.settled_at:
        own[_REFERENCE] = best_value(table.q[move.layer], scene, move.state)


@jitable()
def _add(sums: Floats, at: int, value: float) -> None:
    sums[at] += value
    sums[at + 1] += value * value


@jitable()
def _noise(sums: Floats, at: int, count: float) -> float:
    """The standard error of a mean."""
    return math.sqrt(max(sums[at + 1] / count - (sums[at] / count) ** 2, 0.0) / count)


@jitable()
def _after_batch(table: Table, scene: Scene, move: Move, sums: Floats) -> float:
    outlook, n, m = table.outlook, sums[_N], sums[_M]
    plain, referred = sums[_V] / m, sums[_U] / n + sums[_D] / m
    noise = _noise(sums, _U, n) + _noise(sums, _D, m)
    if not outlook.paper:
        reach = unit_of(outlook) * outlook.spans[move.layer]
        least = min(plain + outlook.scale * _noise(sums, _V, m), referred + outlook.scale * noise)
        return float(least + outlook.scale * 0.3 * reach / n)
    log, reach = math.log(2 / outlook.failure), unit_of(outlook) * scene.horizon
    plain += outlook.scale * 2 * reach * math.sqrt(log / m)
    rest = 5 * reach * (log / n + log / m + (log / n) ** 0.75 + (log / m) ** 0.75)
    referred += outlook.scale * (2 * math.sqrt(log) * noise + rest)
    return float(min(table.q[move.layer, move.pair], plain, referred))


@dataclass(frozen=True, kw_only=True)
class UCBAdvantage(BonusExploration):
    """Optimistic Q-learning in growing batches, with less noise from a fixed reference value for each state.

    The reference is fixed after `reference_visits` to a state at a step; the paper's number is out of reach.
    Its bound on regret is the best of the methods without a model, but it needs very long runs to show.
    """

    reference_visits: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.reference_visits is not None:
            whole_number(self.reference_visits, "reference_visits")

    def begin(self, task: LearningTask) -> Learner:
        world, outlook = self.open_with_bonus(task)
        shape = horizon, pairs = world.scene.visits.shape
        default = pairs * horizon**6 * math.log(2 / outlook.failure) if outlook.paper else 5000
        settled_at = float(math.ceil(self.reference_visits or default))
        table = Table(outlook, settled_at, np.zeros(shape), np.zeros((*shape, 11)))
        rule = Rule(act_greedily, ucb_advantage, start_over_if_widened)
        return OptimisticLearner(world, rule, table, self.notes())
