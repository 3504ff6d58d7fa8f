"""Presents a `Run`."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpkit.errors import ArgumentError
from mdpkit.learning.run import Run
from mdpkit.model.policy import TablePolicy
from mdpkit.report import sampled, tables
from mdpkit.report.choices import describe_choice
from mdpkit.report.content import Picture, Section, Summary, Table
from mdpkit.report.kinds import RunKind
from mdpkit.report.text import counted, number

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def summarise(run: Run) -> Summary:
    quantity, recent, facts = sampled.quantity(run), run.curve.recent_return(), {}
    best = None if run.optimum is None else run.optimum.start_value
    if run.policy_value is not None and best is not None and run.loss is not None:
        question, answer = f"{quantity.capitalize()} of the learned policy", number(run.policy_value)
        meaning = "The learner saw only samples. The model is known, though, so this value is exact."
        facts["Best possible"] = number(best)
        facts["Loss"] = number(run.loss, digits=3) if run.loss else "none: the policy is optimal"
    elif run.loss is not None:
        question, answer = "Loss against the best policy, in the worst state", number(run.loss, digits=3)
        meaning = "The learner saw only samples. The model is known, though, so this loss is exact."
    elif recent is not None:
        question = f"Mean total {run.sense} of the last {counted(recent[1], 'episode')}"
        answer = number(recent[0], digits=4)
        meaning = (
            "This is undiscounted, and includes exploring. To judge the learned policy itself, estimate it."
        )
    else:
        question = f"The learner's own estimate of the {quantity}"
        answer = "unknown" if run.start_value is None else number(run.start_value, digits=4)
        meaning = "A learner tends to overrate its own policy. To judge that fairly, estimate it."
    if run.regret is not None:
        facts["Regret while learning"] = number(run.regret, digits=4)
    if run.start_value is not None and "own estimate" not in question:
        facts["Learner's own estimate"] = number(run.start_value, digits=4)
    figures = {name: getattr(run, name) for name in ("policy_value", "loss", "regret", "start_value")}
    return Summary(
        title="Learned policy",
        setting=sampled.setting(run),
        question=question,
        answer=answer,
        meaning=meaning,
        facts=facts | sampled.method_facts(run),
        table=_state_table(run, tables.SUMMARY),
        data=figures | {"optimal_value": best, "recent_return": recent and recent[0]} | sampled.data(run),
    )


def _state_table(run: Run, length: tables.Length) -> Table | None:
    policy = run.policy
    if not isinstance(policy, TablePolicy) or run.table is None:
        return None
    start = None if run.mdp is None else run.mdp.start_distribution
    weights, order = (
        (~np.isnan(run.values) * 1.0, "visited ones") if start is None else (start, "likeliest starts")
    )
    shown, caption = tables.choose_states(len(policy.states), length, weights, order)
    ends = np.zeros(len(policy.states), np.bool_) if run.mdp is None else run.mdp.is_terminal
    columns = [
        *tables.state_columns(policy.states, shown),
        tables.Column("action", ["(end)" if ends[at] else describe_choice(policy, int(at)) for at in shown]),
        tables.number_column("learned value", run.values[shown], digits=4),
    ]
    if run.optimum is not None:
        columns.append(tables.number_column("best possible", run.optimum.values[shown], digits=4))
    first = f"At the first of {counted(policy.horizon, 'step')}." if policy.horizon else ""
    return tables.table_of(columns, caption, first)


def _lines(run: Run) -> dict[str, Any]:
    from mdpkit.report.run_charts import Line, curve_titles

    # A table learns most in its first steps, which a logarithmic axis spreads out.
    tabular, titles = run.table is not None, curve_titles(run.sense)
    lines = {
        "returns": Line(titles["mean_return"], run.curve.mean_return, False, tabular),
        "loss": Line(titles["loss"], run.curve.loss, True, tabular),
        "regret": Line(titles["regret"], run.curve.regret, True),
    }
    return {kind: line for kind, line in lines.items() if np.isfinite(line.values).any()}


def draw(
    run: Run, figure: "Figure", *, kind: RunKind | None = None, title: str | None = None, **view: Any
) -> None:
    from mdpkit.report import pictures, run_charts

    lines = _lines(run)
    kind = kind or ("curve" if lines and not view else "policy")
    if kind in ("policy", "values"):
        if not isinstance(run.policy, TablePolicy) or run.table is None:
            raise ArgumentError(f"This run has no table of states, so there is no picture of its {kind}.")
        step, values = view.get("step") or 0, run.table.step_values
        picture = pictures.draw_policy if kind == "policy" else pictures.draw_values
        heading = f"Learned {kind}" if title is None else title
        name = f"learned {sampled.quantity(run)}"
        picture(
            figure,
            run.policy,
            values[run.table.row(step)],
            title=heading,
            value_name=name,
            mdp=run.mdp,
            **view,
        )
        return
    chosen = [line for name, line in lines.items() if kind in ("curve", name)]
    if view or not chosen:
        reason = f"takes no {min(view)}" if view else "was not measured in this run"
        raise ArgumentError(f"The {kind} {reason}. Try kind='policy', or another.")
    run_charts.curves(figure, run.curve.steps, chosen)
    pictures.head(figure, f"Learning with {type(run.method).__name__}" if title is None else title)


def sections(run: Run, **view: Any) -> list[Section]:
    def picture(kind: RunKind, description: str, **options: Any) -> Picture:
        return Picture(partial(draw, run, kind=kind, title="", **options), description)

    found = []
    if lines := _lines(run):
        text = "Each point sums up the episodes since the one before." if "returns" in lines else ""
        if "loss" in lines:
            text += " The loss is exact: it is that of the policy that stopping there would have given."
        found.append(Section("Learning curve", [text.strip(), picture("curve", "How learning went")]))
    if (table := _state_table(run, tables.PAGE)) is not None:
        text = (
            "The values are the learner's own estimates. Those of states that it seldom saw can be far off."
        )
        found.append(Section("Policy", [picture("policy", "The action in each state", **view), text, table]))
    return found
