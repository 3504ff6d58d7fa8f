import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.quiver import Quiver

import mdpkit as mk

problems = mk.problems
MOVES = {"up": (0, 1), "right": (1, 0), "down": (0, -1), "left": (-1, 0)}


@pytest.fixture(autouse=True)
def no_window():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def ticks(axis):
    return {tick.get_position()[axis.axis_name == "y"]: tick.get_text() for tick in axis.get_ticklabels()}


def cells(axes):
    """The text in each cell, by the labels of its row and column."""
    rows, columns = ticks(axes.yaxis), ticks(axes.xaxis)
    return {
        (rows[text.get_position()[1]], columns[text.get_position()[0]]): text.get_text()
        for text in axes.texts
    }


def arrows(axes):
    """Each arrow's direction on the screen, to the right and down, by the labels of its row and column."""
    [quiver] = [each for each in axes.collections if isinstance(each, Quiver)]
    rows, columns = ticks(axes.yaxis), ticks(axes.xaxis)
    assert axes.yaxis_inverted()
    found = zip(quiver.X, quiver.Y, quiver.U, quiver.V, strict=True)
    return {(rows[y], columns[x]): (right, down) for x, y, right, down in found}


def test_blackjack_is_the_familiar_strategy_card():
    hard, soft = mk.solve(problems.ordinary_blackjack()).plot().axes
    assert (hard.get_title(), soft.get_title()) == ("hard", "soft")
    dealer = [*"23456789", "10", "A"]
    # Sutton and Barto's Figure 5.2.
    for axes, points, row in (
        (hard, "12", "HHSSSHHHHH"),
        (hard, "16", "SSSSSHHHHH"),
        (soft, "18", "SSSSSSSHHH"),
    ):
        assert "".join(cells(axes)[points, card] for card in dealer) == row


def test_open_blackjack_shows_the_first_decision_unless_asked_for_another():
    solution = mk.solve(problems.blackjack())
    figure = solution.plot()
    assert [axes.get_title() for axes in figure.axes] == ["hard", "soft", "pair"]
    assert (cells(figure.axes[0])["11", "bust"], cells(figure.axes[2])["A", "17"]) == ("D", "P")
    [turned] = solution.plot(rows="dealer", columns=1, where={"hand": "hard", "can_double": False}).axes
    assert cells(turned)["bust", "11"] == "H"


def test_a_grid_world_is_arrows_and_its_exits_say_what_they_pay():
    axes = mk.solve(problems.russell_norvig(edition=4)).plot().axes[0]
    found = arrows(axes)
    assert (found["0", "0"], found["1", "2"], found["2", "3"]) == ((1, 0), (0, -1), (-1, 0))
    assert len(found) == 9
    assert cells(axes) == {("0", "3"): "1", ("1", "3"): "−1"}


def test_a_wall_right_across_stays_on_the_map():
    axes = mk.solve(problems.gridworld("S.#.G/..#.."), discount=0.9).plot().axes[0]
    assert list(ticks(axes.xaxis).values()) == [*"01234"]
    assert {column for _, column in arrows(axes)} == {*"0134"}


def test_a_plot_keeps_what_a_notebook_sets_up_with_its_first_figure(monkeypatch):
    def first_figure(make=pyplot.figure, **options):
        monkeypatch.setitem(pyplot.rcParams, "interactive", True)
        return make(**options)

    monkeypatch.setattr(pyplot, "figure", first_figure)
    mk.solve(problems.forest()).plot()
    assert pyplot.isinteractive()


def test_up_is_on_top_also_where_states_are_x_and_y():
    def outcomes(place, move):
        yield 1.0, tuple(np.clip(np.add(place, MOVES[move]), 0, (3, 1)).tolist()), -1

    world = mk.MDP.from_function(outcomes, actions=list(MOVES), start=(0, 0), terminal=[(3, 1)])
    axes = mk.solve(world, discount=1).plot().axes[0]
    assert list(ticks(axes.yaxis).values()) == ["1", "0"]
    assert (arrows(axes)["0", "3"], arrows(axes)["1", "0"]) == ((0, -1), (1, 0))


def test_a_few_states_that_are_no_tuples_leave_the_map_whole():
    def outcomes(state, action):
        if state == "deal":
            yield from ((1 / 9, (0.1 * (own + 1), other), 0) for own in range(3) for other in range(3))
        else:
            yield 1.0, "done", 10 * state[0] - state[1] - 1.5 if action == "bet" else 0

    game = mk.MDP.from_function(outcomes, actions=["bet", "fold"], start="deal", terminal=["done"])
    figure = mk.solve(game, discount=1).plot()
    found = cells(figure.axes[0])
    assert [row + column for (row, column), code in found.items() if code == "B"] == ["0.20", "0.30", "0.31"]
    assert len(found) == 9
    assert "all but 1 state of another form" in figure.get_suptitle()


def test_a_horizon_is_shown_over_its_steps():
    solution = mk.solve(problems.river_swim())
    found = cells(solution.plot().axes[0])
    assert len(found) == 120
    assert all(
        solution.policy(int(state), step=int(step))[0] == code.lower()
        for (state, step), code in found.items()
    )
    bars = solution.plot(kind="values", step=19).axes[0].patches
    assert [bar.get_width() for bar in bars] == pytest.approx([0.005, 0, 0, 0, 0, 1])


def test_a_curve_of_values_leaves_out_the_terminal_states():
    solution = mk.solve(problems.gambler())
    heights = solution.plot(kind="values").axes[0].lines[0].get_ydata()
    assert np.isnan(heights[[0, 100]]).all()
    assert heights[1:100] == pytest.approx(solution.values[1:100])


def test_a_histogram_gives_each_return_its_share():
    walks = mk.simulate(problems.random_walk(right=0.6), lambda state: "walk")
    bars = walks.plot().axes[0].patches
    assert [bar.get_center()[0] for bar in bars] == pytest.approx([0, 1])
    assert [bar.get_height() for bar in bars] == pytest.approx([1 - walks.mean, walks.mean])


def test_a_sweeps_bands_change_colour_at_its_discounts():
    sweep = mk.sweep_discount(problems.forest())
    edges = {bar.get_x() for bar in sweep.plot().axes[0].patches}
    assert len(sweep.discounts) > 0
    assert sorted(edges) == pytest.approx([0, *sweep.discounts])


def test_a_descent_shows_its_gap():
    descent = mk.Regulator(A=[[0.9]], B=[[1.0]], Q=[[1.0]], R=[[1.0]]).descend(iterations=2)
    assert descent.plot().axes[0].lines[0].get_ydata() == pytest.approx(descent.gaps)
    assert "Expected cost" in descent._repr_html_()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "value"}, "'policy' or 'values' or 'convergence'"),
        ({"colour": "red"}, "no option 'colour'"),
        ({"step": 3}, "needs a horizon"),
        ({"rows": "row", "columns": 0}, "different components"),
        ({"where": {"row": 99}}, "There is no row 99"),
    ],
)
def test_a_wrong_option_is_explained_and_leaves_no_figure_open(options, message):
    with pytest.raises(mk.ArgumentError, match=message):
        mk.solve(problems.gridworld()).plot(**options)
    assert not pyplot.get_fignums()
