"""The request that `learn` and `estimate` hand to a method, and the kind of source that it names."""

import copy
import math
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import gymnasium

from mdpkit._checks import whole_number
from mdpkit.errors import ArgumentError, ModelError
from mdpkit.experience.environment import ModelEnv
from mdpkit.experience.simulator import Simulator
from mdpkit.model.as_policy import is_table
from mdpkit.model.description import Sense
from mdpkit.model.from_gymnasium import time_limit
from mdpkit.model.mdp import MDP
from mdpkit.model.objective import Objective, choose_objective
from mdpkit.model.validate import numbers

Access = Literal["environment", "simulator", "logs", "vector", "jax"]

_WATCHERS = ("OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics", "TimeLimit")


@dataclass(frozen=True, kw_only=True)
class Task:
    """A checked request. A budget counts from the start of the first run, also when it is resumed."""

    source: Any
    objective: Objective
    seed: int
    steps: int | None = None
    episodes: int | None = None
    max_steps: int | None = None  # in one episode

    def with_budget(self, steps: int | None, episodes: int | None) -> Self:
        task = copy.copy(self)  # keeps what is cached
        vars(task).update(steps=steps, episodes=episodes)
        return task

    @cached_property
    def simulator(self) -> Simulator | None:
        """The states, actions and start behind the source, if it is mdpkit's own."""
        return simulator_of(self.source)

    @cached_property
    def mdp(self) -> MDP | None:
        """The true model, where it is known. It judges a run; no method learns from it."""
        if self.simulator is not None:
            return self.simulator.mdp
        if isinstance(self.source, gymnasium.Env) and _is_toy_text(self.source.unwrapped):
            with suppress(ModelError):
                return MDP.from_gymnasium(self.source)
        return None

    @property
    def sense(self) -> Sense:
        return "reward" if self.simulator is None else self.simulator.outline.sense

    @property
    def sign(self) -> float:
        """Turns an environment's rewards into the user's units, and back."""
        return 1.0 if self.sense == "reward" else -1.0

    @cached_property
    def time_limit(self) -> int | None:
        """The number of steps after which the source itself cuts an episode off."""
        if not isinstance(self.source, gymnasium.Env):
            return None
        core = self.source.unwrapped
        limits = time_limit(self.source), core.max_steps if isinstance(core, ModelEnv) else None
        return min(filter(None, limits), default=None)


def _is_toy_text(core: Any) -> bool:
    """Whether its table `P` can be trusted: a subclass with its own `step` may not follow it."""
    return all(method.__module__.startswith("gymnasium.envs.toy_text") for method in (core.step, core.reset))


def simulator_of(source: Any) -> Simulator | None:
    """The simulator that a source plays, unless a wrapper may change what it does."""
    while type(source) in [getattr(gymnasium.wrappers, name) for name in _WATCHERS]:
        source = source.env
    return source.simulator if type(source) is ModelEnv else source if isinstance(source, Simulator) else None


def access_of(source: Any, verb: str) -> Access:
    if isinstance(source, gymnasium.Env):
        return "environment"
    if isinstance(source, gymnasium.vector.VectorEnv):
        return "vector"
    if getattr(source, "access", None) in ("simulator", "logs"):
        return source.access  # type: ignore[no-any-return]
    env = source[0] if isinstance(source, tuple) and len(source) == 2 else source  # with its parameters
    if hasattr(env, "step") and (hasattr(env, "default_params") or hasattr(env, "init")):
        return "jax"  # as gymnax and pgx have them
    if isinstance(source, MDP):
        exact = "solve" if verb == "learn" else "evaluate"
        raise ArgumentError(
            f"{verb} works from samples, so give it mdp.env() or mdp.simulator(). "
            f"With the model known, {exact} gives the exact answer."
        )
    if isinstance(source, str | os.PathLike):
        maker = "mk.Logs.from_table" if os.path.exists(source) else "gymnasium.make"
        hint = f" Try {maker}({os.fspath(source)!r})."
    else:
        hint = " For a table of logs, try mk.Logs.from_table(frame)." if is_table(source) else ""
    needs = "a Gymnasium environment, mdp.env(), a simulator or logs"
    raise ArgumentError(f"{verb} needs {needs}, not {repr(source)[:80]}.{hint}")


def objective_for(source: Any, discount: float | None, horizon: int | None) -> Objective:
    """The objective given to the verb, or else that of the model behind the source."""
    simulator = simulator_of(source)
    default = None if simulator is None else simulator.outline.objective
    if discount is None and horizon is None and (default is None or default.average):
        raise ArgumentError("There is no objective. Give discount= (1 for a plain total), or horizon=.")
    return choose_objective(default, discount, horizon)


def optional_count(value: object, name: str) -> int | None:
    return None if value is None else whole_number(value, name)


def check_reward_range(given: Any) -> tuple[float, float] | None:
    if given is None:
        return None
    ends = numbers(given, "reward_range")
    if ends.shape != (2,) or not -math.inf < ends[0] <= ends[1] < math.inf:
        raise ArgumentError(f"reward_range is {given!r}; it must be two finite numbers: (least, most).")
    return float(ends[0]), float(ends[1])
