"""A record of past decisions."""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, ParamSpec

import numpy as np
from numpy.typing import ArrayLike

from mdpkit._jit import Codes, Flags, Floats, Ints, plain, spread
from mdpkit.errors import ArgumentError
from mdpkit.experience.logs.collect import collect_rows
from mdpkit.experience.logs.from_table import read_rows
from mdpkit.experience.logs.rows import UNKNOWN, Extremes, Moves, Rows, number_moves, onward_extremes
from mdpkit.experience.logs.tally import fit_model
from mdpkit.experience.logs.vectors import VectorLabels
from mdpkit.files.archive import Saveable
from mdpkit.files.paths import FilePath
from mdpkit.files.storable import require, stored_array, stored_offsets
from mdpkit.files.write_table import write_table
from mdpkit.model.description import Sense
from mdpkit.model.dynamics import END
from mdpkit.model.labels import Labels, RangeLabels, stored_labels
from mdpkit.model.mdp import MDP

if TYPE_CHECKING:
    import polars as pl

Arguments = ParamSpec("Arguments")


def _builder(source: Callable[Arguments, Rows]) -> "staticmethod[Arguments, Logs]":
    @wraps(source)
    def build(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> "Logs":
        return Logs(source(*arguments, **keywords))

    return staticmethod(build)


class Logs(Saveable):
    """Episodes that some policy played. Make them with `from_table` or `collect`."""

    states: Labels
    actions: Labels
    sense: Sense
    start: Ints  # [episodes + 1] where each episode's steps begin
    moves: Moves
    move: Codes  # [steps]
    reward: Floats  # [steps] in the user's units
    probability: Floats | None  # [steps] the logging policy's, for the logged action
    target_probability: Floats | None  # [steps] the target's
    last_state: Codes  # [episodes] where each was cut off, or UNKNOWN; END if it ended

    access = "logs"
    from_table = _builder(read_rows)
    collect = _builder(collect_rows)

    def __init__(self, rows: Rows) -> None:
        self.states, self.actions, self.sense = rows.states, rows.actions, rows.sense
        self.start, self.last_state = plain(rows.start, np.int64), plain(rows.last_state, np.int32)
        self.reward, self.probability = rows.reward, rows.probability
        self.target_probability = rows.target_probability
        self.moves, self.move = number_moves(rows)
        self._episode_labels = rows.episode_labels or RangeLabels(self.episodes)
        self._episode = np.arange(self.episodes)

    @property
    def episodes(self) -> int:
        return len(self.start) - 1

    @property
    def steps(self) -> int:
        return len(self.move)

    @property
    def lengths(self) -> Ints:
        """The number of steps in each episode."""
        return np.diff(self.start)

    @property
    def terminated(self) -> Flags:
        """For each episode, whether it ended, rather than being cut off."""
        return np.equal(self.last_state, END)

    @property
    def continuous(self) -> bool:
        """Whether states are measurements, rather than labels that recur."""
        return isinstance(self.states, VectorLabels)

    @cached_property
    def extremes(self) -> Extremes:
        final = self.reward[self.start[1:][self.terminated] - 1]
        ends = float(final.min(initial=np.inf)), float(final.max(initial=-np.inf))
        return Extremes(ends, onward_extremes(self.start, self.last_state, self.reward))

    def state_at(self, rows: Ints | slice = slice(None)) -> Codes:
        """The position of the state at these steps."""
        return self.moves.pair_state[self.moves.pair][self.move[rows]]

    def action_at(self, rows: Ints | slice = slice(None)) -> Codes:
        return self.moves.pair_action[self.moves.pair][self.move[rows]]

    def step_numbers(self) -> Ints:
        """Each step's place in its episode, from 0."""
        return np.arange(self.steps) - np.repeat(self.start[:-1], self.lengths)

    def select(self, episodes: ArrayLike | slice) -> "Logs":
        """The logs of some episodes, chosen by position or by a mask."""
        try:
            chosen = np.atleast_1d(np.arange(self.episodes)[episodes])  # type: ignore[index]
        except IndexError as error:
            raise ArgumentError(
                f"episodes must choose among {self.episodes:,} by position: {error}"
            ) from None
        if not len(chosen):
            raise ArgumentError("No episode was selected. Logs need at least one.")
        rows, start = spread(self.start[chosen], self.start[chosen + 1])
        part = Logs(
            Rows(
                states=self.states,
                actions=self.actions,
                start=start,
                state=self.state_at(rows),
                action=self.action_at(rows),
                reward=self.reward[rows],
                last_state=self.last_state[chosen],
                probability=None if self.probability is None else self.probability[rows],
                target_probability=None if self.target_probability is None else self.target_probability[rows],
                sense=self.sense,
                episode_labels=self._episode_labels,
            )
        )
        part._episode = self._episode[chosen]
        return part

    def fit(self) -> MDP:
        """The model whose chances are the logged frequencies. It lacks a state's unseen actions."""
        return fit_model(self)

    def to_frame(self) -> "pl.DataFrame":
        """A row for each step, as `from_table` takes it."""
        from mdpkit.experience.logs.to_table import logs_frame

        return logs_frame(self, self._episode_labels, self._episode)

    def to_table(self, path: FilePath) -> None:
        """Write `to_frame()` as CSV, TSV, Parquet or xlsx."""
        write_table(self.to_frame(), path)

    def to_stored(self) -> dict[str, Any]:
        names = "states", "actions", "sense", "start", "reward", "probability", "target_probability"
        fields = {name: getattr(self, name) for name in (*names, "last_state")}
        labels = {"episode_labels": self._episode_labels, "episode": self._episode}
        return {**fields, **labels, "state": self.state_at(), "action": self.action_at()}

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> "Logs":
        (states, actions), start = stored_labels(fields), stored_offsets(fields, "start", None, least=1)
        steps, episodes, labels = (int(start[-1]),), (len(start) - 1,), fields["episode_labels"]
        require(steps[0] and isinstance(labels, Labels), "labelled episodes")
        require(fields["sense"] in ("reward", "cost"), "the sense 'reward' or 'cost'")
        chances = {
            name: stored_array(fields, name, np.float64, steps, (least, 1))
            for name, least in (("probability", 5e-324), ("target_probability", 0))
            if fields[name] is not None
        }
        rows = Rows(
            states=states,
            actions=actions,
            start=start,
            state=stored_array(fields, "state", np.int32, steps, (0, len(states) - 1)),
            action=stored_array(fields, "action", np.int32, steps, (0, len(actions) - 1)),
            reward=stored_array(fields, "reward", np.float64, steps, (-1e300, 1e300)),
            last_state=stored_array(fields, "last_state", np.int32, episodes, (UNKNOWN, len(states) - 1)),
            probability=chances.get("probability"),
            target_probability=chances.get("target_probability"),
            sense=fields["sense"],
            episode_labels=labels,
        )
        logs = cls(rows)
        logs._episode = stored_array(fields, "episode", np.int64, episodes, (0, len(labels) - 1))
        return logs

    def __repr__(self) -> str:
        states = "continuous states" if self.continuous else f"{len(self.states):,} states"
        cut = self.episodes - np.count_nonzero(self.terminated)
        return (
            f"Logs({self.episodes:,} episodes, {cut:,} cut off, {self.steps:,} steps, {states}, "
            f"{len(self.actions):,} actions, {'no' if self.probability is None else 'with'} probabilities)"
        )
