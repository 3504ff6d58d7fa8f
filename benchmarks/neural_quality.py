"""What the final policy of a neural method scores, over 10 seeds. Nothing here is timed.

python benchmarks/neural_quality.py [CASE ...]
"""

import sys

import gymnasium
import numpy as np

import mdpkit as mk

STEPS, SEEDS, EPISODES = 200_000, 10, 100
CASES = {
    "cartpole-dqn": ("CartPole-v1", mk.DQN(), 475),
    "cartpole-ppo": ("CartPole-v1", mk.PPO(), 475),
    "acrobot-dqn": ("Acrobot-v1", mk.DQN(), -90),
    "acrobot-ppo": ("Acrobot-v1", mk.PPO(), -90),
    "mountaincar-dqn": ("MountainCar-v0", mk.DQN(), -115),
}


def final_score(name, method, seed):
    env = gymnasium.make(name)
    run = mk.learn(env, method, discount=0.99, steps=STEPS // 512 * 512, seed=seed)
    assert run.steps <= STEPS
    return mk.estimate(env, run.policy, discount=1, episodes=EPISODES, seed=1000 + seed).value


def main():
    print("| Case | Mean | Worst | Mark | Seeds that reach it |\n|---|---|---|---|---|")
    for case in sys.argv[1:] or CASES:
        name, method, mark = CASES[case]
        scores = np.zeros(SEEDS)
        for seed in range(SEEDS):
            scores[seed] = final_score(name, method, seed)
            print(f"{case}, seed {seed}: {scores[seed]:.1f}", file=sys.stderr)
        reached = np.count_nonzero(scores >= mark)
        print(
            f"| {case} | {scores.mean():.1f} | {scores.min():.1f} | {mark} | {reached} of {SEEDS} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
