"""One view of JAX environments with gymnax's or pgx's interface. Neither library is imported."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium
import jax
import numpy as np
from gymnasium import spaces

from mdpkit.errors import ArgumentError
from mdpkit.experience.masks import MASK_KEY


class Sight(NamedTuple):
    observation: Any
    mask: Any  # None if every action is allowed


class Step(NamedTuple):
    state: Any
    sight: Sight  # of `state`, which may already be a new episode's
    last: Sight  # what the action led to
    reward: Any
    terminated: Any
    truncated: Any


class Pure(ABC):
    """Functions of one copy, to be mapped and compiled."""

    observation_space: Any
    action_space: Any
    resets_itself: bool
    time_limit: int | None = None

    @abstractmethod
    def reset(self, key: Any) -> tuple[Any, Sight]: ...

    @abstractmethod
    def step(self, key: Any, state: Any, action: Any) -> Step: ...


def as_pure(source: Any) -> Pure:
    env, params = source if isinstance(source, tuple) else (source, None)
    if (players := getattr(env, "num_players", getattr(env, "num_agents", 1))) != 1:
        raise ArgumentError(
            f"This environment has {players} players, and a decision process has one. Fold the opponent's "
            "moves into its step, and set num_players = 1; examples/go.py shows how."
        )
    if hasattr(env, "default_params"):
        return _Gymnax(env, env.default_params if params is None else params)
    return _Pgx(env)


def _any_key() -> Any:
    return jax.eval_shape(jax.random.key, 0)


class _Gymnax(Pure):
    resets_itself = True

    def __init__(self, env: Any, params: Any) -> None:
        self._env, self._params = env, params
        self.observation_space = _space(env.observation_space(params))
        self.action_space = _space(env.action_space(params))
        self.time_limit = getattr(params, "max_steps_in_episode", None)
        if isinstance(self.observation_space, spaces.Box) and len(self.observation_space.shape) > 1:
            seen = jax.eval_shape(self.reset, _any_key())[1].observation
            if seen.dtype.kind == "f":  # some declare bytes, and give fractions
                self.observation_space = _space(env.observation_space(params), np.float32)

    def reset(self, key: Any) -> tuple[Any, Sight]:
        seen, state = self._env.reset(key, self._params)
        return state, _sight(seen)

    def step(self, key: Any, state: Any, action: Any) -> Step:
        answer = self._env.step(key, state, action, self._params)
        if len(answer) != 6 or "final_observation" not in answer[5]:
            raise ArgumentError(
                "step must return (observation, state, reward, terminated, truncated, info), with "
                "info['final_observation'], or a time limit would be taken for the end. Upgrade gymnax."
            )
        seen, state, reward, terminated, truncated, info = answer
        return Step(state, _sight(seen), _sight(info["final_observation"]), reward, terminated, truncated)


def _sight(seen: Any) -> Sight:
    return Sight(seen, seen.get(MASK_KEY) if isinstance(seen, Mapping) else None)


def _space(space: Any, dtype: Any = None) -> Any:
    """Gymnasium's space for one of gymnax's."""
    if isinstance(space, spaces.Space):
        return space
    if isinstance(inner := getattr(space, "spaces", None), Mapping):
        return spaces.Dict({key: _space(part) for key, part in inner.items()})
    if inner is not None:
        return spaces.Tuple(map(_space, inner))
    if hasattr(space, "n"):
        return spaces.Discrete(int(space.n))
    dtype = np.dtype(dtype or space.dtype)
    low, high = (np.broadcast_to(bound, space.shape).astype(dtype) for bound in (space.low, space.high))
    return spaces.Box(low, high, dtype=dtype.type)


class _Pgx(Pure):
    resets_itself = False

    def __init__(self, env: Any) -> None:
        self._env, first = env, jax.eval_shape(env.init, _any_key())
        if first.rewards.size != 1:
            raise ArgumentError(
                f"The state has {first.rewards.size} rewards. It must have one player's only."
            )
        seen = first.observation
        bounds = (
            (0, 1, seen.shape, np.uint8) if seen.dtype == bool else (-np.inf, np.inf, seen.shape, np.float32)
        )
        self.observation_space = spaces.Box(*bounds)
        self.action_space = spaces.Discrete(first.legal_action_mask.size)

    def reset(self, key: Any) -> tuple[Any, Sight]:
        state = self._env.init(key)
        return state, Sight(state.observation, state.legal_action_mask)

    def step(self, key: Any, state: Any, action: Any) -> Step:
        state = self._env.step(state, action, key)
        sight = Sight(state.observation, state.legal_action_mask)
        return Step(state, sight, sight, state.rewards.sum(), state.terminated, state.truncated)


def draw_keys(rng: np.random.Generator, *shape: int) -> Any:
    return rng.integers(2**32, size=(*shape, 2), dtype=np.uint32)


def as_key(data: Any) -> Any:
    return jax.random.wrap_key_data(data, impl="threefry2x32")


class Stepped(gymnasium.Env[Any, Any]):
    """A JAX environment played one step at a time, as `estimate` does."""

    def __init__(self, source: Any) -> None:
        pure = as_pure(source)
        self.observation_space, self.action_space = pure.observation_space, pure.action_space
        self._reset = jax.jit(lambda key: pure.reset(as_key(key)))
        self._step = jax.jit(lambda key, state, action: pure.step(as_key(key), state, action))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._state, sight = self._reset(draw_keys(self.np_random))
        return _shown(sight)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        step = self._step(draw_keys(self.np_random), self._state, action)
        self._state, (seen, info) = step.state, _shown(step.last)
        return seen, float(step.reward), bool(step.terminated), bool(step.truncated), info


def _shown(sight: Sight) -> tuple[Any, dict[str, Any]]:
    seen, mask = jax.tree.map(np.asarray, sight)
    return seen, {} if mask is None else {MASK_KEY: mask}
