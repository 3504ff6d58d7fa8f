"""What `learn` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mdpkit._jit import Floats
from mdpkit._shown import Shown
from mdpkit.errors import ArgumentError
from mdpkit.experience.access import Access
from mdpkit.files.archive import Saveable
from mdpkit.files.paths import FilePath
from mdpkit.files.storable import require, storable
from mdpkit.learning.curve import Curve
from mdpkit.learning.judge import Judge
from mdpkit.learning.method import LearningMethod, Visits
from mdpkit.learning.values import ValueTable
from mdpkit.model.description import Sense
from mdpkit.model.mdp import MDP
from mdpkit.model.objective import Objective
from mdpkit.model.policy import Policy, TablePolicy
from mdpkit.planning.results import Evaluation, Solution

if TYPE_CHECKING:
    import polars as pl


@storable
@dataclass(frozen=True, kw_only=True, eq=False)
class Bookmark:
    """What resuming needs."""

    access: Access
    own_model: bool  # the source was `mdp.env()` or `mdp.simulator()`, so the run can make it again
    time_limit: int | None
    max_steps: int | None
    tol: float | None
    memory: dict[str, Any]
    budget: tuple[int | None, int | None] = (None, None)  # steps and episodes, from the very start
    job: dict[str, str] | None = None  # digests of the call, if it kept a checkpoint


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Run(Saveable, Shown):
    """A learned policy, with the learner's own values and the curve of how it went.

    Where the model is known, `policy_value`, `loss` and `regret` are exact. Elsewhere they are None.
    """

    policy: Policy
    method: LearningMethod
    objective: Objective
    sense: Sense = "reward"
    seed: int = 0
    steps: int  # the samples used
    episodes: int
    start_value: float | None = None  # the learner's own belief
    table: ValueTable | None = None
    weights: Floats | None = None  # of linear features, with a row for each action or step
    curve: Curve = field(default_factory=lambda: Curve.of([]))
    notes: Mapping[str, str] = field(default_factory=dict)
    interrupted: bool = False
    mdp: MDP | None = None
    visits: Visits | None = None
    bookmark: Bookmark | None = None

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        run = cls(**fields)
        require(isinstance(run.policy, Policy) and isinstance(run.objective, Objective), "a policy")
        require(
            isinstance(run.method, LearningMethod) and isinstance(run.curve, Curve), "a method and a curve"
        )
        require(isinstance(run.mdp, MDP | None) and isinstance(run.table, ValueTable | None), "a model")
        return run

    def _table(self) -> ValueTable:
        if self.table is None:
            raise ArgumentError("This run has no table of values. Ask for value(state), or use its policy.")
        return self.table

    @property
    def values(self) -> Floats:
        """Each state's learned value (at step 0), in the order of `policy.states`. NaN if never visited."""
        return np.asarray(self._table().step_values[0])

    @property
    def q(self) -> Floats:
        """Learned Q as states × actions. NaN where an action was never tried, or is not allowed."""
        return self._table().q

    def value(self, state: Any, *, step: int = 0) -> float:
        if self.table is None and hasattr(self.policy, "value"):
            return float(self.policy.value(state))
        return self._table().value(state, step)

    def q_value(self, state: Any, action: Any, *, step: int = 0) -> float:
        if self.table is None and hasattr(self.policy, "q_value"):
            return float(self.policy.q_value(state, action))
        return self._table().q_value(state, action, step)

    @cached_property
    def _judge(self) -> Judge | None:
        return None if self.mdp is None else Judge(self.mdp, self.objective)

    @property
    def optimum(self) -> Solution | None:
        """The true model's solution."""
        return None if self._judge is None else self._judge.optimum

    @cached_property
    def evaluation(self) -> Evaluation | None:
        """The learned policy's exact values."""
        return None if self._judge is None else self._judge.evaluation(self.policy)

    @property
    def policy_value(self) -> float | None:
        """What the learned policy is really worth from the start."""
        return None if self.evaluation is None else self.evaluation.start_value

    @cached_property
    def loss(self) -> float | None:
        """How far that falls short of the optimum. For a model with no start, it is the worst state's."""
        return None if self._judge is None else self._judge.loss(self.policy)

    @cached_property
    def regret(self) -> float | None:
        """What the actions taken while learning gave up: the sum of V*(state) − Q*(state, action)."""
        return None if self._judge is None or self.visits is None else self._judge.regret(self.visits)

    def resume(
        self,
        source: Any = None,
        method: LearningMethod | None = None,
        *,
        steps: int | None = None,
        episodes: int | None = None,
        tol: float | None = None,
        checkpoint: FilePath | None = None,
    ) -> "Run":
        """A new run that goes on from this one for `steps` or `episodes` more.

        On a model's own environment or simulator it equals an unbroken run, and needs no `source`. Any other
        environment may begin a new episode. `method` supplies again what a file cannot hold, such as a
        function. With no budget, a run that was interrupted, or a checkpoint, goes on to the one that it had.
        """
        from mdpkit.learning.learn import resume

        return resume(self, source, method, steps, episodes, tol, checkpoint)

    def to_frame(self) -> "pl.DataFrame":
        """The policy with each state's value, or the curve if the states cannot be listed."""
        if not isinstance(self.policy, TablePolicy):
            return self.curve.to_frame()
        frame = self.policy.to_frame()
        if self.table is None or len(frame) != self.table.step_values.size:
            return frame
        import polars as pl

        return frame.with_columns(pl.Series("value", self.table.step_values.ravel(), nan_to_null=True))

    def __repr__(self) -> str:
        known = {"start_value": self.start_value, "loss": self.loss}
        figures = "".join(f"{name}={value:.6g}, " for name, value in known.items() if value is not None)
        return (
            f"{type(self).__name__}({figures}{self.steps:,} steps, {self.episodes:,} episodes, "
            f"{self.objective}, {type(self.method).__name__}{', interrupted' if self.interrupted else ''})"
        )
