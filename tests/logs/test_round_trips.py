"""Logs that went through a table give the answers that they gave before, for every form of policy."""

import gymnasium
import pytest

import mdpkit as mk


def corridor(labels):
    """Going on pays at the far end. Labels of several kinds come back from a table as text."""

    def outcomes(state, action):
        place = labels.index(state) + (1 if action == (0, 1) else -1)
        yield 1.0, labels[max(place, 0)] if place < len(labels) else None, float(place == len(labels))

    return mk.MDP.from_function(outcomes, actions=[(0, -1), (0, 1)], start=labels[0]).with_objective(
        discount=0.8
    )


def either(state):
    return {(0, -1): 0.6, (0, 1): 0.4}


@pytest.fixture(params=[[(0, 0), (0, 1), (0, 2)], [0, (0, 1), "door"]], ids=["tuples", "mixed"])
def world(request, tmp_path):
    mdp = corridor(request.param)
    mk.Logs.collect(mdp.env(), either, episodes=100).to_table(tmp_path / "steps.csv")
    return mdp, mk.Logs.from_table(tmp_path / "steps.csv")


def test_every_form_of_policy_has_the_same_value(world, tmp_path):
    mdp, logs = world
    best = mk.solve(mdp)
    best.save(tmp_path / "best.mdpkit")
    forms = [best, best.policy, tmp_path / "best.mdpkit", dict.fromkeys(mdp.states, (0, 1))]
    if "door" not in mdp.states:
        forms.append(lambda state: (0, 1) if state[0] == 0 else (0, -1))
    for policy in forms:
        assert mk.estimate(logs, policy, discount=0.8).value == pytest.approx(0.64, abs=0.01)


def test_a_policy_learned_from_a_table_knows_the_original_states(world):
    mdp, logs = world
    learned = mk.learn(logs, mk.PessimisticPlanning(), discount=0.8)
    assert mk.evaluate(mdp, learned).start_value == pytest.approx(0.64)


def test_a_run_is_saved_though_its_behaviour_is_a_function(world, tmp_path):
    mdp, logs = world
    run = mk.learn(logs, discount=0.8, behaviour=either)
    run.save(tmp_path / "run.mdpkit")
    assert mk.evaluate(mdp, tmp_path / "run.mdpkit").start_value == mk.evaluate(mdp, run).start_value
    with pytest.raises(mk.PolicyError, match="never show the state 'cellar'"):
        mk.load(tmp_path / "run.mdpkit").policy.probabilities("cellar")


def test_measurements_and_saved_policies_need_no_glue(tmp_path):
    env = gymnasium.make("CartPole-v1")
    logs = mk.Logs.collect(env, lambda _: {0: 0.5, 1: 0.5}, episodes=30)
    logs.to_table(tmp_path / "steps.csv")
    assert mk.Logs.from_table(tmp_path / "steps.csv").to_frame().equals(logs.to_frame())
    run = mk.learn(logs, discount=0.9)
    run.save(path := tmp_path / "run.mdpkit")
    for verb in (
        lambda policy: mk.estimate(logs, policy, discount=0.9).value,
        lambda policy: mk.estimate(env, policy, discount=0.9, episodes=2).value,
        lambda policy: mk.Logs.collect(env, policy, episodes=2).steps,
    ):
        assert verb(path) == verb(run.policy)


def test_an_action_that_a_simulator_would_replace_is_not_logged():
    shop = mk.Simulator(
        lambda *_: (None, 0.0), states=[0, 1], actions=lambda stock: range(stock + 1), start=0
    )
    with pytest.raises(mk.PolicyError, match="In state 0 the policy takes action 1, which"):
        mk.Logs.collect(shop, lambda stock: 1, episodes=1)


def test_results_are_saved_though_their_features_are_a_function(tmp_path):
    logs = mk.Logs.collect(corridor([0, 1, 2]).env(), either, episodes=20)
    for result in (
        mk.learn(logs, mk.FittedQIteration(features=lambda state: [1, state]), discount=0.8),
        mk.estimate(logs, either, mk.DoublyRobust(features=lambda state: [1, state]), discount=0.8),
        mk.estimate(logs, either, mk.FittedQEvaluation(features=lambda state: [1, state]), discount=0.8),
    ):
        result.save(tmp_path / "result.mdpkit")
        assert repr(mk.load(tmp_path / "result.mdpkit")) == repr(result)
