"""What every learning method has in common."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from mdpkit._jit import Floats
from mdpkit.experience.access import Task
from mdpkit.experience.method import SamplingMethod
from mdpkit.experience.session import Session
from mdpkit.files.storable import storable
from mdpkit.learning.values import ValueTable
from mdpkit.model.policy import Policy

if TYPE_CHECKING:
    from mdpkit.learning.run import Run


@dataclass(frozen=True, kw_only=True)
class LearningTask(Task):
    tol: float | None = None
    behaviour: Any = None  # the policy that made the logs, as the user gave it
    confidence: float = 0.95  # of the estimate from held-out logs
    reward_range: tuple[float, float] | None = None  # as the user gave it


@storable
class Visits(NamedTuple):
    """How often each action was taken, for the regret."""

    pair: Any  # [pairs] which of the true model's pairs each column counts
    times: Floats  # [steps or 1, pairs]


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What a learner believes now, in the user's units."""

    policy: Policy
    table: ValueTable | None = None
    weights: Floats | None = None
    start_value: float | None = None
    notes: Mapping[str, str] = field(default_factory=dict)  # short facts, such as which constants ran


class Learner(Session):
    """A run in progress. Only `advance`, `checkpoint` and `restore` may change it."""

    @abstractmethod
    def findings(self) -> Findings: ...

    def policy(self) -> Policy:
        """Asked at checkpoints where the model is known. Override it if it is cheaper than `findings`."""
        return self.findings().policy

    def visits(self) -> Visits | None:
        return None

    @abstractmethod
    def memory(self) -> dict[str, Any]:
        """All that `restore` needs, as arrays and other storable values."""

    @abstractmethod
    def restore(self, memory: dict[str, Any]) -> None:
        """Copy `memory` into a new learner. It may come from a file: refuse a misfit with `require`."""


@dataclass(frozen=True, kw_only=True)
class LearningMethod(SamplingMethod):
    """The settings of a method of `learn`. By its `access`, it defines `begin` or `from_logs`."""

    takes_tol: ClassVar[bool] = False

    def begin(self, task: LearningTask) -> Learner:
        raise NotImplementedError

    def from_logs(self, task: LearningTask) -> "Run":
        raise NotImplementedError

    def default_steps(self, task: LearningTask) -> int | None:
        """The budget where none is given, or None if the learner stops by itself."""
        return 100_000 if task.simulator is None or task.mdp is None else 1_000_000
