from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from logged import HABIT, best_array, drifting_frame, drifting_value, ending_model, frame_of, holds, width

import mdpkit as mk
from mdpkit.estimation.offline.betting import least_mean

PLAIN = [mk.ImportanceSampling(), mk.ImportanceSampling(per_decision=True), mk.DoublyRobust(folds=3)]
WEIGHTED = [
    mk.ImportanceSampling(weighted=True),
    mk.ImportanceSampling(weighted=True, per_decision=True),
    mk.DoublyRobust(weighted=True),
]
FITTED = [mk.FittedModel(), mk.FittedQEvaluation(), mk.Guarded()]
EVERY = PLAIN + WEIGHTED + FITTED
NEAR = np.tile([0.4, 0.3, 0.3], (6, 1))


def exact_estimates(frame, target, discount):
    """The four forms of importance sampling in rational arithmetic, a finished episode keeping its weight."""
    longest, weights, rewards = frame["step"].max() + 1, [], []
    for rows in frame.partition_by("episode"):
        ratios = [
            Fraction(target[s, a]) / Fraction(p) for s, a, p in rows["state", "action", "probability"].rows()
        ]
        weights.append(np.cumprod(ratios + [Fraction(1)] * (longest - len(rows))))
        rewards.append([*map(Fraction, rows["reward"]), *[0] * (longest - len(rows))])
    weights, paid = np.array(weights), np.array(rewards) * [Fraction(discount) ** t for t in range(longest)]
    whole, stepwise = weights[:, -1] @ paid.sum(axis=1), (weights * paid).sum(axis=0)
    count = len(weights)
    return (
        whole / count,
        stepwise.sum() / count,
        whole / weights[:, -1].sum(),
        (stepwise / weights.sum(0)).sum(),
    )


def test_importance_sampling_matches_exact_arithmetic():
    frame = frame_of(ending_model(), 40)
    logs = mk.Logs.from_table(frame)
    found = [mk.estimate(logs, NEAR, method, discount=0.75).value for method in PLAIN[:2] + WEIGHTED[:2]]
    assert found == pytest.approx([*map(float, exact_estimates(frame, NEAR, 0.75))], rel=1e-12)


def test_weights_beyond_doubles_match_exact_arithmetic():
    frame = frame_of(ending_model(end=0.0), 4, max_steps=300).with_columns(probability=2.0**-10)
    logs, target = mk.Logs.from_table(frame), np.tile([0.5, 0.25, 0.25], (6, 1))
    found = [mk.estimate(logs, target, method, horizon=300).value for method in WEIGHTED[:2]]
    assert found == pytest.approx([*map(float, exact_estimates(frame, target, 1)[2:])], rel=1e-10)


@pytest.mark.parametrize("method", WEIGHTED[:2] + FITTED[:2], ids=repr)
def test_the_standard_error_is_that_of_repeated_logs(method):
    env = ending_model().env()
    results = [
        mk.estimate(mk.Logs.collect(env, HABIT, episodes=600, seed=seed), NEAR, method, discount=0.9)
        for seed in range(60)
    ]
    claimed = np.mean([result.standard_error for result in results if result.standard_error])
    assert claimed == pytest.approx(np.std([result.value for result in results]), rel=0.25)


@pytest.mark.parametrize(
    "objective", [{"discount": 1}, {"discount": 0.8}, {"horizon": 3, "discount": 0.9}], ids=str
)
@pytest.mark.parametrize("method", EVERY, ids=repr)
def test_every_estimator_finds_the_true_value(method, objective):
    mdp = ending_model()
    result = mk.estimate(mk.Logs.collect(mdp.env(), HABIT, episodes=20_000), NEAR, method, **objective)
    truth = mk.evaluate(mdp, NEAR, **objective).start_value
    assert result.value == pytest.approx(truth, rel=0.03)
    assert 0 < width(result) < 0.15 * truth


@pytest.mark.parametrize("method", WEIGHTED + FITTED, ids=repr)
def test_constant_returns_come_back_exactly(method):
    frame = frame_of(ending_model(), 200).with_columns(reward=pl.col("terminated").cast(pl.Float64))
    result = mk.estimate(mk.Logs.from_table(frame), np.tile([0.1, 0.1, 0.8], (6, 1)), method, discount=1)
    assert [result.value, *result.interval] == pytest.approx([1, 1, 1], abs=1e-9)
    assert result.verdict == "cannot tell"


@pytest.mark.parametrize("method", [*PLAIN[:2], *WEIGHTED[:2], mk.Guarded()], ids=repr)
def test_the_logging_policy_is_worth_its_mean_return(method):
    frame = frame_of(ending_model(), 300)
    result = mk.estimate(mk.Logs.from_table(frame), HABIT, method, discount=1)
    assert [result.value, result.logged.value] == pytest.approx([frame["reward"].sum() / 300] * 2)
    assert (result.mean_weight, result.effective_sample_size) == pytest.approx((1, 300))
    assert result.verdict == "cannot tell"


@pytest.mark.parametrize("objective", [{"discount": 0.9}, {"horizon": 5}], ids=str)
@pytest.mark.parametrize("method", [*WEIGHTED, mk.DoublyRobust(), *FITTED], ids=repr)
def test_shifted_rewards_shift_the_answer(method, objective):
    frame = frame_of(ending_model(end=0.0), 300, max_steps=8)
    plain, shifted = (
        mk.estimate(
            mk.Logs.from_table(frame.with_columns(pl.col("reward") + shift)), NEAR, method, **objective
        )
        for shift in (0, -1000)
    )
    moved = 1000 * objective.get("horizon", 10)
    assert np.array([shifted.value, *shifted.interval]) + moved == pytest.approx(
        [plain.value, *plain.interval], abs=1e-4
    )


@pytest.mark.parametrize("objective", [{"discount": 0.99}, {"horizon": 1000}], ids=str)
@pytest.mark.parametrize("method", EVERY, ids=repr)
def test_episodes_of_a_thousand_steps(method, objective):
    mdp = ending_model(end=0.0)
    target = 0.9 * best_array(mdp, discount=0.99) + 0.1 * HABIT
    logs = mk.Logs.collect(mdp.env(), HABIT, episodes=20, max_steps=1000, seed=1)
    result, truth = (
        mk.estimate(logs, target, method, **objective),
        mk.evaluate(mdp, target, **objective).start_value,
    )
    assert np.isfinite([result.value, *result.interval]).all()
    assert holds(result, truth)
    assert method not in FITTED or width(result) < 0.03 * truth


@pytest.mark.parametrize("method", EVERY, ids=repr)
def test_with_no_matching_episode_the_interval_says_so(method):
    mdp = ending_model(end=0.0)
    logs = mk.Logs.collect(mdp.env(), np.tile([0.5, 0.5, 0], (6, 1)), episodes=100, max_steps=4)
    result = mk.estimate(logs, lambda state: 2, method, horizon=4)
    assert result.interval[0] <= 4 * logs.reward.min() + 1e-9
    assert result.interval[1] >= 4 * logs.reward.max() - 1e-9
    assert holds(result, result.value)
    assert result.verdict == "cannot tell"
    assert method in PLAIN or result.value > 4 * logs.reward.min()


@pytest.mark.parametrize("method", EVERY, ids=repr)
def test_the_tail_of_a_cut_off_episode_counts(method):
    mdp = ending_model(end=0.0)
    logs = mk.Logs.collect(mdp.env(), HABIT, episodes=3000, max_steps=5, seed=1)
    assert holds(
        mk.estimate(logs, NEAR, method, discount=0.9), mk.evaluate(mdp, NEAR, discount=0.9).start_value
    )
    with pytest.raises(mk.ArgumentError, match="Every episode was cut off"):
        mk.estimate(logs, NEAR, method, discount=1)


def test_a_column_of_probabilities_stands_for_the_policy():
    frame = frame_of(ending_model(), 500)
    column = frame.with_columns(target_probability=NEAR[frame["state"], frame["action"]]).drop("next_state")
    blind = mk.Logs.from_table(column, columns={"state": None})
    for method in PLAIN[:2] + WEIGHTED[:2]:
        known = mk.estimate(mk.Logs.from_table(frame), NEAR, method, discount=1)
        assert mk.estimate(blind, None, method, discount=1).interval == pytest.approx(known.interval)
    assert holds(mk.estimate(blind, discount=1), mk.evaluate(ending_model(), NEAR, discount=1).start_value)
    with pytest.raises(mk.ArgumentError, match="needs the policy itself"):
        mk.estimate(blind, None, mk.DoublyRobust(), discount=1)


def test_missing_probabilities_are_estimated_or_taken_from_behaviour():
    frame, method = frame_of(ending_model(), 5000), mk.ImportanceSampling(weighted=True)
    logs, known = (
        mk.Logs.from_table(frame.drop("probability")),
        mk.estimate(mk.Logs.from_table(frame), NEAR, method, discount=1),
    )
    guessed, given = (mk.estimate(logs, NEAR, method, discount=1, behaviour=each) for each in (None, HABIT))
    assert (guessed.probabilities_estimated, given.probabilities_estimated) == (True, False)
    assert "estimated" in guessed.cautions[0]
    assert given.value == pytest.approx(known.value)
    assert guessed.value == pytest.approx(known.value, rel=0.03)


@pytest.mark.parametrize(
    "method",
    [
        mk.FittedQEvaluation(),
        mk.FittedQEvaluation(features=lambda place: [1, *np.ravel(place) ** [1, 2, 3]]),
        mk.FittedQEvaluation(features=mk.TileCoding()),
        mk.DoublyRobust(weighted=True),
        None,
    ],
    ids=["bumps", "function", "tiles", "doubly robust", "default"],
)
@pytest.mark.parametrize(("objective", "steps"), [({"discount": 0.7}, 40), ({"horizon": 6}, 6)], ids=str)
def test_continuous_states(method, objective, steps):
    def policy(place):
        return {"right": 0.7, "left": 0.3} if place < 0 else {"right": 0.3, "left": 0.7}

    logs = mk.Logs.from_table(drifting_frame(1000).drop("probability"), ending="truncated")
    truth = drifting_value(lambda place: np.where(place < 0, 0.7, 0.3), objective.get("discount", 1), steps)
    result = mk.estimate(logs, policy, method, **objective)
    assert result.value == pytest.approx(truth, rel=0.1)
    assert holds(result, truth)


def test_a_policy_may_depend_on_the_step():
    mdp = ending_model(3)
    plan, logs = mk.solve(mdp, horizon=3), mk.Logs.collect(mdp.env(), HABIT, episodes=20_000)
    for method in EVERY:
        assert mk.estimate(logs, plan.policy, method, horizon=3).value == pytest.approx(
            plan.start_value, rel=0.15
        )
    with pytest.raises(mk.PolicyError, match="horizon=3"):
        mk.estimate(logs, plan.policy, discount=0.9)


def test_the_betting_bound_holds_under_a_heavy_tail():
    rng = np.random.default_rng(0)
    bounds = np.array([least_mean(rng.lognormal(-2, 2, 3000), 0.05) for _ in range(60)])
    assert (bounds > 1).mean() <= 0.05
    assert np.median(bounds) > 0.7
