"""rlberry-scool's side of learning_speed.py and exploration.py, run by the Python that has it.

It needs an environment of its own, for it pins Gymnasium 0.29 (rlberry and rlberry-scool 0.7.3).
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np


def ask(python, job, mdp, **settings):
    """Run one of the jobs below on the model, as dense arrays. A transition that ends goes to its state."""
    outcomes, shape = mdp.outcomes, (len(mdp.states), len(mdp.actions))
    pair = np.repeat(np.arange(len(mdp.pair_action)), np.diff(outcomes.start))
    real = mdp.pair_action[pair] >= 0
    place = mdp.pair_state[pair][real], mdp.pair_action[pair][real]
    moves, rewards = np.zeros((*shape, shape[0])), np.zeros(shape)
    np.add.at(moves, (*place, outcomes.successor[real]), outcomes.probability[real])
    np.add.at(rewards, place, (outcomes.probability * outcomes.reward)[real])
    stays = np.flatnonzero(moves.sum(axis=(1, 2)) == 0)
    moves[stays, :, stays] = 1
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.npz")
        np.savez(path, moves=moves, rewards=rewards, start=mdp.start_distribution)
        command = [python, "-W", "ignore", __file__, job, path, json.dumps(settings)]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1])


def _environment(model, seed, visits=None):
    from rlberry.envs.finite_mdp import FiniteMDP

    class Ending(FiniteMDP):
        def is_terminal(self, state):
            return ends[state]

    class Counted(FiniteMDP):
        def reset(self, seed=None, options=None):
            self.taken = 0
            return super().reset()

        def step(self, action):
            visits[self.taken, self.state, action] += 1
            self.taken += 1
            return super().step(action)

    ends = (np.einsum("sas->sa", model["moves"]) == 1).all(axis=1).tolist()
    env = (Ending if visits is None else Counted)(
        model["rewards"], model["moves"], int(model["start"].argmax())
    )
    env.reseed(seed)
    return env


def _timed(agent, budget):
    agent.set_writer(None)
    agent.fit(2)
    began = time.perf_counter()
    agent.fit(budget)
    return time.perf_counter() - began


def q_learning(model, steps, discount):
    from rlberry_scool.agents import QLAgent

    settings = {"gamma": discount, "exploration_type": "epsilon", "exploration_rate": 0.3, "seeder": 0}
    agent = QLAgent(_environment(model, 0), **settings)
    return {"seconds": _timed(agent, steps), "policy": agent.Q.argmax(axis=1).tolist()}


def ucbvi(model, episodes, horizon):
    from rlberry_scool.agents import UCBVIAgent

    agent = UCBVIAgent(_environment(model, 0), horizon=horizon, seeder=0)
    return {"seconds": _timed(agent, episodes), "policy": agent.Q_policy.argmax(axis=2).tolist()}


def ucbvi_visits(model, episodes, horizon, seeds):
    from rlberry_scool.agents import UCBVIAgent

    visits = np.zeros((seeds, horizon, *model["rewards"].shape))
    for seed in range(seeds):
        agent = UCBVIAgent(
            _environment(model, seed, visits[seed]), horizon=horizon, seeder=seed, copy_env=False
        )
        agent.set_writer(None)
        agent.fit(episodes)
    return visits.tolist()


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](dict(np.load(sys.argv[2])), **json.loads(sys.argv[3]))))
