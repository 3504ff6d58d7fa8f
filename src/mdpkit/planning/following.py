"""What a model becomes when a given policy is followed."""

from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from mdpkit._jit import Codes, Floats, Indices, Ints, kernel, offsets_of
from mdpkit.errors import PolicyError
from mdpkit.model.dynamics import NO_ACTION, Dynamics
from mdpkit.model.mdp import MDP
from mdpkit.model.policy import Mixture, TablePolicy, tabulate
from mdpkit.planning.numerics.derived import STOP, mix, select


class Taken(NamedTuple):
    """The pairs that a policy takes. A state for which it gives no action takes STOP."""

    offsets: Ints  # [states + 1]
    pair: Ints  # [entries]
    probability: Floats  # [entries]

    @property
    def state(self) -> Ints:
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))


def choices_of(policy: TablePolicy, step: int = 0) -> Mixture:
    """At least one entry for each state: NO_ACTION where the policy gives none."""
    table = policy.table
    if not isinstance(table, Mixture):
        states = table.shape[-1]
        return Mixture(np.arange(states + 1), table[step] if table.ndim > 1 else table, np.ones(states))
    empty = table.start[1:] == table.start[:-1]
    places = table.start[:-1][empty]
    action, probability = (
        np.insert(table.action, places, NO_ACTION),
        np.insert(table.probability, places, 1.0),
    )
    return Mixture(table.start + offsets_of(empty), action, probability)


def pairs_taken(mdp: MDP, policy: TablePolicy, step: int = 0) -> Taken:
    """`policy` must be over the model's own labels, as `as_policy` gives it."""
    offsets, action, probability = choices_of(policy, step)
    taken = Taken(offsets, np.empty(len(action), np.int64), probability)
    wrong = _find_pairs(
        mdp.dynamics.first_pair, mdp.pair_action, offsets, action.astype(np.int32), taken.pair
    )
    if wrong >= 0:
        state = mdp.states[taken.state[wrong]]
        raise PolicyError(
            f"In state {state!r} the policy takes action {mdp.actions[action[wrong]]!r}, "
            f"but the state allows only {', '.join(map(repr, mdp.actions_in(state)[:10]))}."
        )
    return taken


def spells(policy: TablePolicy, horizon: int) -> list[range]:
    """The runs of steps over which the policy stays the same. Under a long horizon there are few."""
    table = np.asarray(policy.table) if policy.horizon else np.zeros((1, 1))
    changes = np.flatnonzero((table[1:] != table[:-1]).any(axis=1)) + 1
    return list(starmap(range, pairwise([0, *changes.tolist(), horizon])))


def chances_by_pair(mdp: MDP, policy: TablePolicy, step: int = 0) -> Floats:
    """The policy's probability for each of the model's pairs."""
    taken, chances = pairs_taken(mdp, policy, step), np.zeros(len(mdp.pair_action))
    chances[taken.pair[taken.pair != STOP]] = taken.probability[taken.pair != STOP]
    return chances


def policy_of(mdp: MDP, chances: Floats) -> TablePolicy:
    """The policy with these probabilities for the model's pairs."""
    real = mdp.pair_action != NO_ACTION
    entries = mdp.pair_state[real].astype(np.int64), mdp.pair_action[real], chances[real]
    return TablePolicy(mdp.states, mdp.actions, tabulate(mdp.states, mdp.actions, *entries))


@kernel()
def _find_pairs(first_pair: Indices, pair_action: Codes, offsets: Ints, action: Codes, pair: Ints) -> int:
    """Returns an entry whose action its state does not allow, or -1."""
    for state in range(len(offsets) - 1):
        for entry in range(offsets[state], offsets[state + 1]):
            lo, hi = np.int64(first_pair[state]), np.int64(first_pair[state + 1]) - 1
            # Actions increase within a state, and most often without gaps.
            guess = min(max(lo + action[entry] - pair_action[lo], lo), hi)
            if pair_action[guess] == action[entry]:
                lo = hi = guess
            while lo < hi:
                middle = (lo + hi) // 2
                lo, hi = (middle + 1, hi) if pair_action[middle] < action[entry] else (lo, middle)
            if pair_action[lo] != action[entry] and action[entry] != NO_ACTION:
                return entry
            pair[entry] = lo if pair_action[lo] == action[entry] else STOP
    return -1


def chain_of(model: Dynamics, taken: Taken) -> Dynamics:
    """The model with one pair in each state."""
    states = len(taken.offsets) - 1
    reward = np.where(taken.pair == STOP, 0.0, model.reward[taken.pair])
    if len(taken.pair) == states:
        return select(model, np.arange(states), taken.pair, reward)
    return mix(select(model, taken.state, taken.pair, reward), taken.probability)
