"""Q-learning takes the luckiest of ten losing gambles for a gain. Double Q-learning is not fooled."""

import gymnasium
import matplotlib.pyplot as plt
import numpy as np

import mdpkit as mk

EPISODES = 300


class FirstActions(gymnasium.Wrapper):
    """Notes the action that opens each episode."""

    def __init__(self, env):
        super().__init__(env)
        self.taken, self._opening = [], False

    def reset(self, **options):
        self._opening = True
        return self.env.reset(**options)

    def step(self, action):
        if self._opening:
            self.taken.append(action)
        self._opening = False
        return self.env.step(action)


def share_going_left(method, runs):
    mdp = mk.problems.maximisation_bias()
    env = FirstActions(mdp.env())
    for seed in range(runs):
        mk.learn(env, method(step_size=0.1, exploration=0.1), discount=1, episodes=EPISODES, seed=seed)
    return (np.reshape(env.taken, (runs, EPISODES)) == mdp.actions.index("left")).mean(axis=0)


def main(small=False):
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for name, method in ("Q-learning", mk.QLearning), ("double Q-learning", mk.DoubleQLearning):
        axes.plot(range(1, EPISODES + 1), 100 * share_going_left(method, 5 if small else 500), label=name)
    axes.axhline(5, color="0.5", linestyle=":", label="exploring alone")
    axes.set(
        title="Maximisation bias", xlabel="episode", ylabel="% of runs that go to the gambles", ylim=(0, 100)
    )
    axes.legend(frameon=False)
    return figure


if __name__ == "__main__":
    main()
    plt.show()
