"""Where a chain spends its time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mdpkit._jit import Flags, Floats, Indices, kernel
from mdpkit.model.dynamics import Dynamics, state_count, stop_row
from mdpkit.planning.numerics.chain import Chain, PolicyChain
from mdpkit.planning.numerics.end_components import end_components
from mdpkit.planning.numerics.graph import reached, state_graph
from mdpkit.planning.numerics.linear import ChainSolver

_LEAK = 2.0**-33
_WORTH_STEPPING = 5000  # states, below which solving is as quick
_ENTRIES_A_CALL = 20_000_000


def discounted_visits(chain: Dynamics, discount: float, start: Floats) -> Floats:
    """Σ γᵗ·P(state at step t). At discount 1, a state that is revisited for ever has infinitely many."""
    if discount < 1:
        if mixed := _mix(chain, discount, start):
            return mixed.visits + mixed.last * (mixed.ratio / (1 - mixed.ratio))
        return _visits(_inflows(chain), discount, start, start.copy())
    recurrent = end_components(chain).of >= 0
    visits = _visits(_inflows(chain, stopping=recurrent), 1.0, start, start.copy())
    return np.where(recurrent & reached(state_graph(chain), start > 0), np.inf, visits)


def long_run_shares(chain: Dynamics, start: Floats, absorbing: Flags) -> Floats:
    """The long-run share of steps in each state, counting an episode's end as time in `absorbing`."""
    classes = end_components(chain)
    recurrent = classes.of >= 0
    arrivals = _visits(_inflows(chain, stopping=recurrent), 1.0, start, start.copy())
    shares = np.where(absorbing, arrivals, 0.0)
    if classes.count:
        # Inverse iteration: each solve, with a discount just short of 1, leaves only the stationary part.
        group, inflows, settled = (
            classes.of[recurrent],
            _inflows(chain, stopping=~recurrent),
            recurrent.astype(float),
        )
        for _ in range(50):
            settled[recurrent] /= np.bincount(group, settled[recurrent])[group]
            previous, settled = settled, _visits(inflows, 1 - _LEAK, _LEAK * settled, settled.copy())
            settled[recurrent] /= np.bincount(group, settled[recurrent])[group]
            if abs(settled - previous).sum() < 1e-10 * classes.count:
                break
        shares[recurrent] = settled[recurrent] * np.bincount(group, arrivals[recurrent])[group]
    return shares


def visits_by_step(
    chain_at: Callable[[int], Dynamics], spells: list[range], discount: float, start: Floats
) -> Floats:
    """γᵗ·P(state at step t), shaped [steps, states]. The chain stays the same within each of `spells`."""
    visits = np.zeros((spells[-1].stop, len(start)))
    visits[0] = start
    for spell in spells:
        chain = chain_at(spell.start)
        batch = _ENTRIES_A_CALL // (len(chain.successor) + len(start)) + 1
        for step in spell[::batch]:
            _push(chain, discount, visits[step : min(step + batch, spell.stop) + 1])
    return visits


@kernel()
def _push(chain: Dynamics, discount: float, visits: Floats) -> None:
    """Add to each row of `visits` what flows from the row before."""
    for step in range(len(visits) - 1):
        later = visits[step + 1]
        for state in range(np.uint32(visits.shape[1])):
            flow = discount * visits[step, state]
            if flow > 0:
                for k in range(chain.row_start[chain.row[state]], chain.row_start[chain.row[state] + 1]):
                    later[chain.successor[k]] += flow * chain.probability[k]


class _Mixed(NamedTuple):
    visits: Floats  # so far
    last: Floats  # the last step's share of them
    ratio: float  # by which each further step's shrink


def _mix(chain: Dynamics, discount: float, start: Floats) -> _Mixed | None:
    """Step forwards until the distribution keeps its shape. None if the chain mixes too slowly for that."""
    if len(start) < _WORTH_STEPPING or start.min() < 0 or not start.any():
        return None
    steps, visits, earlier = np.array([start, start]), start.copy(), np.inf
    for step in range(1, 150):
        steps[0], steps[1] = steps[1], 0.0
        _push(chain, discount, steps)
        visits += steps[1]
        if step % 5 == 0:
            mass = float(steps[0].sum())
            ratio = float(steps[1].sum()) / mass if mass else 0.0
            change = float(abs(steps[1] - ratio * steps[0]).sum())
            if change <= 1e-14 * mass:
                return _Mixed(visits, steps[1], ratio if chain.can_end else discount)
            if step >= 20 and change / mass > earlier / 2:
                break
            earlier = change / mass
    return None


def _inflows(chain: Dynamics, stopping: Flags | None = None) -> Chain:
    """The chain transposed, with nothing flowing out of the `stopping` states."""
    if stopping is not None:
        chain = chain._replace(row=np.where(stopping, np.uint32(stop_row(chain)), chain.row), can_end=True)
    states = state_count(chain)
    forward = PolicyChain(chain, copy_rows=False).follow(chain.first_pair[:-1])
    entries, offsets = int((forward.stop - forward.start).sum()), np.zeros(states + 2, np.uint32)
    source, probability, balance = np.empty(entries, np.uint32), np.empty(entries), np.empty(states)
    _transpose(forward, offsets, source, probability, balance)
    return Chain(offsets[:-2], offsets[1:-1], source, probability, np.empty(states), balance, True)


@kernel()
def _transpose(chain: Chain, offsets: Indices, source: Indices, probability: Floats, balance: Floats) -> None:
    for state in range(len(balance)):
        for k in range(chain.start[state], chain.stop[state]):
            offsets[chain.successor[k] + 2] += 1
    for state in range(2, len(offsets)):
        offsets[state] += offsets[state - 1]
    for state in range(len(balance)):
        balance[state] = chain.end[state]
        for k in range(chain.start[state], chain.stop[state]):
            place = offsets[chain.successor[k] + 1]
            source[place], probability[place] = state, chain.probability[k]
            offsets[chain.successor[k] + 1] += 1
            balance[state] += chain.probability[k] if chain.successor[k] != state else 0.0


def _visits(inflows: Chain, discount: float, start: Floats, guess: Floats) -> Floats:
    solver, inflows = ChainSolver(len(start), discount, transposed=True), inflows._replace(reward=start)
    for _ in range(2):  # the second solve refines the first, and knows the scale
        solver.solve(inflows, 0.0, guess, 1e-15 * float(guess.max()))
    return np.maximum(guess, 0.0)
