"""Proximal policy optimisation."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from mdpkit.neural.method import NeuralMethod
from mdpkit.neural.network import Networks

if TYPE_CHECKING:
    from mdpkit.neural.agents.agent import Agent


@dataclass(frozen=True, kw_only=True)
class PPO(NeuralMethod):
    """Policy gradients with a clipped ratio and generalised advantages, for discrete or continuous actions.

    It is a poor choice where steps are dear, as it uses each only briefly, or where rewards are rarely met.
    """

    copies: int = 8
    rollout: int | None = None  # steps between rounds of updates, over all copies; 512, or 32 for each
    epochs: int = 10
    batch_size: int = 128
    clip: float = 0.2
    trace: float = 0.95  # λ
    entropy: float = 0.0  # the weight of its bonus
    value_weight: float = 0.5
    greedy: bool = True  # the result takes its likeliest action, rather than drawing one

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_counts("epochs")
        self._check_counts("rollout", "batch_size", least=2)
        self._check_numbers("trace", most=1)
        self._check_numbers("clip", "value_weight", least=1e-9)
        self._check_numbers("entropy")

    def agent(self, networks: Networks, discount: float, copies: int) -> "Agent":
        from mdpkit.neural.agents.ppo import Proximal

        return Proximal(
            **self.agent_fields(networks, discount, copies, self.rollout or max(512, 32 * copies))
        )
