"""What the estimators with linear features share."""

from typing import Any

import numpy as np

from mdpkit._jit import Floats, jitable
from mdpkit.estimation.policies import PlayingEstimator
from mdpkit.experience.features import Rows
from mdpkit.experience.linear import Guard, row_values
from mdpkit.experience.loop import Move, Rule, Scene
from mdpkit.experience.world import World


@jitable()
def note_start(start: Floats, rows: Any, scene: Scene, move: Move) -> None:
    """Adds up the features of first states, which give the start's value where states are not listed."""
    if scene.cursor[0].step == 1:
        start[len(start) - 1] += 1
        for entry in range(rows.value.shape[1]):
            start[rows.feature[move.state, entry]] += rows.value[move.state, entry]


class LinearEstimator(PlayingEstimator):
    """For a rule whose memory has `start`: the sum of the first states' features, and then their number."""

    def conclude(self) -> None:
        self.require_an_end()

    def from_weights(self, weights: Floats, rows: Rows) -> dict[str, Any]:
        start, sign = self.knowledge.start, self.task.sign
        found = {"weights": sign * weights + 0.0, "notes": {"Features": f"{len(weights):,}", **self.notes}}
        if self.world.states is None:
            return found | {"value": sign * float(start[:-1] @ weights / start[-1]) + 0.0}
        return found | self.by_state(row_values(weights, rows))


class GradientEstimator(LinearEstimator):
    """For a rule whose memory also has `linear`."""

    def __init__(self, world: World, rule: Rule, memory: Any, advice: str) -> None:
        super().__init__(world, rule, memory)
        self._guard = Guard(world, memory.linear, advice)

    def check(self) -> None:
        super().check()
        self._guard.check()

    def checkpoint(self) -> None:
        self._guard.forget()

    def findings(self) -> dict[str, Any]:
        linear = self.knowledge.linear
        with np.errstate(all="ignore"):
            found = self.from_weights(linear.weights[0], Rows(linear.feature, linear.value))
        return found | {"notes": found["notes"] | self._guard.cautions(found["value"])}
