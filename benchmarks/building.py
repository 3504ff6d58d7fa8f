"""Times building, saving and exporting models.

python benchmarks/building.py [plain] [compiled] [table] [files]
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


def by_hand(states):
    """The loop that one would write to fill a solver's arrays. It checks nothing."""
    index = {state: position for position, state in enumerate(states)}
    offsets, columns, chances, costs = [0], [], [], []
    for state in states:
        for order in ORDERS:
            mean = 0.0
            for probability, successor, cost in perishable(state, order):
                columns.append(index[successor])
                chances.append(probability)
                mean += probability * cost
            offsets.append(len(columns))
            costs.append(mean)
    matrix = sparse.csr_array((chances, columns, offsets), (len(costs), len(states)))
    matrix.sum_duplicates()
    return matrix, np.array(costs)


def timed(work, repeats=1):
    best = np.inf
    for _ in range(repeats):
        began = time.perf_counter()
        result = work()
        best = min(best, time.perf_counter() - began)
    return best, result


def check(mdp, matrix, costs, position):
    """The model backs a random vector up as the matrix does. `position` maps its states to the columns."""
    dynamics, values = mdp.dynamics, np.random.default_rng(0).random(matrix.shape[1])
    rows = sparse.csr_array((dynamics.probability, dynamics.successor, dynamics.row_start))
    ours = (rows @ values[position])[dynamics.row] + mdp.sign * dynamics.reward
    np.testing.assert_allclose(ours, (matrix @ values + costs).reshape(len(values), -1)[position].ravel())


def row(work, seconds, beside="", theirs=None):
    ratio = f"{theirs:.2f} | {theirs / seconds:.2f}×" if theirs else " | "
    print(f"| {work} | {seconds:.2f} | {beside} | {ratio} |", flush=True)


def functions(plain, compiled):
    def build(function, **states):
        return mk.MDP.from_function(function, actions=ORDERS, sense="cost", **states)

    build(lambda state, order: [(0.5, 0, 1), (0.5, 0, 2)], start=0)
    hand, (matrix, costs) = timed(lambda: by_hand(list(product(*map(range, GRID)))))
    cases = [("plain", perishable, 1)] * plain + [("compiled", compiled_perishable, 3)] * compiled
    for name, function, repeats in cases:
        for found, states in ("`grid=`", {"grid": GRID}), ("`start=`", {"start": (0,) * 5}):
            first, mdp = timed(partial(build, function, **states))
            best = timed(partial(build, function, **states), repeats)[0] if repeats > 1 else first
            check(mdp, matrix, costs, np.ravel_multi_index(mdp.states.integers().T, GRID))
            row(f"`from_function`, {name}, {found}", best, "hand-written loop", hand)
            if repeats > 1 and "grid" in states:
                row("its compilation, once a process", first - best)


def tables(folder, states=100_000):
    rng, rows = np.random.default_rng(0), np.arange(100 * states)
    names = pl.Series([f"stock-{state}" for state in range(states)])
    successor, cost = rng.integers(states, size=len(rows)), rng.integers(1000, size=len(rows)) / 10
    probability = rng.dirichlet(np.ones(10), 10 * states).ravel()
    frame = pl.DataFrame(
        {
            "state": names.gather(rows // 100),
            "action": pl.Series([f"order {order}" for order in ORDERS]).gather(rows // 10 % 10),
            "next_state": names.gather(successor),
            "probability": probability,
            "cost": cost,
        }
    )
    matrix = sparse.csr_array((probability, successor, np.arange(0, len(rows) + 1, 10)))
    costs = (probability * cost).reshape(-1, 10).sum(1)
    mk.MDP.from_table(frame.head(100).with_columns(next_state="state"))
    frame.write_csv(folder / "model.csv")
    frame.write_parquet(folder / "model.parquet")
    for name, read in ("model.csv", pl.read_csv), ("model.parquet", pl.read_parquet):
        theirs = timed(partial(read, folder / name), 3)[0]
        ours, mdp = timed(partial(mk.MDP.from_table, folder / name), 3)
        check(mdp, matrix, costs, np.array([int(label[6:]) for label in mdp.states]))
        row(f"`from_table`, {name}, 10⁷ rows", ours, "Polars reading it", theirs)


def walk(state, action):
    x, y = state
    yield 0.8, (min(x + action, 999), min(y + 1 - action, 999)), -1.0
    yield 0.2, (max(x - 1, 0), y), -2.0


def files(folder):
    mdp = mk.MDP.from_function(numba.njit(walk), actions=range(2), grid=(1000, 1000))
    mdp.save(folder / "walk.mdpkit")
    row("`save`, 10⁶ states, 4·10⁶ outcomes", timed(partial(mdp.save, folder / "walk.mdpkit"), 2)[0])
    seconds, loaded = timed(partial(mk.load, folder / "walk.mdpkit"), 2)
    row("`load`", seconds)
    seconds, frame = timed(mdp.to_frame, 2)
    assert frame.equals(loaded.to_frame())
    row("`to_frame`", seconds)
    for name in "walk.csv", "walk.parquet":
        row(f"`to_table`, {name}", timed(partial(mdp.to_table, folder / name))[0])
    seconds, read = timed(partial(mk.MDP.from_table, folder / "walk.csv"))
    assert frame.equals(read.to_frame())
    row(
        "`from_table`, walk.csv",
        seconds,
        "Polars reading it",
        timed(partial(pl.read_csv, folder / "walk.csv"))[0],
    )


if __name__ == "__main__":
    chosen = sys.argv[1:] or ["plain", "compiled", "table", "files"]
    print("| Work | Seconds | Beside | Its seconds | Its time ÷ ours |\n|---|---|---|---|---|")
    if "plain" in chosen or "compiled" in chosen:
        functions("plain" in chosen, "compiled" in chosen)
    with tempfile.TemporaryDirectory() as scratch:
        if "table" in chosen:
            tables(Path(scratch))
        if "files" in chosen:
            files(Path(scratch))
