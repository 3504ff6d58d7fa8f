"""What optimistic Q-learning and UCB-Advantage share: a table that starts at the ceiling."""

from typing import Any, ClassVar

import numpy as np

from mdpkit._jit import Floats, jitable
from mdpkit.experience.loop import Move, Scene
from mdpkit.learning.choosing import best_value
from mdpkit.learning.optimism import ceiling_of, widen
from mdpkit.learning.tabular import TableLearner


@jitable()
def start_over_if_widened(memory: Any, scene: Scene) -> None:
    """Bonuses cannot be taken back out of Q, so it begins again each time the range of rewards doubles."""
    if widen(memory.outlook, scene, 1.0 if memory.outlook.trusted else 2.0) or scene.cursor[0].steps == 0:
        memory.moments[:] = 0.0
        for layer in range(scene.horizon):
            memory.q[layer] = ceiling_of(memory.outlook, layer)


@jitable()
def value_ahead(memory: Any, scene: Scene, move: Move) -> float:
    if not move.carry:
        return 0.0
    best = best_value(memory.q[move.next_layer], scene, move.next_state)
    return move.carry * min(best, ceiling_of(memory.outlook, move.next_layer))


class OptimisticLearner(TableLearner):
    learned: ClassVar[tuple[str, ...]] = ("q", "moments", "outlook.assumed")

    def q(self) -> Floats:
        return np.where(self.knowledge.moments[:, :, 0] > 0, self.knowledge.q, np.nan)
