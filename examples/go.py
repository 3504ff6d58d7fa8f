"""Learns 9×9 Go against an opponent who plays any legal move at random. Needs `pip install pgx`.

Go has about 10^38 positions on this board, so no table can hold it: the network has to generalise.
"""

import time
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import pgx.go

import mdpkit as mk


class Turn(NamedTuple):
    """What mdpkit reads of a pgx state, seen by one player."""

    game: Any
    observation: Any
    legal_action_mask: Any
    rewards: Any
    terminated: Any
    truncated: Any


class AgainstRandom:
    """A game of two as a decision process for player 0: each step is our move and the opponent's reply."""

    num_players = 1

    def __init__(self, game):
        self.game = game

    def _reply(self, state, key):
        move = jax.random.categorical(key, jnp.where(state.legal_action_mask, 0.0, -jnp.inf))
        return self.game.step(state, move)  # a finished game stays as it is, and pays nothing more

    def _turn(self, state, rewards):
        stones = state.observation[..., :2]  # ours and theirs
        return Turn(state, stones, state.legal_action_mask, rewards[:1], state.terminated, state.truncated)

    def init(self, key):
        colours, luck = jax.random.split(key)
        state = self.game.init(colours)
        state = jax.lax.cond(state.current_player == 0, lambda: state, lambda: self._reply(state, luck))
        return self._turn(state, state.rewards)

    def step(self, turn, action, key):
        moved = self.game.step(turn.game, action)
        replied = self._reply(moved, key)
        return self._turn(replied, moved.rewards + replied.rewards)


class Shapes(eqx.Module):
    """Judges every point by the stones around it, with the same weights all over the board."""

    near: eqx.nn.Linear
    mix: eqx.nn.Linear
    point: eqx.nn.Linear | None
    whole: eqx.nn.Linear

    def __init__(self, example, outputs, key):
        keys = jax.random.split(key, 4)
        self.near = eqx.nn.Linear(27, 32, key=keys[0])
        self.mix = eqx.nn.Linear(32, 16, key=keys[1])
        self.point = eqx.nn.Linear(16, 1, key=keys[2]) if outputs > 1 else None
        self.whole = eqx.nn.Linear(16, 1, key=keys[3])  # the pass, or the critic's value

    def __call__(self, stones):
        size = len(stones)
        planes = jnp.pad(jnp.dstack([stones, 1 - stones.sum(axis=2)]), ((1, 1), (1, 1), (0, 0)))
        around = jnp.dstack([planes[i : i + size, j : j + size] for i in range(3) for j in range(3)])
        seen = around.reshape(size * size, -1)
        for layer in self.near, self.mix:
            seen = jax.nn.relu(seen @ layer.weight.T + layer.bias)
        whole = self.whole(seen.mean(axis=0))
        return whole if self.point is None else jnp.append(jax.vmap(self.point)(seen), whole)


def main(small=False):
    env = AgainstRandom(pgx.go.Go(size=3 if small else 9))
    method = mk.PPO(network=Shapes, copies=64, rollout=4096, batch_size=256, epochs=2, step_size=5e-3)
    began = time.perf_counter()
    run = mk.learn(env, method, discount=1, steps=4096 if small else 400_000)
    print(f"Trained on {run.episodes:,} games in {time.perf_counter() - began:.0f} s.")

    games = 5 if small else 500
    result = mk.estimate(env, run.policy, discount=1, episodes=games, seed=1)
    print(f"Won {round((result.value + 1) / 2 * games)} of {games} new games.")  # a win pays 1, a loss −1
    return run.plot()


if __name__ == "__main__":
    main()
    plt.show()
