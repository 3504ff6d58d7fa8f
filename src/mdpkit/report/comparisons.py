"""Presents a `Comparison`."""

import math
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING

from mdpkit.errors import ArgumentError
from mdpkit.experiments.comparison import FEWEST_FOR_A_VERDICT, Comparison, Figure
from mdpkit.experiments.intervals import Interval
from mdpkit.report import sampled, tables
from mdpkit.report.content import Picture, Section, Summary, Table
from mdpkit.report.kinds import ComparisonKind
from mdpkit.report.text import counted, label, level, number, numbers

if TYPE_CHECKING:
    import matplotlib.figure

_FAILURES_LISTED = 3


def summarise(comparison: Comparison) -> Summary:
    exact, planned = comparison.ranked_by == "loss", len(comparison.methods) * len(comparison.seeds)
    budget = [
        counted(count, unit)
        for count, unit in ((comparison.steps, "step"), (comparison.episodes, "episode"))
        if count
    ]
    each = f", {' or '.join(budget)} a run" if budget else ""
    size = f"{counted(len(comparison.methods), 'method')} × {counted(len(comparison.seeds), 'seed')}"
    means = {each.method: comparison.interval(each.method).mean for each in comparison.ranking}
    best = [label(name) for name, mean in means.items() if mean == means[comparison.ranking[0].method]]
    facts = {} if len(comparison.methods) == 1 else {"Verdict": _verdict(comparison)}
    if comparison.interrupted:
        facts["Interrupted"] = f"after {len(comparison.trials):,} of {planned:,} runs"
    if failures := comparison.failures:
        facts["Failed"] = (
            f"{counted(len(failures), 'run')}, left out of the means, which may flatter a method"
        )
        causes = {(trial.method, trial.error): trial for trial in reversed(failures)}
        for trial in [*causes.values()][::-1][:_FAILURES_LISTED]:
            facts[f"{label(trial.method)}, seed {trial.seed}"] = label(trial.error, 300)
    if exact:
        question = "Least mean loss against the best policy"
        meaning = "The learners saw only samples. The model is known, though, so each run's loss is exact."
    else:
        question = f"Best mean total {comparison.sense} in the last episodes"
        meaning = "This covers about the last fifth of each run. It is undiscounted, and includes exploring."
    return Summary(
        title="Comparison of methods",
        setting=f"{size}{each}, {comparison.objective}",
        question=question,
        answer=" and ".join(best) or "unknown",
        meaning=meaning,
        facts=facts,
        table=_table(comparison, ("loss", "regret") if exact else ("final_return",)),
        data={
            **{name: getattr(comparison, name) for name in ("ranked_by", "seeds", "steps", "episodes")},
            **{name: getattr(comparison, name) for name in ("confidence", "sense", "interrupted")},
            "objective": asdict(comparison.objective),
            "methods": comparison.rows(),
            "failures": [
                {"method": each.method, "seed": each.seed, "error": each.error} for each in failures
            ],
        },
    )


def _verdict(comparison: Comparison) -> str:
    first, *others = comparison.ranking
    if len(comparison.finished(first.method)) < FEWEST_FOR_A_VERDICT:
        return f"none; that takes {FEWEST_FOR_A_VERDICT} seeds"
    behind = [label(each.method) for each in others if each.clearly_behind]
    alike = [
        label(each.method) for each in others if not each.clearly_behind and comparison.finished(each.method)
    ]
    parts = [f"is clearly ahead of {', '.join(behind)}"] if behind else []
    parts += [f"cannot be told from {', '.join(alike)} with these seeds"] if alike else []
    return (
        f"{label(first.method)} {', but '.join(parts)}" if parts else "none; no other method finished a run"
    )


def _heading(comparison: Comparison, figure: Figure) -> str:
    names = {
        "policy_value": sampled.quantity(comparison),
        "final_return": f"last episodes' {comparison.sense}",
    }
    return names.get(figure, figure)


def _table(comparison: Comparison, figures: tuple[Figure, ...]) -> Table:
    names, seeds = [each.method for each in comparison.ranking], len(comparison.seeds)
    runs = [len(comparison.finished(name)) for name in names]
    columns = [tables.Column("method", [*map(label, names)])]
    if min(runs) < seeds:
        columns.append(tables.Column("runs", [f"{count:,} of {seeds:,}" for count in runs], numeric=True))
    for figure in figures:
        intervals = [comparison.interval(name, figure) for name in names]
        if not all(math.isnan(each.mean) for each in intervals):
            columns.append(
                tables.Column(_heading(comparison, figure), [*map(_spell, intervals)], numeric=True)
            )
    return tables.table_of(
        columns, f"Means over seeds, with {level(comparison.confidence)} confidence intervals."
    )


def _spell(interval: Interval) -> str:
    if math.isnan(interval.high):
        return number(interval.mean, digits=4)
    if interval.high - interval.low <= 1e-9 * abs(interval.mean):
        return f"{number(interval.mean, digits=4)} (all alike)"
    width = interval.high - interval.low  # two digits of it are worth showing
    digits = (
        2 + math.floor(math.log10(abs(interval.mean))) - math.floor(math.log10(width)) if interval.mean else 3
    )
    mean, low, high = numbers(interval, digits=min(max(digits, 2), 6))
    return f"{mean} ({low} to {high})"


def draw(
    comparison: Comparison,
    figure: "matplotlib.figure.Figure",
    *,
    kind: ComparisonKind = "curve",
    title: str | None = None,
) -> None:
    from mdpkit.report import comparison_charts, pictures

    if kind == "seeds":
        name = _heading(comparison, comparison.ranked_by)
        comparison_charts.seeds(figure, comparison, name)
        heading = f"Each seed, and the mean with its {level(comparison.confidence)} interval"
    else:
        measures = comparison_charts.measured(comparison)
        chosen = [
            each for each in measures if kind in ("curve", each) or (kind, each) == ("returns", "mean_return")
        ]
        if not chosen:
            reason = "no episode ended" if kind in ("curve", "returns") else "that needs a known model"
            raise ArgumentError(f"There is no picture of the {kind}: {reason}.")
        comparison_charts.bands(figure, comparison, chosen)
        bands = f", with {level(comparison.confidence)} confidence bands" if len(comparison.seeds) > 1 else ""
        heading = f"Mean of {counted(len(comparison.seeds), 'seed')}{bands}"
    pictures.head(figure, heading if title is None else title)


def sections(comparison: Comparison) -> list[Section]:
    from mdpkit.report.comparison_charts import measured

    def picture(kind: ComparisonKind, description: str) -> Picture:
        return Picture(partial(draw, comparison, kind=kind, title=""), description)

    found = []
    if measured(comparison):
        text = (
            f"A line is a method's mean over the seeds. Its band is the {level(comparison.confidence)} "
            "confidence interval of that mean at each point, not the range of single runs."
        )
        found.append(
            Section("Learning curves", [text, picture("curve", "How learning went for each method")])
        )
        text = "A dot is one run. Where a few lie far from the rest, trust the interval only with more seeds."
        table = _table(comparison, ("policy_value", "final_return", "steps"))
        found.append(Section("Seed by seed", [text, picture("seeds", "The final figure of each run"), table]))
    if failures := comparison.failures:
        shown = failures[: tables.PAGE.of(len(failures))]
        rows = [[label(each.method), str(each.seed), label(each.error, 500)] for each in shown]
        caption = f"{len(shown)} of {len(failures):,}." if len(shown) < len(failures) else ""
        found.append(Section("Failed runs", [Table(["method", "seed", "cause"], rows, {"seed"}, caption)]))
    settings = [[label(name), text] for name, text in comparison.methods.items()]
    return [*found, Section("Settings", [Table(["method", "settings"], settings)])]
