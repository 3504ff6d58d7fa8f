"""Fleets, machines and queues."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from mdpkit._checks import number, whole_number
from mdpkit._jit import Floats
from mdpkit.errors import ArgumentError
from mdpkit.model.labels import GridLabels
from mdpkit.model.mdp import MDP
from mdpkit.problems._build import build, check_size, poisson, rates


def _rental_day(capacity: int, requests: float, returns: float) -> tuple[Floats, Floats]:
    """By the morning's cars at one site: the chances of the evening's, and the expected rentals."""
    left, refilled = np.zeros((2, capacity + 1, capacity + 1))
    for cars in range(capacity + 1):
        left[cars, : cars + 1] = poisson(requests, cars)[::-1]
        refilled[cars, cars:] = poisson(returns, capacity - cars)
    counts = np.arange(capacity + 1)
    return left @ refilled, counts - left @ counts


def car_rental(
    capacity: int = 20,
    max_move: int = 5,
    *,
    requests: Sequence[float] = (3, 4),
    returns: Sequence[float] = (3, 2),
    price: float = 10.0,
    move_cost: float = 2.0,
) -> MDP:
    """Jack's car rental: move cars overnight between two sites with Poisson requests and returns.

    The action is the number of cars moved from the first site to the second.
    """
    capacity = whole_number(capacity, "capacity")
    max_move = min(whole_number(max_move, "max_move", 0), capacity)
    check_size((capacity + 1) ** 4, 2 * max_move + 1, shared=True)
    means = zip(rates(requests, "requests", 2), rates(returns, "returns", 2), strict=True)
    (first_day, first_rentals), (second_day, second_rentals) = (
        _rental_day(capacity, *site) for site in means
    )
    states, moved = GridLabels((capacity + 1, capacity + 1)), np.arange(-max_move, max_move + 1)
    first, second = states.integers().T[:, :, None] + np.array([-moved, moved])[:, None]
    allowed = (first >= 0) & (second >= 0)
    first, second = first.clip(0, capacity), second.clip(0, capacity)
    rentals = first_rentals[first] + second_rentals[second]
    return build(
        states,
        moved.tolist(),
        np.arange(len(states)),
        (first_day[first][..., None] * second_day[second][..., None, :]).reshape(*first.shape, -1),
        number(price, "price") * rentals - number(move_cost, "move_cost") * abs(moved),
        allowed=allowed,
        component_names=("first_site", "second_site"),
    ).with_objective(discount=0.9)


def engine_replacement(
    bins: int = 90,
    *,
    replacement_cost: float = 10.0,
    running_cost: float = 0.0025,
    increments: Sequence[float] = (1682, 2555, 55),
) -> MDP:
    """Rust's buses: keep an engine that costs more as its mileage grows, or replace it.

    A month costs `running_cost` for each bin of mileage. It adds 0, 1, 2… bins with chances in proportion
    to `increments`, whose default is Rust's count for bus group 4. There are no taste shocks.
    """
    bins, counts = whole_number(bins, "bins", 2), rates(increments, "increments")
    if not counts.any():
        raise ArgumentError(f"increments is {increments!r}; at least one entry must be positive.")
    check_size(bins, 2, len(counts))
    mileage = np.outer(np.arange(bins), [1, 0])
    return build(
        bins,
        ["keep", "replace"],
        np.minimum(mileage[..., None] + np.arange(len(counts)), bins - 1),
        counts / counts.sum(),
        number(running_cost, "running_cost") * mileage + [0, number(replacement_cost, "replacement_cost")],
        sense="cost",
    ).with_objective(discount=0.9999)


def tandem_queue(
    capacity: int = 29,
    *,
    arrival_rate: float = 1.0,
    first_rates: Sequence[float] = (0.8, 1.5),
    second_rates: Sequence[float] = (0.8, 1.4),
    admission_reward: float = 20.0,
    waiting_costs: Sequence[float] = (0.01, 0.015),
    fast_cost: float = 1.0,
) -> MDP:
    """Two queues in a row: admit or reject arrivals, and run each server slow or fast.

    A state is the two lengths. Time is uniformised, so a step is at most one arrival or service. The first
    server is blocked while the second queue is full.
    """
    capacity, arrival_rate = whole_number(capacity, "capacity"), number(arrival_rate, "arrival_rate", 0)
    speeds = rates(first_rates, "first_rates", 2), rates(second_rates, "second_rates", 2)
    clock = arrival_rate + speeds[0].max() + speeds[1].max() or 1.0
    side = capacity + 1
    check_size(side, side, 32)
    states = GridLabels((side, side))
    first, second = states.integers().T[:, :, None]
    admit, first_fast, second_fast = np.indices((2, 2, 2)).reshape(3, -1)
    arrive = arrival_rate * admit * (first < capacity) / clock
    pass_on = speeds[0][first_fast] * ((first > 0) & (second < capacity)) / clock
    leave = speeds[1][second_fast] * (second > 0) / clock
    idle = 1 - arrive - pass_on - leave
    idle[idle < 1e-12] = 0  # only rounding is left
    waiting = rates(waiting_costs, "waiting_costs", 2)
    reward = number(admission_reward, "admission_reward") * arrive - waiting[0] * first - waiting[1] * second
    successor = np.arange(len(states))[:, None, None] + np.array([1 - side, -1, 0, side])
    return build(
        states,
        map("-".join, product(("reject", "admit"), ("slow", "fast"), ("slow", "fast"))),
        successor.clip(0, len(states) - 1),
        np.stack([pass_on, leave, idle, arrive], axis=2),
        reward - number(fast_cost, "fast_cost") * (first_fast + second_fast),
        component_names=("first_queue", "second_queue"),
    ).with_objective(discount=0.999)
