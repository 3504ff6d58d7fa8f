"""Saving, resuming, interrupting and showing a run."""

import pickle
import signal

import numpy as np
import pytest
from environments import Corridor, continuous_corridor

import mdpkit as mk
from mdpkit import progress

RIVER, GRID = mk.problems.river_swim(), mk.problems.russell_norvig().with_objective(discount=0.8)


def assert_same(run, other):
    assert (run.steps, run.episodes, run.regret, run.notes) == (
        other.steps,
        other.episodes,
        other.regret,
        other.notes,
    )
    np.testing.assert_array_equal(run.table.pair_q, other.table.pair_q)
    np.testing.assert_array_equal(run.policy.table, other.policy.table)
    np.testing.assert_array_equal(run.curve.points(), other.curve.points())


@pytest.mark.parametrize(
    ("source", "method"),
    [
        *((GRID.env(max_steps=9), method()) for method in (mk.QLearning, mk.SARSA, mk.DoubleQLearning)),
        (GRID.env(), mk.ModelBased()),
        (mk.problems.garnet().env(), mk.QLearning()),  # its loss is measured at some checkpoints only
        (GRID.env(), mk.LinearQLearning(target_period=7)),
        *(
            (RIVER.env(), m())
            for m in (mk.UCBVI, mk.PosteriorSampling, mk.OptimisticQLearning, mk.UCBAdvantage)
        ),
        (mk.problems.linear_mdp(12).env(), mk.LSVIUCB()),
        (GRID.simulator(), mk.ModelBased()),
        (GRID.simulator(), mk.VarianceReducedQLearning()),
        (GRID.simulator(), mk.VarianceReducedValueIteration()),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_saved_run_resumes_as_if_unbroken(source, method, tmp_path):
    run = mk.learn(source, method, steps=1003, seed=3)
    for more in 1045, 27_952:  # the first ends on a checkpoint
        run.save(tmp_path / "run.mdpkit")
        run = mk.load(tmp_path / "run.mdpkit").resume(steps=more)
    assert_same(run, mk.learn(source, method, steps=30_000, seed=3))
    assert_same(run, pickle.loads(pickle.dumps(run)))


def test_resuming_leaves_the_earlier_run_alone():
    first = mk.learn(GRID.env(), mk.QLearning(), steps=500)
    assert_same(first.resume(steps=500), first.resume(steps=500))
    assert first.visits.times.sum() == 500


def test_a_tighter_tolerance_goes_on_from_a_looser():
    loose = mk.learn(GRID.simulator(), tol=1)
    assert_same(loose.resume(tol=0.2), mk.learn(GRID.simulator(), tol=0.2))


def test_ctrl_c_keeps_what_was_learned():
    def press(text, done):
        if done > 0.01:
            signal.raise_signal(signal.SIGINT)

    with progress.listening(press), pytest.warns(UserWarning, match="Interrupted"):
        run = mk.learn(GRID.env(), mk.QLearning(), steps=100_000)
    assert run.interrupted
    assert 1000 < run.steps < 2000
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert_same(run.resume(steps=100_000 - run.steps), mk.learn(GRID.env(), mk.QLearning(), steps=100_000))


def test_another_environment_resumes_from_a_new_episode(tmp_path):
    mk.learn(Corridor(), mk.QLearning(), discount=0.5, steps=7).save(tmp_path / "run.mdpkit")
    run = mk.load(tmp_path / "run.mdpkit")
    assert run.resume(Corridor(), steps=2000).value(0) == pytest.approx(0.25, abs=0.01)
    with pytest.raises(mk.ArgumentError, match="Give it again"):
        run.resume(steps=5)
    with pytest.raises(mk.ArgumentError, match="does not fit"):
        run.resume(GRID.env(), steps=5)


def test_a_damaged_bookmark_never_reaches_a_kernel():
    run = mk.learn(GRID.env(), mk.ModelBased(), steps=101)
    run.bookmark.memory["counts"]["successor"][0] = 10**6
    with pytest.raises(mk.ArgumentError, match="successor"):
        run.resume(steps=5)
    run.bookmark.memory["world"]["cursor"]["pair"] = 10**6
    with pytest.raises(mk.ArgumentError, match="a pair of the model"):
        run.resume(steps=5)


def test_a_function_of_features_is_given_again_after_loading(tmp_path):
    def features(state):
        return np.eye(3)[round(2 * state[0])]

    method = mk.LinearQLearning(features=features)
    mk.learn(continuous_corridor(), method, discount=0.5, steps=2000).save(tmp_path / "run.mdpkit")
    run = mk.load(tmp_path / "run.mdpkit")
    with pytest.raises(mk.ArgumentError, match="with_features"):
        run.policy([0.0])
    assert run.policy.with_features(features)([0.0]) == 1
    assert run.resume(continuous_corridor(), method, steps=10).value([0.5]) == pytest.approx(0.5, abs=0.02)


def test_a_larger_model_has_its_loss_measured_at_each_doubling_and_at_the_end():
    run = mk.learn(mk.problems.garnet().env(), mk.QLearning(), steps=3072)
    assert run.curve.steps[~np.isnan(run.curve.loss)].tolist() == [64, 128, 256, 512, 1024, 2048, 3072]
    assert run.curve.loss[-1] == run.loss > 0


def test_the_curve_stays_short_and_ends_at_the_result():
    run = mk.learn(GRID.env(), mk.QLearning(), steps=3_000_000)
    assert len(run.curve) < 120
    assert run.curve.to_frame().row(-1, named=True)["loss"] == run.loss == 0
    assert run.curve.loss[0] > 0.01
    assert (np.diff(run.curve.regret) >= 0).all()
