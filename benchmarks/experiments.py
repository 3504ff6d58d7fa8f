"""A comparison on one core and on two, and how often its intervals hold.

python benchmarks/experiments.py [cores [CASE ...] | coverage]
"""

import json
import os
import subprocess
import sys
import time
from dataclasses import replace

import gymnasium

import mdpkit as mk

CASES = {
    "maze": "Q-learning and SARSA on `maze()`, 10 seeds × 5 million steps",
    "taxi": "Q-learning and SARSA on Gymnasium's Taxi, 10 seeds × 50,000 steps",
    "cartpole": "DQN and PPO on Gymnasium's CartPole, 4 seeds × 100,000 steps",
    "small": "Q-learning and SARSA on `maze()`, 10 seeds × 100,000 steps",
}


def request(case):
    if case == "cartpole":
        return gymnasium.make("CartPole-v1"), [mk.DQN(), mk.PPO()], 4, 100_000
    methods = [mk.QLearning(), mk.SARSA()]
    if case == "taxi":
        return (
            gymnasium.make(next(name for name in gymnasium.registry if "Taxi" in name)),
            methods,
            10,
            50_000,
        )
    return mk.problems.maze().env(), methods, 10, 5_000_000 if case == "maze" else 10**5


def timed(case, way):
    """Prints the seconds, with the workers' start, and each run's total reward."""
    source, methods, seeds, steps = request(case)
    compare, began = mk.compare, time.perf_counter()
    if way == "loop":
        runs = [
            mk.learn(source, each, discount=0.99, steps=steps, seed=seed)
            for each in methods
            for seed in range(seeds)
        ]
    else:
        runs = compare(source, methods, discount=0.99, steps=steps, seeds=seeds).trials
    print(json.dumps([time.perf_counter() - began, [run.curve.total[-1] for run in runs]]))


def on_cores(count, case, way):
    cores = sorted(os.sched_getaffinity(0))[:count]
    command = [sys.executable, __file__, "timed", case, way]
    return json.loads(subprocess.check_output(command, preexec_fn=lambda: os.sched_setaffinity(0, cores)))


def cores(*cases):
    print("| Comparison | Loop over `learn`, one core | One core | Two cores | Gain | Over the loop |")
    print("|---|---|---|---|---|---|")
    for case in cases or CASES:
        laps = on_cores(1, case, "loop"), on_cores(1, case, "compare"), on_cores(2, case, "compare")
        (loop, one, two), totals = zip(*laps, strict=True)
        assert totals[0] == totals[1] == totals[2], totals
        seconds = " | ".join(f"{each:.1f} s" for each in (loop, one, two))
        print(f"| {CASES[case]} | {seconds} | {one / two:.2f}× | {loop / two:.2f}× |")


def coverage():
    """The truth is the mean of all the seeds, which are then taken a few at a time."""
    source, seeds = mk.problems.russell_norvig().env(), 3000
    whole = mk.compare(source, {"q": mk.QLearning()}, discount=0.9, steps=64, seeds=seeds)
    print("| Figure | 5 seeds | 10 seeds | 30 seeds |\n|---|---|---|---|")
    for figure in "regret", "loss":
        truth, shares = whole.interval("q", figure).mean, []
        for size in 5, 10, 30:
            parts = [replace(whole, trials=whole.trials[at : at + size]) for at in range(0, seeds, size)]
            intervals = [part.interval("q", figure) for part in parts]
            shares.append(f"{sum(low <= truth <= high for _, low, high in intervals) / len(parts):.0%}")
        print(f"| `{figure}` | {' | '.join(shares)} |")


if __name__ == "__main__":
    name, *arguments = sys.argv[1:] or ["cores"]
    {"cores": cores, "coverage": coverage, "timed": timed}[name](*arguments)
