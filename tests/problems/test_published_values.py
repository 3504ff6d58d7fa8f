import numpy as np
import pytest

import mdpkit as mk

problems = mk.problems


def at_random(state):
    return dict.fromkeys(["up", "right", "down", "left"], 0.25)


def test_jump_gridworld():
    world = problems.jump_gridworld()
    assert mk.evaluate(world, at_random).values[:5] == pytest.approx(
        [3.3090, 8.7893, 4.4276, 5.3224, 1.4922], abs=1e-4
    )
    assert mk.solve(world).values[:5] == pytest.approx(
        [21.9775, 24.4194, 21.9775, 19.4194, 17.4775], abs=1e-4
    )


def test_corner_gridworld():
    values = mk.evaluate(problems.corner_gridworld(), at_random).values
    assert values[:8] == pytest.approx([0, -14, -20, -22, -14, -18, -20, -20], abs=1e-6)


@pytest.mark.parametrize(("edition", "shift"), [(3, 0), (4, 0.04)])
def test_russell_norvig(edition, shift):
    world = problems.russell_norvig(edition=edition)
    published = np.array([0.8116, 0.8678, 0.9178, 0.7616, 0.6603, 0.7053, 0.6553, 0.6114, 0.3879])
    assert world.terminal == [(0, 3), (1, 3)]
    assert mk.solve(world).values[~world.is_terminal] == pytest.approx(published + shift, abs=1e-4)


def test_cliff_walking():
    world = problems.cliff_walking()
    assert mk.solve(world).start_value == pytest.approx(-13)
    assert mk.solve(world, discount=0.99).start_value == pytest.approx(-12.24789770)
    falling = mk.evaluate(world, lambda state: "right", discount=0.5)
    assert falling.start_value == pytest.approx(-200)


def test_gambler():
    values = mk.solve(problems.gambler(), tol=1e-10).values
    assert values[[1, 25, 50, 75, 99]] == pytest.approx([0.00206562, 0.16, 0.4, 0.64, 0.96433297], abs=1e-8)


def test_car_rental():
    solution = mk.solve(problems.car_rental())
    values = [solution.value((cars, cars)) for cars in (0, 10, 20)]
    assert values == pytest.approx([421.4141, 574.9483, 636.9896], abs=1e-4)
    assert (solution.policy((20, 0)), solution.policy((0, 20))) == (5, -4)


def test_random_walk():
    assert mk.solve(problems.random_walk()).values[1:6] == pytest.approx(np.arange(1, 6) / 6)


@pytest.mark.parametrize(
    ("version", "in_20_steps", "discounted"),
    [("osband", 3.39726396, 4.66930016), ("strehl", 3653.37446, 6137.93146)],
)
def test_river_swim(version, in_20_steps, discounted):
    river = problems.river_swim(version=version)
    assert mk.solve(river).start_value == pytest.approx(in_20_steps, rel=1e-8)
    assert mk.solve(river, discount=0.95, tol=1e-9).start_value == pytest.approx(discounted, rel=1e-8)


def test_forest():
    assert mk.solve(problems.forest()).values == pytest.approx([26.244, 29.484, 33.484])
    assert mk.solve(problems.forest(), average=True).values == pytest.approx([3.24] * 3)


def test_perishable():
    assert mk.solve(problems.perishable(5)).start_value == pytest.approx(13.232823, abs=1e-6)


def test_engine_replacement_matches_the_best_renewal_cycle():
    # With one bin a month, replacing every n months costs (10 + 0.0025·(1 + … + n−1)) / n.
    months = np.arange(1, 200)
    costs = (10 + 0.0025 * months * (months - 1) / 2) / months
    solution = mk.solve(problems.engine_replacement(200, increments=(0, 1)), average=True)
    assert solution.start_value == pytest.approx(costs.min())
    best = months[costs.argmin()]
    assert (solution.policy(best - 1), solution.policy(best)) == ("keep", "replace")
