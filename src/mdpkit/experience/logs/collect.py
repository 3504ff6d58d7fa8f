"""Logs from playing a policy."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mdpkit import progress
from mdpkit._checks import whole_number
from mdpkit.errors import ArgumentError, LimitError, ModelError, PolicyError
from mdpkit.experience.asking import asker, chances_in, policy_in
from mdpkit.experience.logs.rows import Rows
from mdpkit.experience.logs.vectors import VectorLabels
from mdpkit.experience.masks import MASK_KEY, mask_method
from mdpkit.model.as_policy import PolicyLike, as_policy, policy_for
from mdpkit.model.dynamics import END
from mdpkit.model.labels import Labels, encode, native
from mdpkit.model.mdp import MDP
from mdpkit.model.policy import Policy

_PATIENCE = 10**6  # steps after which an episode with no limit counts as endless
_MOST_LISTED = 10**6


def collect_rows(
    env: Any, policy: PolicyLike, *, episodes: int, max_steps: int | None = None, seed: int = 0
) -> Rows:
    """Play the policy in a Gymnasium environment, `mdp.env()` or a simulator, and record its probabilities.

    An episode is cut off after `max_steps`. A function must give its chances as {action: probability}: one
    that draws the action itself would be logged as certain.
    """
    from mdpkit.experience.access import access_of, simulator_of
    from mdpkit.model.from_gymnasium import time_limit

    if access_of(env, "Logs.collect") not in ("environment", "simulator"):
        raise ArgumentError("Logs.collect needs one Gymnasium environment, mdp.env() or a simulator.")
    policy = policy_in(env, policy)
    episodes, seed = whole_number(episodes, "episodes"), whole_number(seed, "seed", least=0)
    limits = [None if max_steps is None else whole_number(max_steps, "max_steps")]
    limits.append(policy.horizon if isinstance(policy, Policy) else None)
    if (simulator := simulator_of(env)) is None:
        return _played(env, policy, episodes, min(filter(None, limits), default=None), seed)
    limits += [] if env is simulator else [time_limit(env), env.unwrapped.max_steps]
    limit = min(filter(None, limits), default=None)
    if simulator.mdp is None:
        return _played(simulator.env(), policy, episodes, limit, seed)
    return _simulated(simulator.mdp, policy, episodes, limit, seed)


def _endless() -> LimitError:
    return LimitError(f"An episode had not ended after {_PATIENCE:,} steps. Give max_steps.")


def _simulated(mdp: MDP, policy: PolicyLike, episodes: int, limit: int | None, seed: int) -> Rows:
    from mdpkit.planning.analysis.simulation import simulate

    settings: dict[str, Any] = {"seed": seed, "max_steps": limit or _PATIENCE, "discount": 1}
    table = policy_for(mdp, policy)
    for count in (episodes,) if limit else (min(episodes, 3), episodes):  # a few first, to refuse quickly
        played = simulate(mdp, table, episodes=count, horizon=table.horizon, **settings)
        if not limit and played.truncated.any():
            raise _endless()
    steps, begun = played.steps(), played.lengths > 0
    if not begun.any():
        raise ArgumentError("Every episode starts in a terminal state, so there is nothing to log.")
    start = np.append(0, steps.start[1:][begun])
    return Rows(
        states=mdp.states,
        actions=mdp.actions,
        start=start,
        state=steps.state,
        action=steps.action,
        reward=steps.reward,
        probability=steps.probability,
        last_state=np.where(played.truncated[begun], steps.next_state[start[1:] - 1], np.int32(END)),
        sense=mdp.sense,
    )


class _Translator:
    """Between an environment's observations and actions, and labels."""

    def __init__(self, env: Any) -> None:
        from gymnasium import spaces

        from mdpkit.experience.environment import ModelEnv
        from mdpkit.experience.spaces import number_space, size_of

        if size_of(env.action_space) > _MOST_LISTED:
            raise ArgumentError(f"Logs need actions that can be listed, but these are {env.action_space}.")
        self.actions, _, self.element = number_space(env.action_space)
        self.states: Labels | None = None
        self.refuses_masked = isinstance(env, ModelEnv)  # it would play another action than the one logged
        self.sign, self.finite = 1.0, size_of(env.observation_space) < math.inf
        self.label: Callable[[Any], Any] = native
        self.vector: Callable[[Any], Any] = lambda seen: spaces.flatten(env.observation_space, seen).copy()  # type: ignore[union-attr]
        if size_of(env.observation_space) <= _MOST_LISTED:
            self.states, position, _ = number_space(env.observation_space)
            if isinstance(env, ModelEnv):
                self.states, self.actions, self.sign = env.states, env.actions, env.simulator.sign
            labels = self.states
            self.label = lambda seen: labels[position(seen)]


def _played(env: Any, policy: Any, episodes: int, limit: int | None, seed: int) -> Rows:
    words, rng = _Translator(env), np.random.default_rng([seed, 1])
    if not callable(policy) and words.states is not None:
        policy = as_policy(policy, words.states, words.actions)
    keep, ask, own_mask = words.label if words.finite else words.vector, asker(policy), mask_method(env)
    visited, cut_at, steps, start, ended = [], [], [], [0], []
    for episode in range(episodes):
        seen, info = env.reset(seed=None if episode else seed)
        for step in range(limit or _PATIENCE):
            visited.append(keep(seen))
            state, mask = (
                visited[-1] if words.finite else seen,
                own_mask() if own_mask else info.get(MASK_KEY),
            )
            action, chance = _draw(chances_in(ask(state, mask, step), words.actions, state), rng)
            if words.refuses_masked and not mask[action]:
                raise PolicyError(
                    f"In state {state!r} the policy takes action {words.actions[action]!r}, "
                    "which the state does not allow."
                )
            seen, reward, terminated, truncated, info = env.step(words.element(action))
            if not math.isfinite(reward):
                raise ModelError(f"The environment gave the reward {reward}. It must be a finite number.")
            steps.append((action, words.sign * float(reward) + 0.0, chance))
            if terminated or truncated:
                break
        else:
            if limit is None:
                raise _endless()
        start.append(len(steps))
        ended.append(bool(terminated))
        cut_at += [] if terminated else [keep(seen)]
        progress.report("Episode {:,} of {:,}", episode + 1, episodes, done=(episode + 1) / episodes)
    if words.finite:
        states, codes = encode(visited + cut_at)
    else:
        states = VectorLabels(np.array(visited + cut_at, np.float64))
        codes = np.arange(len(states), dtype=np.int32)
    last_state = np.full(episodes, END, np.int32)
    last_state[~np.array(ended)] = codes[len(steps) :]
    actions, rewards, chances = np.array(steps).T.copy()
    return Rows(
        states=states,
        actions=words.actions,
        start=np.array(start),
        state=codes[: len(steps)],
        action=actions.astype(np.int32),
        reward=rewards,
        probability=chances,
        last_state=last_state,
        sense="reward" if words.sign > 0 else "cost",
    )


def _draw(chances: dict[int, float], rng: np.random.Generator) -> tuple[int, float]:
    left = rng.random()
    for taken in chances.items():
        if (left := left - taken[1]) < 0:
            break
    return taken
