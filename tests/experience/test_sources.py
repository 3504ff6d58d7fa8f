import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

import mdpkit as mk
from mdpkit.experience.features import Domain, as_features
from mdpkit.experience.spaces import number_space, size_of


def machine():
    rows = {
        ("new", "run"): [(0.7, "new", 0), (0.3, "worn", 10)],
        ("worn", "service"): [(1, "new", 300)],
        ("worn", "scrap"): [(1, None, 50)],
    }
    return mk.MDP.from_function(
        lambda *pair: rows[pair], actions=lambda s: [a for t, a in rows if t == s], start="new", sense="cost"
    )


@pytest.mark.parametrize(
    "make", [machine, mk.problems.blackjack, mk.problems.gambler, mk.problems.random_walk]
)
def test_a_model_passes_gymnasiums_checker(make):
    check_env(make().env(max_steps=7), skip_render_check=True)


def test_the_environment_masks_actions_and_pays_costs_as_negative_rewards():
    mdp = machine().with_start("worn")
    env, scrap = pickle.loads(pickle.dumps(mdp.env())), mdp.actions.index("scrap")
    state, info = env.reset(seed=0)
    assert mdp.states[state] == "worn"
    assert [mdp.actions[a] for a in np.flatnonzero(info["action_mask"])] == ["service", "scrap"]
    assert env.step(scrap)[1:4] == (-50, True, False)
    env.reset()
    _, reward, _, _, info = env.step(mdp.actions.index("run"))
    assert (reward, mdp.actions[info["action"]]) == (-300, "service")
    with pytest.raises(mk.ArgumentError, match="position"):
        env.step("scrap")


def test_max_steps_truncates_and_never_terminates():
    env = mk.problems.forest().env(max_steps=2)
    env.reset(seed=0)
    assert [env.step(0)[2:4] for _ in range(2)] == [(False, False), (False, True)]


def test_an_environment_needs_a_start():
    with pytest.raises(mk.ArgumentError, match="start"):
        machine().with_start().env()


def test_a_simulator_draws_outcomes_as_often_as_the_model_says():
    simulator, rng = machine().simulator(), np.random.default_rng(0)
    draws = [simulator.sample("new", "run", rng) for _ in range(3000)]
    assert set(draws) == {("new", 0), ("worn", 10)}
    assert draws.count(("worn", 10)) / 3000 == pytest.approx(0.3, abs=0.03)
    assert simulator.sample("worn", "scrap", rng) == (None, 50)
    with pytest.raises(mk.ArgumentError, match="does not allow"):
        simulator.sample("new", "scrap", rng)


@pytest.mark.parametrize(
    ("answer", "message"), [((9, 0), "not among the states"), ((0, np.nan), "finite"), (0, "must return")]
)
def test_a_sampling_function_that_misbehaves_is_named(answer, message):
    simulator = mk.Simulator(lambda state, action, rng: answer, states=range(2), actions=["go"])
    with pytest.raises(mk.ModelError, match=f"state 1 and action 'go'.*{message}"):
        simulator.sample(1, "go", np.random.default_rng())


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=-5),
        spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3, start=1)]),
        spaces.MultiDiscrete([2, 3], start=[4, 0]),
        spaces.MultiBinary(3),
        spaces.Box(-1, 1, (2,), np.int32),
        spaces.Dict({"b": spaces.Discrete(2), "a": spaces.Tuple([spaces.MultiBinary(2)])}),
    ],
    ids=str,
)
def test_each_element_of_a_space_has_one_position_and_its_label_is_found(space):
    labels, position, element = number_space(space)
    assert len(labels) == size_of(space) == len(set(labels))
    for at in range(len(labels)):
        assert space.contains(element(at))
        assert position(element(at)) == labels.find(element(at)) == at


def test_tiles_are_shared_by_near_states_only():
    space = gymnasium.make("MountainCar-v0").observation_space
    tiles = as_features(None, Domain(space.low, low=space.low, high=space.high))
    points = [[-0.5, 0], [-0.45, 0], [0.3, 0], space.high, space.high + 5]
    overlap = (tiles.matrix(points) @ tiles.matrix(points).T).toarray()
    assert overlap[0, 0] == overlap[3, 4] == 8
    assert 5 <= overlap[0, 1] < 8
    assert overlap[0, 2] == 0


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (mk.TileCoding(), "finite range"),
        (mk.TileCoding(low=[0, 0], high=1), "a state has 4"),
        (mk.OneHot(), "can be listed"),
        (lambda state: [np.nan], "finite"),
        (mk.OneHot, "must be"),
    ],
)
def test_features_that_do_not_fit_are_refused(features, message):
    with pytest.raises(mk.ArgumentError, match=message):
        mk.learn(gymnasium.make("CartPole-v1"), mk.LinearQLearning(features=features), discount=0.9)


def test_a_simulator_gives_the_model_of_its_frequencies():
    turns = iter([("b", 3), (None, 1), ("b", 5), ("end", 1)])
    rules = {
        "states": ["a", "b", "end"],
        "actions": ["go"],
        "terminal": ["end"],
        "start": "a",
        "sense": "cost",
    }
    scripted = mk.Simulator(lambda state, *_: next(turns) if state == "a" else (None, 2), **rules)
    rows = [row[:5] for row in scripted.fit(4).to_frame().rows()]
    assert rows[:3] == [("a", "go", "b", 0.5, 4), ("a", "go", None, 0.5, 1), ("b", "go", None, 1, 2)]
    grid = mk.problems.russell_norvig()
    assert mk.solve(grid.simulator().fit(20_000)).values == pytest.approx(mk.solve(grid).values, abs=0.02)


def test_a_decay_gives_its_rates_and_whether_they_converge():
    assert [mk.Decay().at(visit) for visit in (1, 2, 4)] == [1, 0.5, 0.25]
    assert mk.Decay(start=0.5, power=0.6, delay=10).at(11) == pytest.approx(0.5 / 2**0.6)
    assert [mk.Decay(power=power).converges for power in (0.5, 0.6, 1, 1.1)] == [False, True, True, False]
    assert not mk.Decay(floor=0.01).converges
