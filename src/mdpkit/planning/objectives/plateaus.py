"""Bounds a total from above where a nearly best policy could wander free for 10²⁰ steps.

No potential in double precision falls along such a walk. But the walk keeps to states of almost equal value,
and letting the process move between those at will can only raise the optimum.
"""

import numpy as np

from mdpkit._jit import Codes, Floats
from mdpkit.model.dynamics import Dynamics, pair_states, state_count
from mdpkit.planning.numerics.derived import select
from mdpkit.planning.numerics.graph import state_graph


def merge_plateaus(model: Dynamics, values: Floats, flatness: float) -> tuple[Dynamics, Codes]:
    """The model with states merged where a free move changes their value by at most `flatness`.

    Also returns where each state went.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph, states = state_graph(model, model.reward == 0), state_count(model)
    source = np.repeat(np.arange(states), graph.stop - graph.start)
    flat = abs(values[source] - values[graph.target]) <= flatness
    links = coo_array((np.ones(flat.sum()), (source[flat], graph.target[flat])), (states, states))
    group = connected_components(links, directed=False)[1].astype(np.int32)
    owner = group[pair_states(model)]
    pairs = np.argsort(owner, kind="stable")
    return select(model, owner[pairs], pairs, model.reward[pairs], group), group
