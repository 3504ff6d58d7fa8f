"""Gymnasium's environments, as they are."""

import gymnasium
import numpy as np
import pytest
from environments import Corridor, Fountain, opaque
from gymnasium import spaces

import mdpkit as mk


def learn(env, method=None, **options):
    return mk.learn(env, method or mk.QLearning(), **{"discount": 0.5, "steps": 2000} | options)


@pytest.mark.parametrize(
    ("space", "show"),
    [
        (spaces.Discrete(3, start=-7), lambda cell: np.int64(cell - 7)),
        (spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3, start=1)]), lambda cell: (True, cell + 1)),
        (spaces.MultiDiscrete([3, 4]), lambda cell: np.array([cell, 3])),
        (
            spaces.Dict(at=spaces.Discrete(3), lit=spaces.MultiBinary(1)),
            lambda c: {"lit": np.int8([1]), "at": c},
        ),
    ],
    ids=["start", "tuple", "multi", "dict"],
)
def test_a_policy_takes_the_environments_own_observations(space, show):
    env = Corridor(space, show, spaces.Discrete(2, start=10), right=11)
    run = learn(env)
    assert [run.policy(show(cell)) for cell in range(3)] == [11] * 3
    assert [run.value(show(cell)) for cell in range(3)] == pytest.approx([0.25, 0.5, 1], abs=0.01)
    assert mk.estimate(env, run.policy, discount=0.5, episodes=3).value == 0.25


def test_actions_of_several_parts():
    run = learn(Corridor(actions=spaces.MultiDiscrete([2, 3]), right=[1, 2]))
    assert run.policy(0) == (1, 2)


def test_truncation_is_not_termination():
    cut, ended = (learn(Fountain(stop), discount=0.9, steps=20_000) for stop in ((False, True), (True, True)))
    assert cut.value(0) == pytest.approx(10, abs=0.01)
    assert ended.value(0) == pytest.approx(1 / (1 - 0.9 * 2 / 3), abs=0.05)
    assert cut.episodes == ended.episodes == 6666


@pytest.mark.parametrize("method", [mk.QLearning(initial_value=9), mk.SARSA(initial_value=9)], ids=repr)
def test_a_masked_action_is_neither_taken_nor_counted_on(method):
    class Strict(Corridor):
        def step(self, action):
            assert action != 0
            return super().step(action)

    run = learn(Strict(info=lambda cell: {"action_mask": np.int8([0, 1])}), method)
    assert run.values == pytest.approx([0.25, 0.5, 1], abs=0.01)
    assert np.isnan(run.q[:, 0]).all()


def test_masks_may_come_from_a_method():
    env = Corridor()
    env.action_masks = lambda: [True, False]
    assert learn(env, steps=50).policy(0) == 0


def test_a_toy_text_environment_is_judged_by_its_table_unless_a_wrapper_changes_it():
    env = gymnasium.make("CliffWalking-v1")
    run = learn(env, discount=1, steps=30_000, method=mk.QLearning(exploration=0.1))
    assert (run.policy_value, run.loss) == (-13, 0)
    assert learn(gymnasium.wrappers.TransformReward(env, abs), steps=10).loss is None


def test_the_seed_fixes_the_environment_too():
    env = gymnasium.make("FrozenLake-v1")
    first, again, other = (learn(env, seed=seed).visits.times for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_wrapped_model_keeps_its_labels_and_its_judge():
    mdp = mk.problems.forest()
    env = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.wrappers.TimeLimit(mdp.env(), 10))
    run = mk.learn(env, mk.QLearning(), steps=5000)
    assert (run.policy(1), run.loss, env.episode_count) == ("wait", 0, 500)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (Fountain(reward=np.nan), "reward nan"),
        (Corridor(show=lambda cell: cell + 5), "observation 5 lies outside"),
        (Corridor(info=lambda cell: {"action_mask": [0, 0]}), "allow at least one"),
    ],
)
def test_a_faulty_environment_is_named(env, message):
    with pytest.raises(mk.ModelError, match=message):
        learn(env)


@pytest.mark.parametrize(
    ("source", "method", "options", "message"),
    [
        (mk.problems.forest(), None, {}, r"mdp\.env\(\).*solve"),
        ("FrozenLake-v1", None, {}, r"gymnasium\.make"),
        (Corridor(), None, {"discount": None}, "no objective"),
        (Corridor(), mk.VarianceReducedQLearning(), {}, r"needs a simulator.*mk\.QLearning\(\)"),
        (Corridor(), mk.ValueIteration(), {}, r"not a method of learn.*mk\.SARSA\(\)"),
        (Corridor(), mk.QLearning(), {"tol": 0.1}, "not tol"),
        (Corridor(), mk.QLearning(), {"steps": 0}, "steps is 0"),
        (gymnasium.make("CartPole-v1"), mk.QLearning(), {}, "keeps a table"),
        (gymnasium.make("Pendulum-v1"), mk.LinearQLearning(), {}, "actions that can be listed"),
        (gymnasium.make("FrozenLake-v1"), mk.QLearning(), {"horizon": 101}, "cut off after 100"),
        (mk.problems.forest().simulator(), mk.VarianceReducedQLearning(), {}, "tol= or steps="),
    ],
)
def test_a_request_that_does_not_fit_says_what_would(source, method, options, message):
    with pytest.raises(mk.ArgumentError, match=message):
        mk.learn(source, method, **{"discount": 0.9} | options)


@pytest.mark.parametrize(
    "make",
    [
        lambda: mk.QLearning(step_size=0),
        lambda: mk.QLearning(exploration=1.5),
        lambda: mk.SARSA(step_size={"speed": 1}),
        lambda: mk.Decay(floor=2),
        lambda: mk.UCBVI(reward_range=(1, 0)),
        lambda: mk.UCBVI(bonus="chernoff"),
        lambda: mk.TD(trace=2),
        lambda: mk.LinearTD(target_period=0.5),
    ],
)
def test_a_bad_setting_is_refused(make):
    with pytest.raises(mk.ArgumentError):
        make()


def test_each_source_gets_a_fitting_default():
    forest = mk.problems.forest()
    chosen = [
        mk.learn(opaque(forest.env()), discount=0.9, steps=5).method,
        mk.learn(forest.env(), horizon=5, steps=5).method,
        mk.learn(forest.simulator(), steps=5).method,
        mk.learn(forest.simulator(), tol=20).method,
    ]
    assert chosen == [mk.ModelBased(), mk.UCBVI(), mk.ModelBased(), mk.VarianceReducedQLearning()]
