"""Deep Q-learning."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from mdpkit.errors import ArgumentError
from mdpkit.neural.method import NeuralMethod
from mdpkit.neural.network import Networks

if TYPE_CHECKING:
    from mdpkit.neural.agents.agent import Agent


@dataclass(frozen=True, kw_only=True)
class DQN(NeuralMethod):
    """Q-learning with a network, for discrete actions. `features` may be a function of state and action.

    It needs fewer steps than PPO, and more time for each. Without a target network, `double` changes nothing.
    """

    replay: bool = True
    target_network: bool = True
    double: bool = True
    widening: float = 0.5  # the share of an action's gap to the best that is taken off its target
    activation: str = "relu"
    step_size: float = 2e-3
    max_gradient_norm: float | None = None  # a limit would mute the rare large errors, such as a fall
    rollout: int = 32  # steps between rounds of updates, over all copies
    updates_per_step: float = 0.5
    batch_size: int = 64
    capacity: int | None = None  # of the replay; by default 200,000 steps, or what fits in 1 GiB
    target_period: int = 256  # steps
    warm_up: int = 1000  # random steps before the first update
    exploration: float = 0.05  # the chance of a random action, in the end
    exploration_share: float = 0.2  # of the budget, over which that chance falls from 1

    has_critic: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_counts("rollout", "batch_size", "capacity", "target_period")
        self._check_counts("warm_up", least=0)
        self._check_numbers("exploration", "exploration_share", most=1)
        self._check_numbers("widening", most=0.99)
        self._check_numbers("updates_per_step", least=1e-9)

    def agent(self, networks: Networks, discount: float, copies: int) -> "Agent":
        if networks.continuous:
            raise ArgumentError("DQN needs actions that can be listed. For continuous ones, use mk.PPO().")
        from mdpkit.neural.agents.dqn import DeepQ

        return DeepQ(**self.agent_fields(networks, discount, copies, self.rollout))
