"""REINFORCE with a network."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from mdpkit.errors import ArgumentError
from mdpkit.experience.access import Access
from mdpkit.learning.method import LearningTask
from mdpkit.learning.run import Run
from mdpkit.neural.method import NeuralMethod
from mdpkit.neural.network import Networks

if TYPE_CHECKING:
    from mdpkit.neural.agents.agent import Agent


@dataclass(frozen=True, kw_only=True)
class NeuralREINFORCE(NeuralMethod):
    """One step along the sampled policy gradient after each rollout. PPO nearly always learns sooner.

    An episode that is cut off, by a time limit or the end of a rollout, is completed by the learned value.
    With `exploration`, or from logs, it learns off-policy with importance weights.
    """

    baseline: bool = True
    exploration: float = 0.0  # the chance of a uniformly random action in place of the policy's
    rollout: int | None = None  # steps between updates, over all copies; by default 512 for each
    step_size: float = 5e-3
    max_gradient_norm: float | None = 100.0
    greedy: bool = False  # the result takes its likeliest action, rather than drawing one
    epochs: int = 20  # passes over logs

    access: ClassVar[tuple[Access, ...]] = (*NeuralMethod.access, "logs")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_counts("rollout", "epochs")
        self._check_numbers("exploration", most=1)

    def agent(self, networks: Networks, discount: float, copies: int) -> "Agent":
        if networks.continuous and self.exploration:
            raise ArgumentError("exploration needs actions that can be listed. Leave it out here.")
        from mdpkit.neural.agents.reinforce import ScoreFunction

        return ScoreFunction(**self.agent_fields(networks, discount, copies, self.rollout or 512 * copies))

    def from_logs(self, task: LearningTask) -> Run:
        self.require_support(task)
        from mdpkit.neural.from_logs import learn_from_logs

        return learn_from_logs(self, task)
