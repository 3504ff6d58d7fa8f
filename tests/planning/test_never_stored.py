"""A model computed on the fly gives the answers of the same model stored."""

import subprocess
import sys
import time
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from command_line import run
from numba.cpython.unsafe.tuple import tuple_setitem

import mdpkit as mk
from mdpkit.planning import checkpoint

GRID = (7, 9)


@numba.njit
def queues(state, action):
    """Serve one of two queues, or close for good. Serving an empty second queue is forbidden."""
    x, y = state
    if action == 2:
        yield 1.0, None, 400.0
    elif action == 1 and y == 0:
        yield 1.0, (x, -1), np.inf
    else:
        yield 0.2, (min(x + 1, 6), y), x + 2.0 * y + 30 * (x == 6)
        yield 0.25, (x, min(y + 1, 8)), x + 2.0 * y - 3
        yield 0.55, (max(x - 1, 0), y) if action == 0 else (x, y - 1), x + 2.0 * y


def both(outcomes, **options):
    return [mk.MDP.from_function(outcomes, stored=stored, **options) for stored in (True, False)]


@pytest.fixture(scope="module")
def endless():
    return both(queues, actions=range(2), grid=GRID, sense="cost", start=(0, 0))


@pytest.fixture(scope="module")
def ending():
    def actions(state):
        return range(1 if state[1] == 3 else 0, 3)

    return both(queues, actions=actions, grid=GRID, sense="cost", start=(2, 2), terminal=[(6, 8)])


def assert_agree(first, second):
    assert second.error_bound <= 1e-7 * abs(first.values).max()
    assert abs(first.step_values - second.step_values).max() <= first.error_bound + second.error_bound


@pytest.mark.parametrize(
    "objective",
    [{"discount": 0}, {"discount": 0.9}, {"discount": 0.99999}, {"horizon": 12}, {"average": True}],
    ids=str,
)
def test_solving_and_evaluating_agree(endless, ending, objective):
    for stored, computed in [endless] if "average" in objective else [endless, ending]:
        best, found = mk.solve(stored, **objective), mk.solve(computed, **objective)
        assert_agree(best, found)
        assert_agree(best, mk.evaluate(stored, found.policy, **objective))
        assert_agree(best, mk.evaluate(computed, best.policy, **objective))

        def mixed(state):
            return {0: 0.3, 1: 0.7} if state[1] not in (0, 3) else state[1] // 3

        first, second = (mk.evaluate(mdp, mixed, **objective) for mdp in (stored, computed))
        assert_agree(first, second)
        assert second.to_frame()["probability"].equals(first.to_frame()["probability"])
        if "average" in objective:
            assert found.bias == pytest.approx(best.bias, rel=1e-6, abs=1e-5)
            assert second.bias == pytest.approx(first.bias, rel=1e-6, abs=1e-5)


@pytest.mark.parametrize("method", [mk.ValueIteration(), mk.PolicyIteration(), mk.ModifiedPolicyIteration()])
def test_named_methods_agree(endless, method):
    assert_agree(*(mk.solve(mdp, method, discount=0.98) for mdp in endless))


def test_simulation_plays_the_same_episodes(ending):
    policy = mk.solve(ending[0], discount=0.97).policy
    first, second = (mk.simulate(mdp, policy, discount=0.97, episodes=50) for mdp in ending)
    assert second.to_frame().equals(first.to_frame())
    assert second.interval == pytest.approx(first.interval)
    with pytest.raises(mk.PolicyError, match="not allowed"):
        mk.simulate(ending[1], lambda state: 1, discount=0.9)


def test_a_long_period_and_unequal_gains():
    @numba.njit
    def rings(state, action):
        ring, place = state
        yield 1.0, (ring, (place + 1) % 40), (ring + 1.0) * (place == 0)

    one = mk.MDP.from_function(rings, actions=["go"], grid=(1, 40), stored=False)
    assert mk.solve(one, average=True).values == pytest.approx(1 / 40)
    with pytest.raises(mk.ConvergenceError, match="differ between states"):
        mk.solve(mk.MDP.from_function(rings, actions=["go"], grid=(2, 40), stored=False), average=True)


@numba.njit
def faulty(state, fault):
    here = state[0] == 3
    yield 0.5 - 0.1 * (here and fault == 0), (state[0] + 9 * (here and fault == 1),), 1.0
    yield 0.5, state, np.nan if here and fault == 2 else 1.0


@pytest.mark.parametrize(
    ("fault", "message"), [(0, "sum to 0.9"), (1, r"leads to \(12,\)"), (2, "reward nan")]
)
def test_the_validator_names_a_fault(fault, message):
    with pytest.raises(mk.ModelError, match=rf"State \(3,\), action {fault}.*{message}"):
        mk.MDP.from_function(faulty, actions=[fault], grid=[5], stored=False)


def test_what_needs_stored_transitions_says_so(endless, ending, tmp_path):
    computed = endless[1]
    solution = mk.solve(computed, discount=0.9)
    for needs_them in (
        lambda: mk.solve(computed, discount=1),
        lambda: mk.solve(ending[1], average=True),
        lambda: mk.solve(computed, mk.LinearProgram(), discount=0.9),
        lambda: solution.q,
        lambda: solution.explain(),
        lambda: solution.save(tmp_path / "solution.mdpkit"),
        lambda: mk.MDP.from_function(queues.py_func, actions=[0], grid=GRID, stored=False),
    ):
        with pytest.raises(mk.ArgumentError, match="stored=False"):
            needs_them()
    with pytest.raises(mk.PolicyError, match=r"\(0, 0\).*not allowed"):
        mk.evaluate(computed, lambda state: 1, discount=0.9)
    assert solution.plot().axes


def wide(state, action):
    return [(1e-3, (state + 1000 * action + k) % 50_000, 0.0) for k in range(1000)]


@numba.njit
def only_runs_compiled(state, action):
    yield 1.0, tuple_setitem(state, 0, action), 0.0


@pytest.mark.parametrize(
    ("outcomes", "options", "message"),
    [
        (wide, {"states": range(50_000)}, r"5e\+09 outcomes.*160.5 GB; 1.0 GB are free.*stored=False"),
        (wide, {"states": range(600)}, r"6e\+07 outcomes.*GB.*stored=False"),
        (wide, {"start": 0}, r"at least 50,000 states and about 5e\+09 outcomes.*GB.*stored=False"),
        (only_runs_compiled, {"grid": (1000, 1000)}, r"1e\+08 outcomes.*GB.*stored=False"),
        (only_runs_compiled, {"grid": (10_000, 10_000), "stored": False}, "6.4 GB.*smaller grid"),
    ],
)
def test_a_model_that_will_not_fit_is_refused_with_the_way_out(outcomes, options, message, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10**9))
    with pytest.raises(mk.LimitError, match=message):
        mk.MDP.from_function(outcomes, actions=range(100), **options)
    with pytest.raises(mk.LimitError, match=r"3.2 GB.*stored=False"):
        mk.problems.perishable(6)


@pytest.mark.parametrize("objective", [{"discount": 0.999}, {"average": True}], ids=str)
def test_a_solve_resumes_from_its_checkpoint(endless, objective, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "_SECONDS_APART", 0)
    monkeypatch.setattr(checkpoint, "_SAVING_SHARE", np.inf)
    path, method = tmp_path / "solve.mdpkit", mk.ModifiedPolicyIteration(sweeps=5)
    for mdp in endless:
        unbroken = mk.solve(mdp, method, **objective)
        with pytest.raises(mk.ConvergenceError):
            mk.solve(mdp, method, **objective, checkpoint=path, max_iterations=20)
        resumed = mk.solve(mdp, method, **objective, checkpoint=path)
        assert resumed.history[0][0] == 20
        assert resumed.iterations == unbroken.iterations
        assert_agree(unbroken, resumed)
        assert not path.exists()

    unbroken.policy.save(path)
    with pytest.raises(mk.FileError, match="not the checkpoint"):
        mk.solve(mdp, **objective, checkpoint=path)
    assert isinstance(mk.load(path), mk.Policy)


def test_the_command_resumes_after_a_kill(tmp_path):
    path = tmp_path / "solve.mdpkit"
    command = ["solve", "engine-replacement", "--discount", "0.999", "--method", "value-iteration"]
    saving_often = (
        "from mdpkit.planning import checkpoint as c; c._SECONDS_APART, c._SAVING_SHARE = 0, 1e9\n"
        "from mdpkit.planning.methods import value_iteration as v; v.SMALL_WORK = 0\n"
        "from mdpkit.cli import main; main()"
    )
    with subprocess.Popen([sys.executable, "-c", saving_often, *command, "--checkpoint", path]) as process:
        while process.poll() is None and not (path.exists() and mk.load(path)["iterations"] > 20):
            time.sleep(0.01)
        process.kill()
    assert process.returncode
    kept, saved = mk.load(path)["iterations"], tmp_path / "solution.mdpkit"
    assert run(*command, "--checkpoint", path, "--save", saved).status == 0
    resumed = mk.load(saved)
    assert 20 < kept == resumed.history[0][0] < resumed.iterations
    assert_agree(mk.solve(mk.problems.engine_replacement(), discount=0.999), resumed)
    assert not path.exists()
