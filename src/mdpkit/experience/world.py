"""A source as the loop sees it: states and pairs by position, whatever lies behind them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np

from mdpkit._jit import Codes, Floats, Indices, Ints
from mdpkit.errors import LimitError
from mdpkit.experience.access import Task
from mdpkit.experience.features import Domain
from mdpkit.experience.loop import BETWEEN_EPISODES, CURSOR, Rule, Scene, Table, make_loops
from mdpkit.experience.stream import new_stream
from mdpkit.files.storable import require, stored_array
from mdpkit.model.labels import Labels

MAX_CELLS = 2 * 10**8  # steps × states × actions

# Told the position that a state takes, the observation, and its action mask if it has one.
Watcher = Callable[[int, Any, Any], None]


class World(ABC):
    def __init__(
        self, task: Task, domain: Domain, first_pair: Indices, pair_action: Codes, max_steps: int
    ) -> None:
        self.task, self.domain, self.states, self.pair_action = task, domain, domain.states, pair_action
        self.actions: Labels = domain.actions or Labels([None])
        self.layers, pairs = task.objective.horizon or 1, len(pair_action)
        if self.layers * pairs > MAX_CELLS:
            raise LimitError(
                f"A table of {self.layers:,} steps × {pairs:,} state-action pairs has more than "
                f"{MAX_CELLS:,} cells. Shorten the horizon, or use a discount instead."
            )
        self.scene = Scene(
            np.zeros(1, CURSOR),
            new_stream(task.seed, 0),
            first_pair,
            np.ones(pairs, np.bool_),
            np.zeros(len(first_pair) - 1),
            np.zeros((self.layers, pairs)),
            task.objective.discount,
            task.objective.horizon or 0,
            max_steps,
        )
        self.cursor: Any = self.scene.cursor[0]
        self.cursor["pair"], self.cursor["least"], self.cursor["most"] = BETWEEN_EPISODES, np.inf, -np.inf

    @abstractmethod
    def play(self, rule: Rule, memory: Any, steps: int, episodes: int) -> None:
        """Go on until the cursor reaches either count, or the rule has no action."""

    @cached_property
    def pair_state(self) -> Indices:
        first = self.scene.first_pair
        return np.repeat(np.arange(len(first) - 1, dtype=np.uint32), np.diff(first))

    @cached_property
    def model_pairs(self) -> Ints:
        """Which pair of the true model each pair is."""
        return np.arange(len(self.pair_action))

    @property
    def start_shares(self) -> Any:
        """The model's start distribution, or else the one seen."""
        if self.task.simulator is not None:
            return self.task.simulator.outline.start_distribution
        return self.scene.starts / max(self.scene.starts.sum(), 1)

    @property
    def endless(self) -> bool:
        """Whether only termination keeps a total finite."""
        return self.scene.discount == 1 and not self.scene.horizon

    @property
    def never_ended(self) -> bool:
        """Whether nothing seen so far shows that the total is finite."""
        return self.endless and self.cursor["episodes"] == self.cursor["cut_off"] and any(self.reward_range)

    @property
    def span(self) -> float:
        """The number of rewards that a value can add up, as far as can be told."""
        objective, longest = self.task.objective, max(self.cursor["longest"], self.cursor["step"], 1)
        if objective.discount < 1:
            return min(1 / (1 - objective.discount), objective.horizon or math.inf)
        return float(objective.horizon or (self.cursor["steps"] if self.cursor["cut_off"] else longest))

    @property
    def reward_range(self) -> tuple[float, float]:
        """Of the rewards seen, and 0."""
        return min(float(self.cursor["least"]), 0.0), max(float(self.cursor["most"]), 0.0)

    def snapshot(self) -> dict[str, Any]:
        scene = self.scene
        arrays = {name: getattr(scene, name) for name in ("stream", "allowed", "starts", "visits")}
        return arrays | {"cursor": dict(zip(CURSOR.names or (), self.cursor.item(), strict=True))}

    def restore(self, stored: dict[str, Any]) -> None:
        copy_arrays(stored, self.scene, "stream", "allowed", "starts", "visits")
        for name in CURSOR.names or ():
            self.cursor[name] = stored["cursor"][name]


def mean_over(start: Floats | None, values: Floats) -> float | None:
    """Over the starts that have a value."""
    known = None if start is None else np.flatnonzero((start > 0) & ~np.isnan(values))
    if start is None or known is None or not len(known):
        return None
    return float(values[known] @ start[known] / start[known].sum())


def copy_arrays(stored: dict[str, Any], target: Any, *names: str) -> None:
    """Fill the target's arrays of these names from a snapshot, which must match them in shape."""
    for name in names:
        array = attrgetter(name)(target)
        array[...] = stored_array(stored, name, array.dtype.type, array.shape)


class ModelWorld(World):
    """A model, played wholly in compiled code."""

    def __init__(self, task: Task, max_steps: int) -> None:
        simulator = task.simulator
        assert simulator is not None
        domain = Domain(simulator.states[0], simulator.states, simulator.actions)
        super().__init__(task, domain, simulator.first_pair, simulator.pair_action, max_steps)
        outcomes, stream = simulator.outline.outcomes, new_stream(task.seed, 1)
        self._table = Table(simulator.starts, outcomes, simulator.luck, simulator.sign, stream)

    def play(self, rule: Rule, memory: Any, steps: int, episodes: int) -> None:
        make_loops(rule).play(memory, self.scene, self._table, steps, episodes)

    def snapshot(self) -> dict[str, Any]:
        return super().snapshot() | {"model": {"stream": self._table.stream}}

    def restore(self, stored: dict[str, Any]) -> None:
        super().restore(stored)
        if "model" not in stored:
            self.cursor["pair"] = BETWEEN_EPISODES
            return
        copy_arrays(stored["model"], self._table, "stream")
        state, pair, step = (self.cursor[name] for name in ("state", "pair", "step"))
        if pair != BETWEEN_EPISODES:
            require(
                0 <= pair < len(self.pair_action) and self.pair_state[pair] == state, "a pair of the model"
            )
            require(0 <= step < (self.scene.horizon or math.inf), "a step within the horizon")
