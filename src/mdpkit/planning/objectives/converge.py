"""Runs a method until its objective can prove the tolerance, or cannot."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from mdpkit import progress
from mdpkit._jit import Floats, Indices
from mdpkit.model.dynamics import UNIT, Dynamics
from mdpkit.planning.checkpoint import Checkpoint
from mdpkit.planning.method import IterativeMethod
from mdpkit.planning.numerics.bellman import Bellman, Step
from mdpkit.planning.numerics.shaping import shape

RELATIVE_TOLERANCE = 1e-8
LOOSEST = 1e-4  # of the largest value: the most that rounding may raise the default tolerance to
MAX_ITERATIONS = 10**8
REFINEMENTS = 24  # each gains about ten digits, and doubles span 300
_SAMPLE = 200
_PATIENCE = 10  # checks without progress, once rounding could explain that


class Answer(NamedTuple):
    values: Floats
    choice: Indices
    bound: float


class Proof(Protocol):
    """Turns a backup into an answer with a bound."""

    amplification: float  # the bound, as a multiple of the backup's width, as far as is known

    def estimate(self, step: Step, states: slice) -> Floats: ...
    def prove(self, step: Step, as_is: bool) -> Answer: ...


@dataclass(kw_only=True)
class Job:
    """What the caller asked for, and how far the work has come."""

    method: IterativeMethod
    tol: float | None = None
    budget: int | None = None  # run exactly this many iterations instead
    max_iterations: int = MAX_ITERATIONS
    iterations: int = 0
    tolerance: float = 0.0  # `tol`, or the default as last estimated
    settled: bool = True  # the method got as near as it was asked to, and rounding did not blur that
    obstacle: str | None = None  # why it did not settle, where the objective knows better than the caller
    checkpoint: Checkpoint | None = None
    history: list[tuple[int, float]] = field(default_factory=list)

    @property
    def exhausted(self) -> bool:
        return self.iterations >= (self.max_iterations if self.budget is None else self.budget)


def _typical(numbers: Floats) -> float:
    """The lower quartile of the sizes that are not 0. Large ones, even many, cannot loosen it."""
    sizes = abs(numbers)
    sizes.sort()
    zeros = int(sizes.searchsorted(0.0, "right"))
    return float(sizes[zeros + (len(sizes) - zeros - 1) // 4]) if zeros < len(sizes) else 0.0


def _default_tolerance(
    step: Step, proof: Proof, rewards: Callable[[Step], Floats], base: Floats | None
) -> float:
    for states in slice(None, None, len(step.values) // _SAMPLE | 1), slice(None):
        values = proof.estimate(step, states)
        if typical := _typical(values if base is None else values + base[states]):
            break
    if typical < 1e-6 * step.size or base is not None:
        # Values that fade with distance would ask for digits far below the rounding of any reward.
        typical = max(typical, RELATIVE_TOLERANCE * _typical(rewards(step)))
    return RELATIVE_TOLERANCE * typical


def converge(
    bellman: Bellman,
    proof: Proof,
    job: Job,
    start: Floats | None,
    rewards: Floats | None = None,
    base: Floats | None = None,
) -> Answer:
    """Iterate until the bound is within the tolerance, or rounding or the budget stops it.

    When `bellman` is a restated model, `base` is what its values add to and `rewards` are the original ones.
    """
    checkpoint = job.checkpoint if base is None else None
    if checkpoint and (saved := checkpoint.resume(bellman.states)) is not None:
        start, job.iterations = saved, checkpoint.iterations
    earlier, best, idle = job.iterations, np.inf, 0
    chosen = bellman.rewards_chosen if rewards is None else lambda step: rewards[step.choice]
    bellman.budget = job.budget
    noise_gain = min(1 / max(1 - bellman.discount, 1e-4), 1e6)
    for step in job.method.iterate(bellman, start):
        job.iterations = earlier + bellman.iterations
        width, noise = bellman.width(step), bellman.rounding * step.size
        job.tolerance = job.tol or _default_tolerance(step, proof, chosen, base)
        allowed = job.tolerance / proof.amplification
        bellman.target = max(0.7 * allowed, noise)
        if not job.history or job.iterations > 1.01 * job.history[-1][0]:
            job.history.append((job.iterations, width * proof.amplification))
        progress.report("Iteration {:,}: error about {:.2g}", job.iterations, width * proof.amplification)
        if checkpoint:
            checkpoint.offer(step.values, job.iterations)
        best, idle = (width, 0) if width < best else (best, idle + 1)
        patience = (
            _PATIENCE if width <= noise * noise_gain else bellman.patience // (1 if step.changed else 8)
        )
        stalled = idle >= patience or not width < np.inf
        if job.exhausted or (job.budget is None and stalled):
            break
        if job.budget is None and width <= bellman.target:
            answer = proof.prove(step, False)
            allowed = job.tolerance / proof.amplification
            bellman.target = max(0.7 * allowed, noise)
            if answer.bound <= job.tolerance or width <= bellman.target:
                job.settled = answer.bound <= job.tolerance or (
                    20 * noise <= allowed and answer.bound < np.inf
                )
                return answer
    answer = proof.prove(step, job.budget is not None and not job.method.up_to_a_constant)
    job.settled = job.budget is not None or answer.bound <= job.tolerance
    return answer


def converge_and_refine(
    model: Dynamics, discount: float, make_proof: Callable[[Bellman], Proof], job: Job, start: Floats | None
) -> Answer:
    """`converge`, and where rounding is what stopped it, solve again for the remaining error."""
    bellman = Bellman(model, discount)
    answer = converge(bellman, make_proof(bellman), job, start)
    moved, idle = np.inf, 0
    for level in range(REFINEMENTS):
        if job.settled or job.exhausted or not np.isfinite(answer.values).all():
            break
        restated = shape(model, discount, answer.values)
        if level:
            restated = _without_huge_residuals(restated, answer.values, job.tolerance)
        bellman = Bellman(restated, discount)
        correction = converge(bellman, make_proof(bellman), job, None, model.reward, answer.values)
        values = answer.values + correction.values
        refined = Answer(values, correction.choice, correction.bound + UNIT * float(abs(values).max()))
        moved, moved_before = float(abs(correction.values).max()), moved
        idle = idle + 1 if moved > moved_before / 2 else 0
        stuck = idle > 2 or (level > 0 and np.array_equal(values, answer.values))
        if not job.settled and (refined.bound == np.inf or (stuck and refined.bound > answer.bound / 2)):
            answer = refined if refined.bound < 2 * answer.bound else answer
            settle_for_rounding(job, answer)
            break
        answer = refined
    return answer


def settle_for_rounding(job: Job, answer: Answer) -> None:
    """Nothing more can be gained. That will do for the default tolerance, within reason."""
    job.settled |= not job.exhausted and answer.bound <= LOOSEST * float(abs(answer.values).max())


def _without_huge_residuals(restated: Dynamics, values: Floats, tolerance: float) -> Dynamics:
    """A value too large to hold to the tolerance keeps a residual that would drown the others' digits."""
    residual = np.maximum.reduceat(restated.reward, restated.first_pair[:-1])
    spacing = UNIT * abs(values)
    residual[(spacing <= tolerance) | (abs(residual) > 8 * spacing)] = 0
    return restated._replace(
        reward=restated.reward - np.repeat(residual, np.diff(restated.first_pair)),
        reward_error=restated.reward_error + 1.01 * float(abs(residual).max()),
    )
