"""Plays episodes of a policy in a model.

Each episode has its own SplitMix64 stream, so it is the same on any number of threads, and can be played
again instead of being kept. Saved simulations rely on that: the streams are part of the file format.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit._jit import Codes, Flags, Floats, Indices, Ints, kernel, offsets_of
from mdpkit._threads import over_blocks
from mdpkit.errors import PolicyError
from mdpkit.model.dynamics import Outcomes
from mdpkit.model.mdp import MDP
from mdpkit.model.policy import TablePolicy
from mdpkit.planning.analysis.lottery import STRIDE, Lottery, draw, make_lottery, scramble, uniform_at
from mdpkit.planning.following import pairs_taken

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
    pair: Indices  # [steps or 1, choices] beyond the model's pairs where the policy gives no action
    pair_action: Codes
    outcomes: Outcomes
    luck: Lottery
    discount: float
    max_steps: int
    key: np.uint64


class Player:
    def __init__(self, mdp: MDP, policy: TablePolicy, discount: float, max_steps: int, seed: int) -> None:
        start = mdp.require_start("Simulation")
        taken = pairs_taken(mdp, policy)
        pair = np.empty((policy.horizon or 1, len(taken.pair)), np.uint32)
        for step in range(len(pair)):
            pair[step] = pairs_taken(mdp, policy, step).pair if step else taken.pair
        self._mdp = mdp
        self._game = _Game(
            make_lottery(np.array([0, np.flatnonzero(start)[-1] + 1]), start),
            mdp.is_terminal,
            make_lottery(taken.offsets, taken.probability),
            taken.probability,
            pair,
            mdp.pair_action,
            mdp.outcomes,
            make_lottery(mdp.outcomes.start, mdp.outcomes.probability),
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
        stuck = max(over_blocks(_play, count, work, self._game, first, endings, steps or _room(np.zeros(0))))
        if stuck >= 0:
            raise PolicyError(
                f"The policy gives no action for state {self._mdp.states[stuck]!r}, "
                "which it can reach. Add one."
            )
        return endings

    def record(self, lengths: Ints) -> tuple[Steps, Endings]:
        """Play the first episodes again, knowing their lengths."""
        steps = _room(lengths)
        return steps, self.play(0, len(lengths), float(lengths.mean()), steps)


def _room(lengths: NDArray[np.number]) -> Steps:
    start, kinds = offsets_of(lengths), (np.int32, np.int32, np.float64, np.float64, np.int32)
    return Steps(start, *(np.empty(start[-1], kind) for kind in kinds))


@kernel()
def _play(game: _Game, first: int, endings: Endings, steps: Steps, lo: int, hi: int) -> int:
    """Returns a state that was reached and has no action, or -1."""
    records, outcomes = len(steps.start) > 1, game.outcomes
    mixes, changes = len(game.chance) > len(game.terminal), len(game.pair) > 1
    for episode in range(lo, hi):
        stream = scramble(game.key + np.uint64(first + episode) * STRIDE)
        state = draw(game.starts, 0, uniform_at(stream, 0))
        total, weight, length, ended = 0.0, 1.0, 0, game.terminal[state]
        while not ended and length < game.max_steps:
            choice = draw(game.choices, state, uniform_at(stream, 2 * length + 1)) if mixes else state
            pair = game.pair[length if changes else 0, choice]
            if pair >= len(game.pair_action):
                return state
            outcome = draw(game.luck, pair, uniform_at(stream, 2 * length + 2))
            if records and steps.start[episode] + length < steps.start[episode + 1]:
                row = steps.start[episode] + length
                steps.state[row], steps.action[row] = state, game.pair_action[pair]
                steps.reward[row], steps.probability[row] = outcomes.reward[outcome], game.chance[choice]
                steps.next_state[row] = outcomes.successor[outcome]
            total += weight * outcomes.reward[outcome]
            weight = weight * game.discount if weight > 1e-300 else 0.0  # subnormal numbers are slow
            state, ended, length = outcomes.successor[outcome], outcomes.ends[outcome], length + 1
        endings.total[episode], endings.length[episode] = total, length
        endings.state[episode], endings.ended[episode] = state, ended
    return -1
