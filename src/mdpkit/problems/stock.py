"""Ordering stock against Poisson demand. Unmet demand is lost."""

import numpy as np

from mdpkit._checks import number, whole_number
from mdpkit.model.labels import GridLabels
from mdpkit.model.mdp import MDP
from mdpkit.problems._build import build, check_size, poisson


def inventory(
    capacity: int = 199,
    max_order: int = 99,
    *,
    demand: float = 20.0,
    price: float = 4.0,
    unit_cost: float = 2.0,
    order_cost: float = 30.0,
    holding_cost: float = 0.05,
) -> MDP:
    """Order stock that arrives at once, with a fixed cost for each order.

    The state is the stock, and the action the units ordered. Demand is cut off at its 1 − 10⁻¹² quantile.
    """
    from scipy.special import pdtrik

    capacity, max_order = whole_number(capacity, "capacity"), whole_number(max_order, "max_order")
    max_order, demand = min(max_order, capacity), number(demand, "demand", 0, 1e6)
    most = int(np.ceil(pdtrik(1 - 1e-12, demand))) if demand else 0
    check_size(capacity + 1, max_order + 1, most + 1, shared=True)
    chance = poisson(demand, most + 1)[:-1]
    chance /= chance.sum()
    stock, order = np.arange(capacity + 1, dtype=np.int32)[:, None], np.arange(max_order + 1)
    sold = np.minimum(stock, np.arange(most + 1, dtype=np.int32))
    shelf = np.minimum(stock + order, capacity)
    reward = (
        number(price, "price") * (sold @ chance)[shelf]
        - number(unit_cost, "unit_cost") * order
        - number(order_cost, "order_cost") * (order > 0)
        - number(holding_cost, "holding_cost") * shelf
    )
    model = build(
        capacity + 1,
        range(max_order + 1),
        (stock - sold)[shelf],
        chance,
        reward,
        allowed=stock + order <= capacity,
    )
    return model.with_objective(discount=0.99)


def perishable(
    life: int = 3,
    max_order: int = 9,
    *,
    demand: float = 4.0,
    max_demand: int = 9,
    unit_cost: float = 3.0,
    shortage_cost: float = 8.0,
    waste_cost: float = 5.0,
    holding_cost: float = 0.2,
) -> MDP:
    """Order goods that arrive tomorrow and spoil after `life` days, at the least average cost.

    A state counts the units by age, oldest first, and the oldest sell first. Demand past `max_demand`
    counts as `max_demand`.
    """
    life, sizes = whole_number(life, "life"), whole_number(max_order, "max_order") + 1
    max_demand = whole_number(max_demand, "max_demand")
    check_size(sizes ** min(life, 64), sizes, max_demand + 1)
    states = GridLabels((sizes,) * life)
    short = np.arange(max_demand + 1, dtype=np.int32)
    tomorrow, cost = np.zeros((len(states), len(short)), np.int32), np.zeros((len(states), len(short)))
    keeping = [number(waste_cost, "waste_cost")] + [number(holding_cost, "holding_cost")] * (life - 1)
    for age, units in enumerate(states.integers().T.astype(np.int32)[:, :, None]):
        sold = np.minimum(units, short)
        short, left = short - sold, units - sold
        cost += keeping[age] * left
        if age:
            tomorrow = (tomorrow + left) * sizes
    cost += number(shortage_cost, "shortage_cost") * short
    order = np.arange(sizes, dtype=np.int32)[:, None]
    return build(
        states,
        range(sizes),
        tomorrow[:, None] + order,
        poisson(number(demand, "demand", 0), max_demand),
        cost[:, None] + number(unit_cost, "unit_cost") * order,
        sense="cost",
        component_names=[f"units_aged_{days}" for days in reversed(range(life))],
    ).with_objective(average=True)
