"""What a comparison says. Threads keep these quick; test_executors.py has the processes."""

import _thread
import math
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from scipy import stats

import mdpkit as mk
from mdpkit.learning.curve import Curve, Point
from mdpkit.progress import listening

MAZE = mk.problems.russell_norvig().with_objective(discount=0.9)
METHODS = {"careful": mk.QLearning(), "blind": mk.QLearning(exploration=0, initial_value=-10)}


class Counting(ThreadPoolExecutor):
    submitted = 0

    def submit(self, *arguments):
        self.submitted += 1
        return super().submit(*arguments)


def compare(source=None, methods=METHODS, **options):
    """The comparison, and how many runs it made."""
    with Counting(1) as executor:
        options = {"seeds": 3, "steps": 500} | options
        return mk.compare(source or MAZE.env(), methods, executor=executor, **options), executor.submitted


@pytest.fixture(scope="module")
def comparison():
    return compare(seeds=8, steps=3000, keep_policies=True)[0]


def with_scores(comparison, sense="reward", **scores):
    """A comparison whose runs each ended one episode, with these returns."""
    trials = [
        mk.Trial(
            method=name, seed=seed, key="", episodes=1, curve=Curve.of([Point(9, 1, score, *[math.nan] * 2)])
        )
        for name, values in scores.items()
        for seed, score in enumerate(values)
    ]
    seeds = tuple(sorted({trial.seed for trial in trials}))
    return replace(
        comparison, methods=dict.fromkeys(scores, ""), trials=tuple(trials), seeds=seeds, sense=sense
    )


def test_figures_are_those_of_single_runs_with_students_interval(comparison):
    runs = [mk.learn(MAZE.env(), METHODS["careful"], steps=3000, seed=seed) for seed in range(8)]
    regrets = [run.regret for run in runs]
    assert [trial.regret for trial in comparison.finished("careful")] == pytest.approx(regrets, rel=1e-12)
    expected = np.mean(regrets), *stats.ttest_1samp(regrets, 0).confidence_interval(0.95)
    assert comparison.interval("careful", "regret") == pytest.approx(expected)
    row = comparison.to_frame().row(0, named=True)
    assert (row["method"], row["runs"], row["regret_high"]) == ("careful", 8, pytest.approx(expected[2]))

    band, returns = comparison.band("careful", "regret"), np.array([run.curve.regret for run in runs])
    assert band.steps.tolist() == runs[0].curve.steps.tolist()
    assert band.high == pytest.approx(stats.ttest_1samp(returns, 0).confidence_interval(0.95).high)
    curves = comparison.curves_frame().filter(method="careful", measure="regret")
    assert curves["mean"].to_numpy() == pytest.approx(returns.mean(axis=0))
    for trial in comparison.finished("blind"):
        assert trial.policy_value == pytest.approx(mk.evaluate(MAZE, trial.policy).start_value, abs=1e-5)


def test_runs_of_unequal_length_give_a_band_as_long_as_the_shortest():
    found, _ = compare(steps=None, episodes=40)
    lengths = [trial.steps for trial in found.finished("careful")]
    assert len(set(lengths)) == 3
    band = found.band("careful", "mean_return")
    assert band.steps[-1] == min(lengths)
    assert np.isfinite(band).all()


def test_the_ranking_follows_the_sense_and_needs_evidence(comparison):
    scores = {"low": [1, 2, 1, 2, 1.5], "near": [9, 12, 10, 9, 11], "high": [11, 10, 12, 10, 11]}
    ranking = with_scores(comparison, **scores).ranking
    assert [(each.method, each.clearly_behind) for each in ranking] == [
        ("high", False),
        ("near", False),
        ("low", True),
    ]
    paired = stats.ttest_rel(scores["high"], scores["low"]).confidence_interval(1 - 0.05 / 3)
    assert ranking[2].behind[1:] == pytest.approx(paired)
    assert [each.method for each in with_scores(comparison, "cost", **scores).ranking] == [
        "low",
        "near",
        "high",
    ]
    assert not with_scores(comparison, low=[0, 0], high=[1, 1]).ranking[1].clearly_behind
    assert with_scores(comparison, lost=[-math.inf] * 6, high=[1] * 6).ranking[1].clearly_behind
    assert with_scores(comparison, only=[3]).rows()[0]["final_return_high"] is None


def test_equal_methods_are_seldom_told_apart(comparison):
    rng = np.random.default_rng(0)
    trials = (
        with_scores(comparison, **dict(zip("abcd", rng.normal(size=(4, 6)), strict=True))) for _ in range(300)
    )
    assert sum(any(each.clearly_behind for each in found.ranking) for found in trials) <= 20


def test_methods_of_one_class_are_named_by_what_differs():
    methods = [mk.QLearning(step_size=0.5), mk.QLearning(step_size=0.1), mk.QLearning(step_size=0.1)]
    found, made = compare(methods=methods, seeds=[7])
    assert [trial.method for trial in found.trials] == [
        "QLearning(step_size=0.5)",
        "QLearning(step_size=0.1) #1",
        "QLearning(step_size=0.1) #2",
    ]
    assert (made, found.interrupted, list(compare(methods=mk.QLearning())[0].methods)) == (
        2,
        False,
        ["QLearning"],
    )


def test_it_is_saved_whole(comparison, tmp_path):
    comparison.save(tmp_path / "all.mdpkit")
    loaded = mk.load(tmp_path / "all.mdpkit")
    for frame in "to_frame", "trials_frame", "curves_frame":
        assert getattr(loaded, frame)().equals(getattr(comparison, frame)())
    assert np.array_equal(loaded.trials[3].policy.table, comparison.trials[3].policy.table)
    assert compare(seeds=9, steps=3000, keep_policies=True, resume=loaded)[1] == 2


class Fragile(gymnasium.Wrapper):
    """Fails with seed 1 for as long as a file exists."""

    def __init__(self, fault):
        super().__init__(MAZE.env())
        self.fault = fault

    def reset(self, *, seed=None, options=None):
        if seed == 1 and self.fault.exists():
            raise OSError("<b>unplugged</b>")
        return super().reset(seed=seed)


def test_a_failed_run_is_listed_and_tried_again(tmp_path):
    (fault := tmp_path / "fault").touch()
    options = {"discount": 0.9, "checkpoint": tmp_path / "runs"}
    with pytest.warns(
        UserWarning, match=r"2 of 6.*careful with seed 1: OSError: .*in Fragile.reset, line \d+"
    ):
        found, _ = compare(Fragile(fault), **options)
    assert found.to_frame().select("runs", "failed").rows() == [(2, 1), (2, 1)]
    found.report(tmp_path / "page.html")
    for page in (tmp_path / "page.html").read_text(), found._repr_html_():
        assert "&lt;b&gt;unplugged" in page
        assert "2 of 3" in page
    with pytest.raises(mk.Error, match=r"Every run failed.*unplugged"):
        compare(Fragile(fault), seeds=[1], discount=0.9)
    fault.unlink()
    found, made = compare(Fragile(fault), **options)
    assert (made, found.failures) == (2, ())


def test_a_checkpoint_serves_only_the_same_runs(tmp_path):
    first, _ = compare(checkpoint=tmp_path)
    assert compare(checkpoint=tmp_path, methods={"renamed": METHODS["blind"]}, seeds=4)[1] == 1
    for change in {"steps": 501}, {"discount": 0.8}, {"source": MAZE.env(max_steps=9)}:
        with pytest.raises(mk.FileError, match="another source, objective or budget"):
            compare(checkpoint=tmp_path, **change)
    assert len(list(tmp_path.iterdir())) == 7
    damaged = tmp_path / f"run-{first.trials[0].key}.mdpkit"
    damaged.write_bytes(damaged.read_bytes()[:200])
    with pytest.warns(UserWarning, match="made again.*damaged"):
        again, made = compare(checkpoint=tmp_path)
    assert made == 1
    assert again.trials_frame().equals(first.trials_frame())


def test_an_interrupt_returns_the_finished_runs_to_resume():
    class Interrupting(ThreadPoolExecutor):
        jobs, released = 0, threading.Event()

        def submit(self, *arguments):
            self.jobs += 1
            return super().submit(*arguments) if self.jobs <= 2 else super().submit(self.released.wait)

    def listen(text, done):
        if text.startswith("Finished 2 "):
            _thread.interrupt_main()

    with Interrupting(1) as executor, listening(listen):
        try:
            with pytest.warns(UserWarning, match="Interrupted after 2 of 6"):
                partial = mk.compare(MAZE.env(), METHODS, seeds=3, steps=500, executor=executor)
        finally:
            executor.released.set()
    assert partial.interrupted
    assert [(trial.method, trial.seed) for trial in partial.trials] == [("careful", 0), ("blind", 0)]
    whole, made = compare(resume=partial)
    assert made == 4
    assert whole.curves_frame().equals(compare()[0].curves_frame())


def test_plots_show_each_methods_mean_and_band(comparison):
    from matplotlib import pyplot

    axes = comparison.plot(kind="loss").axes[0]
    drawn = {tuple(line.get_ydata()) for line in axes.lines}
    assert drawn == {tuple(comparison.band(name, "loss").mean) for name in METHODS}
    assert len(axes.collections) == 2
    odd = with_scores(comparison, **{"_$a$": [1, math.inf], "b": [2, 3]})
    assert "1 infinite" in odd.plot(kind="seeds").axes[0].get_yticklabels()[0].get_text()
    assert odd.plot().legends[0].get_texts()[0].get_text() == r" _\$a\$"
    with pytest.raises(mk.ArgumentError, match="known model"):
        odd.plot(kind="regret")
    pyplot.close("all")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"source": MAZE}, r"mdp.env\(\)"),
        ({"source": lambda seed: MAZE.env()}, "need no arguments"),
        ({"source": Fragile(threading.Lock()), "discount": 0.9}, "cannot be copied.*lambda"),
        ({"methods": []}, "no methods"),
        ({"methods": [mk.PolicyIteration()]}, "not a method of learn"),
        ({"methods": {1: mk.QLearning()}}, "must be text"),
        ({"seeds": 0}, "seeds is 0"),
        ({"seeds": [1, 1]}, "different"),
        ({"seeds": 10**12}, "over 100,000 seeds"),
        ({"confidence": 95}, "between 0 and 1"),
        ({"workers": 2}, "not both"),
        ({"checkpoint": __file__}, "it is a file"),
        ({"resume": "runs"}, "must be a Comparison"),
    ],
)
def test_bad_arguments_are_refused(change, message):
    with pytest.raises(mk.Error, match=message):
        compare(**change)
