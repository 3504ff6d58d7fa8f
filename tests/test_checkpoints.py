"""Under every verb the same call goes on from its checkpoint, and another job's is refused."""

import signal

import gymnasium
import numpy as np
import pytest
from command_line import run as command

import mdpkit as mk
from mdpkit.learning import learn

FOREST = mk.problems.forest()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "progress.mdpkit"


@pytest.fixture
def drives(monkeypatch):
    """The step at which each run began. The first is killed at 300 steps."""
    began, drive = [], learn.drive

    def killed_once(learner, steps, episodes, measure, keep):
        began.append(learner.tally.steps)
        if len(began) > 1:
            return drive(learner, steps, episodes, measure, keep)
        drive(learner, began[0] + 300, episodes, measure)
        keep()
        raise SystemExit(signal.SIGTERM)

    monkeypatch.setattr(learn, "drive", killed_once)
    return began


def test_the_same_call_of_learn_goes_on_and_then_has_nothing_left_to_do(path, drives):
    def call(**options):
        return mk.learn(mk.problems.forest().env(), mk.QLearning(), steps=1000, **options)

    with pytest.raises(SystemExit):
        call(checkpoint=path)
    resumed, finished, unbroken = call(checkpoint=path), call(checkpoint=path), call()
    assert drives == [0, 300, 1000, 0]
    for run in resumed, finished, mk.load(path):
        assert (run.steps, run.interrupted) == (1000, False)
        np.testing.assert_array_equal(run.q, unbroken.q)
        np.testing.assert_array_equal(run.curve.points(), unbroken.curve.points())


def test_an_environment_that_has_been_used_is_still_the_same(path, drives):
    env = gymnasium.make("FrozenLake-v1")
    with pytest.raises(SystemExit):
        mk.learn(env, mk.QLearning(), discount=0.9, steps=400, checkpoint=path)
    assert mk.learn(env, mk.QLearning(), discount=0.9, steps=400, checkpoint=path).steps == 400
    assert drives == [0, 300]


def test_a_run_that_reached_its_tolerance_takes_no_more_samples(path):
    first, again = (mk.learn(FOREST.simulator(), tol=5, checkpoint=path) for _ in range(2))
    assert (again.steps, again.start_value) == (first.steps, first.start_value)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"source": mk.problems.forest(fire=0.2).env()}, "source"),
        ({"method": mk.QLearning(step_size=0.5)}, "method"),
        ({"discount": 0.5}, "objective"),
        ({"steps": 200, "seed": 1}, "budget and seed"),
    ],
)
def test_learn_refuses_another_jobs_checkpoint(path, change, named):
    call = {"source": FOREST.env(), "method": mk.QLearning(), "steps": 100, "checkpoint": path}
    mk.learn(**call)
    kept = path.read_bytes()
    with pytest.raises(mk.FileError, match=rf"another {named}\."):
        mk.learn(**call | change)
    assert path.read_bytes() == kept


def test_resuming_replaces_only_the_run_that_it_goes_on_from(path):
    run, other = (mk.learn(FOREST.env(), mk.QLearning(), steps=100, seed=seed) for seed in (0, 1))
    other.save(path)
    with pytest.raises(mk.FileError, match="not a checkpoint"):
        run.resume(steps=100, checkpoint=path)
    other.resume(steps=100, checkpoint=path)
    with pytest.raises(mk.FileError, match="another seed"):
        run.resume(steps=100, checkpoint=path)
    assert other.resume(steps=100, checkpoint=path).steps == mk.load(path).steps == 200


def test_two_runs_that_go_on_alike_are_different_jobs(path):
    first, second = (mk.learn(FOREST.env(), mk.QLearning(step_size=size), steps=500) for size in (0.1, 0.9))
    first.resume(method=mk.QLearning(), steps=100, checkpoint=path)
    with pytest.raises(mk.FileError, match="another beginning"):
        second.resume(method=mk.QLearning(), steps=100, checkpoint=path)
    with pytest.raises(mk.FileError, match="another beginning"):
        mk.learn(FOREST.env(), mk.QLearning(), steps=600, checkpoint=path)


def test_a_checkpoint_that_is_finished_by_hand_still_answers_its_call(path, drives):
    with pytest.raises(SystemExit):
        mk.learn(FOREST.env(), mk.QLearning(), steps=1000, checkpoint=path)
    mk.load(path).resume(FOREST.env(), checkpoint=path)
    mk.learn(FOREST.env(), mk.QLearning(), steps=1000, checkpoint=path)
    assert drives == [0, 300, 1000]


def test_solve_refuses_another_jobs_checkpoint(path):
    with pytest.raises(mk.ConvergenceError):
        mk.solve(FOREST, mk.ValueIteration(), max_iterations=1, checkpoint=path)
    kept = path.read_bytes()
    with pytest.raises(mk.FileError, match="another model"):
        mk.solve(mk.problems.forest(fire=0.2), checkpoint=path)
    with pytest.raises(mk.FileError, match="another objective"):
        mk.solve(FOREST, discount=0.5, checkpoint=path)
    with pytest.raises(mk.FileError, match="not a saved run"):
        mk.learn(FOREST.env(), steps=100, checkpoint=path)
    assert path.read_bytes() == kept
    assert mk.solve(mk.problems.forest(), checkpoint=path).start_value == pytest.approx(26.244)


def test_the_same_command_goes_on(path, drives):
    asked = "learn", "FrozenLake-v1", "--method", "q-learning", "--discount", 0.9, "--checkpoint", path
    assert command(*asked, "--steps", 400).status == signal.SIGTERM
    assert command(*asked, "--steps", 400, "--json").json["steps"] == 400
    assert drives == [0, 300]
    assert "more steps, use --resume." in command(*asked, "--steps", 500).error
