"""What the learner asks of an environment's driver."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from mdpkit.experience.access import Task
from mdpkit.experience.features import Domain, FeaturesLike
from mdpkit.experience.spaces import example_of, number_space, size_of
from mdpkit.model.labels import Labels
from mdpkit.neural.actions import ranges_of
from mdpkit.neural.agents.agent import Agent, Training
from mdpkit.neural.reader import Reader
from mdpkit.planning.analysis.simulation import natural_length

_SHORTEST_CUT, _LONGEST_EPISODE = 1000, 100_000
_MOST_LISTED_STATES = 10**6
_STEPS_A_CHUNK = 256


class Report(NamedTuple):
    """What happened in a chunk. Every field begins [steps, copies]."""

    seen: Any  # the columns of the next rows that are checked
    reward: Any
    over: Any
    real: Any
    barred: Any  # some action was not allowed
    stuck: Any  # none was


class Driver(ABC):
    """Plays `copies` of an environment, and has the agent update after each rollout."""

    copies: int
    states: Labels | None = None  # if observations are their positions
    allowed: Any = None  # [states, actions] then, as far as is known

    def __init__(self, task: Task, seen: Any, done: Any, features: FeaturesLike | None) -> None:
        self.task, self.ranges, own = task, ranges_of(done), task.simulator
        self.numbering = None if self.ranges else number_space(done)
        actions = self.numbering and self.numbering.labels
        if own is not None:
            domain = Domain(own.states[0], own.states, own.actions)
        elif features is None:
            domain = Domain(None, None, actions)
        else:
            states = number_space(seen).labels if size_of(seen) <= _MOST_LISTED_STATES else None
            box = getattr(seen, "low", None), getattr(seen, "high", None)
            domain = Domain(example_of(seen), states, actions, *box)
        self.reader = Reader.of(seen, features, domain)
        self.outputs = len(actions) if actions else int(done.low.size)

    def rounds_a_chunk(self, batch: int) -> int:
        """Between looks at the budget, the scales and the weights."""
        return max(_STEPS_A_CHUNK // batch, 1)

    def episode_limit(self, own_limit: int | None) -> int:
        """Unless there is a limit, an episode is cut off when the rest no longer counts."""
        endless = self.task.objective.discount == 1
        usual = _LONGEST_EPISODE if endless else max(natural_length(self.task.objective), _SHORTEST_CUT)
        return self.task.max_steps or own_limit or usual

    @abstractmethod
    def play(
        self, agent: Agent, training: Training, noise: Any, plan: dict[str, Any], scales: Any, rng: Any
    ) -> tuple[Training, Report]:
        """A chunk of rounds. `training` is used up."""

    @abstractmethod
    def snapshot(self) -> dict[str, Any]: ...

    @abstractmethod
    def restore(self, memory: dict[str, Any], steps: int) -> bool:
        """Returns whether the episodes go on where they were. If not, new ones begin."""
