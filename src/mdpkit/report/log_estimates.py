"""Presents a `LogEstimate`."""

import math
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from mdpkit.estimation.offline.result import Figure as Found
from mdpkit.estimation.offline.result import LogEstimate
from mdpkit.report import sampled
from mdpkit.report.content import Picture, Section, Summary, Table
from mdpkit.report.text import label, level, method_of, number, numbers, printable, share

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_VERDICTS = {
    "better": "better than the logging policy",
    "worse": "worse than the logging policy",
    "cannot tell": "these logs cannot tell it from the logging policy",
}


def _spelled(found: Found, error: float | None = None) -> list[str]:
    """The value and the interval's ends."""
    low, high = found.interval
    texts = numbers([found.value, low, high], error or (high - low) / 20, 4)
    return ["no limit" if "infinite" in text else text for text in texts]


def _with_interval(found: Found) -> str:
    return "{} ({} to {})".format(*_spelled(found))


def facts(result: LogEstimate) -> dict[str, str]:
    found = {
        f"{level(result.confidence)} interval": " to ".join(
            _spelled(Found(result.value, result.interval))[1:]
        ),
        "Logging policy": _with_interval(result.logged),
        "Difference": _with_interval(result.difference),
        "Verdict": _VERDICTS[result.verdict],
        "Rests on": result.basis,
    }
    if result.mean_weight is not None and result.effective_sample_size is not None:
        found["Mean weight"] = f"{result.mean_weight:.3g} (1 if the logs hold all that the policy does)"
        found["Effective episodes"] = f"{result.effective_sample_size:,.0f} of {result.episodes:,}"
    if result.unseen_chance:
        found["Chance of an unseen action"] = share(result.unseen_chance)
    if result.unsupported_chance:
        found["Chance of an unsupported action"] = share(result.unsupported_chance)
    if result.worst_states:
        found["Worst states"] = ", ".join(label(gap.state, 30) for gap in result.worst_states)
    return found


def cautions(texts: tuple[str, ...]) -> dict[str, str]:
    return {
        f"Note {count}" if len(texts) > 1 else "Note": printable(text) for count, text in enumerate(texts, 1)
    }


def data(result: LogEstimate) -> dict[str, Any]:
    names = "value", "interval", "confidence", "verdict", "basis", "mean_weight", "effective_sample_size"
    more = "probabilities_estimated", "unseen_chance", "unsupported_chance", "markov_p_value", "cautions"
    return {name: getattr(result, name) for name in (*names, *more, "sense", "steps", "episodes")} | {
        "logged": result.logged._asdict(),
        "difference": result.difference._asdict(),
        "estimators": {name: found._asdict() for name, found in result.estimators.items()},
        "worst_states": [gap._asdict() for gap in result.worst_states],
        "method": method_of(result),
        "objective": asdict(result.objective),
    }


def summarise(result: LogEstimate) -> Summary:
    return Summary(
        title="Value judged from logs",
        setting=sampled.setting(result),
        question=f"{sampled.quantity(result).capitalize()} of the policy",
        answer=_spelled(Found(result.value, result.interval))[0],
        meaning=f"Such intervals hold the true value about {result.confidence * 100:g} times in 100.",
        facts=facts(result) | cautions(result.cautions),
        table=_others(result),
        data=data(result),
    )


def _others(result: LogEstimate) -> Table | None:
    error = abs(result.interval[1] - result.interval[0]) / 20
    rows = [[name, *_spelled(found, error)] for name, found in result.estimators.items()]
    return Table(["estimator", "value", "low", "high"], rows, {"value", "low", "high"}) if rows else None


def draw(
    result: LogEstimate,
    figure: "Figure",
    *,
    kind: Literal["intervals"] = "intervals",
    title: str | None = None,
) -> None:
    from mdpkit.report import pictures
    from mdpkit.report.style import ACCENT, INK, MUTED, WIDTH, plain_numbers

    rows = {"this policy": Found(result.value, result.interval), "logging policy": result.logged}
    colours = [ACCENT, INK, *[MUTED] * len(result.estimators)]
    left, right = _window(list(rows.values()), list(result.estimators.values()))
    rows |= result.estimators
    figure.set_size_inches(WIDTH, 1.3 + 0.36 * len(rows))
    axes = figure.subplots()
    axes.axvline(result.logged.value, color=INK, linewidth=0.8, linestyle=":")
    for place, ((value, (low, high)), colour) in enumerate(zip(rows.values(), colours, strict=True)):
        ends, style = (max(low, left), min(high, right)), {"color": colour, "clip_on": False}
        if ends[0] <= ends[1]:
            axes.plot(ends, [place, place], linewidth=3 if place < 2 else 1.5, solid_capstyle="butt", **style)  # type: ignore[arg-type]
        for beyond, edge, arrow in (low < left, left, "<"), (high > right, right, ">"):
            if beyond:
                axes.plot(edge, place, arrow, markersize=5, **style)  # type: ignore[arg-type]
        if left <= value <= right:
            axes.plot(value, place, "o", markersize=7 if place < 2 else 5, **style)  # type: ignore[arg-type]
    axes.set(xlim=(left, right), ylim=(len(rows) - 0.4, -0.6))
    axes.set_xlabel(f"{sampled.quantity(result)}, with {level(result.confidence)} intervals")
    axes.set_yticks(range(len(rows)), list(rows))
    axes.xaxis.set_major_formatter(plain_numbers())
    axes.grid(axis="x")
    pictures.head(figure, f"Verdict: {_VERDICTS[result.verdict]}" if title is None else title)


def _window(main: list[Found], others: list[Found]) -> tuple[float, float]:
    """Wide enough for the others, unless that would squeeze the two that matter. Arrows mark the rest."""

    def extent(found: list[Found]) -> tuple[float, float]:
        ends = [end for value, interval in found for end in (value, *interval) if math.isfinite(end)]
        return min(ends), max(ends)

    (low, high), (least, most) = extent(main), extent(main + others)
    width = high - low or abs(high) or 1.0
    low, high = max(least, low - 2 * width), min(most, high + 2 * width)
    margin = 0.05 * (high - low or width)
    return low - margin, high + margin


def sections(result: LogEstimate) -> list[Section]:
    text = "The dotted line is the logging policy's value. An arrow means that an interval goes on."
    found = [Section("The estimates", [Picture(partial(draw, result, title=""), "Each interval"), text])]
    if result.worst_states:
        rows = [
            [
                label(gap.state),
                label(", ".join(map(label, gap.actions))) or "(nothing follows it in the logs)",
                f"{gap.visits:,}",
                share(gap.chance),
                "unsupported" if gap.unsupported else "unseen by chance",
            ]
            for gap in result.worst_states
        ]
        columns = ["state", "actions never logged there", "logged visits", "chance", "kind"]
        text = "Logging these actions in these states would narrow the interval most."
        found.append(Section("Where the logs are thin", [text, Table(columns, rows, set(columns[2:4]))]))
    markov = ""
    if result.markov_p_value is not None:
        markov = f" A test that the state is Markov gave p = {number(result.markov_p_value, digits=2)}."
    limits = (
        "No data can show that the logged probabilities are true, that nothing unlogged swayed both actions "
        "and outcomes, or that no reward lies outside the range seen."
    )
    return [*found, Section("What this assumes", [f"The answer rests on {result.basis}.{markov}", limits])]
