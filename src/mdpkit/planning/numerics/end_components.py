"""Where a policy can keep the process for ever, and where it can be sure to end it."""

from typing import NamedTuple

import numpy as np

from mdpkit._jit import Codes, Flags, Floats, Indices, Ints, kernel
from mdpkit.model.dynamics import Dynamics, pair_states, state_count
from mdpkit.planning.numerics.derived import STOP, select
from mdpkit.planning.numerics.graph import Graph, reached, reverse, search, state_graph, strong_components


class EndComponents(NamedTuple):
    """The largest sets of states in which some policy stays for ever and can reach every member."""

    count: int  # type: ignore[assignment]
    of: Codes  # [states] the state's component, or -1
    inside: Flags  # [pairs] the pair cannot leave its state's component


def end_components(model: Dynamics, allowed: Flags | None = None) -> EndComponents:
    """The maximal end components among the allowed pairs."""
    inside = model.end[model.row] == 0 if model.can_end else np.ones(len(model.reward), np.bool_)
    if allowed is not None:
        inside &= allowed
    if not inside.any():
        return EndComponents(0, np.full(state_count(model), -1, np.int32), inside)
    while True:
        graph = state_graph(model, inside)
        components = strong_components(graph)
        if len(components.first) == 2:
            break
        # Without cycles, only pairs that stay put can remain, and one look at each state finds them.
        acyclic = len(components.first) > len(components.of)
        predecessors = Graph(graph.start, graph.start, graph.target) if acyclic else reverse(graph)
        if not _prune(model, inside, components.of, predecessors, isolate=True) or acyclic:
            break
    member = np.logical_or.reduceat(inside, model.first_pair[:-1])
    used = np.zeros(len(components.first), np.bool_)
    used[components.of[member]] = True
    number = used.cumsum(dtype=np.int32) - np.int32(1)
    return EndComponents(int(used.sum()), np.where(member, number[components.of], np.int32(-1)), inside)


def sure_to_end(model: Dynamics) -> Flags:
    """The pairs after which some policy ends the episode with probability 1."""
    allowed, ending, owner = (
        np.ones(len(model.reward), np.bool_),
        model.end[model.row] > 0,
        pair_states(model),
    )
    hopeful = len(model.first_pair)
    while True:
        predecessors = reverse(state_graph(model, allowed))
        alive = reached(predecessors, np.logical_or.reduceat(allowed & ending, model.first_pair[:-1]))
        if alive.all() or alive.sum() == hopeful:
            return allowed
        hopeful = int(alive.sum())
        allowed &= alive[owner]
        _prune(model, allowed, (~alive).astype(np.uint32), predecessors, isolate=False)


def _prune(model: Dynamics, allowed: Flags, group: Indices, predecessors: Graph, *, isolate: bool) -> bool:
    """Disallow pairs that can leave their group, and then those that lead to states left with no way on.

    With `isolate`, a state that can only stay put has no way on, whatever its chance of ending.
    """
    states = state_count(model)
    queue, queued, stuck = (
        np.arange(states, dtype=np.uint32),
        np.ones(states, np.bool_),
        np.zeros(states, np.bool_),
    )
    return _cascade(model, allowed, group, predecessors, isolate, queue, queued, stuck)


@kernel()
def _cascade(
    model: Dynamics,
    allowed: Flags,
    group: Indices,
    predecessors: Graph,
    isolate: bool,
    queue: Indices,
    queued: Flags,
    stuck: Flags,
) -> bool:
    changed, front, waiting = False, 0, len(queue)
    while waiting:
        state = queue[front]
        front, waiting, queued[state] = (front + 1) % len(queue), waiting - 1, False
        goes_on = False
        for pair in range(model.first_pair[state], model.first_pair[state + 1]):
            if not allowed[pair]:
                continue
            row = model.row[pair]
            moves = not isolate and model.end[row] > 0
            for k in range(model.row_start[row], model.row_start[row + 1]):
                successor = model.successor[k]
                if successor != state:
                    moves = True
                    if stuck[successor] or group[successor] != group[state]:
                        allowed[pair], changed = False, True
                        break
            goes_on |= moves and allowed[pair]
        if not goes_on:
            stuck[state] = True
            for k in range(predecessors.start[state], predecessors.stop[state]):
                earlier = predecessors.target[k]
                if not queued[earlier] and not stuck[earlier]:
                    queue[(front + waiting) % len(queue)], queued[earlier] = earlier, True
                    waiting += 1
    return changed


class Quotient(NamedTuple):
    """A model with each end component as one state, which may leave by any member's pair or stay for good."""

    model: Dynamics
    state: Codes  # [original states] where each went
    origin: Ints  # [pairs] the original pair, or STOP for staying


def collapse(model: Dynamics, components: EndComponents, reward: Floats, staying: Floats) -> Quotient:
    """The quotient in which pairs pay `reward`, and staying in a component pays `staying` once."""
    states, members = state_count(model), np.flatnonzero(components.of >= 0)
    leader = np.empty(components.count, np.int64)
    leader[components.of[members]] = members
    representative = np.arange(states)
    representative[members] = leader[components.of[members]]
    state = (np.cumsum(representative == np.arange(states)) - 1).astype(np.int32)[representative]
    leaving = np.flatnonzero(~components.inside)
    owner = np.concatenate([state[pair_states(model)[leaving]], state[leader]])
    order = np.argsort(owner, kind="stable")
    origin = np.concatenate([leaving, np.full(components.count, STOP)])[order]
    paid = np.concatenate([reward[leaving], staying])[order]
    renumber = None if len(members) == components.count else state
    return Quotient(select(model, owner[order], origin, paid, renumber), state, origin)


def unfold(
    model: Dynamics, components: EndComponents, quotient: Quotient, choice: Indices, staying: Indices
) -> Indices:
    """The quotient's policy in the original model. Members walk to the chosen exit, or take `staying`."""
    pair = quotient.origin[choice][quotient.state]
    stays = pair == STOP
    unfolded = np.where(stays, staying, pair).astype(np.uint32)
    elsewhere = (unfolded < model.first_pair[:-1]) | (unfolded >= model.first_pair[1:])
    if elsewhere.any():
        doors = np.flatnonzero(~stays & ~elsewhere & (components.of >= 0))
        layers = search(reverse(state_graph(model, components.inside)), doors)
        distance = np.zeros(len(pair))
        distance[layers.order] = np.repeat(np.arange(len(layers.first) - 1), np.diff(layers.first))
        _approach(model, components.inside, distance, np.flatnonzero(elsewhere), unfolded)
    return unfolded


@kernel()
def _approach(model: Dynamics, inside: Flags, distance: Floats, walkers: Ints, choice: Indices) -> None:
    """Among the pairs that can bring each walker nearer, choose the one that does so most on average."""
    for state in walkers:
        least = np.inf
        for pair in range(model.first_pair[state], model.first_pair[state + 1]):
            mean, nearer = 0.0, False
            for k in range(model.row_start[model.row[pair]], model.row_start[model.row[pair] + 1]):
                mean += model.probability[k] * distance[model.successor[k]]
                nearer |= distance[model.successor[k]] < distance[state]
            if inside[pair] and nearer and mean < least:
                least, choice[state] = mean, pair
