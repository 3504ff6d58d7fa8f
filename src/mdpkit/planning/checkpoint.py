"""Keeps a long solve's values on disk, so that it can go on after a kill.

Any values are a safe place to begin, since the bound is proved afresh, so the method and `tol` may change.
"""

import time
from pathlib import Path

import numpy as np

from mdpkit._jit import Floats
from mdpkit._ranks import leads, ranks
from mdpkit.errors import FileError
from mdpkit.files.archive import load, save
from mdpkit.files.paths import FilePath
from mdpkit.model.fingerprint import job_of, require_same_job
from mdpkit.model.mdp import MDP
from mdpkit.model.objective import Objective

_KIND = "solve checkpoint"
_SECONDS_APART = 5.0
_SAVING_SHARE = 0.05  # of the time, at most


class Checkpoint:
    def __init__(self, path: FilePath, mdp: MDP, objective: Objective) -> None:
        self._path, self._values = Path(path).expanduser(), None
        self._writes = leads()
        numbers = tuple(mdp.dynamics) if mdp.part is None else (mdp.part.identity, len(mdp.states), mdp.sense)
        self._job = job_of(model=numbers, objective=objective)
        self.iterations = 0
        if self._writes and self._path.exists():
            saved = load(self._path)
            if not (isinstance(saved, dict) and saved.get("kind") == _KIND):
                raise FileError(f"{path} is not the checkpoint of a solve. Choose another name.")
            require_same_job(path, saved.get("job", {}), self._job)
            self._values, self.iterations = (
                np.array(saved["values"], np.float64).ravel(),
                int(saved["iterations"]),
            )
        elif self._writes:
            self._save(np.empty(0), 0)  # fail now if it cannot be written
        if mdp.part is not None and mdp.part.own is not None:
            self._values, self.iterations = ranks().collect((self._values, self.iterations))[0]
        self._due = time.monotonic() + _SECONDS_APART

    def resume(self, states: int) -> Floats | None:
        """The saved values, once, if they are for this many states."""
        values = self._values
        if values is None or len(values) != states or not np.isfinite(values).all():
            return None
        self._values = None
        return values

    def offer(self, values: Floats, iterations: int) -> None:
        began = time.monotonic()
        if self._writes and began >= self._due:
            self._save(values, iterations)
            self._due = time.monotonic() + max(_SECONDS_APART, (time.monotonic() - began) / _SAVING_SHARE)

    def finish(self) -> None:
        if self._writes:
            self._path.unlink(missing_ok=True)

    def _save(self, values: Floats, iterations: int) -> None:
        save({"kind": _KIND, "job": self._job, "values": values, "iterations": iterations}, self._path)
