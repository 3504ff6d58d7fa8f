import gymnasium
import numpy as np
import pytest

import mdpkit as mk

RULES = [
    ({}, (0.1372503627, 0.2388903846, 0.2960359046)),
    ({"dealer_hits_soft_17": True}, (0.1348959446, 0.2379169746, 0.2955965581)),
    ({"naturals_settle": True}, (0.1570336853, 0.2453438682, 0.3024893882)),
    ({"ties_lose": True}, (0.0515338277, 0.1531738495, 0.2095404319)),
    ({"dealer_bust_pays": True}, (0.1372503627, 0.1372503627, 0.1423582424)),
    ({"double_after_split": False}, (0.1372503627, 0.2388903846, 0.2773228615)),
]


@pytest.mark.parametrize(("rules", "values"), RULES)
def test_open_blackjack_is_worth_its_reference_value_under_every_rule(rules, values):
    games = [{"double": False, "split": False}, {"split": False}, {}]
    found = [mk.solve(mk.problems.blackjack(**rules, **game), tol=1e-11).start_value for game in games]
    assert found == pytest.approx(values, abs=1e-10)


def test_the_dealer_ends_with_the_reference_chances():
    game = mk.problems.blackjack()
    dealer = np.array([str(state[2]) for state in game.states])
    chances = [game.start_distribution[dealer == end].sum() for end in ("17", "18", "19", "20", "21", "bust")]
    assert chances == pytest.approx([0.145126, 0.139497, 0.133464, 0.180252, 0.120068, 0.281593], abs=1e-6)


def test_split_hands_are_played_in_turn_at_unit_stake():
    game = mk.problems.blackjack(double=False)
    assert set(game.outcomes.reward) == {-1, 0, 1}
    assert game.actions_in(("pair", 8, 17, False, 0)) == ["hit", "stay", "split"]
    assert game.actions_in(("split", 8, 17, False, 8)) == ["hit"]
    assert mk.solve(game).value(("pair", 8, "bust", False, 0)) == pytest.approx(2)


@pytest.mark.parametrize(
    ("naturals", "value"), [("win", -0.0431131054), ("ordinary", -0.0465559771), ("bonus", -0.0257291828)]
)
def test_ordinary_blackjack_matches_gymnasiums_three_variants(naturals, value):
    solution = mk.solve(mk.problems.ordinary_blackjack(naturals=naturals), tol=1e-11)
    assert solution.start_value == pytest.approx(value, abs=1e-10)


def test_sutton_and_barto_example_5_4():
    evaluation = mk.evaluate(
        mk.problems.ordinary_blackjack(), lambda state: "stay" if state[1] in (20, 21, "natural") else "hit"
    )
    assert evaluation.value(("soft", 13, 2)) == pytest.approx(-0.2772041918, abs=1e-8)


def test_the_solved_policy_earns_its_value_in_gymnasium():
    solution = mk.solve(mk.problems.ordinary_blackjack())
    env, games, total = gymnasium.make("Blackjack-v1"), 10_000, 0.0
    env.reset(seed=0)
    for _ in range(games):
        (points, dealer, soft), _ = env.reset()
        over = False
        while not over:
            action = solution.policy(("soft" if soft else "hard", points, "A" if dealer == 1 else dealer))
            (points, dealer, soft), reward, over, _, _ = env.step(int(action == "hit"))
        total += reward
    assert total / games == pytest.approx(solution.start_value, abs=3 / games**0.5)
