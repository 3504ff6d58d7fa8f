"""One run of a comparison: what a worker is sent, what it does, and what it sends back."""

import os
import pickle
import random
import traceback
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import cloudpickle
import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

from mdpkit._blas import one_blas_thread
from mdpkit.errors import ArgumentError, Error
from mdpkit.files.storable import require, storable
from mdpkit.learning.curve import Curve
from mdpkit.learning.learn import learn
from mdpkit.model.fingerprint import is_library
from mdpkit.model.policy import Policy


@storable
@dataclass(frozen=True, kw_only=True, eq=False)
class Trial:
    """One method with one seed. The figures are those of its `Run`, and None if it failed."""

    method: str
    seed: int
    key: str = field(repr=False)  # a digest of all that decides the outcome
    error: str | None = None
    steps: int | None = None
    episodes: int | None = None
    policy_value: float | None = None
    loss: float | None = None
    regret: float | None = None
    curve: Curve = field(default_factory=lambda: Curve.of([]), repr=False)
    policy: Policy | None = field(default=None, repr=False)

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        trial = cls(**fields)
        require(isinstance(trial.curve, Curve) and isinstance(trial.policy, Policy | None), "a curve")
        figures = trial.steps, trial.episodes, trial.policy_value, trial.loss, trial.regret
        require([isinstance(figure, int | float | None) for figure in figures], "numbers")
        return trial

    @property
    def final_return(self) -> float | None:
        """The mean undiscounted return of the last episodes, exploring included."""
        recent = self.curve.recent_return()
        return None if recent is None else recent[0]


@dataclass(frozen=True, kw_only=True, repr=False)
class Job:
    """The user's objects travel as bytes: any executor can carry those, and each run gets its own copy."""

    blank: Trial
    source: bytes
    method: bytes
    keywords: dict[str, Any]
    keep_policy: bool
    caller: int = field(default_factory=os.getpid)

    def failed(self, error: BaseException) -> Trial:
        places = [
            f" (in {frame.f_code.co_qualname}, line {line})"
            for frame, line in traceback.walk_tb(error.__traceback__)
            if not is_library(frame.f_globals.get("__name__"))
        ]
        kind = "" if isinstance(error, Error) else f"{type(error).__name__}: "
        return replace(self.blank, error=f"{kind}{error}{places[-1] if places else ''}")


def is_factory(source: Any) -> bool:
    return callable(source) and (isinstance(source, type) or not hasattr(source, "step"))


def close(source: Any) -> None:
    if isinstance(source, gymnasium.Env | gymnasium.vector.VectorEnv):
        with suppress(Exception):  # no reason to lose a finished run
            source.close()


def pack(value: Any, name: str, advice: str = "") -> bytes:
    try:
        return bytes(cloudpickle.dumps(value))
    except Exception as error:
        raise ArgumentError(f"{name} cannot be copied to a worker: {error}.{advice}") from None


def pack_source(source: Any, example: Any) -> bytes:
    """With a factory goes its environment's registration, which the caller's own script may have made."""
    spec = getattr(getattr(example, "unwrapped", None), "spec", None) if is_factory(source) else None
    spec = gymnasium.registry.get(spec.id) if isinstance(spec, EnvSpec) else None
    if spec is not None and isinstance(spec.entry_point, str) and spec.entry_point.startswith("__main__:"):
        creator: Any = load_env_creator(spec.entry_point)
        spec = replace(spec, entry_point=creator)
    advice = " Give a function that makes all it needs, such as lambda: gymnasium.make(…)."
    return pack((source, spec), "The source", advice)


def perform(job: Job) -> bytes:
    """The trial, packed. A failure is a trial too, since an exception may not survive the way back."""
    try:
        with one_blas_thread():
            return pack(_learn(job), "The policy")
    except (Exception, SystemExit) as error:
        return pack(job.failed(error), "The failure")


def _learn(job: Job) -> Trial:
    seed = job.blank.seed
    if os.getpid() != job.caller:  # for environments that draw from the global generators
        random.seed(seed)
        np.random.seed(seed % 2**32)
    source, spec = pickle.loads(job.source)
    if spec is not None:
        gymnasium.registry.setdefault(spec.id, spec)
    source = source() if is_factory(source) else source
    try:
        run = learn(source, pickle.loads(job.method), seed=seed, **job.keywords)
    finally:
        close(source)
    if run.interrupted:
        raise Error(f"It was interrupted after {run.steps:,} steps.")
    names = "steps", "episodes", "policy_value", "loss", "regret", "curve"
    figures = {name: getattr(run, name) for name in names}
    return replace(job.blank, **figures, policy=run.policy if job.keep_policy else None)
