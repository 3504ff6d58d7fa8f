"""What Q-learning and SARSA share: their settings, their table and how they explore."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from mdpkit._checks import number
from mdpkit._jit import Floats, jitable
from mdpkit.experience.loop import Move, Rule, Scene
from mdpkit.experience.schedules import Decay, Rate, Schedule, as_rate, check_schedule, rate_at
from mdpkit.experience.world import World
from mdpkit.learning.choosing import mostly_greedy
from mdpkit.learning.method import Learner, LearningMethod, LearningTask
from mdpkit.learning.tabular import TableLearner, learning_world

STEP_SIZE = Decay(power=0.75, delay=10)
_LEAK = 0.05


class QTable(NamedTuple):
    q: Floats  # [layers, pairs]
    seen: Floats  # [layers, states] choices made there
    step_size: Rate
    exploration: Rate
    leak: float


@jitable()
def explore(table: Any, scene: Scene, layer: int, state: int) -> int:
    table.seen[layer, state] += 1
    return mostly_greedy(table.q[layer], scene, state, rate_at(table.exploration, table.seen[layer, state]))


@jitable()
def target_of(table: Any, move: Move, ahead: float, step_size: float) -> float:
    """At discount 1, a cycle that pays nothing keeps any overestimate for ever, and a greedy policy then
    circles in it. So such moves get a discount, which fades with the step size.
    """
    if table.leak and move.reward == 0 and ahead > 0:
        return float(ahead * (1 - table.leak * math.sqrt(step_size)))
    return move.reward + move.carry * ahead


@jitable()
def move_towards(table: Any, scene: Scene, move: Move, ahead: float) -> None:
    """`ahead` is the next state's value, or 0 if it has none."""
    step_size = rate_at(table.step_size, scene.visits[move.layer, move.pair])
    target = target_of(table, move, ahead, step_size)
    table.q[move.layer, move.pair] += step_size * (target - table.q[move.layer, move.pair])


class QLearner(TableLearner):
    learned: ClassVar[tuple[str, ...]] = ("q", "seen")


@dataclass(frozen=True, kw_only=True)
class TemporalDifference(LearningMethod):
    """`step_size` goes by the visits to a pair, and `exploration`, the chance of a random action, by those
    to a state. Each is a number or a `Decay`. Q begins at `initial_value`.
    """

    step_size: Schedule | None = None
    exploration: Schedule | None = None
    initial_value: float = 0.0

    rule: ClassVar[Rule]
    default_exploration: ClassVar[Decay] = Decay(power=0.5, delay=1000, floor=0.1)

    def __post_init__(self) -> None:
        check_schedule(self, "step_size")
        check_schedule(self, "exploration", zero=True)
        number(self.initial_value, "initial_value")

    def new_table(self, world: World) -> QTable:
        return QTable(
            np.full(world.scene.visits.shape, world.task.sign * self.initial_value + 0.0),
            np.zeros((world.layers, len(world.scene.starts))),
            as_rate(self.step_size, STEP_SIZE),
            as_rate(self.exploration, self.default_exploration),
            _LEAK if world.endless and self.step_size is None else 0.0,
        )

    def begin(self, task: LearningTask) -> Learner:
        world = learning_world(self, task)
        return QLearner(world, self.rule, self.new_table(world))
