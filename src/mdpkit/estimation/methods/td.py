"""TD(λ) with a table."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mdpkit._checks import number
from mdpkit._jit import Floats, Ints, jitable
from mdpkit.estimation.method import EstimationMethod, EstimationTask, Estimator
from mdpkit.estimation.policies import PlayingEstimator, Policies, follow, open_with_policies, ratio_of
from mdpkit.experience.loop import Move, Rule, Scene
from mdpkit.experience.schedules import Decay, Rate, Schedule, as_rate, check_schedule, rate_at

_STEP_SIZE = Decay(power=0.85, delay=20)
_FORGOTTEN = 1e-4


class Values(NamedTuple):
    """A cell is a state in a layer."""

    policies: Policies
    step_size: Rate
    trace: float
    values: Floats  # [cells]
    seen: Floats
    rate: Floats  # each cell's step size at its last visit
    eligibility: Floats
    recent: Ints  # the number of eligible cells, and then those cells


@jitable()
def td(memory: Values, scene: Scene, move: Move) -> None:
    values, recent, states = memory.values, memory.recent, len(scene.starts)
    cell, ratio = move.layer * states + move.state, ratio_of(memory.policies, move)
    ahead = values[move.next_layer * states + move.next_state] if move.carry else 0.0
    error = move.reward + move.carry * ahead - values[cell]
    memory.seen[cell] += 1
    memory.rate[cell] = rate_at(memory.step_size, memory.seen[cell])
    if memory.eligibility[cell] == 0:
        recent[0] += 1
        recent[recent[0]] = cell
    memory.eligibility[cell] = 1.0
    # Cutting the ratio at 1 in the trace leaves the answer as it is, and keeps the variance finite.
    decay, kept = 0.0 if move.over else move.carry * memory.trace * min(ratio, 1.0), 0
    for place in range(1, recent[0] + 1):
        each = recent[place]
        values[each] += min(memory.rate[each] * ratio, 1.0) * memory.eligibility[each] * error
        memory.eligibility[each] *= decay
        if memory.eligibility[each] < _FORGOTTEN:
            memory.eligibility[each] = 0.0
        else:
            kept += 1
            recent[kept] = each
    recent[0] = kept


class _Estimator(PlayingEstimator):
    def conclude(self) -> None:
        self.require_an_end()

    def findings(self) -> dict[str, Any]:
        first = slice(len(self.scene.starts))
        return self.by_state(np.where(self.knowledge.seen[first] > 0, self.knowledge.values[first], np.nan))


@dataclass(frozen=True, kw_only=True)
class TD(EstimationMethod):
    """V(s) moves towards r + γ·V(s′). `trace` is λ: above 0, earlier states share in each correction.

    `step_size` is a number or a `Decay` over the visits to a state. It values every state that it visits,
    but gives no interval: for one, use `MonteCarlo` or `FittedModel`.
    """

    trace: float = 0.0
    step_size: Schedule | None = None

    def __post_init__(self) -> None:
        number(self.trace, "trace", 0, 1)
        check_schedule(self, "step_size")

    def begin(self, task: EstimationTask) -> Estimator:
        world, policies = open_with_policies(self, task, tabular=True)
        cells = world.layers * len(world.scene.starts)
        values, seen, rate, eligibility = np.zeros((4, cells))
        step_size, recent = as_rate(self.step_size, _STEP_SIZE), np.zeros(cells + 1, np.int64)
        memory = Values(policies, step_size, float(self.trace), values, seen, rate, eligibility, recent)
        return _Estimator(world, Rule(follow, td), memory)
