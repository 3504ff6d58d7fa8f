"""Building models, and reading and writing them."""

from functools import cache, partial

import numpy as np
import polars as pl
from scipy import sparse

import mdpkit as mk
from feature_cases import families as f
from feature_cases.case import ONE_SIZE, case, states


def has(mdp, count):
    return len(mdp.states) == count


def same(mdp, other):
    """They back the same values up alike."""
    values = np.arange(len(mdp.states)) % 7.0
    return np.allclose(*(mk.bellman_backup(each, values, discount=0.9).values for each in (mdp, other)))


def read_shop(name, large, table):
    case(
        f"MDP.from_table, {name}",
        states(large),
        lambda n: (table(n), n),
        lambda given: mk.MDP.from_table(given[0], terminal=f.EXITS, start=f.HOME),
        lambda mdp, given: (
            has(mdp, given[1]) and np.isclose(*(m.dynamics.reward.sum() for m in (mdp, f.shop(given[1]))))
        ),
    )


read_shop("a Polars frame", 20_000, f.shop_table)
read_shop("a pandas frame", 20_000, cache(lambda n: f.shop_table(n).to_pandas()))
read_shop("shuffled rows", 20_000, cache(lambda n: f.shop_table(n).sample(fraction=1, shuffle=True, seed=0)))
for ending, large in ("csv", 20_000), ("parquet", 20_000), ("xlsx", 200):
    read_shop(ending, large, partial(f.file_of, f.shop_table, ending=ending))


@cache
def battery_columns(n):
    """The battery's table, with each state in three columns."""
    pair_states, trades, gain, matrix = f.battery_pairs(n)
    labels = pl.DataFrame(pair_states[::3], schema=["tariff", "price", "charge"], orient="row")
    pair = np.arange(matrix.nnz) // 6
    after = labels[matrix.indices].select(pl.all().name.prefix("next "))
    return pl.concat([labels[pair // 3], after], how="horizontal").with_columns(
        action=pl.Series(trades).gather(pair), probability=matrix.data, reward=gain[pair]
    )


PARTS = {"state": ["tariff", "price", "charge"], "next_state": ["next tariff", "next price", "next charge"]}
for name, large, given, build in [
    ("from_table, tuples from columns", 20_000, battery_columns, partial(mk.MDP.from_table, columns=PARTS)),
    ("from_pairs, tuple labels", 20_000, f.battery_pairs, lambda pairs: mk.MDP.from_pairs(*pairs)),
    (
        "from_function, plain, states=",
        2000,
        lambda n: (f.battery_rule(n), f.battery_pairs(n)[0][::3]),
        lambda given: mk.MDP.from_function(given[0], actions=f.TRADES, states=given[1]),
    ),
]:
    case(
        f"MDP.{name}",
        states(large),
        lambda n, given=given: (given(n), n),
        lambda given, build=build: build(given[0]),
        lambda mdp, given: same(mdp, f.battery(given[1])),
    )
case(
    "MDP.from_function, plain, start=",
    states(2000),
    int,
    lambda n: mk.MDP.from_function(f.battery_rule(n), actions=f.TRADES, start=("day", 0, 0)),
    lambda mdp, n: set(mdp.states) == set(f.battery(n).states),
)
case(
    "MDP.from_function, Numba, start=",
    states(100_000),
    int,
    lambda n: mk.MDP.from_function(f.courier, actions=[0, 1], start=(0, 0, n // 100)),
    has,
)
for stored in True, False:
    case(
        f"MDP.from_function, Numba, grid=, stored={stored}",
        states(100_000, 10_000),
        int,
        lambda n, stored=stored: mk.MDP.from_function(
            f.kiln, actions=[0, 1], grid=(n // 10_000, 100, 100), stored=stored
        ),
        has,
    )
case(
    "MDP.from_arrays, dense",
    (400, 2_000_000, "transition"),
    f.ratings,
    lambda arrays: mk.MDP.from_arrays(*arrays, axes="san"),
    lambda mdp, arrays: np.allclose(mdp.dynamics.probability[::97], arrays[0].ravel()[::97]),
)
case(
    "MDP.from_arrays, sparse matrices",
    states(20_000),
    cache(lambda n: ([sparse.csr_array(f.battery_pairs(n)[3][trade::3]) for trade in range(3)], n)),
    lambda given: mk.MDP.from_arrays(given[0], f.battery_pairs(given[1])[2].reshape(-1, 3), axes="asn"),
    lambda mdp, given: same(mdp, f.battery(given[1])),
)
case(
    "MDP.from_gymnasium",
    states(10_000),
    cache(partial(f.Lift, table=True)),
    mk.MDP.from_gymnasium,
    lambda mdp, env: has(mdp, env.floors),
)

for family in f.shop, f.battery:
    name = family.__name__
    case(
        f"MDP.to_frame, {name}",
        states(20_000),
        family,
        mk.MDP.to_frame,
        lambda frame, mdp: np.isclose(frame["probability"].sum(), len(mdp.pair_action)),
    )
    case(
        f"MDP.save, {name}",
        states(20_000),
        family,
        lambda m: m.save("m.mdpkit"),
        lambda *_: f.written("m.mdpkit"),
    )
    case(
        f"load, {name}",
        states(20_000),
        lambda n, family=family: (f.file_of(family, n, "mdpkit"), family(n)),
        lambda given: mk.load(given[0]),
        lambda mdp, given: same(mdp, given[1]) and mdp.states[-1] == given[1].states[-1],
    )
for path, large in ("m.csv", 20_000), ("m.parquet", 20_000), ("m.xlsx", 200):
    case(
        f"MDP.to_table, {path[2:]}",
        states(large, 20),
        f.shop,
        lambda mdp, path=path: mdp.to_table(path),
        lambda *_, path=path: f.written(path),
    )

# For each ready-made problem that has a size: its arguments for about n outcomes.
SIZED = {
    "car_rental": lambda n: [round((n / 11) ** 0.25) - 1],
    "cliff_walking": lambda n: [10, n // 120],
    "combination_lock": lambda n: [n // 8],
    "corner_gridworld": lambda n: [round((n / 12) ** 0.5)],
    "deep_sea": lambda n: [round((n / 4) ** 0.5)],
    "engine_replacement": lambda n: [n // 6],
    "forest": lambda n: [n // 4],
    "gambler": lambda n: [round((2 * n) ** 0.5)],
    "garnet": lambda n: [n // 100],
    "gridworld": lambda n: ["/".join(["S" + "." * 24, *["..#.." * 5] * (n // 240), "." * 24 + "G"])],
    "inventory": lambda n: [max(n // 6000, 1)],
    "linear_mdp": lambda n: [round((n / 4) ** 0.5)],
    "maze": lambda n: [round((n / 10) ** 0.5)],
    "perishable": lambda n: [round(np.log10(n)) - 2],
    "random_walk": lambda n: [n // 2],
    "river_swim": lambda n: [n // 6],
    "tandem_queue": lambda n: [round((n / 30) ** 0.5)],
}
for name in dir(mk.problems):
    case(
        f"problems.{name}" + ", a FeaturedMDP" * (name == "baird"),
        (1000, 1_000_000, "outcome") if name in SIZED else ONE_SIZE,
        SIZED.get(name, lambda n: []),
        lambda arguments, name=name: getattr(mk.problems, name)(*arguments),
        lambda mdp, _: np.isclose(mdp.start_distribution.sum(), 1),
    )
