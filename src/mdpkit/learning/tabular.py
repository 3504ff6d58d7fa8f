"""What the learners that keep a table share: turning it into a policy and values."""

from collections.abc import Mapping

import numpy as np

from mdpkit._jit import Codes, Flags, Floats, Indices, Ints, kernel
from mdpkit.experience.access import Task
from mdpkit.experience.gym_world import GymWorld
from mdpkit.experience.playing import Playing, open_world
from mdpkit.experience.world import World, mean_over
from mdpkit.learning.method import Findings, Learner, LearningMethod, Visits
from mdpkit.learning.values import ValueTable
from mdpkit.model.labels import Labels
from mdpkit.model.policy import TablePolicy

_SHORTEST_CUT = 1000  # so that far states are learned too, though they hardly count from the start


def learning_world(method: LearningMethod, task: Task, *, tabular: bool = True) -> World:
    world = open_world(task, type(method).__name__, tabular=tabular, shortest_cut=_SHORTEST_CUT)
    if isinstance(world, GymWorld):
        world.require_listed_actions(type(method).__name__)
    return world


class Layout:
    """The pairs of listed states."""

    def __init__(
        self, task: Task, states: Labels, actions: Labels, first_pair: Indices, pair_action: Codes
    ) -> None:
        self.task, self.states, self.actions = task, states, actions
        self.first_pair, self.pair_action = first_pair, pair_action
        self.pair_state = np.repeat(np.arange(len(states), dtype=np.uint32), np.diff(first_pair))

    @classmethod
    def of(cls, world: World) -> "Layout":
        assert world.states is not None
        return cls(world.task, world.states, world.actions, world.scene.first_pair, world.pair_action)

    def best_pairs(self, q: Floats, allowed: Flags) -> Ints:
        """For each layer and state. NaN in `q` marks a pair that was never tried, which comes last."""
        best = np.empty((len(q), len(self.states)), np.int64)
        _find_best(q, allowed, self.first_pair, best)
        return best

    def policy(self, pairs: Ints) -> TablePolicy:
        actions = self.pair_action[pairs if self.task.objective.horizon else pairs[0]]
        actions.flags.writeable = False
        return TablePolicy(self.states, self.actions, actions)

    def findings(self, q: Floats, pairs: Ints, start: Floats | None, notes: Mapping[str, str]) -> Findings:
        """From Q, to be maximised, and the pairs chosen."""
        q = np.where(self.pair_action < 0, 0.0, self.task.sign * q + 0.0)
        values = np.take_along_axis(q, pairs, axis=1)
        table = ValueTable(
            states=self.states,
            actions=self.actions,
            step_values=values,
            pair_state=self.pair_state,
            pair_action=self.pair_action,
            pair_q=q,
        )
        if unseen := np.count_nonzero(np.isnan(values).all(axis=0)):
            notes = {
                **notes,
                "Never acted in": f"{unseen:,} of {len(self.states):,} states, whose actions are arbitrary",
            }
        return Findings(
            policy=self.policy(pairs), table=table, start_value=mean_over(start, values[0]), notes=notes
        )


@kernel()
def _find_best(q: Floats, allowed: Flags, first_pair: Indices, best: Ints) -> None:
    for layer in range(len(q)):
        for state in range(len(first_pair) - 1):
            found = -1
            for pair in range(np.int64(first_pair[state]), np.int64(first_pair[state + 1])):
                value = q[layer, pair]
                if allowed[pair] and (found < 0 or (value == value and not value <= q[layer, found])):
                    found = pair
            best[layer, state] = found if found >= 0 else first_pair[state]


class PlayingLearner(Playing, Learner):
    def visits(self) -> Visits | None:
        return Visits(self.world.model_pairs, self.scene.visits)

    def cautions(self) -> dict[str, str]:
        return (
            {"Caution": "no episode ended, so at discount 1 the values may be infinite"}
            if self.world.never_ended
            else {}
        )


class TableLearner(PlayingLearner):
    """A rule whose policy is greedy on its table."""

    def q(self) -> Floats:
        """[layers, pairs], with NaN for what is unknown."""
        return np.where(self.scene.visits > 0, self.knowledge.q, np.nan)

    def policy(self) -> TablePolicy:
        layout = Layout.of(self.world)
        return layout.policy(layout.best_pairs(self.q(), self.scene.allowed))

    def findings(self) -> Findings:
        layout, q = Layout.of(self.world), self.q()
        return layout.findings(
            q,
            layout.best_pairs(q, self.scene.allowed),
            self.world.start_shares,
            {**self.notes, **self.cautions()},
        )
