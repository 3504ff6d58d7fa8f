"""SARSA."""

from dataclasses import dataclass

from mdpkit._jit import jitable
from mdpkit.experience.loop import Move, Rule, Scene
from mdpkit.experience.schedules import Decay
from mdpkit.learning.temporal_difference import QTable, TemporalDifference, explore, move_towards

VANISHING_EXPLORATION = Decay(power=0.5, delay=30)


@jitable()
def sarsa(table: QTable, scene: Scene, move: Move) -> None:
    ahead = table.q[move.next_layer, move.next_pair] if move.carry else 0.0
    move_towards(table, scene, move, ahead)


@dataclass(frozen=True, kw_only=True)
class SARSA(TemporalDifference):
    """Q(s, a) moves towards r + γ·Q(s′, a′), for the action a′ that is taken next.

    It learns the best policy that explores as it does, so by default exploration fades away.
    """

    rule = Rule(explore, sarsa, looks_ahead=True)
    default_exploration = VANISHING_EXPLORATION
