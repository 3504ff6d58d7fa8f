"""Small models that other solvers get wrong. Rows are state, action, next state, probability and reward."""

from typing import NamedTuple

import pytest

import mdpkit as mk


class Case(NamedTuple):
    rows: str
    objective: dict
    expected: dict | list  # each state's value and best action, or words that the error must contain
    terminal: list | None = None
    column: str = "reward"

    def solve(self, folder, method=None):
        lines = [f"state action next_state probability {self.column}", *self.rows.split("; ")]
        path = folder / "model.csv"
        path.write_text("\n".join(lines).replace(" ", ","))
        return mk.solve(mk.MDP.from_table(path, terminal=self.terminal), method, **self.objective)


SOLVABLE = {
    "float32_thirds": Case(
        "a go a 0.3333333432674408 0; a go b 0.3333333432674408 0; a go c 0.3333333432674408 0; "
        "b go a 0.3333333432674408 1; b go b 0.3333333432674408 1; b go c 0.3333333432674408 1; "
        "c go a 0.3333333432674408 2; c go b 0.3333333432674408 2; c go c 0.3333333432674408 2",
        {"discount": 0.999999},
        {"a": (999999.0, "go"), "b": (1000000.0, "go"), "c": (1000001.0, "go")},
    ),
    "duplicate_successor": Case(
        "a go a 0.25 0; a go a 0.25 4; a go b 0.5 1; a rest a 1 0.5; b go a 1 0",
        {"discount": 0.9},
        {"a": (10.344827586206897, "go"), "b": (9.310344827586206, "go")},
    ),
    "state_without_action": Case(
        "ok run ok 0.9 5; ok run scrapped 0.1 5; ok sell scrapped 1 20",
        {"discount": 0.95},
        {"ok": (34.48275862068966, "run"), "scrapped": (0.0, None)},
        terminal=["scrapped"],
    ),
    "gamma_zero": Case(
        "ok run ok 0.7 10; ok run worn 0.3 10; ok service ok 1 7; worn run worn 1 6; worn service ok 1 -5",
        {"discount": 0},
        {"ok": (10.0, "run"), "worn": (6.0, "run")},
    ),
    "gamma_one_shortest_path": Case(
        "a wait a 1 1; a try b 0.5 2; a try a 0.5 2; b wait b 1 1; b try goal 0.1 1; "
        "b try b 0.9 1; b pay goal 1 12",
        {"discount": 1},
        {"a": (14.0, "try"), "b": (10.0, "try"), "goal": (0.0, None)},
        terminal=["goal"],
        column="cost",
    ),
    "rewards_1e12": Case(
        "ok run ok 0.7 1e+13; ok run worn 0.3 1e+13; ok service ok 1 7e+12; worn run worn 1 6e+12; "
        "worn service ok 1 -5e+12",
        {"discount": 0.99},
        {"ok": (700000000000000.0, "service"), "worn": (688000000000000.0, "service")},
    ),
    "minus_inf_forbidden": Case(
        "ok run ok 0.7 10; ok run worn 0.3 10; ok service ok 1 7; worn run worn 1 6; "
        "worn service ok 1 -5; ok overclock ok 1 -inf; worn overclock ok 1 -inf",
        {"discount": 0.9},
        {"ok": (70.8108108108108, "run"), "worn": (60.0, "run")},
    ),
    "zero_reward_cycle": Case(
        "a wait a 1 0; a go b 1 0; b wait b 1 0; b go goal 1 1",
        {"discount": 1},
        {"a": (1.0, "go"), "b": (1.0, "go"), "goal": (0.0, None)},
        terminal=["goal"],
    ),
    "periodic_average": Case(
        "day work night 1 3; day idle day 1 1; night sleep day 1 0",
        {"average": True},
        {"day": (1.5, "work"), "night": (1.5, "sleep")},
    ),
    "multichain_average": Case(
        "start safe poor 1 10; start risk rich 0.5 0; start risk poor 0.5 0; poor stay poor 1 1; "
        "rich stay rich 1 3",
        {"average": True},
        {"start": (2.0, "risk"), "poor": (1.0, "stay"), "rich": (3.0, "stay")},
    ),
    "value_iteration_cap": Case(
        "a cash end 1 700; a annuity b 1 0; b hold b 1 1",
        {"discount": 0.999},
        {"a": (999.0, "annuity"), "b": (1000.0, "hold"), "end": (0.0, None)},
        terminal=["end"],
    ),
    "cost_with_unavailable_action": Case(
        "ok run ok 0.8 1; ok run broken 0.2 1; ok service ok 1 12; broken replace ok 1 50",
        {"discount": 0.9},
        {"ok": (84.7457627118644, "run"), "broken": (126.27118644067797, "replace")},
        column="cost",
    ),
    "big_penalty": Case(
        "ok run ok 0.7 10; ok run worn 0.3 10; ok service ok 1 5; worn run worn 1 1; "
        "worn service ok 1 -5; worn neglect ruin 1 20; ruin stay ruin 1 -1e+12",
        {"discount": 0.95},
        {
            "ok": (133.46303501945525, "run"),
            "worn": (121.78988326848248, "service"),
            "ruin": (-20000000000000.0, None),
        },
    ),
}
REFUSED = {
    "thirds_typed_033": Case(
        "a go a 0.33 1.1; a go b 0.33 1.1; a go c 0.33 1.1; b go a 0.33 1.1; b go b 0.33 1.1; "
        "b go c 0.33 1.1; c go a 0.33 1.1; c go b 0.33 1.1; c go c 0.33 1.1; a stay a 1 1; "
        "b stay b 1 1; c stay c 1 1",
        {"discount": 0.99},
        ["a", "go", "0.99"],
    ),
    "negative_probability": Case(
        "a go a 1.1 1; a go b -0.1 1; b go a 1 0",
        {"discount": 0.9},
        ["a", "go", "-0.1"],
    ),
    "nan_reward": Case(
        "ok run ok 0.7 10; ok run worn 0.3 10; ok service ok 1 7; worn run worn 1 6; worn service ok 1 nan",
        {"discount": 0.9},
        ["worn", "service"],
    ),
    "unbounded_total_reward": Case(
        "a farm a 1 1; a quit end 1 5",
        {"discount": 1},
        ["a", "unbounded"],
        terminal=["end"],
    ),
    "mistyped_successor": Case(
        "ok run ok 0.9 5; ok run wron 0.1 5; worn run worn 1 -1; worn repair ok 1 -8",
        {"discount": 0.9},
        ["wron", "worn"],
    ),
}
METHODS = [
    None,
    mk.PolicyIteration(),
    mk.ValueIteration(),
    mk.QValueIteration(damping=0.9),
    mk.ModifiedPolicyIteration(),
    mk.LinearProgram(),
]


@pytest.mark.parametrize("name", SOLVABLE)
def test_every_method_gets_the_exact_answer(name, tmp_path):
    case = SOLVABLE[name]
    for method in METHODS[: -1 if "average" in case.objective else None]:
        solution = case.solve(tmp_path, method)
        for state, (value, action) in case.expected.items():
            assert abs(solution.value(state) - value) <= solution.error_bound + 1e-9 * abs(value)
            assert solution.value(state) == pytest.approx(value, rel=1e-7)
            assert action is None or solution.policy(state) == action


@pytest.mark.parametrize("name", REFUSED)
def test_the_error_names_the_cause(name, tmp_path):
    with pytest.raises(mk.ModelError) as error:
        REFUSED[name].solve(tmp_path)
    assert all(word in str(error.value) for word in REFUSED[name].expected)
