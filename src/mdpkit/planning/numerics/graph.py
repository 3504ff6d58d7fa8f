"""Which states lead to which: graphs, their components, and searches."""

from typing import NamedTuple

import numpy as np

from mdpkit._jit import Flags, Indices, Ints, kernel, signed, unsigned
from mdpkit.model.dynamics import Dynamics, state_count

_FINISHED = 2**32 - 1
_EDGES_A_CALL = 20_000_000  # keeps Ctrl-C prompt


class Graph(NamedTuple):
    start: Indices  # [nodes]
    stop: Indices  # [nodes]
    target: Indices  # [edges]


class Components(NamedTuple):
    """Strongly connected components. Each comes after all those that it leads to."""

    order: Indices  # [nodes] grouped by component
    first: Indices  # [components + 1] into `order`
    of: Indices  # [nodes] each node's component


class Layers(NamedTuple):
    """The nodes that a breadth-first search reached, by their distance from its sources."""

    order: Indices
    first: Indices  # [layers + 1] into `order`


def state_graph(model: Dynamics, allowed: Flags | None = None) -> Graph:
    """An edge from each state to every other state that one of its allowed pairs can reach."""
    states = state_count(model)
    allowed = np.empty(0, np.bool_) if allowed is None else allowed
    offsets, seen = np.zeros(states + 1, np.uint32), np.zeros(states, np.uint32)
    row_seen = np.zeros(len(model.end) if model.shared else 0, np.uint32)
    target, state = np.empty(min(len(model.successor), states * states) + states, np.uint32), 0
    while (state := _link(model, allowed, seen, row_seen, offsets, target, state)) < states:
        if offsets[state] + states > len(target):
            target.resize(2 * len(target), refcheck=False)
    return Graph(offsets[:-1], offsets[1:], target[: offsets[-1]])


@kernel()
def _link(
    model: Dynamics,
    allowed: Flags,
    seen: Indices,
    row_seen: Indices,
    offsets: Indices,
    target: Indices,
    first: int,
) -> int:
    """Add states' edges until room or time runs out. Returns the next state."""
    edges, read = unsigned(offsets[first]), 0
    for state in range(first, len(seen)):
        if edges + len(seen) > len(target) or read > _EDGES_A_CALL:
            return state
        mark = np.uint32(state + 1)
        seen[state] = mark
        for pair in range(model.first_pair[state], model.first_pair[state + 1]):
            row = model.row[pair]
            if (len(allowed) and not allowed[pair]) or (model.shared and row_seen[row] == mark):
                continue
            if model.shared:
                row_seen[row] = mark
            read += signed(model.row_start[row + 1] - model.row_start[row])
            for k in range(model.row_start[row], model.row_start[row + 1]):
                successor = model.successor[k]
                target[edges] = successor
                edges += unsigned(seen[successor] != mark)
                seen[successor] = mark
        offsets[state + 1] = edges
    return len(seen)


def reverse(graph: Graph) -> Graph:
    """The graph with its edges turned round."""
    offsets = np.zeros(len(graph.start) + 2, np.uint32)
    source = np.empty(int((graph.stop - graph.start).sum()), np.uint32)
    _reverse(graph, offsets, source)
    return Graph(offsets[:-2], offsets[1:-1], source)


@kernel()
def _reverse(graph: Graph, offsets: Indices, source: Indices) -> None:
    for node in range(len(graph.start)):
        for k in range(graph.start[node], graph.stop[node]):
            offsets[graph.target[k] + 2] += 1
    for node in range(2, len(offsets)):
        offsets[node] += offsets[node - 1]
    for node in range(len(graph.start)):
        for k in range(graph.start[node], graph.stop[node]):
            source[offsets[graph.target[k] + 1]] = node
            offsets[graph.target[k] + 1] += 1


def search(graph: Graph, sources: Ints) -> Layers:
    """Breadth-first search from all the sources at once."""
    nodes = len(graph.start)
    order, first = np.empty(nodes + 1, np.uint32), np.empty(nodes + 1, np.uint32)
    order[: len(sources)] = sources
    layers = _search(graph, len(sources), np.zeros(nodes, np.bool_), order, first)
    return Layers(order[: first[layers]], first[: layers + 1])


def reached(graph: Graph, sources: Flags) -> Flags:
    """Which nodes are sources or can be reached from one."""
    found = np.zeros(len(sources), np.bool_)
    found[search(graph, np.flatnonzero(sources)).order] = True
    return found


@kernel()
def _search(graph: Graph, sources: int, seen: Flags, order: Indices, first: Indices) -> int:
    for k in range(sources):
        seen[order[k]] = True
    layers, found = 0, sources
    first[0] = 0
    while first[layers] < found:
        first[layers + 1] = found
        for place in range(first[layers], first[layers + 1]):
            node = order[place]
            for k in range(graph.start[node], graph.stop[node]):
                target = graph.target[k]
                order[found] = target
                found += not seen[target]
                seen[target] = True
        layers += 1
    return layers


def strong_components(graph: Graph) -> Components:
    nodes = len(graph.start)
    order, first, low = np.empty(nodes, np.uint32), np.empty(nodes + 1, np.uint32), np.zeros(nodes, np.uint32)
    count = _tarjan(graph, np.empty((nodes, 3), np.uint32), low, order, first)
    return Components(order, first[: count + 1], low)


def acyclic_order(graph: Graph) -> Indices | None:
    """The nodes, each after all those that it leads to; None if there is a cycle."""
    components = strong_components(graph)
    return components.order if len(components.first) > len(components.of) else None


@kernel()
def _tarjan(graph: Graph, path: Indices, low: Indices, order: Indices, first: Indices) -> int:
    """Tarjan's algorithm without recursion. Nodes that await their root are stacked at the end of `order`."""
    nodes = len(low)
    visits, placed, waiting, count = 0, 0, nodes, 0
    first[0] = 0
    for root in range(np.uint32(nodes)):
        if low[root]:
            continue
        visits += 1
        depth, node, edge, entry = 0, root, graph.start[root], np.uint32(visits)
        low[node] = least = entry
        while True:
            stop = graph.stop[node]
            while edge < stop and low[graph.target[edge]]:
                least, edge = min(least, low[graph.target[edge]]), np.uint32(edge + 1)
            if edge < stop:
                target, edge = graph.target[edge], np.uint32(edge + 1)
                path[depth, 0], path[depth, 1], path[depth, 2], low[node] = node, edge, entry, least
                depth += 1
                visits += 1
                node, edge, entry = target, graph.start[target], np.uint32(visits)
                low[node] = least = entry
                continue
            if least < entry:
                waiting -= 1
                order[waiting], low[node] = node, least
            else:
                while waiting < nodes and low[order[waiting]] >= entry:
                    order[placed], low[order[waiting]] = order[waiting], _FINISHED - count
                    placed += 1
                    waiting += 1
                order[placed], low[node] = node, _FINISHED - count
                placed += 1
                count += 1
                first[count] = placed
            if depth == 0:
                break
            depth -= 1
            least = min(low[node], low[path[depth, 0]])
            node, edge, entry = path[depth, 0], path[depth, 1], path[depth, 2]
    for each in range(nodes):
        low[each] = _FINISHED - low[each]
    return count
