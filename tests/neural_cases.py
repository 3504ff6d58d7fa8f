"""Small environments whose best policies are known, for Gymnasium and with gymnax's and pgx's interfaces."""

from types import SimpleNamespace
from typing import Any, NamedTuple

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

import mdpkit as mk


def machine():
    """Costs, labels, noise, an end, and an action that only some states allow."""

    def outcomes(state, action):
        if action == "run":
            worse = {"new": "worn", "worn": "broken", "broken": None}[state]
            cost = {"new": 10, "worn": 30, "broken": 400}[state]
            return [(0.6, state, cost), (0.4, worse, cost)]
        return [(1.0, "new", 60 if state == "worn" else 120)]

    def actions(state):
        return ["run"] if state == "new" else ["run", "repair"]

    return mk.MDP.from_function(outcomes, actions=actions, start="new", sense="cost")


class Quiz(gymnasium.Env):
    """Shows one of some observations, and pays by how the action suits it. Each episode is one step."""

    def __init__(self, observation_space, action_space, questions, pay, masks=None):
        self.observation_space, self.action_space = observation_space, action_space
        self.questions, self.pay, self.masks = questions, pay, masks

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.asked = int(self.np_random.integers(len(self.questions)))
        return self.questions[self.asked], {"action_mask": self.masks[self.asked]} if self.masks else {}

    def step(self, action):
        assert self.action_space.contains(action)
        assert not self.masks or self.masks[self.asked][action]
        return self.questions[self.asked], float(self.pay(self.asked, action)), True, False, {}


class Fork(gymnasium.Env):
    """From 0, action 0 ends with 1. Action 1 leads to 1, which pays 1 for ever; its action 1 is barred.

    Episodes begin in either and are cut off after a step, so the worth of state 1 shows only by bootstrapping
    from the true last observation. At discount 0.8, Q(0, ·) = (1, 4) and Q(1, 0) = 5.
    """

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)

    def _sight(self):
        return np.array([self.state], np.float32), {"action_mask": np.array([1, self.state == 0], np.int8)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.random() < 0.5)
        return self._sight()

    def step(self, action):
        assert not (self.state and action)
        ends, reward = self.state == action == 0, float(action == 0)
        self.state = int(not ends)
        seen, info = self._sight()
        return seen, reward, ends, not ends, info


def draw(key, count):
    """A key is random already, and JAX's generator is slow to compile."""
    return (jax.random.key_data(key)[0] % count).astype(int)


class GymnaxFork:
    """`Fork`, in which the mask is a part of the observation."""

    default_params = SimpleNamespace(max_steps_in_episode=1, pay=1.0)

    def observation_space(self, params):
        flags = SimpleNamespace(low=0, high=1, shape=(2,), dtype=jnp.float32)
        return SimpleNamespace(spaces={"state": SimpleNamespace(n=2), "action_mask": flags})

    def action_space(self, params):
        return SimpleNamespace(n=2)

    def _seen(self, state):
        return {"state": state, "action_mask": jnp.array([1.0, state == 0])}

    def reset(self, key, params):
        state = draw(key, 2)
        return self._seen(state), state

    def step(self, key, state, action, params):
        ends = (state == 0) & (action == 0)
        reward = params.pay * jnp.where(action == 0, 1.0, -100.0 * state)
        info = {"final_observation": self._seen((~ends).astype(int))}
        return *self.reset(key, params), reward, ends, ~ends, info


class Board(NamedTuple):
    observation: Any
    legal_action_mask: Any
    rewards: Any
    terminated: Any
    truncated: Any
    key: Any  # a typed key, which a saved run must also hold


class PgxRows:
    """A stone lies in one of three rows. Naming the row pays 1, and the row after it is barred."""

    num_players = 1

    def init(self, key):
        row = draw(key, 3)
        board = jnp.zeros((3, 3, 1), bool).at[row, 1].set(True)
        return Board(
            board, jnp.arange(3) != (row + 1) % 3, jnp.zeros(1), jnp.array(False), jnp.array(False), key
        )

    def step(self, state, action, key):
        reward = jnp.where(
            state.legal_action_mask[action], state.observation[action, 1].astype(float), jnp.nan
        )
        return state._replace(rewards=reward, terminated=jnp.array(True))
