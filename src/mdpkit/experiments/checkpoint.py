"""A folder with an archive for each finished run, named by its key."""

import os
import warnings
from collections.abc import Iterable

from mdpkit.errors import FileError
from mdpkit.experiments.trial import Trial
from mdpkit.files.archive import SUFFIX, load, save
from mdpkit.files.paths import FilePath, as_path

_PREFIX = "run-"


class Checkpoint:
    def __init__(self, path: FilePath) -> None:
        self._folder = as_path(path)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            reason = "it is a file, and checkpoint= is a folder" if self._folder.is_file() else error.strerror
            raise FileError(f"Cannot keep runs in {self._folder}: {reason}.") from None
        if not os.access(self._folder, os.W_OK):
            raise FileError(f"Cannot keep runs in {self._folder}: it is read-only.")

    def read(self, keys: Iterable[str]) -> dict[str, Trial]:
        names = {file.name for file in self._folder.glob(f"{_PREFIX}*{SUFFIX}")}
        wanted, found = [key for key in keys if _name(key) in names], {}
        if names and not wanted:
            warnings.warn(
                f"No run in {self._folder} has this source, method, budget and seed, so none is reused.",
                stacklevel=3,
            )
        for key in wanted:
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
