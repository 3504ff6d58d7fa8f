"""Expected SARSA."""

from dataclasses import dataclass

from mdpkit._jit import jitable
from mdpkit.experience.loop import Move, Rule, Scene, pairs_of
from mdpkit.experience.schedules import rate_at
from mdpkit.learning.choosing import best_value
from mdpkit.learning.methods.sarsa import VANISHING_EXPLORATION
from mdpkit.learning.temporal_difference import QTable, TemporalDifference, explore, move_towards


@jitable()
def expected_sarsa(table: QTable, scene: Scene, move: Move) -> None:
    ahead, state = 0.0, move.next_state
    if move.carry:
        q, total, count = table.q[move.next_layer], 0.0, 0
        for pair in pairs_of(scene, state):
            total, count = total + (q[pair] if scene.allowed[pair] else 0.0), count + scene.allowed[pair]
        exploration = rate_at(table.exploration, table.seen[move.next_layer, state] + 1)
        ahead = (1 - exploration) * best_value(q, scene, state) + exploration * total / count
    move_towards(table, scene, move, ahead)


@dataclass(frozen=True, kw_only=True)
class ExpectedSARSA(TemporalDifference):
    """SARSA with the mean over the next action in place of a sample of it, which lowers the noise."""

    rule = Rule(explore, expected_sarsa)
    default_exploration = VANISHING_EXPLORATION
