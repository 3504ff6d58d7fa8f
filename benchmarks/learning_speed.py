"""Steps a second on a model, beside rlberry-scool, and the cost of learning on a Gymnasium environment.

python benchmarks/learning_speed.py [PYTHON_WITH_RLBERRY]
"""

import sys
import time
from functools import partial

import gymnasium
import numpy as np
from learning_peer import ask

import mdpkit as mk

GYM_STEPS = 100_000


def fastest(call, repeats=3):
    """The least time of a few calls, and the last result."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - began)
    return min(times), result


def on_models(peer):
    lake, river = (
        mk.MDP.from_gymnasium("FrozenLake-v1").with_objective(discount=0.99),
        mk.problems.river_swim(),
    )
    print("| Method, model | mdpkit, steps/s | its loss | rlberry-scool, steps/s | its loss | Ratio |")
    print("|---|---|---|---|---|---|")
    for name, mdp, method, steps, job, settings, peer_steps in (
        ("Q-learning, FrozenLake", lake, mk.QLearning(), 10**7, "q_learning", {"discount": 0.99}, 100_000),
        ("UCBVI, RiverSwim", river, mk.UCBVI(), 200_000, "ucbvi", {"horizon": 20}, 40_000),
    ):
        mk.learn(mdp.env(), method, steps=1000)
        seconds, run = fastest(partial(mk.learn, mdp.env(), method, steps=steps))
        if peer:
            budget = {"episodes": peer_steps // 20} if job == "ucbvi" else {"steps": peer_steps}
            theirs = ask(peer, job, mdp, **settings, **budget)
            policy = mk.TablePolicy(mdp.states, mdp.actions, np.array(theirs["policy"], np.int32))
            loss, rate = (
                run.optimum.start_value - mk.evaluate(mdp, policy).start_value,
                peer_steps / theirs["seconds"],
            )
        beside = f"{rate:,.0f} | {abs(loss):.3f} | {steps / seconds / rate:,.0f}×" if peer else "| |"
        print(f"| {name}, {steps:,} steps | {steps / seconds:,.0f} | {run.loss:.3f} | {beside} |")


def step_bare(env, actions):
    env.reset(seed=0)
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()


class Recorder(gymnasium.Wrapper):
    def step(self, action):
        self.actions.append(action)
        return self.env.step(action)


def on_gymnasium():
    """The bare loop replays the learner's own actions, so that both have the same steps and resets."""
    print(
        "\n| On Gymnasium's FrozenLake | µs a step | Bare, µs a step | Ratio | Loss |\n|---|---|---|---|---|"
    )
    env, recorder = gymnasium.make("FrozenLake-v1"), Recorder(gymnasium.make("FrozenLake-v1"))
    for method in mk.QLearning(), mk.SARSA():
        learn, recorder.actions = partial(mk.learn, method=method, discount=0.99, steps=GYM_STEPS), []
        learn(recorder)
        ours = bare = np.inf
        for _ in range(4):
            seconds, run = fastest(partial(learn, env), 1)
            ours, bare = (
                min(ours, seconds),
                min(bare, fastest(partial(step_bare, env, recorder.actions), 1)[0]),
            )
        each = [f"{1e6 * seconds / GYM_STEPS:.2f}" for seconds in (ours, bare)]
        print(f"| {type(method).__name__} | {' | '.join(each)} | {ours / bare:.2f}× | {run.loss:.3f} |")


if __name__ == "__main__":
    on_models(sys.argv[1] if len(sys.argv) > 1 else None)
    on_gymnasium()
