"""Presents an `Audit`."""

from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpkit._jit import Floats, Ints
from mdpkit.planning.analysis.audit import Audit
from mdpkit.report import phrases, planned
from mdpkit.report.choices import describe_choice, policy_in_words
from mdpkit.report.content import Picture, Section, Summary, Table
from mdpkit.report.kinds import AuditKind
from mdpkit.report.tables import (
    PAGE,
    SUMMARY,
    Column,
    Length,
    action_column,
    number_column,
    state_columns,
    table_of,
)
from mdpkit.report.text import bound, counted, label, number, numbers, share

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BARS = 10


def summarise(result: Audit) -> Summary:
    mdp, error, loss = result.mdp, result.error_bound, result.loss
    own, best = result.evaluation.start_value, result.solution.start_value
    greatest = float(np.fmax.reduce(result.losses))
    facts, (extra, save) = {}, ("Extra", "save") if mdp.sense == "cost" else ("Lost", "gain")
    if own is not None and best is not None:
        facts = dict(zip(("This policy", "Best policy"), numbers([own, best], error), strict=True))
    place = "from the worst start" if loss is None else phrases.from_start(mdp)
    worst = [
        {
            "state": mdp.states[state],
            "action": None if result.action[state] < 0 else mdp.actions[result.action[state]],
            "best_action": mdp.actions[result.best_action[state]],
            "deviation_cost": result.deviation_cost[state],
            "contribution": None if result.contribution is None else result.contribution[state],
        }
        for state in result.worst(SUMMARY.few)
    ]
    return Summary(
        title="What the policy loses",
        setting=f"{phrases.size(mdp)}, {result.objective}",
        question=f"{extra} {phrases.amount(mdp.sense, result.objective)} {place}",
        answer=number(greatest if loss is None else loss, error),
        meaning=f"This is what changing to the best policy would {save}, averaged over chance. "
        + phrases.PROVEN,
        facts=facts | {"Error bound": bound(error)},
        table=_worst_table(result, SUMMARY) if worst else None,
        data={
            "loss": loss,
            "largest_loss": greatest,
            "start_value": own,
            "best_start_value": best,
            "error_bound": error,
            "sense": mdp.sense,
            "objective": asdict(result.objective),
            "worst": worst,
        },
    )


def sections(result: Audit, **options: Any) -> list[Section]:
    blocks: list[str | Table | Picture] = ["No decision of this policy is measurably worse than the best."]
    if len(result.worst(1)):
        chart = Picture(partial(draw, result, title=""), "The states that lose most")
        blocks = [_blame_in_words(result), chart, _worst_table(result, PAGE)]
    elif result.contribution is not None:
        blocks = [
            "In the states that it visits, no decision of this policy is measurably worse than the best."
        ]
    own = planned.picture_of(result.evaluation, "policy", "This policy's action in each state", **options)
    best = planned.picture_of(result.solution, "policy", "The best action in each state", **options)
    return [
        Section("Where the loss comes from", blocks),
        Section(
            "This policy",
            [policy_in_words(result.evaluation.policy), planned.value_meaning(result.evaluation), own],
        ),
        Section("The best policy", [policy_in_words(result.solution.policy), best]),
    ]


def draw(
    result: Audit, figure: "Figure", *, kind: AuditKind = "worst", title: str | None = None, **options: Any
) -> None:
    from mdpkit.report import charts, pictures

    mdp, blame, worst = result.mdp, _blame(result), result.worst(_BARS)
    title = "Where the loss comes from" if title is None else title
    name = "loss a visit" if result.contribution is None else "part of the loss"
    if kind == "states" or not len(worst):
        policy, values = result.evaluation.policy, np.where(mdp.is_terminal, 0.0, blame)
        pictures.draw_values(figure, policy, values, title=title, value_name=name, mdp=mdp, **options)
        return
    notes = [
        f"{label(_own_choice(result, at), 24)} → {label(mdp.actions[result.best_action[at]], 24)}"
        for at in worst
    ]
    charts.bars(figure, [mdp.states[state] for state in worst], blame[worst], name, notes)
    pictures.head(figure, title)


def _blame(result: Audit) -> Floats:
    return result.deviation_cost if result.contribution is None else result.contribution


def _own_choice(result: Audit, state: int) -> str:
    return describe_choice(result.evaluation.policy, state, int(result.step[state]), most=2) or "(none)"


def _shares(result: Audit, states: Ints) -> Floats | None:
    """Each state's share of the loss, where that has a meaning."""
    total = np.nan if result.contribution is None else result.contribution.sum()
    return _blame(result)[states] / total if 0 < total < np.inf else None


def _blame_in_words(result: Audit) -> str:
    count, worst = int(np.count_nonzero(_blame(result) > 0)), result.worst(3)
    mdp, shares = result.mdp, _shares(result, worst)
    better = phrases.quoted(mdp.actions[result.best_action[worst[0]]])
    text = (
        f"The policy loses by its decisions in {counted(count, 'state')}. The costliest is in "
        f"{phrases.state(mdp, worst[0])}, where {better} is best"
    )
    if result.contribution is None:
        return f"{text}. With a start state, this page would also weigh each by how often it comes up."
    if shares is not None and count > 1:
        text += f": it makes {share(shares[0])} of the loss"
        text += f", and the worst three make {share(shares.sum())}" if count > 3 else ""
    return f"{text}. A state's part of the loss is its loss a visit, times how often it comes up."


def _worst_table(result: Audit, length: Length) -> Table:
    mdp, count = result.mdp, int(np.count_nonzero(_blame(result) > 0))
    shown = result.worst(length.of(count))
    columns = [
        *state_columns(mdp.states, shown),
        *([number_column("step", result.step[shown].astype(float))] if result.objective.horizon else []),
        Column("action", [_own_choice(result, state) for state in shown]),
        action_column("best action", mdp.actions, result.best_action[shown]),
        number_column("loss a visit", result.deviation_cost[shown], result.error_bound, 4),
    ]
    if result.contribution is not None and result.visits is not None:
        visits = "share of time" if result.objective.average else "visits"
        cells = (
            [*map(share, result.visits[shown])]
            if result.objective.average
            else numbers(result.visits[shown], digits=3)
        )
        columns.append(Column(visits, cells, numeric=True))
        columns.append(number_column("part of the loss", result.contribution[shown], result.error_bound, 4))
    if (shares := _shares(result, shown)) is not None:
        columns.append(Column("share of the loss", [*map(share, shares)], numeric=True))
    return table_of(
        columns,
        f"The worst {len(shown)} of {count:,} states that lose." * (len(shown) < count),
        "Later visits are discounted." * (result.objective.discount < 1 and result.visits is not None),
        "The step is the one at which the state loses most; visits cover all."
        * bool(result.objective.horizon),
    )
