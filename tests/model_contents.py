"""A model as plain dictionaries, to compare with what was put in."""

import numpy as np


def outcomes_of(mdp):
    """{(state, action): [(probability, next state, reward)]}, with None where the episode ends nowhere."""
    listed, labels, found = mdp.outcomes, [*mdp.states, None], {}
    for pair in np.flatnonzero(mdp.pair_action >= 0):
        found[mdp.states[mdp.pair_state[pair]], mdp.actions[mdp.pair_action[pair]]] = [
            (round(float(listed.probability[k]), 14), labels[listed.successor[k]], float(listed.reward[k]))
            for k in range(listed.start[pair], listed.start[pair + 1])
        ]
    return found


def rows_of(mdp):
    """{(state, action): (expected reward, {next state: probability})}, as planning reads them."""
    dynamics, labels, found = mdp.dynamics, list(mdp.states), {}
    for pair in np.flatnonzero(mdp.pair_action >= 0):
        row = dynamics.row[pair]
        entries = range(dynamics.row_start[row], dynamics.row_start[row + 1])
        chances = {labels[dynamics.successor[k]]: dynamics.probability[k] for k in entries}
        chances |= {None: dynamics.end[row]} if dynamics.end[row] else {}
        found[labels[mdp.pair_state[pair]], mdp.actions[mdp.pair_action[pair]]] = (
            round(float(mdp.sign * dynamics.reward[pair]), 11),
            {label: round(float(chance), 14) for label, chance in chances.items()},
        )
    return found
