"""Presents a `Simulation`."""

from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from mdpkit.planning.analysis.simulation import Simulation
from mdpkit.report import phrases
from mdpkit.report.content import Picture, Section, Summary, Table
from mdpkit.report.text import bound, counted, level, number, numbers

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_QUANTILES = {"least": 0.0, "5%": 0.05, "25%": 0.25, "median": 0.5, "75%": 0.75, "95%": 0.95, "most": 1.0}


def summarise(result: Simulation) -> Summary:
    mdp, objective, count = result.mdp, result.objective, len(result.returns)
    low, high = result.interval
    mean, *ends = numbers([result.mean, low, high], (high - low) / 20)
    facts = {
        f"{level(result.confidence)} interval of the mean": " to ".join(ends)
        if count > 1
        else "none, from one episode",
        "Standard deviation": number(result.std, digits=4) if count > 1 else "unknown",
        "Mean steps": number(float(result.lengths.mean()), digits=3),
    }
    cut = int(np.count_nonzero(result.truncated))
    if cut and result.max_steps != objective.horizon:
        effect = f", moving the mean by at most {bound(result.tail_bound)}" * (not objective.average)
        facts["Cut off"] = f"{counted(cut, 'episode')} after {counted(result.max_steps, 'step')}{effect}"
    amount, quantiles = phrases.amount(mdp.sense, objective), [*map(result.quantile, _QUANTILES.values())]
    return Summary(
        title="Simulated episodes",
        setting=f"{counted(count, 'episode')}, seed {result.seed}, {objective}",
        question=f"{amount.capitalize()} {phrases.from_start(mdp)}, mean of the episodes",
        answer=mean,
        meaning="This is a sample. The interval says how well the mean is known, and the spread below how "
        "far a single episode can be from it.",
        facts=facts,
        table=Table(
            list(_QUANTILES),
            [numbers(quantiles, digits=4)],
            set(_QUANTILES),
            f"The {amount} that each share of the episodes did not exceed.",
        ),
        data={
            "mean": result.mean,
            "interval": [low, high],
            "confidence": result.confidence,
            "standard_error": result.standard_error,
            "std": result.std,
            "quantiles": dict(zip(_QUANTILES.values(), quantiles, strict=True)),
            "episodes": count,
            "truncated": cut,
            "mean_steps": result.lengths.mean(),
            "seed": result.seed,
            "sense": mdp.sense,
            "objective": asdict(objective),
        },
    )


def sections(result: Simulation) -> list[Section]:
    low, high = numbers([result.quantile(0.05), result.quantile(0.95)], digits=4)
    text = f"At least nine episodes in ten came to {low if low == high else f'between {low} and {high}'}."
    chart = Picture(partial(draw, result, title=""), "How often each result came up")
    table = summarise(result).table
    return [Section("Spread", [text, chart, *([table] if table else [])])]


def draw(result: Simulation, figure: "Figure", *, title: str | None = None) -> None:
    from mdpkit.report import charts, pictures

    marks = {"mean": result.mean, "5%": result.quantile(0.05), "95%": result.quantile(0.95)}
    charts.histogram(
        figure, result.returns, phrases.amount(result.mdp.sense, result.objective), "episodes", marks
    )
    pictures.head(figure, f"Spread of {counted(len(result.returns), 'episode')}" if title is None else title)
