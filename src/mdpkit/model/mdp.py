"""The model."""

import copy
from collections.abc import Callable, Mapping
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, NoReturn, ParamSpec

import numpy as np
from numpy.typing import ArrayLike

from mdpkit._jit import Codes, Flags, Floats, Indices, Ints
from mdpkit._ranks import own_strips
from mdpkit.errors import ArgumentError
from mdpkit.files.archive import Saveable
from mdpkit.files.paths import FilePath
from mdpkit.files.storable import require
from mdpkit.files.write_table import write_table
from mdpkit.model import stored_model
from mdpkit.model.computed import Computed
from mdpkit.model.description import Description, Options, Sense
from mdpkit.model.dynamics import NO_ACTION, Dynamics, Outcomes, pair_states
from mdpkit.model.from_arrays import describe_arrays, describe_pairs
from mdpkit.model.from_function import describe_function
from mdpkit.model.from_gymnasium import describe_gymnasium
from mdpkit.model.from_table import describe_table
from mdpkit.model.in_part import InPart
from mdpkit.model.labels import Labels, stored_labels
from mdpkit.model.objective import Objective, choose_objective
from mdpkit.model.outcomes import list_outcomes
from mdpkit.model.share import Share, fingerprint, own_fields, share_of
from mdpkit.model.validate import GivenOutcomes, start_vector, validate

if TYPE_CHECKING:
    import polars as pl

    from mdpkit.experience.environment import ModelEnv
    from mdpkit.experience.simulator import Simulator

Arguments = ParamSpec("Arguments")


def _builder(describe: Callable[Arguments, Description | InPart]) -> "staticmethod[Arguments, MDP]":
    @wraps(describe)
    def build(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> "MDP":
        return MDP(describe(*arguments, **keywords))

    return staticmethod(build)


class MDP(Saveable):
    """A finite Markov decision process that has passed validation. Make one with a `from_…` builder.

    Every builder takes `terminal`, `start` or `start_distribution`, `sense` and `normalise`.
    """

    states: Labels
    actions: Labels
    sense: Sense
    start_distribution: Floats | None  # [states]
    objective: Objective | None  # used when a verb is given none
    part: Computed | Share | None = None  # what this process has in place of `dynamics`, if not the whole

    loads_in_part = True  # under mpiexec

    from_table = _builder(describe_table)
    from_pairs = _builder(describe_pairs)
    from_arrays = _builder(describe_arrays)
    from_function = _builder(describe_function)
    from_gymnasium = _builder(describe_gymnasium)

    def __init__(self, description: Description | InPart) -> None:
        self.states, self.actions, self.objective = description.states, description.actions, None
        if isinstance(description, InPart):
            self.sense, self.start_distribution, self.is_terminal, self.part = description[2:]
        else:
            self.dynamics, self.pair_action, self.sense, self.start_distribution, self._given = validate(
                description
            )

    @cached_property
    def dynamics(self) -> Dynamics:
        """A whole model has this from the start."""
        self.require_whole("This")

    @cached_property
    def pair_action(self) -> Codes:
        """For each pair: increasing within a state, and NO_ACTION for a terminal state's. Likewise."""
        self.require_whole("This")

    def require_whole(self, purpose: str) -> NoReturn:
        """Refuse what a model that is held only in part cannot do."""
        held = "was built with stored=False" if isinstance(self.part, Computed) else "is shared between ranks"
        raise ArgumentError(
            f"{purpose} needs the model's transitions, but the model {held}. "
            "To keep a result of such a model, write its table or save its policy."
        )

    def as_held(self) -> "MDP":
        """A rank's share as a model of its own, in which the other ranks' states are terminal."""
        assert isinstance(self.part, Share)
        held = MDP.__new__(MDP)
        held.states, held.actions, held.sense = self.states, self.actions, self.sense
        held.dynamics, held.pair_action = self.part.dynamics, self.part.pair_action
        return held

    def with_objective(
        self, *, discount: float | None = None, horizon: int | None = None, average: bool = False
    ) -> "MDP":
        """The same model, carrying a default objective."""
        model = copy.copy(self)
        model.objective = choose_objective(None, discount, horizon, average)
        return model

    def with_start(
        self, start: Any = None, *, start_distribution: Mapping[Any, float] | ArrayLike | None = None
    ) -> "MDP":
        """The same model, started elsewhere."""
        model = copy.copy(self)
        options: Options = {"start": start, "start_distribution": start_distribution}
        model.start_distribution = start_vector(self.states, options)
        return model

    def to_frame(self) -> "pl.DataFrame":
        """One row per outcome, as `from_table` takes it. A table holds neither start nor objective."""
        from mdpkit.model.to_table import model_frame

        return model_frame(self)

    def to_table(self, path: FilePath) -> None:
        """Write `to_frame()` as CSV, TSV, Parquet or xlsx."""
        write_table(self.to_frame(), path)

    def env(self, *, max_steps: int | None = None) -> "ModelEnv":
        """The model as a Gymnasium environment over positions, truncated after `max_steps`."""
        from mdpkit.experience.environment import ModelEnv

        return ModelEnv(self, max_steps=max_steps)

    def simulator(self) -> "Simulator":
        """Samples of any state and action, on demand."""
        from mdpkit.experience.simulator import Simulator

        return Simulator.of(self)

    @property
    def sign(self) -> float:
        """Turns the maximised rewards of `dynamics` into the user's units, and back."""
        return 1.0 if self.sense == "reward" else -1.0

    @cached_property
    def pair_state(self) -> Indices:
        return pair_states(self.dynamics)

    @cached_property
    def is_terminal(self) -> Flags:
        """For each state, whether it is terminal."""
        return np.equal(self.pair_action[self.dynamics.first_pair[:-1]], NO_ACTION)

    @property
    def terminal(self) -> list[Any]:
        """The terminal states."""
        return [self.states[state] for state in np.flatnonzero(self.is_terminal)]

    @cached_property
    def outcomes(self) -> Outcomes:
        """Each pair's outcomes, with their own rewards."""
        return list_outcomes(self.dynamics, self._given, self.is_terminal, self.sign)

    def actions_in(self, state: Any) -> list[Any]:
        """The actions that a state allows."""
        position = self.states.locate(state, "state")
        first, stop = self.dynamics.first_pair[position : position + 2]
        return [self.actions[action] for action in self.pair_action[first:stop] if action != NO_ACTION]

    def find_pairs(self, states: ArrayLike, actions: ArrayLike) -> Ints:
        """The pair of each state and action, both given by position, or -1 where there is none."""
        wanted = np.asarray(states, np.int64) * (len(self.actions) + 1) + np.asarray(actions)
        pairs = np.minimum(np.searchsorted(self._pair_keys, wanted), len(self._pair_keys) - 1)
        return np.where(self._pair_keys[pairs] == wanted, pairs, -1)

    @cached_property
    def _pair_keys(self) -> Ints:
        return self.pair_state.astype(np.int64) * (len(self.actions) + 1) + self.pair_action

    def require_start(self, purpose: str) -> Floats:
        """The start distribution, or an error saying what needs it."""
        if self.start_distribution is None:
            raise ArgumentError(f"{purpose} needs a start. Give the model start= or start_distribution=.")
        return self.start_distribution

    def to_stored(self) -> dict[str, Any]:
        names = "states", "actions", "sense", "objective", "start_distribution"
        fields = {name: getattr(self, name) for name in names} | stored_model.store_dynamics(self)
        return fields if self._given is None else fields | stored_model.store_outcomes(self.outcomes)

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> "MDP":
        model = cls.__new__(cls)
        model.states, model.actions = stored_labels(fields)
        model.sense, model.objective = fields["sense"], fields["objective"]
        require(model.sense in ("reward", "cost"), "the sense 'reward' or 'cost'")
        require(isinstance(model.objective, Objective | None), "an objective")
        sizes = len(model.states), len(model.actions)
        model.start_distribution, model._given = stored_model.restore_start(fields, sizes[0]), None
        if isinstance(fields["successor"], np.memmap) and (own := own_strips(sizes[0])) is not None:
            held = stored_model.restore_dynamics(own_fields(fields, sizes[0], own), *sizes, model.sign)
            model.part = share_of(*held, own, fingerprint(fields))
            model.is_terminal = np.array(fields["pair_action"][fields["first_pair"][:-1]] == NO_ACTION)
            return model
        model.dynamics, model.pair_action = stored_model.restore_dynamics(fields, *sizes, model.sign)
        if "outcome_start" in fields:
            pairs = np.arange(len(model.pair_action))
            model.outcomes = stored_model.restore_outcomes(fields, len(pairs), model.is_terminal)
            model._given = GivenOutcomes(model.outcomes, np.where(model.pair_action == NO_ACTION, -1, pairs))
        return model

    def __repr__(self) -> str:
        held = "never stored" if isinstance(self.part, Computed) else "shared between ranks"
        held = held if self.part else f"{np.count_nonzero(self.pair_action != NO_ACTION):,} pairs"
        objective = f", {self.objective}" if self.objective else ""
        return (
            f"MDP({len(self.states):,} states, {len(self.actions):,} actions, {held}, "
            f"{self.sense}s{objective})"
        )
