"""Posterior sampling, of Osband, Russo and Van Roy (2013)."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdpkit._jit import Floats, Indices, jitable
from mdpkit.experience.counts import Counts, count_move, new_counts
from mdpkit.experience.loop import Rule, Scene
from mdpkit.experience.stream import gamma, normal, uniform
from mdpkit.learning.choosing import first_best
from mdpkit.learning.fitted import FittingLearner
from mdpkit.learning.method import Learner, LearningTask
from mdpkit.learning.optimism import Exploration, Outlook, act_greedily, hope_of, tries_wanted, widen

# Breaking a stick gives the prior's Dirichlet(1/S) draw without a number for every state.
_PIECES = 6


class Believer(NamedTuple):
    counts: Counts
    outlook: Outlook
    q: Floats  # [horizon, pairs]
    # The model drawn for the episode, with weights that sum to `weight` for each pair:
    seen: Floats  # [entries]
    unseen: Floats  # [pairs, pieces]
    unseen_state: Indices  # [pairs, pieces]
    weight: Floats  # [pairs]
    reward: Floats  # [pairs] weighted likewise
    # Room to work in. The second row is the hope of rewards beyond those seen, out of the prior's reach.
    values: Floats  # [2, states + 1]
    sums: Floats  # [2, pairs]


@jitable()
def _draw_model(memory: Believer, scene: Scene) -> None:
    counts, stream, assumed = memory.counts, scene.stream, memory.outlook.assumed
    for pair in range(len(memory.weight)):
        left = prior = gamma(stream, 1.0)
        for piece in range(_PIECES):
            share = left * uniform(stream) if piece < _PIECES - 1 else left
            memory.unseen[pair, piece], left = share, left - share
            memory.unseen_state[pair, piece] = int(uniform(stream) * counts.states)
        memory.weight[pair] = prior
        memory.reward[pair] = prior * (assumed[0] + uniform(stream) * (assumed[1] - assumed[0]))
        if counts.scatter[pair] > 0:
            memory.reward[pair] += normal(stream) * math.sqrt(counts.scatter[pair])
    for entry in range(counts.size[0]):
        share = memory.seen[entry] = gamma(stream, counts.times[entry])
        memory.weight[counts.pair[entry]] += share
        memory.reward[counts.pair[entry]] += share * counts.reward[entry]


@jitable()
def plan_for_a_draw(memory: Believer, scene: Scene) -> None:
    counts, values, sums = memory.counts, memory.values, memory.sums
    widen(memory.outlook, scene, 1.0)
    _draw_model(memory, scene)
    hope, wanted = hope_of(memory.outlook), tries_wanted(counts.total, scene)
    values[:] = 0.0
    for layer in range(scene.horizon - 1, -1, -1):
        sums[:] = 0.0
        for entry in range(counts.size[0]):
            owner, successor = counts.pair[entry], counts.successor[entry]
            sums[0, owner] += memory.seen[entry] * values[0, successor]
            sums[1, owner] += memory.seen[entry] * values[1, successor]
        q = memory.q[layer]
        for pair in range(len(q)):
            ahead, n = sums[0, pair], counts.total[pair]
            for piece in range(_PIECES):
                ahead += memory.unseen[pair, piece] * values[0, memory.unseen_state[pair, piece]]
            share = 1 / memory.weight[pair]
            sums[0, pair] = (memory.reward[pair] + scene.discount * ahead) * share
            sums[1, pair] = (hope if n < wanted else 0.0) + scene.discount * sums[1, pair] * share
            q[pair] = sums[0, pair] + sums[1, pair]
        for state in range(counts.states):
            best = first_best(q, scene, state)
            values[0, state], values[1, state] = sums[0, best], sums[1, best]


class _Learner(FittingLearner):
    learned = "q", "outlook.assumed"

    def make_room(self) -> int:
        room = super().make_room()
        if len(self.knowledge.seen) < (entries := len(self.knowledge.counts.pair)):
            self.knowledge = self.knowledge._replace(seen=np.zeros(entries))
        return room


@dataclass(frozen=True, kw_only=True)
class PosteriorSampling(Exploration):
    """Before each episode, draws a model from the posterior and follows that model's best policy.

    The prior is one made-up sample of each pair, to any state and with any reward in the range. It solves a
    model for every episode, so beyond a few thousand pairs UCBVI is much faster. The result is the fitted
    model's best policy.
    """

    def begin(self, task: LearningTask) -> Learner:
        world, outlook = self.open(task)
        states, pairs = len(world.scene.starts), len(world.pair_action)
        memory = Believer(
            new_counts(states, pairs),
            outlook,
            np.zeros((world.layers, pairs)),
            np.zeros(0),
            np.zeros((pairs, _PIECES)),
            np.zeros((pairs, _PIECES), np.uint32),
            np.zeros(pairs),
            np.zeros(pairs),
            np.zeros((2, states + 1)),
            np.zeros((2, pairs)),
        )
        return _Learner(world, Rule(act_greedily, count_move, plan_for_a_draw), memory, self.notes())
