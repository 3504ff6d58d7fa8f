"""Q-learning."""

from dataclasses import dataclass

from mdpkit._jit import jitable
from mdpkit.experience.loop import Move, Rule, Scene
from mdpkit.learning.choosing import best_value
from mdpkit.learning.temporal_difference import QTable, TemporalDifference, explore, move_towards


@jitable()
def q_learning(table: QTable, scene: Scene, move: Move) -> None:
    ahead = best_value(table.q[move.next_layer], scene, move.next_state) if move.carry else 0.0
    move_towards(table, scene, move, ahead)


@dataclass(frozen=True, kw_only=True)
class QLearning(TemporalDifference):
    """Q(s, a) moves towards r + γ·max Q(s′, ·). It learns the best policy however it explores.

    It explores at random, so it is a poor choice where rewards lie at the end of a long, exact sequence.
    """

    rule = Rule(explore, q_learning)
