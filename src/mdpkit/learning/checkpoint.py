"""Saves a run as it goes, so that the same call goes on from there after a kill."""

import time
from collections.abc import Callable

import numpy as np

from mdpkit.errors import FileError
from mdpkit.files.archive import Saveable, is_archive, load
from mdpkit.files.paths import FilePath, as_path
from mdpkit.learning.method import LearningMethod, LearningTask
from mdpkit.learning.run import Run
from mdpkit.model.fingerprint import job_of, require_same_job

_FIRST_SECONDS, _MOST_SECONDS = 1.0, 30.0
_WORK_FOR_EACH_SAVE = 20  # times as long as the save took
_ADVICE = " To give its run more steps, use mk.load(path).resume(env, steps=…)."


def job_for(method: LearningMethod, task: LearningTask, earlier: Run | None) -> dict[str, str]:
    budget = task.steps, task.episodes, task.max_steps, task.tol
    job = job_of(source=task.source, method=method, objective=task.objective, budget=budget, seed=task.seed)
    own = earlier and earlier.bookmark and earlier.bookmark.job
    if own and job.items() <= own.items():  # it only finishes the job that made it
        return own
    return job | job_of(beginning=earlier and _outline(earlier))


def furthest_run(path: FilePath, job: dict[str, str], earlier: Run | None) -> Run | None:
    """The run to go on from: what this job left in the file, or else `earlier`.

    The file is about to be replaced, so it may hold nothing but one of those two.
    """
    if not (file := as_path(path)).exists():
        return earlier
    saved = load(file) if is_archive(file) else None
    if not isinstance(saved, Run) or saved.bookmark is None:
        raise FileError(
            f"{file} is not a saved run, so a checkpoint will not replace it. Choose another name."
        )
    if earlier is not None and _outline(saved) == _outline(earlier):
        return earlier
    if saved.bookmark.job is None:
        raise FileError(f"{file} is a saved run, but not a checkpoint. Choose another name.{_ADVICE}")
    require_same_job(file, saved.bookmark.job, job, _ADVICE)
    return saved


def _outline(run: Run) -> tuple[object, ...]:
    """Tells runs apart, and is the same for a run and its saved copy."""
    curve = np.array(run.curve.points(), np.float64).tobytes()
    return type(run.method), run.objective, run.seed, run.steps, run.episodes, curve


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
