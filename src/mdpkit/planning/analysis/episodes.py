"""Plays episodes of a policy in a model.

Each episode has its own SplitMix64 stream, so it is the same on any number of threads, and can be played
again instead of being kept. Saved simulations rely on that: the streams are part of the file format.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit._jit import Codes, Flags, Floats, Indices, Ints, jitable, kernel, offsets_of, signed
from mdpkit._threads import over_blocks
from mdpkit.errors import PolicyError
from mdpkit.model.computed import Computed, Rules
from mdpkit.model.dynamics import END, NO_ACTION, Outcomes
from mdpkit.model.mdp import MDP
from mdpkit.model.policy import TablePolicy
from mdpkit.planning.analysis.lottery import (
    STRIDE,
    Lottery,
    draw,
    make_lottery,
    scramble,
    single_lottery,
    uniform_at,
)
from mdpkit.planning.following import choices_of, pairs_taken, spells

_WORK_A_STEP = 30


class Steps(NamedTuple):
    """Episodes laid end to end. States and actions are positions."""

    start: Ints  # [episodes + 1]
    state: Codes  # [steps]
    action: Codes
    reward: Floats
    probability: Floats  # of the action
    next_state: Codes  # END where the episode ends nowhere in particular


class Endings(NamedTuple):
    total: Floats  # [episodes] discounted
    length: Ints
    state: Codes  # the last
    ended: Flags  # rather than cut off


class _Game(NamedTuple):
    starts: Lottery
    terminal: Flags
    choices: Lottery
    chance: Floats  # [choices]
    pair: Indices  # [steps or 1, choices] what `move` takes: a pair, or an action where nothing is stored
    discount: float
    max_steps: int
    key: np.uint64


class Player:
    def __init__(self, mdp: MDP, policy: TablePolicy, discount: float, max_steps: int, seed: int) -> None:
        start = mdp.require_start("Simulation")
        offsets, _, chance = choices_of(policy)
        pair = np.empty((policy.horizon or 1, len(chance)), np.uint32)
        self._mdp, self._world, self._play = mdp, *_world_of(mdp)
        for spell in spells(policy, len(pair)):
            step = spell.start
            taken = choices_of(policy, step).action if mdp.part else pairs_taken(mdp, policy, step).pair
            pair[step : spell.stop] = taken
        self._game = _Game(
            single_lottery(start),
            mdp.is_terminal,
            make_lottery(offsets, chance),
            chance,
            pair,
            discount,
            max_steps,
            np.random.SeedSequence(seed).generate_state(1, np.uint64)[0],
        )

    def play(self, first: int, count: int, typical_length: float, steps: Steps | None = None) -> Endings:
        """How these episodes end. With `steps`, which has room for them, they are recorded too."""
        endings = Endings(
            np.empty(count), np.empty(count, np.int64), np.empty(count, np.int32), np.empty(count, np.bool_)
        )
        work = count * (typical_length + 1) * _WORK_A_STEP
        arguments = self._game, self._world, first, endings, steps or _room(np.zeros(0))
        if (stuck := max(over_blocks(self._play, count, work, *arguments))) >= 0:
            raise PolicyError(
                f"The policy gives no action for state {self._mdp.states[stuck]!r}, which it can reach"
                + (", or one that is not allowed there." if self._mdp.part else ". Add one.")
            )
        return endings

    def reward_range(self) -> tuple[float, float]:
        """The least and the most that the policy's actions can pay, and 0."""
        mdp = self._mdp
        if isinstance(part := mdp.part, Computed):
            if _computed_range not in part.kernels:
                part.kernels[_computed_range] = _computed_range(part.rules)
            work = _WORK_A_STEP * self._game.pair.size
            found = np.array(over_blocks(part.kernels[_computed_range], len(mdp.states), work, self._game))
            return float(found.min()), float(found.max())
        taken = np.zeros(len(mdp.pair_action) + 1, np.bool_)
        taken[np.minimum(self._game.pair, len(mdp.pair_action))] = True
        paid = mdp.outcomes.reward[np.repeat(taken[:-1], np.diff(mdp.outcomes.start))]
        return float(paid.min(initial=0)), float(paid.max(initial=0))

    def record(self, lengths: Ints) -> tuple[Steps, Endings]:
        """Play the first episodes again, knowing their lengths."""
        steps = _room(lengths)
        return steps, self.play(0, len(lengths), float(lengths.mean()), steps)


def _room(lengths: NDArray[np.number]) -> Steps:
    start, kinds = offsets_of(lengths), (np.int32, np.int32, np.float64, np.float64, np.int32)
    return Steps(start, *(np.empty(start[-1], kind) for kind in kinds))


class _Stored(NamedTuple):
    pair_action: Codes
    outcomes: Outcomes
    luck: Lottery


_Move = Callable[[Any, int, int, float], tuple[int, int, float, bool]]


@jitable()
def _stored_move(world: _Stored, state: int, pair: int, uniform: float) -> tuple[int, int, float, bool]:
    """The action, or NO_ACTION if there is none; the next state; the reward; and whether the episode ends."""
    if pair >= len(world.pair_action):
        return NO_ACTION, END, 0.0, True
    outcomes, drawn = world.outcomes, draw(world.luck, pair, uniform)
    return world.pair_action[pair], outcomes.successor[drawn], outcomes.reward[drawn], outcomes.ends[drawn]


def _computed_move(rules: Rules) -> _Move:
    state_at, position_of, actions_in, first_action, outcomes_of, forbidding = rules

    @jitable(allocates=True)
    def move(terminal: Flags, position: int, action: int, uniform: float) -> tuple[int, int, float, bool]:
        state, allowed, mass = state_at(position), False, 0.0
        for label in actions_in(state):
            allowed |= label - first_action == action
        if allowed:
            for probability, _, reward in outcomes_of(state, signed(action)):
                mass, allowed = mass + probability, allowed & (reward != forbidding or probability == 0)
        if not allowed:
            return NO_ACTION, END, 0.0, True
        left, later, paid = uniform * mass, END, 0.0
        for probability, successor, reward in outcomes_of(state, signed(action)):
            if probability > 0 and left >= 0:
                left, later, paid = left - probability, max(position_of(successor), END), float(reward)
        return action, later, paid, later == END or terminal[later]

    return move


def _computed_range(rules: Rules) -> Callable[..., tuple[float, float]]:
    state_at, _, actions_in, first_action, outcomes_of, forbidding = rules

    @kernel(allocates=True, cached=False)
    def reward_range(game: _Game, lo: int, hi: int) -> tuple[float, float]:
        least, most = 0.0, 0.0
        for position in range(lo, hi):
            if game.terminal[position]:
                continue
            state, taken = state_at(position), game.pair[:, game.choices.start[position] :]
            for label in actions_in(state):
                is_taken = False
                for choice in range(game.choices.start[position + 1] - game.choices.start[position]):
                    for step in range(len(taken)):
                        is_taken |= taken[step, choice] == label - first_action
                if is_taken:
                    for probability, _, reward in outcomes_of(state, label - first_action):
                        if probability > 0 and reward != forbidding:
                            least, most = min(least, reward), max(most, reward)
        return least, most

    return reward_range


def _make_play(move: _Move, *, cached: bool = True) -> Callable[..., int]:
    @kernel(parts=[move], cached=cached, allocates=not cached)
    def play(game: _Game, world: Any, first: int, endings: Endings, steps: Steps, lo: int, hi: int) -> int:
        """Returns a state that was reached and has no action, or -1."""
        records, mixes, changes = (
            len(steps.start) > 1,
            len(game.chance) > len(game.terminal),
            len(game.pair) > 1,
        )
        for episode in range(lo, hi):
            stream = scramble(game.key + np.uint64(first + episode) * STRIDE)
            state = draw(game.starts, 0, uniform_at(stream, 0))
            total, weight, length, ended = 0.0, 1.0, 0, game.terminal[state]
            while not ended and length < game.max_steps:
                choice = draw(game.choices, state, uniform_at(stream, 2 * length + 1)) if mixes else state
                pair = game.pair[length if changes else 0, choice]
                action, later, reward, ended = move(world, state, pair, uniform_at(stream, 2 * length + 2))
                if action == NO_ACTION:
                    return state
                if records and steps.start[episode] + length < steps.start[episode + 1]:
                    row = steps.start[episode] + length
                    steps.state[row], steps.action[row], steps.next_state[row] = state, action, later
                    steps.reward[row], steps.probability[row] = reward, game.chance[choice]
                total += weight * reward
                weight = weight * game.discount if weight > 1e-300 else 0.0  # subnormal numbers are slow
                state, length = later, length + 1
            endings.total[episode], endings.length[episode] = total, length
            endings.state[episode], endings.ended[episode] = state, ended
        return -1

    return play


_play_stored = _make_play(_stored_move)


def _world_of(mdp: MDP) -> tuple[Any, Callable[..., int]]:
    """What a move reads, and the kernel that plays with it."""
    if not isinstance(part := mdp.part, Computed):
        outcomes = mdp.outcomes
        return _Stored(
            mdp.pair_action, outcomes, make_lottery(outcomes.start, outcomes.probability)
        ), _play_stored
    if Player not in part.kernels:
        part.kernels[Player] = _make_play(_computed_move(part.rules), cached=False)
    return part.terminal, part.kernels[Player]
