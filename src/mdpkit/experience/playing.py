"""Runs a rule in a world."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any, ClassVar

from mdpkit.errors import ArgumentError
from mdpkit.experience.access import Task
from mdpkit.experience.environment import ModelEnv
from mdpkit.experience.gym_world import GymWorld
from mdpkit.experience.loop import Rule
from mdpkit.experience.session import UNLIMITED, Session, Tally
from mdpkit.experience.simulator import Simulator
from mdpkit.experience.spaces import size_of
from mdpkit.experience.world import ModelWorld, World, copy_arrays
from mdpkit.planning.analysis.simulation import natural_length

MOST_TABLE_PAIRS = 5 * 10**7
_MOST_LISTED_PAIRS = 10**5  # for a method that does not need the list
_LONGEST_EPISODE = 100_000


def open_world(task: Task, name: str, *, tabular: bool, shortest_cut: int = 1) -> World:
    """Unless the user set a limit, an episode is cut off when the rest no longer counts."""
    limit = task.max_steps or task.objective.horizon
    if limit is None and task.objective.discount < 1:
        limit = max(natural_length(task.objective), shortest_cut)
    limit = min(limit or task.time_limit or _LONGEST_EPISODE, task.time_limit or UNLIMITED)
    if limit < (task.objective.horizon or 0):
        raise ArgumentError(
            f"Episodes are cut off after {limit:,} steps, so the rest of the horizon of "
            f"{task.objective.horizon:,} is never seen. Shorten the horizon, or lift the limit."
        )
    if task.simulator and task.mdp and isinstance(task.source, ModelEnv | Simulator):
        return ModelWorld(task, limit)
    world = GymWorld(task, limit, MOST_TABLE_PAIRS if tabular else _MOST_LISTED_PAIRS)
    if tabular and world.states is None:
        raise ArgumentError(
            f"{name} keeps a table of at most {MOST_TABLE_PAIRS:,} state-action pairs, but the observations "
            f"are {str(task.source.observation_space)[:120]}. Leave the method out, or use one with features."
        )
    return world


class Playing(Session):
    """A session that feeds a world's moves to a rule."""

    learned: ClassVar[tuple[str, ...]] = ()  # the arrays of `knowledge` that change

    def __init__(
        self, world: World, rule: Rule, knowledge: Any, notes: Mapping[str, str] | None = None
    ) -> None:
        self.world, self.rule, self.knowledge = world, rule, knowledge
        self.task, self.scene, self.notes = world.task, world.scene, notes or {}

    @property
    def tally(self) -> Tally:
        cursor = self.world.cursor
        return Tally(int(cursor["steps"]), int(cursor["episodes"]), float(cursor["total"]))

    def advance(self, steps: int, episodes: int) -> None:
        steps = min(steps, self.tally.steps + self.make_room())
        self.world.play(self.rule, self.knowledge, steps, episodes)

    def make_room(self) -> int:
        """Grow the rule's memory if need be. Returns the number of steps for which it then has room."""
        return UNLIMITED

    def memory(self) -> dict[str, Any]:
        return {"world": self.world.snapshot()} | {
            name: attrgetter(name)(self.knowledge) for name in self.learned
        }

    def restore(self, memory: dict[str, Any]) -> None:
        self.world.restore(memory["world"])
        copy_arrays(memory, self.knowledge, *self.learned)


def table_size(task: Task) -> float:
    """The cells of a table over the steps, states and actions of an environment or simulator."""
    if task.simulator is not None:
        return len(task.simulator.pair_action) * (task.objective.horizon or 1)
    pairs = size_of(task.source.observation_space) * size_of(task.source.action_space)
    return pairs * (task.objective.horizon or 1)
