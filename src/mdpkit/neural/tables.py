"""A network's policy and values, listed state by state."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mdpkit.experience.world import mean_over
from mdpkit.learning.method import Findings
from mdpkit.learning.softmax_policy import softmax
from mdpkit.learning.values import ValueTable
from mdpkit.model.dynamics import NO_ACTION
from mdpkit.model.labels import Labels
from mdpkit.model.mdp import MDP
from mdpkit.model.policy import TablePolicy, tabulate
from mdpkit.neural.policy import NeuralPolicy, evaluator
from mdpkit.neural.reader import Reader

_CELLS_A_BLOCK = 2**22


def rows_of(reader: Reader, states: Labels, allowed: Any, block: Any) -> Any:
    """The rows of the states at these positions."""
    if reader.features is None:
        return block[:, None].astype(np.float32)
    return reader.each([states[at] for at in block], allowed[block])


def listed_findings(
    policy: NeuralPolicy, states: Labels, allowed: Any, model: MDP | None, notes: Mapping[str, str]
) -> Findings:
    """`allowed` is states × actions. A state that allows nothing is terminal."""
    actions, networks = policy.actions, policy.networks
    assert actions is not None
    if model is not None:
        allowed = allowed & ~model.is_terminal[:, None]
    live, scores, values = np.flatnonzero(allowed.any(axis=1)), np.zeros(allowed.shape), np.zeros(len(states))
    width = networks.actor.inputs.width + networks.actor.inputs.examples()[0].size
    for block in np.array_split(live, len(live) * width // _CELLS_A_BLOCK + 1):
        given = policy.weights, policy.scales, rows_of(policy.reader, states, allowed, block)
        scores[block] = np.where(allowed[block], evaluator(networks)(*given), -np.inf)
        values[block] = (
            evaluator(networks, "values")(*given) if networks.critic else scores[block].max(axis=1)
        )
    state, action = np.nonzero(allowed)
    best = scores.argmax(axis=1)[state] == action
    chances = softmax(scores)[state, action] if policy.stochastic else best.astype(np.float64)
    table = TablePolicy(states, actions, tabulate(states, actions, state, action.astype(np.int32), chances))
    q = np.full(len(state), np.nan) if networks.critic else policy.q_of(scores)[state, action]
    ends, values = np.flatnonzero(~allowed.any(axis=1)), policy.unit * values + 0.0
    order = np.argsort(pair_state := np.append(state, ends), kind="stable")
    learned = ValueTable(
        states=states,
        actions=actions,
        step_values=values[None],
        pair_state=pair_state[order].astype(np.uint32),
        pair_action=np.append(action, np.full(len(ends), NO_ACTION))[order].astype(np.int32),
        pair_q=np.append(q, np.zeros(len(ends)))[None, order],
    )
    start = None if model is None else model.start_distribution
    return Findings(policy=table, table=learned, start_value=mean_over(start, values), notes=notes)
