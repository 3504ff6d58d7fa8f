"""The settings that all neural methods have."""

import dataclasses
import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from mdpkit._checks import number, whole_number
from mdpkit.errors import ArgumentError
from mdpkit.experience.access import Access
from mdpkit.experience.features import WithFeatures
from mdpkit.learning.method import Learner, LearningMethod, LearningTask
from mdpkit.neural.extra import require_extra
from mdpkit.neural.inputs import Inputs
from mdpkit.neural.network import ACTIVATIONS, Layers, Network, Networks
from mdpkit.neural.own_network import Builder, MissingBuilder, OwnNetwork
from mdpkit.neural.policy import NeuralPolicy as NeuralPolicy  # a saved run holds one

if TYPE_CHECKING:
    from mdpkit.neural.agents.agent import Agent


def _is_module(network: object) -> bool:
    return any(
        kind.__module__.startswith("equinox") and kind.__name__ == "Module" for kind in type(network).__mro__
    )


@dataclass(frozen=True, kw_only=True)
class NeuralMethod(WithFeatures, LearningMethod):
    """docs/neural.md describes the settings."""

    hidden: tuple[int, ...] = (64, 64)
    activation: str = "tanh"
    network: Builder | None = None  # in place of those two
    step_size: float = 1e-3
    anneal: bool = True  # the step size falls to 0 over the budget
    max_gradient_norm: float | None = 0.5
    standardise: bool = True  # observations and rewards, by their running sizes
    copies: int = 1  # of a JAX environment

    access: ClassVar[tuple[Access, ...]] = ("environment", "vector", "jax")
    has_critic: ClassVar[bool] = True

    def __post_init__(self) -> None:
        units = self.hidden if isinstance(self.hidden, tuple | list) else (self.hidden,)
        object.__setattr__(self, "hidden", tuple(whole_number(count, "hidden") for count in units))
        if self.activation not in list(ACTIVATIONS):
            raise ArgumentError(f"activation is {self.activation!r}; it must be 'relu' or 'tanh'.")
        if self.network is not None and (not callable(self.network) or _is_module(self.network)):
            raise ArgumentError(
                f"network is {repr(self.network)[:80]}; it must be a function (example, outputs, key) that "
                "builds an Equinox module."
            )
        for field in dataclasses.fields(self):
            if field.type is bool and not isinstance(value := getattr(self, field.name), bool):
                raise ArgumentError(f"{field.name} is {value!r}; it must be True or False.")
        self._check_counts("copies")
        self._check_numbers("step_size", least=1e-30)
        if self.max_gradient_norm is not None:
            self._check_numbers("max_gradient_norm", least=1e-30)

    def _check_counts(self, *names: str, least: int = 1) -> None:
        for name in names:
            if (value := getattr(self, name)) is not None or getattr(type(self), name) is not None:
                object.__setattr__(self, name, whole_number(value, name, least))

    def _check_numbers(self, *names: str, least: float = 0, most: float = math.inf) -> None:
        for name in names:
            object.__setattr__(self, name, number(getattr(self, name), name, least, most))

    def to_stored(self) -> dict[str, Any]:
        return super().to_stored() | {"network": self.network and MissingBuilder()}

    def require_support(self, task: LearningTask) -> None:
        require_extra(type(self).__name__)
        if task.objective.horizon:
            raise ArgumentError(
                f"{type(self).__name__} has the same weights at every step, so it takes discount=, not "
                "horizon=. Where time matters, put it in the observation and end the episode."
            )

    def begin(self, task: LearningTask) -> Learner:
        self.require_support(task)
        from mdpkit.neural.learner import NeuralLearner

        return NeuralLearner(self, task)

    def default_steps(self, task: LearningTask) -> int:
        return 100_000

    def networks(self, inputs: Inputs, outputs: int, continuous: bool) -> Networks:
        def make(outputs: int) -> Network:
            if self.network is None:
                return Layers(inputs, outputs, self.hidden, self.activation)
            return OwnNetwork(inputs, outputs, self.network)

        return Networks(make(outputs), make(1) if self.has_critic else None, continuous)

    @abstractmethod
    def agent(self, networks: Networks, discount: float, copies: int) -> "Agent": ...

    def agent_fields(self, networks: Networks, discount: float, copies: int, steps: int) -> dict[str, Any]:
        """For a rollout of about `steps` over all copies."""
        settings = dataclasses.replace(self, features=None, network=None)  # so that it can be hashed
        length = max(round(steps / copies), 1)
        return {
            "networks": networks,
            "settings": settings,
            "discount": discount,
            "length": length,
            "copies": copies,
        }
