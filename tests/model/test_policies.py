"""The forms in which a policy is given, and policies as tables."""

import numpy as np
import polars as pl
import pytest

import mdpkit as mk

MIXED = {0: {1: 1.0}, 1: {0: 0.25, 1: 0.75}, 2: {}}


def chain(states=(0, 1, 2), actions=(0, 1)):
    """The first action pays 1 and the second 10. Either moves on, and the last state is terminal."""

    def outcomes(state, action):
        yield 1, states[states.index(state) + 1], 10 ** actions.index(action)

    return mk.MDP.from_function(
        outcomes, actions=list(actions), states=list(states), terminal=[states[-1]], start=states[0]
    )


def values(mdp, policy, **objective):
    return mk.evaluate(mdp, policy, **objective or {"discount": 1}).values.tolist()


@pytest.mark.parametrize(
    "policy",
    [
        {0: 1, 1: 0},
        {0: 1, 1: {0: 1}, 2: "ignored"},
        lambda state: 1 - state,
        [1, 0, 0],
        np.eye(2)[[1, 0, 0]],
        pl.DataFrame({"state": [1, 0], "action": [0, 1]}),
    ],
)
def test_deterministic_forms(policy):
    assert values(chain(), policy) == pytest.approx([11, 1, 0])


@pytest.mark.parametrize("policy", [MIXED, MIXED.get, [[0, 1], [0.25, 0.75], [0, 0]]])
def test_stochastic_forms(policy):
    assert values(chain(), policy) == pytest.approx([17.75, 7.75, 0])


def test_an_array_is_indexed_by_labels_not_positions():
    assert values(chain((2, 0, 1), (1, 0)), [0, 0, 1]) == pytest.approx([11, 10, 0])
    with pytest.raises(mk.PolicyError, match="integer states and actions"):
        values(chain("abc"), [0, 0, 0])


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({0: 1}, "state 1"),
        ({0: 1, 1: 0, 7: 0}, "unknown state 7"),
        ({0: 1, 1: 5}, "In state 1 .* unknown action 5"),
        ({0: 1, 1: {0: 0.5}}, "In state 1 .* sum to 0.5"),
        ({0: 1, 1: {0: 2, 1: -1}}, "probability -1"),
        ([0.5, 0, 0], "unknown action 0.5"),
        ([0], "shape"),
    ],
)
def test_bad_policies(policy, message):
    with pytest.raises(mk.PolicyError, match=message):
        values(chain(), policy)


def test_calling_a_policy():
    mixed = mk.evaluate(chain(), MIXED, discount=1).policy
    rng = np.random.default_rng(0)
    assert np.mean([mixed(1, rng=rng) for _ in range(2000)]) == pytest.approx(0.75, abs=0.04)
    assert [mixed.probabilities(state) for state in range(3)] == list(MIXED.values())
    plan = mk.solve(chain(), horizon=2).policy
    assert (plan(0, step=1), plan(2, step=0)) == (1, None)
    for call, message in (
        (lambda: mixed(1), "rng="),
        (lambda: plan(0), "step="),
        (lambda: plan(9, step=0), "no state 9"),
    ):
        with pytest.raises(mk.PolicyError, match=message):
            call()


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "mdpkit"])
@pytest.mark.parametrize("states", [((0, 1), (0, 2), (5, 5)), ("7", "007", "=end")])
def test_a_written_policy_is_accepted_back(tmp_path, suffix, states):
    mdp, path = chain(states, (True, "01")), tmp_path / f"policy.{suffix}"
    mixed = mk.evaluate(mdp, {states[0]: "01", states[1]: {True: 0.25, "01": 0.75}}, discount=1)
    for result in mixed, mk.solve(mdp, discount=1), mk.solve(mdp, horizon=2):
        (result.policy.save if suffix == "mdpkit" else result.policy.to_table)(path)
        for policy in path, (mk.load if suffix == "mdpkit" else mk.Policy.from_table)(path):
            assert values(mdp, policy, horizon=2) == pytest.approx(result.values)


def test_a_typed_policy_with_its_own_headings_and_encoding(tmp_path):
    path = tmp_path / "today.csv"
    path.write_bytes("Today\nÉtat;Action;Part\nusé;1;75%\nneuf;1;1\nusé;0;0,25\n".encode("cp1252"))
    policy = mk.Policy.from_table(path, columns={"state": "état", "probability": "part"}, encoding="cp1252")
    assert policy.probabilities("usé") == {1: 0.75, 0: 0.25}
    assert values(chain(("neuf", "usé", "fin"), ("0", "1")), policy) == pytest.approx([17.75, 7.75, 0])


def test_the_policy_of_another_model_is_matched_by_label():
    policy = mk.evaluate(chain("xbacz", "pq"), dict(zip("xbac", "ppqp", strict=True)), discount=1).policy
    assert values(chain("abz", "qp"), policy) == pytest.approx([11, 10, 0])
    with pytest.raises(mk.PolicyError, match="In state 'b' the policy takes an unknown action 'p'"):
        values(chain("abz", "qr"), policy)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("state,action\nnew,fix\nwron,fix", "row 3 .* state 'wron' is unknown. Did you mean 'worn'"),
        ("state,action\nnew,Fix\nworn,fix", "row 2 .* action 'Fix' is unknown. Did you mean 'fix'"),
        ("state,action\nnew,fix\nnew,run", "row 3 .* state of row 2 .* comes again"),
        ("state,action,probability\nnew,fix,0.5\nnew,fix,0.5", "state and action of row 2"),
        ("step,state,action\n1,new,fix", "no row for step 0"),
        ("step,state,action\ninf,new,fix", "step is inf"),
        ("step,state,action,probability\n0,new,fix,0.5", "must be deterministic"),
    ],
)
def test_bad_policy_files(tmp_path, text, message):
    (tmp_path / "policy.csv").write_text(text)
    with pytest.raises(mk.PolicyError, match=message):
        values(chain(("new", "worn", "gone"), ("run", "fix")), tmp_path / "policy.csv")


def test_a_table_gives_tuple_actions_back_and_may_name_a_state_once():
    rows = {"state": ["a", None, "b"], "action": ["(0, 1)", "(1, 0)", "(0, 1)"], "probability": [0.5, 0.5, 1]}
    policy = mk.Policy.from_table(pl.DataFrame(rows, strict=False))
    assert policy.probabilities("a") == {(0, 1): 0.5, (1, 0): 0.5}


def test_every_verb_takes_the_word_random():
    mdp, even = chain().with_objective(discount=1), lambda state: {0: 0.5, 1: 0.5}
    logs = mk.Logs.collect(mdp.env(), "random", episodes=200)
    assert set(logs.probability) == {0.5}
    assert mk.evaluate(mdp, "random").start_value == pytest.approx(11)
    assert mk.audit(mdp, "random").loss == pytest.approx(9)
    assert mk.simulate(mdp, "random").mean == mk.simulate(mdp, even).mean
    assert mk.estimate(logs, "random", discount=1).value == mk.estimate(logs, even, discount=1).value
    assert mk.trajectories(logs, "random", discount=1, behaviour="random").ratios == pytest.approx(1)
    assert mk.learn(logs, discount=1, behaviour="random").policy.probabilities(0)[1] > 0.9


def test_random_takes_only_the_actions_that_a_state_allows():
    policy = mk.evaluate(mk.problems.gambler(6), "random").policy
    assert (policy.probabilities(1), policy.probabilities(2)) == ({1: 1.0}, {1: 0.5, 2: 0.5})
