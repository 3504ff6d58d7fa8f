"""The value of a policy, from samples."""

import math
from typing import Any

from mdpkit._checks import fraction, whole_number
from mdpkit.errors import ArgumentError
from mdpkit.estimation.defaults import default_method
from mdpkit.estimation.method import EstimationMethod, EstimationTask
from mdpkit.estimation.result import Estimate
from mdpkit.experience.access import access_of, objective_for, optional_count
from mdpkit.experience.asking import policy_in
from mdpkit.experience.method import check_method
from mdpkit.experience.session import drive
from mdpkit.model.as_policy import PolicyLike

_COMPILED_BUDGET, _PYTHON_BUDGET = (10**7, 10**5), (10**6, 10**3)  # steps and episodes


def estimate(
    source: Any,
    policy: PolicyLike | None = None,
    method: EstimationMethod | None = None,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    behaviour: PolicyLike | None = None,
    steps: int | None = None,
    episodes: int | None = None,
    max_steps: int | None = None,
    confidence: float = 0.95,
    reward_range: tuple[float, float] | None = None,
    seed: int = 0,
) -> Estimate:
    """Estimate a policy's value from a Gymnasium environment, `mdp.env()`, a simulator or logs.

    The objective, the budget and `max_steps` are as in `learn`. With `behaviour`, that policy acts, and
    `policy` is judged from what it sees. `reward_range` is the least and the most that one step can pay, if
    the samples may not show them. Ctrl-C returns the estimate so far.
    """
    access = access_of(source, "estimate")
    if access == "jax":
        from mdpkit.neural.jax_env import Stepped

        source, access = Stepped(source), "environment"
    confidence = fraction(confidence, "confidence", 0.95)
    if isinstance(policy, EstimationMethod) or (policy is None and access != "logs"):
        raise ArgumentError("estimate needs a policy: estimate(source, policy, method).")
    task = EstimationTask(
        source=source,
        policy=policy_in(source, policy),
        behaviour=policy_in(source, behaviour),
        objective=objective_for(source, discount, horizon),
        seed=whole_number(seed, "seed", least=0),
        steps=optional_count(steps, "steps"),
        episodes=optional_count(episodes, "episodes"),
        max_steps=optional_count(max_steps, "max_steps"),
        confidence=confidence,
        reward_range=reward_range,
    )
    method = default_method(task) if method is None else method
    method = check_method(method, EstimationMethod, access, "estimate")
    return method.from_logs(task) if access == "logs" else _sample(method, task)


def _sample(method: EstimationMethod, task: EstimationTask) -> Estimate:
    if task.steps is None and task.episodes is None:
        task = task.with_budget(*(_COMPILED_BUDGET if task.simulator and task.mdp else _PYTHON_BUDGET))
    estimator, history = method.begin(task), list[tuple[int, float, float, float]]()

    def measure() -> dict[str, Any]:
        found, steps = estimator.findings(), estimator.tally.steps
        if not history or history[-1][0] < steps:
            low, high = found.get("interval") or (math.nan, math.nan)
            history.append((steps, found["value"], low, high))
        return found

    def measure_if_due() -> None:
        if estimator.tally.steps - (history[-1][0] if history else 0) >= estimator.steps_between_findings:
            measure()

    interrupted = drive(estimator, task.steps, task.episodes, measure_if_due)
    estimator.conclude()
    found = measure()
    if math.isnan(found["value"]):
        raise ArgumentError(
            f"No episode ended in {estimator.tally.steps:,} steps. Raise steps=, or lower max_steps=."
        )
    return Estimate(
        **found,
        confidence=task.confidence,
        method=method,
        objective=task.objective,
        sense=task.sense,
        seed=task.seed,
        steps=estimator.tally.steps,
        episodes=estimator.tally.episodes,
        history=tuple(history),
        interrupted=interrupted,
    )
