"""The best policy, from samples."""

import math
from typing import Any

from mdpkit._checks import fraction, whole_number
from mdpkit.errors import ArgumentError
from mdpkit.experience.access import access_of, objective_for, optional_count
from mdpkit.experience.asking import policy_in
from mdpkit.experience.method import check_method
from mdpkit.experience.session import drive, next_checkpoint
from mdpkit.files.paths import FilePath
from mdpkit.learning.checkpoint import furthest_run, job_for, saving_now_and_then
from mdpkit.learning.curve import Curve, Point
from mdpkit.learning.defaults import default_method
from mdpkit.learning.judge import Judge
from mdpkit.learning.method import Learner, LearningMethod, LearningTask
from mdpkit.learning.run import Bookmark, Run
from mdpkit.planning.request import check_tol


def learn(
    source: Any,
    method: LearningMethod | None = None,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    steps: int | None = None,
    episodes: int | None = None,
    max_steps: int | None = None,
    tol: float | None = None,
    behaviour: Any = None,
    confidence: float | None = None,
    reward_range: tuple[float, float] | None = None,
    seed: int = 0,
    checkpoint: FilePath | None = None,
) -> Run:
    """Learn a good policy from a Gymnasium environment, `mdp.env()`, a simulator or logs.

    The objective is a `discount`, a `horizon`, or else the model's own. The run stops after `steps` or
    `episodes`, whichever comes first; the variance-reduced methods stop at the accuracy `tol`. An episode
    is cut off after `max_steps`, which is not taken for its end. Ctrl-C returns the run so far.
    With logs, `behaviour` is the policy that made them, if it is known; `confidence` (0.95) and
    `reward_range` are as in `estimate`, which judges the result. With `checkpoint`, the run so far is
    saved to that file about twice a minute and at the end, and the same call goes on from it after a kill.
    """
    access = access_of(source, "learn")
    if behaviour is not None and access != "logs":
        raise ArgumentError("behaviour= is the policy that made a set of logs. Leave it out here.")
    if (confidence is not None or reward_range is not None) and access != "logs":
        raise ArgumentError("Only a run on logs has an interval, so leave out confidence= and reward_range=.")
    task = LearningTask(
        source=source,
        objective=objective_for(source, discount, horizon),
        seed=whole_number(seed, "seed", least=0),
        steps=optional_count(steps, "steps"),
        episodes=optional_count(episodes, "episodes"),
        max_steps=optional_count(max_steps, "max_steps"),
        tol=check_tol(tol),
        behaviour=policy_in(source, behaviour),
        confidence=0.95 if confidence is None else fraction(confidence, "confidence", 0.95),
        reward_range=reward_range,
    )
    method = default_method(task) if method is None else method
    method = check_method(method, LearningMethod, access, "learn")
    if access == "logs":
        if checkpoint is not None:
            raise ArgumentError("A run on logs cannot be resumed, so it takes no checkpoint=.")
        return method.from_logs(task)
    return _run(method, task, None, checkpoint)


def resume(
    run: Run,
    source: Any,
    method: LearningMethod | None,
    steps: int | None,
    episodes: int | None,
    tol: float | None,
    checkpoint: FilePath | None,
) -> Run:
    mark = run.bookmark
    if mark is None:
        raise ArgumentError("A run on logs cannot be resumed. Learn again from the longer logs.")
    if source is None:
        if not mark.own_model or run.mdp is None:
            raise ArgumentError(
                "A run does not keep its environment. Give it again: run.resume(env, steps=…)."
            )
        source = run.mdp.simulator() if mark.access == "simulator" else run.mdp.env(max_steps=mark.time_limit)
    if method is not None and type(method) is not type(run.method):
        raise ArgumentError(f"The run was made by {type(run.method).__name__}, so no other method can go on.")
    steps, episodes = optional_count(steps, "steps"), optional_count(episodes, "episodes")
    task = LearningTask(
        source=source,
        objective=run.objective,
        seed=run.seed,
        steps=steps and run.steps + steps,
        episodes=episodes and run.episodes + episodes,
        max_steps=mark.max_steps,
        tol=check_tol(tol) or mark.tol,
    )
    if run.interrupted and steps is None and episodes is None:
        task = task.with_budget(*mark.budget)
    method = check_method(method or run.method, LearningMethod, access_of(source, "learn"), "learn")
    return _run(method, task, run, checkpoint)


def _run(method: LearningMethod, task: LearningTask, earlier: Run | None, checkpoint: FilePath | None) -> Run:
    if task.tol is not None and not method.takes_tol:
        raise ArgumentError(f"{type(method).__name__} promises no accuracy, so it takes steps=, not tol=.")
    if task.steps is None and task.episodes is None and (budget := method.default_steps(task)):
        task = task.with_budget(budget + (earlier.steps if earlier else 0), None)
    job = None
    if checkpoint is not None:
        job = job_for(method, task, earlier)
        earlier = furthest_run(checkpoint, job, earlier)
    learner = method.begin(task)
    points = [] if earlier is None else _restore(learner, earlier)
    judge = None if task.mdp is None else Judge(task.mdp, task.objective)

    def measure(last: bool = False) -> None:
        steps, episodes, total = learner.tally
        if points and points[-1].steps == steps:
            points.pop()
        judged = max((point.steps for point in points if not math.isnan(point.loss)), default=0)
        loss, regret = judge.measure(learner, steps - judged, last) if judge else (math.nan, math.nan)
        points.append(Point(steps, episodes, task.sign * total + 0.0, loss, regret))

    def so_far(interrupted: bool = True) -> Run:
        findings = learner.findings()
        return Run(
            **vars(findings),
            method=method,
            objective=task.objective,
            sense=task.sense,
            seed=task.seed,
            steps=learner.tally.steps,
            episodes=learner.tally.episodes,
            curve=Curve.of(points),
            interrupted=interrupted,
            mdp=task.mdp,
            visits=None if task.mdp is None else learner.visits(),
            bookmark=Bookmark(
                access=access_of(task.source, "learn"),
                own_model=task.simulator is not None and task.mdp is not None,
                time_limit=task.time_limit,
                max_steps=task.max_steps,
                tol=task.tol,
                budget=(task.steps, task.episodes),
                memory=learner.memory(),
                job=job,
            ),
        )

    def checked_so_far() -> Run:
        learner.check()  # a run that has diverged must not replace a sound one
        return so_far()

    keep = None if checkpoint is None else saving_now_and_then(checkpoint, checked_so_far)
    if points and points[-1].steps == learner.tally.steps:
        measure()  # again, as a run that did not stop there would have
    interrupted = drive(learner, task.steps, task.episodes, measure, keep)
    measure(last=True)
    run = so_far(interrupted)
    vars(run)["_judge"] = judge  # which has the optimum already
    if checkpoint is not None:
        run.save(checkpoint)
    return run


def _restore(learner: Learner, earlier: Run) -> list[Point]:
    """Returns the curve so far, without a last point that an unbroken run would not have."""
    assert earlier.bookmark is not None
    try:
        learner.restore(earlier.bookmark.memory)
    except (KeyError, TypeError, ValueError) as error:
        raise ArgumentError(
            f"The run does not fit this source and method ({error}). Resume it with those that made it."
        ) from None
    points = earlier.curve.points()
    before = points[-2].steps if len(points) > 1 else 0
    return points[:-1] if points and points[-1].steps < next_checkpoint(before, learner.granule) else points
