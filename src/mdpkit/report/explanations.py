"""Presents an `Explanation`. A solution's page takes its decisions and close calls from here."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpkit._jit import Ints
from mdpkit.planning.analysis.explanation import Explanation
from mdpkit.report import phrases, planned, solutions
from mdpkit.report.content import Picture, Section, Summary, Table
from mdpkit.report.kinds import ExplanationKind
from mdpkit.report.tables import PAGE, SUMMARY, Column, Length, action_column, choose_states, table_of
from mdpkit.report.text import bound, counted, number, numbers, share

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CLOSE_CALLS = 10


def summarise(result: Explanation) -> Summary:
    own, ties = solutions.summarise(result.solution), int(np.count_nonzero(result.tie))
    calls, mdp = result.close_calls(_CLOSE_CALLS), result.solution.mdp
    facts = {"Error bound": own.facts["Error bound"], "States with a tie": f"{ties:,}"}
    if len(clear := _closest_clear_calls(result, 1)):
        facts["Closest clear call"] = phrases.state(mdp, clear[0])
    close_calls = [
        {
            "state": mdp.states[state],
            "action": mdp.actions[result.action[state]],
            "runner_up": mdp.actions[result.runner_up[state]],
            "deviation_cost": result.deviation_cost[state],
            "tie": result.tie[state],
            "share": None if result.share is None else result.share[state],
        }
        for state in calls
    ]
    return replace(
        own,
        title="Decisions explained",
        facts=facts,
        table=decision_table(result, SUMMARY),
        data=own.data | {"step": result.step, "ties": ties, "close_calls": close_calls},
    )


def sections(result: Explanation, **options: Any) -> list[Section]:
    def picture(kind: ExplanationKind, description: str) -> Picture:
        return Picture(partial(draw, result, kind=kind, title="", **options), description)

    costs = picture("deviation", "What deviating costs in each state")
    found = [
        Section("Decisions", [key(result), decision_table(result, PAGE), costs]),
        close_calls_section(result),
    ]
    if result.share is not None:
        found.append(Section("Where the time is spent", [picture("share", "Each state's share of the time")]))
    return found


def draw(
    result: Explanation, figure: "Figure", *, kind: ExplanationKind = "deviation", **options: Any
) -> None:
    from mdpkit.report.pictures import draw_values

    mdp, policy = result.solution.mdp, result.solution.policy
    if kind == "share":
        mdp.require_start("The share of time")
        assert result.share is not None
        values, name, title = 100 * result.share, "% of the time", "Where the time is spent"
    else:
        values = np.where(result.tie | mdp.is_terminal, 0.0, result.deviation_cost)
        name, title = "cost of deviating once", "How much each decision matters"
    step = result.step if policy.horizon else None
    options = {"title": title, "missing": "no other action"} | options
    draw_values(figure, policy, values, value_name=name, mdp=mdp, step=step, **options)


def key(result: Explanation) -> str:
    """What the columns of the tables mean."""
    objective = result.solution.objective
    text = "The cost of deviating is what is lost by taking the runner-up once, and the best actions after."
    if objective.average:
        text += " It is infinite where that spoils the long-run average itself."
    if result.share is not None:
        weighted = ", with later steps discounted" * (objective.discount < 1)
        text += f" The share of time is the part of all decisions that falls in the state{weighted}."
    return text


def decision_table(result: Explanation, length: Length) -> Table:
    count = len(result.action)
    shown, caption = choose_states(count, length, result.share, "the most visited")
    return _table(result, shown, caption)


def close_calls_section(result: Explanation) -> Section:
    ties, clear = int(np.count_nonzero(result.tie)), _closest_clear_calls(result, _CLOSE_CALLS)
    if np.isnan(result.deviation_cost).all():
        return Section("Close calls", ["No state has a choice of actions."])
    if result.error_bound == np.inf:
        return Section("Close calls", ["With no error bound, no action is known to beat another."])
    blocks: list[str | Table] = []
    if ties:
        blocks.append(
            f"In {counted(ties, 'state')} the runner-up is a tie. It is too close to the chosen action for "
            f"the error bound, here {bound(result.error_bound)}, to separate them."
        )
    if ties and len(result.action) > PAGE.complete:
        calls = result.close_calls(_CLOSE_CALLS // 2)
        calls = calls[result.tie[calls]]
        order = ", the most visited first" * (result.share is not None)
        if len(calls):
            blocks.append(
                _table(result, calls, f"{len(calls)} of {ties:,} ties{order}." * (len(calls) < ties))
            )
        else:
            blocks.append("The policy visits none of them.")
    if len(clear):
        blocks.append(_closest_in_words(result, int(clear[0]), "Otherwise the" if ties else "The"))
    if len(clear) > 1 and len(result.action) > _CLOSE_CALLS:
        among = " among the states that the policy visits" * (result.share is not None)
        blocks.append(_table(result, clear, f"The {len(clear)} closest calls{among}, ties aside."))
    return Section("Close calls", blocks or ["The policy visits no state with a choice of actions."])


def _closest_clear_calls(result: Explanation, count: int) -> Ints:
    calls = result.close_calls(count + int(np.count_nonzero(result.tie)))
    return calls[~result.tie[calls]][:count]


def _closest_in_words(result: Explanation, state: int, opening: str) -> str:
    mdp = result.solution.mdp
    best, second = (phrases.quoted(mdp.actions[each[state]]) for each in (result.action, result.runner_up))
    cost = result.deviation_cost[state]
    loses = "loses without limit" if cost == np.inf else f"loses {number(cost, result.error_bound, 4)}"
    return (
        f"{opening} closest call is in {phrases.state(mdp, state)}. There, taking {second} in place of "
        f"{best} {loses}. If the model's numbers are in doubt, check the close calls first."
    )


def _table(result: Explanation, shown: Ints, caption: str) -> Table:
    solution, ties, others = result.solution, result.tie[shown], result.runner_up[shown]
    costs = numbers(np.where(ties, 0.0, result.deviation_cost[shown]), result.error_bound, 4)
    costs = [
        "" if other < 0 else "tie" if tie else cost
        for other, tie, cost in zip(others, ties, costs, strict=True)
    ]
    columns = planned.choice_columns(solution, shown, result.step)
    if (others >= 0).any():
        runner_up = action_column("runner-up", solution.mdp.actions, others)
        columns += [runner_up, Column("cost of deviating", costs, numeric=True)]
    columns += planned.value_columns(solution, shown, result.step, with_bias=True)
    if result.share is not None:
        columns.append(Column("share of time", [*map(share, result.share[shown])], numeric=True))
    return table_of(columns, caption, planned.at_step(solution, result.step))
