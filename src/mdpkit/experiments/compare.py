"""Several methods, each with several seeds."""

import inspect
import sys
import warnings
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import mdpkit
from mdpkit import progress
from mdpkit._checks import fraction, one_of, whole_number
from mdpkit._threads import thread_count
from mdpkit.errors import ArgumentError, Error, LimitError
from mdpkit.experience.access import access_of, objective_for, optional_count
from mdpkit.experience.method import check_method
from mdpkit.experiments.checkpoint import Checkpoint
from mdpkit.experiments.comparison import Comparison
from mdpkit.experiments.naming import describe, listed_methods, names_of
from mdpkit.experiments.trial import Job, Trial, close, is_factory, pack, pack_source
from mdpkit.experiments.workers import run_jobs
from mdpkit.files.paths import FilePath
from mdpkit.learning.method import LearningMethod, LearningTask
from mdpkit.model.fingerprint import fingerprint

MAX_SEEDS = 100_000


def compare(
    source: Any,
    methods: Iterable[LearningMethod] | Mapping[str, LearningMethod] | LearningMethod,
    *,
    seeds: int | Iterable[int] = 10,
    discount: float | None = None,
    horizon: int | None = None,
    steps: int | None = None,
    episodes: int | None = None,
    max_steps: int | None = None,
    confidence: float = 0.95,
    keep_policies: bool = False,
    workers: int | None = None,
    executor: Executor | None = None,
    checkpoint: FilePath | None = None,
    resume: Comparison | None = None,
) -> Comparison:
    """Run `learn` with each method and each seed, and compare the methods with confidence intervals.

    `source` is an environment, a simulator, or a function that makes one. `methods` is a list, or a mapping
    from names. `seeds` is a count or a list. The runs use `workers` local processes, by default one for each
    core, or else any `concurrent.futures` executor. A run that fails is listed in `failures`, and the others
    go on. Ctrl-C returns the runs so far. Runs that are in the folder `checkpoint`, which gets each as it
    ends, or in the earlier comparison `resume`, are not made again.
    """
    confidence = fraction(confidence, "confidence", 0.95)
    if not isinstance(resume, Comparison | None):
        raise ArgumentError(
            f"resume is {repr(resume)[:80]}; it must be a Comparison. A folder is checkpoint=."
        )
    seeds, listed = _check_seeds(seeds), listed_methods(methods)
    one_of(keep_policies, "keep_policies")
    example = _make(source) if is_factory(source) else source
    try:
        identity = fingerprint((source, example))
        task = _task(example, listed, discount, horizon, steps, episodes, max_steps)
        packed, sense = pack_source(source, example), task.sense
    finally:
        if example is not source:
            close(example)
    workers = _check_workers(workers, executor, listed)
    named = dict(zip(methods if isinstance(methods, Mapping) else names_of(listed), listed, strict=True))
    keywords = {name: getattr(task, name) for name in ("steps", "episodes", "max_steps")}
    keywords |= {"discount": task.objective.discount, "horizon": task.objective.horizon}

    jobs, problem = [], fingerprint((identity, keywords))
    for name, method in named.items():
        settings = pack(method, f"The method {name}")
        key = fingerprint((mdpkit.__version__, method, keep_policies))
        for seed in seeds:
            blank = Trial(method=name, seed=seed, key=f"{problem}-{key}-{seed}")
            jobs.append(
                Job(blank=blank, source=packed, method=settings, keywords=keywords, keep_policy=keep_policies)
            )
    keys = [job.blank.key for job in jobs]
    folder = None if checkpoint is None else Checkpoint(checkpoint, problem)
    done = {} if folder is None else folder.read(keys)
    if resume is not None:
        done |= _reusable(resume, keys)
    _finish(jobs, done, folder, executor, workers)
    comparison = Comparison(
        methods={name: describe(method) for name, method in named.items()},
        seeds=seeds,
        trials=tuple(
            replace(done[job.blank.key], method=job.blank.method) for job in jobs if job.blank.key in done
        ),
        objective=task.objective,
        sense=sense,
        steps=task.steps,
        episodes=task.episodes,
        confidence=confidence,
    )
    _speak_of_losses(comparison, len(jobs))
    return comparison


def _check_seeds(seeds: Any) -> tuple[int, ...]:
    listed = isinstance(seeds, Iterable) and not isinstance(seeds, str)
    given = seeds if listed else range(whole_number(seeds, "seeds"))
    found = tuple(
        whole_number(seed, "A seed", least=0) for _, seed in zip(range(MAX_SEEDS + 1), given, strict=False)
    )
    if len(found) > MAX_SEEDS:
        raise LimitError(f"There are over {MAX_SEEDS:,} seeds. seeds= is how many runs each method gets.")
    if not found or len(set(found)) < len(found):
        raise ArgumentError(f"seeds is {repr(seeds)[:80]}; it must be a count, or different whole numbers.")
    return found


def _make(factory: Any) -> Any:
    try:
        inspect.signature(factory).bind()
    except TypeError as error:
        raise ArgumentError(f"A function that makes the source must need no arguments: {error}.") from None
    return factory()


def _task(
    source: Any,
    methods: list[Any],
    discount: float | None,
    horizon: int | None,
    steps: int | None,
    episodes: int | None,
    max_steps: int | None,
) -> LearningTask:
    """Refuses here what every run would. With no budget, all get the least that any would by default."""
    access = access_of(source, "learn")
    if access == "logs":
        raise ArgumentError(
            "Seeds would only split the same logs anew, and their spread would understate the error. "
            "Learn with each method, and compare the held-out intervals."
        )
    for method in methods:
        check_method(method, LearningMethod, access, "learn")
    task = LearningTask(
        source=source,
        objective=objective_for(source, discount, horizon),
        seed=0,
        steps=optional_count(steps, "steps"),
        episodes=optional_count(episodes, "episodes"),
        max_steps=optional_count(max_steps, "max_steps"),
    )
    if task.steps or task.episodes:
        return task
    return task.with_budget(
        min(filter(None, (each.default_steps(task) for each in methods)), default=None), None
    )


def _check_workers(workers: int | None, executor: Any, methods: list[Any]) -> int:
    if executor is not None and workers is not None:
        raise ArgumentError("Give workers= or executor=, not both. An executor has its own workers.")
    if not isinstance(executor, Executor | None):
        advice = " For Dask, give client.get_executor()." if hasattr(executor, "get_executor") else ""
        raise ArgumentError(
            f"executor is {repr(executor)[:80]}; it must be a concurrent.futures executor.{advice}"
        )
    context = getattr(executor, "_mp_context", None)
    neural = any(
        kind.__module__.startswith("mdpkit.neural") for each in methods for kind in type(each).__mro__
    )
    if neural and "jax" in sys.modules and context is not None and context.get_start_method() == "fork":
        raise ArgumentError(
            "This executor forks, and JAX hangs in a forked process. Leave executor= out, or make it with "
            "mp_context=multiprocessing.get_context('spawn')."
        )
    return thread_count() if workers is None else whole_number(workers, "workers")


def _reusable(earlier: Comparison, keys: list[str]) -> dict[str, Trial]:
    if earlier.trials and {trial.key for trial in earlier.trials}.isdisjoint(keys):
        message = "No run to resume has this source, method, budget and seed, so none is reused."
        warnings.warn(message, stacklevel=3)
    return {trial.key: trial for trial in earlier.trials if trial.error is None}


def _finish(
    jobs: list[Job],
    done: dict[str, Trial],
    folder: Checkpoint | None,
    executor: Executor | None,
    workers: int,
) -> None:
    """Add to `done` the trials that it lacks, seed by seed, so that an interrupt leaves the methods level."""
    due = {
        job.blank.key: job
        for job in sorted(jobs, key=lambda job: job.blank.seed)
        if job.blank.key not in done
    }
    left = len(due)

    def report() -> None:
        progress.report("Finished {:,} of {:,} runs", len(jobs) - left, len(jobs), done=1 - left / len(jobs))

    def receive(trial: Trial) -> None:
        nonlocal left
        done[trial.key], left = trial, left - 1
        if folder is not None and trial.error is None:
            folder.write(trial)
        report()

    if due:
        report()
        try:
            run_jobs(list(due.values()), executor, workers, receive)
        except KeyboardInterrupt:
            if left == len(jobs):
                raise


def _speak_of_losses(comparison: Comparison, planned: int) -> None:
    if failures := comparison.failures:
        first = f"{failures[0].method} with seed {failures[0].seed}: {failures[0].error}"
        if len(failures) == planned:
            raise Error(f"Every run failed. {first}")
        warnings.warn(f"Runs failed: {len(failures):,} of {planned:,}. The first was {first}", stacklevel=3)
    if comparison.interrupted:
        count = f"{len(comparison.trials):,} of {planned:,}"
        warnings.warn(f"Interrupted after {count} runs. To go on, give the result as resume=.", stacklevel=3)
