"""Presents a `LogRun`."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from mdpkit.errors import ArgumentError
from mdpkit.learning.offline.policy import LoggedPolicy
from mdpkit.learning.offline.result import LogRun
from mdpkit.report import log_estimates, sampled, tables
from mdpkit.report.choices import describe_choice, policy_in_words
from mdpkit.report.content import Picture, Section, Summary, Table
from mdpkit.report.text import counted, method_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def summarise(run: LogRun) -> Summary:
    held, method = run.estimate, method_of(run)
    split = f"{method} on {counted(run.episodes, 'episode')}; judged on {held.episodes:,} others"
    figures = {"method": method, "episodes": run.episodes, "steps": run.steps, "cautions": run.cautions}
    return replace(
        log_estimates.summarise(held),
        title="Policy learned from logs",
        setting=f"{counted(run.episodes + held.episodes, 'episode')}, {run.objective}",
        question=f"{sampled.quantity(run).capitalize()} of the learned policy",
        facts={"Method": split}
        | log_estimates.facts(held)
        | log_estimates.cautions(run.cautions + held.cautions),
        table=_policy_table(run, tables.SUMMARY),
        data={"start_value": run.start_value, **figures, "estimate": log_estimates.data(held)},
    )


def _policy_table(run: LogRun, length: tables.Length) -> Table | None:
    if not isinstance(run.policy, LoggedPolicy):
        return None
    policy = run.policy.table
    acting = np.flatnonzero(policy.likeliest() >= 0)
    shown = acting[: length.of(len(acting))]
    actions = tables.Column("action", [describe_choice(policy, int(state)) for state in shown])
    caption = f"{len(shown)} of {len(acting):,} states." if len(shown) < len(acting) else ""
    return tables.table_of([*tables.state_columns(policy.states, shown), actions], caption)


def draw(
    run: LogRun,
    figure: "Figure",
    *,
    kind: Literal["intervals", "policy"] | None = None,
    title: str | None = None,
    **view: Any,
) -> None:
    from mdpkit.report import pictures

    if kind == "intervals" or not (kind or view):
        log_estimates.draw(run.estimate, figure, title=title)
    elif not isinstance(run.policy, LoggedPolicy) or run.table is None:
        raise ArgumentError("This run has no table of values, so there is no picture of its policy.")
    else:
        heading, name = "Learned policy" if title is None else title, "value in the fitted model"
        pictures.draw_policy(figure, run.policy.table, run.values, title=heading, value_name=name, **view)


def sections(run: LogRun, **view: Any) -> list[Section]:
    found = log_estimates.sections(run.estimate)
    if isinstance(run.policy, LoggedPolicy) and (table := _policy_table(run, tables.PAGE)):
        picture = Picture(partial(draw, run, kind="policy", title="", **view), "The action in each state")
        blocks: list[str | Table | Picture] = [policy_in_words(run.policy.table)]
        found.insert(1, Section("The policy", [*blocks, *([] if run.table is None else [picture]), table]))
    return found
