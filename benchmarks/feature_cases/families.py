"""Models, environments and logs that no other benchmark uses, each made once for a size."""

import math
from functools import cache
from pathlib import Path

import gymnasium as gym
import numba
import numpy as np
import polars as pl
from scipy import sparse

import mdpkit as mk

TARIFFS, TRADES = ("night", "day", "peak"), ("buy", "hold", "sell")
OFFERS, EXITS = ("no offer", "banner", "coupon", "chat"), ("bought", "left")


def levels(states):
    return round(math.sqrt(states / 3))


def battery_rule(states):
    """Trade power from a battery. A state is (tariff, price, charge), and a move is to a neighbour."""
    top = levels(states) - 1

    def outcomes(state, trade):
        tariff, price, charge = state
        after = min(max(charge + 1 - TRADES.index(trade), 0), top)
        phase, rise = TARIFFS.index(tariff), 0.45 - 0.3 * price / top
        gain = (charge - after) * (1 + phase + 4 * price / top) - 0.1 * (after != charge)
        for chance, next_tariff in (0.9, tariff), (0.1, TARIFFS[(phase + 1) % 3]):
            for odds, move in (rise, 1), (0.4, 0), (0.6 - rise, -1):
                yield chance * odds, (next_tariff, min(max(price + move, 0), top), after), gain

    return outcomes


@cache
def battery_pairs(states):
    """The same model, as the arguments of `from_pairs`."""
    size = levels(states)
    phase, price, charge, trade = np.indices((3, size, size, 3)).reshape(4, -1, 1)
    turn, move = np.array([[0, 0, 0, 1, 1, 1], [1, 0, -1, 1, 0, -1]])
    after, rise = np.clip(charge + 1 - trade, 0, size - 1), 0.45 - 0.3 * price / (size - 1)
    gain = (charge - after) * (1 + phase + 4 * price / (size - 1)) - 0.1 * (after != charge)
    chance = np.where(turn, 0.1, 0.9) * np.select([move > 0, move < 0], [rise, 0.6 - rise], 0.4)
    successor = ((phase + turn) % 3 * size + np.clip(price + move, 0, size - 1)) * size + after
    matrix = sparse.csr_array((chance.ravel(), successor.ravel(), np.arange(0, chance.size + 1, 6)))
    labels = [
        (tariff, price, charge) for tariff in TARIFFS for price in range(size) for charge in range(size)
    ]
    return [label for label in labels for _ in TRADES], TRADES * len(labels), gain.ravel(), matrix


@cache
def battery(states):
    return mk.MDP.from_pairs(*battery_pairs(states), start=("day", 0, 0)).with_objective(discount=0.98)


@cache
def shop_table(states):
    """A visitor follows links, often to a few popular pages, and buys or leaves after about 12 steps."""
    rng, pages = np.random.default_rng(0), states - 2
    names = pl.Series([*(f"/catalogue/{page % 37}/item-{page}" for page in range(pages)), *EXITS])
    page, offer, outcome = np.indices((pages, 4, 5)).reshape(3, -1)
    linked = (rng.integers(2, size=len(page)) * page + pages * rng.random(len(page)) ** 3).astype(int) % pages
    weight = rng.uniform(0.5, 1.5, len(page)) * np.array([1, 1, 1, 0.07, 0.2])[outcome]
    return pl.DataFrame(
        {
            "state": names.gather(page),
            "action": pl.Series(OFFERS).gather(offer),
            "next_state": names.gather(np.where(outcome < 3, linked, pages + outcome - 3)),
            "probability": weight / weight.reshape(-1, 5).sum(axis=1).repeat(5),
            "reward": np.where(outcome == 3, 20.0 + page % 17, 0) - 0.05 * offer,
        }
    )


HOME = "/catalogue/0/item-0"


@cache
def shop(states):
    return mk.MDP.from_table(shop_table(states), terminal=EXITS, start=HOME).with_objective(discount=1)


@numba.njit
def courier(state, move):
    """A van in a wrapped town of 100 streets by any number of avenues. The state holds that number."""
    street, avenue, avenues = state
    yield 0.7, ((street + 1 - move) % 100, (avenue + move) % avenues, avenues), 1.0 + street * avenue % 7
    yield 0.2, ((street + 1) % 100, (avenue + 1) % avenues, avenues), 3.0
    yield 0.1, state, 0.5


@numba.njit
def kiln(state, burner):
    """Heat and moisture, on a grid of 100 by 100, for each of any number of products."""
    product, heat, moisture = state
    cost = abs(heat - product % 100) + 0.3 * moisture + 5.0 * burner
    yield 0.6, (product, min(max(heat + 2 * burner - 1, 0), 99), max(moisture - heat // 40, 0)), cost
    yield 0.3, (product, heat, min(moisture + 1, 99)), cost
    yield 0.1, (product // 2, 0, 99), cost


@cache
def ratings(entries):
    """Dense moves between credit grades under four lending rules: transitions, and rewards."""
    rng, grades = np.random.default_rng(0), math.isqrt(entries // 4)
    transitions = rng.random((grades, 4, grades)) + 1e-3
    return transitions / transitions.sum(axis=2, keepdims=True), rng.normal(size=(grades, 4))


class Lift(gym.Env):
    """A lift goes to the floor that calls it. It publishes its table only if asked."""

    def __init__(self, floors=8, table=False):
        self.floors, self.action_space = floors, gym.spaces.Discrete(2)
        self.observation_space = gym.spaces.Discrete(floors)
        if table:
            self.P = {floor: {up: self.moves(floor, up) for up in (0, 1)} for floor in range(floors)}

    def moves(self, floor, up):
        after = min(max(floor + 2 * up - 1, 0), self.floors - 1)
        return [(0.9, after, -1.0, after == self.floors - 1), (0.1, floor, -1.0, False)]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.floor = 0
        return self.floor, {}

    def step(self, action):
        _, self.floor, reward, ended = self.moves(self.floor, int(action))[self.np_random.random() < 0.1]
        return self.floor, reward, ended, False, {}


class Heater(gym.Env):
    """Keep a room near 0.6 until it is left. The observation is the warmth inside and outside."""

    observation_space, action_space = gym.spaces.Box(0, 1, (2,), np.float64), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.inside, self.outside = self.np_random.uniform(0, 0.5, 2)
        return np.array([self.inside, self.outside]), {}

    def step(self, action):
        self.inside += 0.2 * (self.outside - self.inside) + 0.1 * int(action)
        left = self.np_random.random() < 0.05
        return np.array([self.inside, self.outside]), -abs(self.inside - 0.6), left, False, {}


@cache
def best(family, states, **objective):
    return mk.solve(family(states), **objective)


@cache
def at_random(family, states):
    mdp = family(states)
    chances = dict.fromkeys(mdp.actions, 1 / len(mdp.actions))
    return mk.evaluate(mdp, lambda state: chances)


def pages_for(steps):
    return max(steps // 100, 20)


@cache
def visits_table(steps):
    """Logs of the shop under random offers, with about 100 steps for each page and text for episodes."""
    logging = at_random(shop, pages_for(steps))
    frame = mk.simulate(logging.mdp, logging.policy, episodes=steps // 12).to_frame()
    return frame.with_columns(episode=pl.format("visit-{}", "episode")).drop("truncated")


@cache
def doses_table(steps):
    """Logs with three measurements for a state. Random doses are worth −5, and no dose −10."""
    rng, (episode, step) = np.random.default_rng(0), np.divmod(np.arange(steps), 10)
    dosed = rng.integers(2, size=steps)
    measured = {name: rng.normal(size=steps) for name in ("pulse", "pressure", "oxygen")}
    columns = {
        "episode": episode,
        "step": step,
        **measured,
        "action": pl.Series(["none", "dose"]).gather(dosed),
    }
    reward = dosed - 1 + 0.2 * measured["pulse"]
    return pl.DataFrame({**columns, "reward": reward, "probability": 0.5, "terminated": step == 9})


@cache
def file_of(make, size, ending):
    """The name of a file that holds the frame, or the saved work, that `make(size)` gives."""
    path, made = f"{make.__name__}-{size}.{ending}", make(size)
    if ending == "mdpkit":
        made.save(path)
    else:
        {"csv": made.write_csv, "parquet": made.write_parquet, "xlsx": made.write_excel}[ending](path)
    return path


def written(path):
    return Path(path).stat().st_size > 100
