"""A folder with an archive for each finished run, named by its key, which begins with its problem's."""

import os
import warnings
from collections.abc import Iterable

from mdpkit.errors import FileError
from mdpkit.experiments.trial import Trial
from mdpkit.files.archive import SUFFIX, load, save
from mdpkit.files.paths import FilePath, as_path
from mdpkit.model.fingerprint import require_same_job

_PREFIX = "run-"
_PROBLEM = "source, objective or budget"


class Checkpoint:
    def __init__(self, path: FilePath, problem: str) -> None:
        self._folder = as_path(path)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            reason = "it is a file, and checkpoint= is a folder" if self._folder.is_file() else error.strerror
            raise FileError(f"Cannot keep runs in {self._folder}: {reason}.") from None
        if not os.access(self._folder, os.W_OK):
            raise FileError(f"Cannot keep runs in {self._folder}: it is read-only.")
        self._names = {file.name for file in self._folder.glob(f"{_PREFIX}*{SUFFIX}")}
        for name in self._names:
            require_same_job(path, {_PROBLEM: name.split("-")[1]}, {_PROBLEM: problem})

    def read(self, keys: Iterable[str]) -> dict[str, Trial]:
        found = {}
        for key in (key for key in keys if _name(key) in self._names):
            try:
                trial = load(self._folder / _name(key))
            except FileError as error:
                warnings.warn(f"A run is made again. {error}", stacklevel=3)
                continue
            if isinstance(trial, Trial) and trial.key == key:
                found[key] = trial
        return found

    def write(self, trial: Trial) -> None:
        try:
            save(trial, self._folder / _name(trial.key))
        except FileError as error:  # a full disk must not cost the runs that are in memory
            warnings.warn(
                f"{trial.method} with seed {trial.seed} is not in the checkpoint. {error}", stacklevel=1
            )


def _name(key: str) -> str:
    return f"{_PREFIX}{key}{SUFFIX}"
