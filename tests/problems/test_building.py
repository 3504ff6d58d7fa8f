import inspect
import math
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import poisson

import mdpkit as mk

problems = mk.problems


def assert_same_values(made, outcomes, **options):
    """Compare with the same model written as a plain function."""
    written = mk.MDP.from_function(outcomes, actions=made.actions_in, states=list(made.states), **options)
    values = [mk.solve(model, discount=0.9, tol=1e-9).values for model in (made, written)]
    assert values[0] == pytest.approx(values[1], abs=1e-7)


def test_inventory_follows_its_rules():
    def outcomes(stock, order):
        for demand in range(40):
            sold = min(demand, stock + order)
            profit = 4 * sold - 2 * order - 3 * (order > 0) - 0.05 * (stock + order)
            yield poisson.pmf(demand, 3), stock + order - sold, profit

    shop = problems.inventory(7, 5, demand=3, order_cost=3)
    assert shop.actions_in(4) == [0, 1, 2, 3]
    assert_same_values(shop, outcomes)


def test_perishable_follows_its_rules():
    chances = [*poisson.pmf(range(9), 4), poisson.sf(8, 4)]

    def outcomes(stock, order):
        for demand, chance in enumerate(chances):
            units = [age for age, count in enumerate(stock) for _ in range(count)]
            left = [units[demand:].count(age) for age in range(3)]
            short = max(demand - len(units), 0)
            yield chance, (*left[1:], order), 3 * order + 8 * short + 5 * left[0] + 0.2 * sum(left[1:])

    assert_same_values(problems.perishable(3, 3), outcomes, sense="cost")


def test_tandem_queue_follows_its_rules():
    def outcomes(state, action):
        (x, y), (gate, first, second) = state, action.split("-")
        events = {}
        if gate == "admit" and x < 3:
            events[x + 1, y] = 1.0
        if x > 0 and y < 3:
            events[x - 1, y + 1] = 1.5 if first == "fast" else 0.8
        if y > 0:
            events[x, y - 1] = 1.4 if second == "fast" else 0.8
        events[x, y] = max(3.9 - sum(events.values()), 0)
        for after, rate in events.items():
            yield rate / 3.9, after, 20 * (after[0] > x) - 0.01 * x - 0.015 * y - 0.1 * action.count("fast")

    assert_same_values(problems.tandem_queue(3, fast_cost=0.1), outcomes)


def test_maze_follows_its_rules():
    maze = problems.maze(12, walls=0.3, seed=3)
    moves = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}

    def outcomes(cell, action):
        down, right = moves[action]
        for chance, move in (0.8, (down, right)), (0.1, (right, down)), (0.1, (-right, -down)):
            target = (cell[0] + move[0], cell[1] + move[1])
            yield chance, target if target in maze.states else cell, -1

    assert 72 < len(maze.states) < 144
    assert_same_values(maze, outcomes, terminal=[(11, 11)])
    assert np.isfinite(mk.solve(maze, discount=1).values).all()


def test_a_walled_in_corner_does_not_shrink_the_maze():
    maze = mk.problems.maze(400)  # its bottom right corner is a pocket of 18 cells
    assert len(maze.states) > 0.79 * 400**2
    assert maze.terminal == [maze.states[-1]]
    assert maze.terminal != [(399, 399)]


def test_garnet_has_the_asked_shape_and_follows_its_seed():
    sparse, dense = problems.garnet(50, 3, branching=4), problems.garnet(50, 3, dense=True)
    assert np.diff(sparse.outcomes.start).max() == 4
    assert set(np.diff(dense.outcomes.start)) == {50}
    same, other = (problems.garnet(50, 3, branching=4, seed=seed).outcomes.probability for seed in (0, 1))
    assert np.array_equal(sparse.outcomes.probability, same)
    assert not np.array_equal(same, other)


def test_a_map_may_be_indented_and_spaced():
    world = problems.gridworld("""
        S # G
        . . .
    """)
    assert list(world.states) == list(problems.gridworld("S#G/...").states)
    assert mk.solve(world).start_value == pytest.approx(-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"layout": "S../.G"}, "Row 2 of the map has 2 cells"),
        ({"layout": "##"}, "free cell"),
        ({"terminal": "X"}, "terminal needs a cell 'X'"),
        ({"rewards": {"Z": 1}}, "rewards needs a cell 'Z'"),
        ({"layout": ".CG", "resets": "C"}, "resets needs a cell 'S'"),
        ({"slip": 1.5}, "slip is 1.5; it must be a finite number from 0 to 1"),
    ],
)
def test_a_wrong_map_is_explained(arguments, message):
    with pytest.raises(mk.ArgumentError, match=message):
        problems.gridworld(**arguments)


@pytest.mark.parametrize("name", dir(problems))
def test_every_problem_has_an_objective_and_refuses_nonsense(name):
    make = getattr(problems, name)
    assert make().objective is not None
    for parameter in inspect.signature(make).parameters:
        with pytest.raises(mk.ArgumentError, match=parameter):
            make(**{parameter: math.nan})


@pytest.mark.parametrize("name", ["perishable", "maze", "garnet", "gambler", "car_rental", "inventory"])
def test_a_huge_problem_is_refused_at_once(name):
    with pytest.raises(mk.LimitError, match="outcomes"):
        getattr(problems, name)(10**9)


def test_problems_are_listed_without_numeric_libraries():
    code = "import sys, mdpkit; print('blackjack' in dir(mdpkit.problems), 'numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["True", "False"]


def test_a_problem_whose_pairs_share_rows_is_refused_only_if_it_will_not_fit(monkeypatch):
    memory = SimpleNamespace(available=120e6)  # building peaks at 100 MB
    monkeypatch.setattr("psutil.virtual_memory", lambda: memory)
    assert len(mk.problems.car_rental(25).states) == 26**2
    memory.available = 90e6
    with pytest.raises(mk.LimitError, match="GB are free"):
        mk.problems.car_rental(25)
