"""What every method of `estimate` has in common."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mdpkit.experience.access import Task
from mdpkit.experience.method import SamplingMethod
from mdpkit.experience.session import Session

if TYPE_CHECKING:
    from mdpkit.estimation.result import Estimate


@dataclass(frozen=True, kw_only=True)
class EstimationTask(Task):
    policy: Any  # as the user gave it
    behaviour: Any = None
    confidence: float = 0.95
    reward_range: tuple[float, float] | None = None  # as the user gave it


class Estimator(Session):
    """An estimate in progress."""

    @property
    def steps_between_findings(self) -> int:
        """In the history, where `findings` costs much."""
        return 0

    @abstractmethod
    def findings(self) -> dict[str, Any]:
        """The fields of the `Estimate` that only the method knows: `value`, and any of the optional ones."""

    def conclude(self) -> None:
        """Raise if the last findings are unsound, where earlier ones may be without harm."""


@dataclass(frozen=True, kw_only=True)
class EstimationMethod(SamplingMethod):
    """The settings of a method of `estimate`. By its `access`, it defines `begin` or `from_logs`."""

    def begin(self, task: EstimationTask) -> Estimator:
        raise NotImplementedError

    def from_logs(self, task: EstimationTask) -> "Estimate":
        raise NotImplementedError
