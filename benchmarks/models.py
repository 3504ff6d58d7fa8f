"""The models that the planning benchmarks share, in the form that every peer can load."""

from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, csr_matrix, eye_array, hstack, vstack

import mdpkit as mk


class Pairs(NamedTuple):
    """One row per state-action pair, sorted. Rewards are to be maximised."""

    states: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    transitions: csr_matrix
    discount: float
    terminal: tuple = ()  # states that loop for nothing; declared only at discount 1

    def build(self):
        return mk.MDP.from_pairs(*self[:4], terminal=list(self.terminal))


def pairs_of(mdp, discount, *, scaled=True):
    """A model's arrays, with rewards scaled to at most 1. Episodes end in states that loop."""
    model, count = mdp.dynamics, len(mdp.states)
    rows = csr_array((model.probability, model.successor, model.row_start), (len(model.end), count))
    states, rewards, transitions = mdp.pair_state.astype(np.int64), model.reward, rows[model.row]
    terminal = np.flatnonzero(mdp.is_terminal)
    stops = mdp.is_terminal[states]
    loops = csr_array((np.ones(stops.sum()), (np.flatnonzero(stops), states[stops])), transitions.shape)
    transitions = transitions + loops
    ending = np.where(stops, 0.0, model.end[model.row])
    if ending.any():
        transitions = hstack([transitions, csr_array(ending[:, None])])
        transitions = vstack([transitions, eye_array(1, count + 1, k=count)])
        states, rewards, terminal = np.append(states, count), np.append(rewards, 0), [*terminal, count]
    actions = np.arange(len(states)) - np.searchsorted(states, states)
    rewards = rewards / (abs(rewards).max() if scaled else 1)
    return Pairs(states, actions, rewards, tidy(transitions), discount, tuple(terminal) * (discount == 1))


def tidy(transitions):
    matrix = csr_matrix(transitions)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return matrix


def icu_sepsis():
    """The ICU-Sepsis model of Choudhary, Gupta and Thomas (2024), and its expert's policy as an array."""
    folder = Path(find_spec("icu_sepsis").submodule_search_locations[0])
    data = np.load(folder / "envs" / "assets" / "dynamics.npz")
    transitions, rewards, terminal = data["tx_mat"].copy(), data["r_mat"].copy(), [713, 714, 715]
    transitions[terminal], rewards[terminal] = 0, 0
    mdp = mk.MDP.from_arrays(
        transitions, rewards, axes="san", terminal=terminal, start_distribution=data["d_0"]
    )
    return mdp.with_objective(discount=1), data["expert_policy"]


SIX = {
    "garnet": lambda: pairs_of(mk.problems.garnet(100_000), 0.99),
    "dense": lambda: pairs_of(mk.problems.garnet(1000, 20, dense=True), 0.95),
    "forest": lambda: pairs_of(mk.problems.forest(100_000), 0.99),
    "inventory": lambda: pairs_of(mk.problems.inventory(999), 0.99),
    "maze": lambda: pairs_of(mk.problems.maze(300), 0.999),
    "tandem": lambda: pairs_of(mk.problems.tandem_queue(199), 0.999),
}
