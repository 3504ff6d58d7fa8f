"""Models large enough for each shortcut of the default method, against SciPy's direct solver."""

import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import FrozenLakeEnv, generate_random_map
from scipy.sparse import block_diag, csr_array, eye_array
from scipy.sparse.linalg import spsolve

import mdpkit as mk


def random_pairs(states, actions, branching, *, ending=0.0, sense="reward"):
    rng, pairs = np.random.default_rng(states), states * actions
    end = ending * rng.random(pairs)
    weights = rng.dirichlet(np.ones(branching), pairs) * (1 - end[:, None])
    rows = np.repeat(np.arange(pairs), branching)
    transitions = csr_array((weights.ravel(), (rows, rng.integers(states, size=len(rows)))), (pairs, states))
    labels = np.divmod(np.arange(pairs), actions)
    return mk.MDP.from_pairs(*labels, rng.random(pairs), transitions, end_probability=end, sense=sense)


def torus(size, slip):
    cell = np.arange(size * size)
    x, y = np.divmod(cell, size)
    moves = np.stack(
        [(x + a) % size * size + (y + b) % size for a, b in [(0, 1), (1, 0), (0, -1), (-1, 0)]], 1
    )
    successors = np.stack([moves, np.roll(moves, 1, 1), np.roll(moves, -1, 1)], 2).ravel()
    weights = np.tile([1 - slip, slip / 2, slip / 2], moves.size)
    transitions = csr_array((weights, (np.arange(len(weights)) // 3, successors)))
    rewards = np.repeat(np.random.default_rng(0).random(len(cell)) ** 8, 4)
    return mk.MDP.from_pairs(*np.divmod(np.arange(moves.size), 4), rewards, transitions)


MODELS = {
    "skipped rows": (lambda: random_pairs(1500, 12, 6), 0.99),
    "skipped rows, costs that end": (lambda: random_pairs(1500, 12, 6, ending=0.2, sense="cost"), 0.99),
    "costs that end, discount 1": (lambda: random_pairs(1500, 12, 6, ending=0.02, sense="cost"), 1),
    "rewards that end, discount 1": (lambda: random_pairs(1000, 3, 2, ending=0.02), 1),
    "two successors": (lambda: random_pairs(2000, 4, 2), 0.9999),
    "deterministic": (lambda: random_pairs(5000, 3, 1), 0.9999),
    "dense": (lambda: mk.problems.garnet(150, 5, dense=True), 0.999999),
    "shared rows": (lambda: mk.problems.inventory(300), 0.999),
    "maze": (lambda: mk.problems.maze(70), 0.999),
    "slippery maze": (lambda: mk.problems.maze(40, slip=0.6), 1),
    "queue": (lambda: mk.problems.tandem_queue(79), 0.9999),
    "periodic": (lambda: torus(50, 0.3), 0.999),
    "forest": (lambda: mk.problems.forest(3000), 0.99),
    "gambler": (lambda: mk.problems.gambler(300, win=0.45), 1),
    "random walk": (lambda: mk.problems.random_walk(3000), 1),
}


def rows_of(mdp):
    model = mdp.dynamics
    arrays = model.probability, model.successor.astype(int), model.row_start.astype(int)
    return csr_array(arrays, (len(model.end), len(mdp.states)))[model.row]


def policy_iteration(mdp, discount, choice):
    """The values of `choice`, and the best values, both to be maximised."""
    rows, reward, first = rows_of(mdp), mdp.dynamics.reward, mdp.dynamics.first_pair[:-1].astype(int)
    found = []
    while True:
        values = spsolve((eye_array(len(choice)) - discount * rows[choice]).tocsc(), reward[choice])
        found.append(values)
        q = reward + discount * (rows @ values)
        best = np.lexsort((-q, mdp.pair_state))[first]
        better = q[best] > q[choice] + 1e-13 * abs(values).max()
        if not better.any():
            return found[0], values
        choice = np.where(better, best, choice)


def chosen_pairs(solution):
    mdp = solution.mdp
    return mdp.find_pairs(np.arange(len(mdp.states)), solution.policy.table)


@pytest.mark.parametrize("name", MODELS)
def test_values_and_policy_are_within_the_bound(name):
    build, discount = MODELS[name]
    mdp = build()
    for arguments in {"tol": 1e-6}, {"tol": 1e-2}, {}, {"method": mk.PolicyIteration(), "tol": 1e-6}:
        solution = mk.solve(mdp, discount=discount, **arguments)
        earned, best = policy_iteration(mdp, discount, chosen_pairs(solution))
        allowed = solution.error_bound + 1e-9 * abs(best).max()
        assert solution.error_bound <= arguments.get("tol", 1e-7 * abs(best).max())
        assert abs(mdp.sign * solution.values - best).max() <= allowed
        assert (best - earned).max() <= allowed
    evaluation = mk.evaluate(mdp, solution.policy, discount=discount)
    assert abs(mdp.sign * evaluation.values - earned).max() <= evaluation.error_bound + allowed


@pytest.mark.parametrize("name", ["skipped rows", "shared rows", "queue", "periodic", "deterministic"])
def test_the_gain_is_the_limit_of_discounted_values(name):
    mdp, leak = MODELS[name][0](), 2.0**-30
    solution = mk.solve(mdp, average=True, tol=1e-8)
    earned, best = policy_iteration(mdp, 1 - leak, chosen_pairs(solution))
    slack = 3 * leak * abs(solution.bias).max() + 1e-6 * abs(solution.values).max()
    assert abs(mdp.sign * solution.values - leak * best).max() <= slack
    assert abs(mdp.sign * solution.values - leak * earned).max() <= slack


@pytest.mark.parametrize("name", ["skipped rows, costs that end", "shared rows", "maze", "dense"])
def test_a_horizon_matches_plain_backward_induction(name):
    mdp = MODELS[name][0]()
    rows, values = rows_of(mdp), np.zeros(len(mdp.states))
    solution = mk.solve(mdp, horizon=40)
    for step in reversed(range(40)):
        q = mdp.dynamics.reward + rows @ values
        values = np.maximum.reduceat(q, mdp.dynamics.first_pair[:-1])
        assert mdp.sign * solution.step_values[step] == pytest.approx(values, abs=1e-10)
        taken = mdp.find_pairs(np.arange(len(values)), solution.policy.table[step])
        assert q[taken] == pytest.approx(values, abs=1e-10)


@pytest.mark.parametrize(("size", "ice"), [(20, 0.9), (40, 0.8), (60, 0.88), (60, 0.93)])
def test_a_large_lake_is_crossed_as_often_as_promised(size, ice):
    mdp = mk.MDP.from_gymnasium(FrozenLakeEnv(desc=generate_random_map(size, ice, seed=1)))
    solution = mk.solve(mdp, discount=1)
    rows, reward = rows_of(mdp), mdp.dynamics.reward
    assert solution.error_bound < 1e-7
    assert (reward + rows @ solution.values <= solution.values[mdp.pair_state] + 1e-7).all()
    earned = mk.evaluate(mdp, solution.policy, discount=1)
    assert earned.values == pytest.approx(solution.values, abs=solution.error_bound + earned.error_bound)


@pytest.mark.parametrize("ending", [0, 0.05])
def test_occupancy_balances_its_flows(ending):
    mdp = random_pairs(6000, 2, 4, ending=ending).with_start(0)
    solution = mk.solve(mdp, discount=0.999)
    inflow = 0.999 * rows_of(mdp)[chosen_pairs(solution)].T @ solution.occupancy
    assert solution.occupancy == pytest.approx(0.001 * mdp.start_distribution + inflow, abs=1e-15)


def test_two_large_classes_keep_their_own_gains():
    half = mk.problems.garnet(1000)
    rows, reward = rows_of(half), half.dynamics.reward
    labels = np.divmod(np.arange(2 * len(reward)), len(half.actions))
    both = mk.MDP.from_pairs(*labels, np.r_[reward, 2 * reward], block_diag([rows, rows]))
    gain = mk.solve(half, average=True).values
    assert mk.solve(both, average=True).values == pytest.approx(np.r_[gain, 2 * gain], rel=1e-7)
