"""Times building models, beside a hand-written loop and Polars.

python benchmarks/building.py [functions] [tables]
"""

import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

import numba
import numpy as np
import polars as pl
from scipy import sparse, stats

import mdpkit as mk

DEMAND = (*stats.poisson.pmf(range(9), 4).tolist(), float(stats.poisson.sf(8, 4)))
GRID, ORDERS = (10,) * 5, range(10)


def perishable(stock, order):
    """Stock by age, oldest first: 10⁵ states and 10⁷ outcomes."""
    for demand, probability in enumerate(DEMAND):
        short, left = demand, []
        for units in stock:
            sold = min(units, short)
            short -= sold
            left.append(units - sold)
        yield probability, (*left[1:], order), 3 * order + 8 * short + 5 * left[0] + 0.2 * sum(left[1:])


@numba.njit
def compiled_perishable(stock, order):
    """The same, written out: Numba cannot turn a list into a tuple."""
    for demand, probability in enumerate(DEMAND):
        a, b, c, d, e = stock
        a, short = max(a - demand, 0), max(demand - a, 0)
        b, short = max(b - short, 0), max(short - b, 0)
        c, short = max(c - short, 0), max(short - c, 0)
        d, short = max(d - short, 0), max(short - d, 0)
        e, short = max(e - short, 0), max(short - e, 0)
        yield probability, (b, c, d, e, order), 3 * order + 8 * short + 5 * a + 0.2 * (b + c + d + e)


def walk(state, action):
    """So cheap that the loop round it is most of the work."""
    x, y = state
    yield 0.8, (min(x + action, 299), min(y + 1 - action, 299)), 1.0
    yield 0.2, (max(x - 1, 0), y), 2.0


def by_hand(outcomes, grid, actions):
    """The loop that one would write to fill a solver's arrays. It checks nothing."""
    states = list(product(*map(range, grid)))
    index = {state: position for position, state in enumerate(states)}
    offsets, columns, chances, costs = [0], [], [], []
    for state in states:
        for action in actions:
            mean = 0.0
            for probability, successor, cost in outcomes(state, action):
                columns.append(index[successor])
                chances.append(probability)
                mean += probability * cost
            offsets.append(len(columns))
            costs.append(mean)
    matrix = sparse.csr_array((chances, columns, offsets), (len(costs), len(states)))
    matrix.sum_duplicates()
    return matrix, np.array(costs)


def timed(work):
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def check(mdp, matrix, costs, position, order=slice(None)):
    """The model backs a random vector up as the matrix does. `position` and `order` number its labels."""
    dynamics, values = mdp.dynamics, np.random.default_rng(0).random(matrix.shape[1])
    rows = sparse.csr_array((dynamics.probability, dynamics.successor, dynamics.row_start))
    ours = (rows @ values[position])[dynamics.row] + mdp.sign * dynamics.reward
    theirs = (matrix @ values + costs).reshape(len(values), -1)[position][:, order]
    np.testing.assert_allclose(ours, theirs.ravel())


def row(work, seconds, theirs):
    print(f"| {work} | {seconds:.2f} | {theirs:.2f} | {seconds / theirs:.3g} |", flush=True)


def race(contenders, rounds):
    """Each one's best time and its result. They take turns, so that a slow spell falls on all alike."""
    best, results = [np.inf] * len(contenders), [None] * len(contenders)
    for _, at in product(range(rounds), range(len(contenders))):
        results[at] = None
        seconds, results[at] = timed(contenders[at])
        best[at] = min(best[at], seconds)
    return list(zip(best, results, strict=True))


def functions():
    print("| Function | `from_function`, s | Hand-written loop, s | Ours ÷ theirs |\n|---|---|---|---|")
    mk.MDP.from_function(lambda state, action: [(0.5, 0, 1), (0.5, 0, 2)], actions=[0], start=0)
    for name, plain, function, grid, actions in [
        ("Perishable, 10⁶ outcomes, plain", perishable, perishable, GRID[1:], ORDERS),
        ("Cheap walk, 360,000 outcomes, plain", walk, walk, (300, 300), range(2)),
        ("Perishable, 10⁷ outcomes, Numba", perishable, compiled_perishable, GRID, ORDERS),
    ]:
        build = partial(mk.MDP.from_function, function, actions=actions, sense="cost")
        ours = [partial(build, grid=grid), partial(build, start=(0,) * len(grid))]
        theirs = partial(by_hand, plain, grid, actions)
        if function is plain:
            (hand, answer), *built = race([theirs, *ours], 5)
        else:
            (hand, answer), first, built = timed(theirs), timed(ours[0])[0], race(ours, 5)
        for option, (seconds, mdp) in zip(("grid", "start"), built, strict=True):
            check(mdp, *answer, np.ravel_multi_index(mdp.states.integers().T, grid))
            row(f"{name}, `{option}=`", seconds, hand)
    print(f"| Its compilation, once a process | {first - built[0][0]:.2f} | | |")


def random_table(states, actions, name):
    """A table of 10⁷ rows with text labels, with its matrix and its costs."""
    rng, rows = np.random.default_rng(0), np.arange(10**7)
    width = len(rows) // (states * actions)
    names = pl.Series([f"{name}{state}" for state in range(states)])
    successor, cost = rng.integers(states, size=len(rows)), rng.integers(1000, size=len(rows)) / 10
    probability = rng.dirichlet(np.ones(width), states * actions).ravel()
    frame = pl.DataFrame(
        {
            "state": names.gather(rows // (width * actions)),
            "action": pl.Series([f"order {order}" for order in range(actions)]).gather(
                rows // width % actions
            ),
            "next_state": names.gather(successor),
            "probability": probability,
            "cost": cost,
        }
    )
    matrix = sparse.csr_array((probability, successor, np.arange(0, len(rows) + 1, width)))
    return frame, matrix, (probability * cost).reshape(-1, width).sum(1)


def tables(folder):
    print("| File of 10⁷ rows | `from_table`, s | Polars reading it, s | Ours ÷ theirs |\n|---|---|---|---|")
    european = {"separator": ";", "decimal_comma": True}
    for states, actions, name in (100_000, 10, "stock "), (1_000_000, 2, "northern warehouse stock "):
        frame, *answer = random_table(states, actions, name)
        cases = [("CSV", "csv", frame, {}), ("Parquet", "parquet", frame, {})]
        if states == 100_000:
            cases.append(("CSV, rows shuffled", "csv", frame.sample(fraction=1, shuffle=True, seed=0), {}))
            cases.append(("CSV, semicolons and decimal commas", "csv", frame, european))
        for case, suffix, content, options in cases:
            path = folder / f"model.{suffix}"
            getattr(content, f"write_{suffix}")(path, **options)
            read = partial(getattr(pl, f"read_{suffix}"), path, **options)
            (theirs, _), (ours, mdp) = race(
                [lambda read=read: len(read()), partial(mk.MDP.from_table, path)], 3
            )
            check(
                mdp,
                *answer,
                *([int(label.split()[-1]) for label in kind] for kind in (mdp.states, mdp.actions)),
            )
            row(f"{states:,} states, {case}", ours, theirs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        parts = {
            "functions": functions,
            "tables": partial(tables, Path(scratch)),
        }
        for part in sys.argv[1:] or parts:
            parts[part]()
            print()
