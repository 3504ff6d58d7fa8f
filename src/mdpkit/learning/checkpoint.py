"""Saves a run as it goes, so that a kill loses little."""

import time
from collections.abc import Callable

from mdpkit.errors import FileError
from mdpkit.files.archive import Saveable, is_archive
from mdpkit.files.paths import FilePath, as_path

_FIRST_SECONDS, _MOST_SECONDS = 1.0, 30.0
_WORK_FOR_EACH_SAVE = 20  # times as long as the save took


def require_unused(path: FilePath) -> None:
    """Starting the same program again must not wipe out the work that it left."""
    if (file := as_path(path)).exists():
        raise FileError(
            f"{file} exists already. Go on from it with mk.load(path).resume(env, checkpoint=path), or "
            "with --resume; or delete it to begin again."
        )


def require_replaceable(path: FilePath) -> None:
    if (file := as_path(path)).exists() and not is_archive(file):
        raise FileError(
            f"{file} is not a saved run, so a checkpoint will not replace it. Choose another name."
        )


def saving_now_and_then(path: FilePath, so_far: Callable[[], Saveable]) -> Callable[[], None]:
    """A function to call between stretches. The first call saves, which shows early that saving works."""
    due, wait = 0.0, _FIRST_SECONDS

    def save_if_due() -> None:
        nonlocal due, wait
        if (began := time.monotonic()) >= due:
            so_far().save(path)
            ended = time.monotonic()
            due, wait = ended + max(wait, _WORK_FOR_EACH_SAVE * (ended - began)), min(2 * wait, _MOST_SECONDS)

    return save_if_due
