"""Q-learning with linear features."""

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdpkit._jit import Codes, Floats, jitable, kernel
from mdpkit.experience.features import Features
from mdpkit.experience.linear import (
    LINEAR_LEARNED,
    Guard,
    Linear,
    LinearSettings,
    descend,
    dot,
    note_sample,
    refresh_target,
)
from mdpkit.experience.loop import Move, Rule, Scene, pairs_of
from mdpkit.experience.schedules import Decay, Rate, Schedule, as_rate, check_schedule, rate_at
from mdpkit.experience.world import World
from mdpkit.learning.choosing import best_value, mostly_greedy
from mdpkit.learning.linear_policy import LinearPolicy
from mdpkit.learning.method import Findings, Learner, LearningMethod, LearningTask
from mdpkit.learning.tabular import Layout, PlayingLearner, learning_world

_STEP_SIZE = Decay(start=0.5, power=0.75, delay=300)
_EXPLORATION = Decay(power=0.5, delay=1000, floor=0.05)
_ADVICE = (
    "Q-learning bootstraps off-policy, and with features that can feed on its own errors: the deadly triad. "
    "Use more local features, such as mk.TileCoding(), a smaller step_size, a long target_period, or a table."
)


class LinearQ(NamedTuple):
    linear: Linear
    by_action: bool
    pair_action: Codes
    exploration: Rate
    q: Floats  # [pairs] room to work in


@jitable()
def _place(memory: LinearQ, state: int, pair: int) -> tuple[int, int]:
    """The block of weights and the row of features."""
    return 0 if memory.by_action else max(memory.pair_action[pair], 0), pair if memory.by_action else state


@jitable()
def _fill(memory: LinearQ, scene: Scene, weights: Floats, state: int) -> None:
    for pair in pairs_of(scene, state):
        block, row = _place(memory, state, pair)
        memory.q[pair] = dot(weights[block], memory.linear, row)


@jitable()
def explore_linear(memory: LinearQ, scene: Scene, layer: int, state: int) -> int:
    _fill(memory, scene, memory.linear.weights, state)
    return mostly_greedy(memory.q, scene, state, rate_at(memory.exploration, scene.cursor[0].steps + 1))


@jitable()
def linear_q_learning(memory: LinearQ, scene: Scene, move: Move) -> None:
    linear, target = memory.linear, move.reward
    if move.carry:
        _fill(memory, scene, linear.frozen, move.next_state)
        target += move.carry * best_value(memory.q, scene, move.next_state)
    block, row = _place(memory, move.state, move.pair)
    predicted = dot(linear.weights[block], linear, row)
    descend(linear, block, row, note_sample(linear, row, 1.0, predicted) * (target - predicted), True)
    refresh_target(linear, scene)


@kernel()
def _fill_all(memory: LinearQ, scene: Scene) -> None:
    for state in range(len(scene.starts)):
        _fill(memory, scene, memory.linear.weights, state)


class _Learner(PlayingLearner):
    learned = LINEAR_LEARNED

    def __init__(self, world: World, features: Features, memory: LinearQ) -> None:
        super().__init__(world, Rule(explore_linear, linear_q_learning), memory)
        self._features, self._guard = features, Guard(world, memory.linear, _ADVICE)

    def check(self) -> None:
        self._guard.check()

    def checkpoint(self) -> None:
        self._guard.forget()

    def findings(self) -> Findings:
        world, weights = self.world, self.knowledge.linear.weights
        notes, own_units = (
            {"Features": f"{self._features.size:,}"} | self.cautions(),
            self.task.sign * weights + 0.0,
        )
        if world.states is None:
            policy = LinearPolicy(self._features, world.actions, weights.copy(), self.task.sign)
            return Findings(policy=policy, weights=own_units, notes=notes)
        _fill_all(self.knowledge, self.scene)
        layout, q = Layout.of(world), self.knowledge.q[None]
        found = layout.findings(q, layout.best_pairs(q, self.scene.allowed), world.start_shares, notes)
        return dataclasses.replace(found, weights=own_units)


@dataclass(frozen=True, kw_only=True)
class LinearQLearning(LinearSettings, LearningMethod):
    """Semi-gradient Q-learning. The features may also be a function of the state and the action.

    With `target_period`, targets use a copy of the weights made every that many steps. `exploration` goes by
    the steps taken. It can diverge, and then raises `DivergenceError`.
    """

    exploration: Schedule | None = None
    target_period: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_schedule(self, "exploration", zero=True)

    def begin(self, task: LearningTask) -> Learner:
        world = learning_world(self, task, tabular=False)
        features, linear = self.new_linear(world, True, _STEP_SIZE)
        exploration, room = as_rate(self.exploration, _EXPLORATION), np.zeros(len(world.pair_action))
        return _Learner(
            world, features, LinearQ(linear, features.by_action, world.pair_action, exploration, room)
        )
