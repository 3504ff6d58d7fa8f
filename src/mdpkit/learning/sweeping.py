"""What the learners that use a simulator share: sampling every pair in turn."""

from abc import abstractmethod
from typing import Any

import numpy as np

from mdpkit.errors import ArgumentError
from mdpkit.experience.session import Tally
from mdpkit.experience.simulator import Draws, Simulator
from mdpkit.experience.stream import new_stream
from mdpkit.experience.world import copy_arrays
from mdpkit.files.storable import require
from mdpkit.learning.method import Learner, LearningTask
from mdpkit.learning.tabular import Layout

_BATCH = 1 << 15


class Sweeping(Learner):
    """A sweep is one sample of each pair of the states that are not terminal. A step is one sample."""

    def __init__(self, task: LearningTask) -> None:
        if task.episodes is not None or task.max_steps is not None:
            raise ArgumentError("This method samples each pair in turn and plays no episodes. Give steps=.")
        self.task, self.steps = task, 0
        self.simulator: Simulator = task.source
        own = self.simulator
        self.layout = Layout(task, own.states, own.actions, own.first_pair, own.pair_action)
        self.pairs, self.allowed = own.real_pairs, np.ones(len(own.pair_action), np.bool_)
        self.stream, self._rng = new_stream(task.seed, 1), np.random.default_rng(task.seed)
        self.finished = not len(self.pairs)

    @property
    def tally(self) -> Tally:
        return Tally(self.steps, 0, 0.0)

    @abstractmethod
    def wanted(self) -> int:
        """The most samples that `take` can use at once."""

    @abstractmethod
    def take(self, draws: Draws, first: int) -> None:
        """Learn from samples that begin at this place in `pairs`. `steps` already counts them."""

    def advance(self, steps: int, episodes: int) -> None:
        while self.steps < steps and not self.finished:
            first, count = self.steps % len(self.pairs), min(steps - self.steps, self.wanted(), _BATCH)
            draws = self.simulator.draw_many(first, count, self.stream, self._rng)
            self.steps += count
            self.take(draws, first)

    def memory(self) -> dict[str, Any]:
        return {"steps": self.steps, "stream": self.stream, "rng": self._rng.bit_generator.state}

    def restore(self, memory: dict[str, Any]) -> None:
        copy_arrays(memory, self, "stream")
        self.steps, self._rng.bit_generator.state = memory["steps"], memory["rng"]
        require(type(self.steps) is int and self.steps >= 0, "a count of samples")
