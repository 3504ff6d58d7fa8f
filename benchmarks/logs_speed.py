"""Each estimator beside SCOPE-RL's on 10⁷ steps, interval included.

    python benchmarks/logs_speed.py prepare FOLDER
    python benchmarks/logs_speed.py race FOLDER PYTHON_WITH_SCOPE_RL

SCOPE-RL gets its fastest interval (Student's t), and is handed the Q values that mdpkit has to fit. Memory is
the peak that NumPy holds, inputs included.
"""

import json
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np

EPISODES, LENGTH, DISCOUNT = 100_000, 100, 0.99
ESTIMATORS = {
    "DirectMethod": ("FittedModel", {}),
    "TrajectoryWiseImportanceSampling": ("ImportanceSampling", {}),
    "PerDecisionImportanceSampling": ("ImportanceSampling", {"per_decision": True}),
    "DoublyRobust": ("DoublyRobust", {}),
    "SelfNormalizedTIS": ("ImportanceSampling", {"weighted": True}),
    "SelfNormalizedPDIS": ("ImportanceSampling", {"weighted": True, "per_decision": True}),
    "SelfNormalizedDR": ("DoublyRobust", {"weighted": True}),
}


def measured(call, inputs):
    """The best time of two calls, the peak memory of a third, and its answer."""
    tracemalloc.start()
    answer = call()
    peak = tracemalloc.get_traced_memory()[1] + sum(array.nbytes for array in inputs)
    tracemalloc.stop()
    times = []
    for _ in range(2):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times), peak, answer


def prepare(folder):
    import mdpkit as mk
    from mdpkit.estimation.offline.fitted import Fitted
    from mdpkit.estimation.offline.question import Question

    mdp, rng = mk.problems.garnet(100, 4).with_start(0), np.random.default_rng(0)
    logging = rng.dirichlet(np.full(4, 5.0), 100)
    target = 0.9 * logging + 0.1 * rng.dirichlet(np.ones(4), 100)
    logs = mk.Logs.collect(mdp.env(), logging, episodes=EPISODES, max_steps=LENGTH)
    logs.save(folder / "logs.mdpkit")
    question = Question(logs, target, mk.Objective(discount=DISCOUNT, horizon=LENGTH))
    state, step, q = logs.state_at(), logs.step_numbers(), np.empty((2, LENGTH, 100, 4))
    for fold, tally in enumerate(reversed(question.tallies(2))):
        model = Fitted(question, tally)
        q[fold] = model.leaned(model.values(model.leaning(question.target.chance)).pair).reshape(q.shape[1:])
    np.savez(
        folder / "peer.npz",
        action=logs.action_at().astype(int),
        reward=logs.reward,
        pscore=logs.probability,
        evaluation_policy_action_dist=target[state],
        state_action_value_prediction=q[np.repeat(question.folds(2), LENGTH), step, state],
    )
    np.savez(
        folder / "ours.npz",
        target=target,
        truth=mk.evaluate(mdp, target, discount=DISCOUNT, horizon=LENGTH).start_value,
    )


def peer(folder):
    import inspect

    from scope_rl.ope.discrete import basic_estimators

    arrays, found = dict(np.load(folder / "peer.npz")), {}
    for name in ESTIMATORS:
        estimate = getattr(basic_estimators, name)().estimate_interval
        inputs = {
            key: array for key, array in arrays.items() if key in inspect.signature(estimate).parameters
        }
        settings = {"step_per_trajectory": LENGTH, "gamma": DISCOUNT, "ci": "ttest"}
        found[name] = measured(lambda: estimate(**settings, **inputs)["mean"], inputs.values())  # noqa: B023
    print(json.dumps(found))


def race(folder, python):
    from racing import duration, heading, row

    import mdpkit as mk

    theirs = json.loads(subprocess.check_output([python, __file__, "peer", folder]).splitlines()[-1])
    logs, ours = mk.load(folder / "logs.mdpkit"), dict(np.load(folder / "ours.npz"))
    inputs = [array for array in vars(logs).values() if isinstance(array, np.ndarray)]

    def run(method):
        def call():
            vars(logs).pop("extremes", None)  # the one thing that logs remember
            return mk.estimate(logs, ours["target"], method, discount=DISCOUNT, horizon=LENGTH).value

        call()
        return measured(call, inputs)

    heading(
        f"The true value is {ours['truth']:.4f}",
        "Estimator",
        "mdpkit",
        "SCOPE-RL",
        "Faster",
        "Memory, MB",
        "Values differ by",
    )
    for name, (kind, settings) in ESTIMATORS.items():
        (seconds, peak, value), (their_seconds, their_peak, their_value) = (
            run(getattr(mk, kind)(**settings)),
            theirs[name],
        )
        times = duration(seconds), duration(their_seconds), f"{their_seconds / seconds:.1f}×"
        row(
            name,
            *times,
            f"{peak / 1e6:.0f} against {their_peak / 1e6:.0f}",
            f"{abs(value / their_value - 1):.0e}",
        )
    seconds, peak, _ = run(None)
    row("The default, with all of them", duration(seconds), "", "", f"{peak / 1e6:.0f}", "")


if __name__ == "__main__":
    {"prepare": prepare, "peer": peer, "race": race}[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
