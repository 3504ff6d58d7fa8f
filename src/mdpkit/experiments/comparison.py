"""What `compare` returns."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, get_args

from mdpkit._checks import one_of
from mdpkit._shown import Shown
from mdpkit.experiments.intervals import Band, Interval, band_of, interval_of
from mdpkit.experiments.trial import Trial
from mdpkit.files.archive import Saveable
from mdpkit.files.storable import require
from mdpkit.model.description import Sense
from mdpkit.model.objective import Objective

if TYPE_CHECKING:
    import polars as pl

Figure = Literal["policy_value", "loss", "regret", "final_return", "steps"]
Measure = Literal["mean_return", "loss", "regret"]

FEWEST_FOR_A_VERDICT = 5  # fewer seeds too often agree by chance, and so show no spread
_NEVER_NEGATIVE = "loss", "regret", "steps"


class Standing(NamedTuple):
    method: str
    behind: Interval  # how much worse than the first, paired by seed; these hold all at once
    clearly_behind: bool


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison(Saveable, Shown):
    """Several methods, each run with several seeds. Means leave out the runs that failed."""

    methods: Mapping[str, str]  # each one's name, and its settings as text
    seeds: tuple[int, ...]
    trials: tuple[Trial, ...]  # by method and then seed, without those that an interrupt cut off
    objective: Objective
    sense: Sense
    steps: int | None  # the budget of each run
    episodes: int | None
    confidence: float

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        found = cls(**fields)
        require([isinstance(each, Trial) and each.method in found.methods for each in found.trials], "runs")
        require(isinstance(found.objective, Objective) and 0 < found.confidence < 1, "an objective")
        return found

    @property
    def interrupted(self) -> bool:
        return len(self.trials) < len(self.methods) * len(self.seeds)

    @property
    def failures(self) -> tuple[Trial, ...]:
        return tuple(trial for trial in self.trials if trial.error is not None)

    def finished(self, method: str) -> list[Trial]:
        """A method's runs that did not fail."""
        one_of(method, "method", list(self.methods))
        return [trial for trial in self.trials if trial.method == method and trial.error is None]

    def interval(self, method: str, figure: Figure | None = None) -> Interval:
        """The mean over seeds of a figure, by default that of `ranked_by`, with its confidence interval."""
        name = one_of(figure or self.ranked_by, "figure", get_args(Figure))
        values = [getattr(trial, name) for trial in self.finished(method)]
        return interval_of(values, self.confidence, _least(name))

    def band(self, method: str, measure: Measure) -> Band:
        """A method's mean curve, with its confidence band."""
        curves = [trial.curve for trial in self.finished(method) if len(trial.curve)]
        one_of(measure, "measure", get_args(Measure))
        return band_of(curves, measure, self.confidence, _least(measure))

    @cached_property
    def ranked_by(self) -> Literal["loss", "final_return"]:
        """The exact loss where the model is known."""
        return "loss" if any(trial.loss is not None for trial in self.trials) else "final_return"

    @cached_property
    def ranking(self) -> tuple[Standing, ...]:
        """Best first. Methods with no figure come last."""
        sign = 1 if self.ranked_by == "loss" or self.sense == "cost" else -1
        means = {name: sign * self.interval(name).mean for name in self.methods}
        order = sorted(means, key=lambda name: (1, 0.0) if math.isnan(means[name]) else (0, means[name]))
        # The data chose the first, so the risk is shared among all the pairs that it might have led to.
        confidence = 1 - (1 - self.confidence) / max(math.comb(len(order), 2), 1)
        best, standings = self._scores(order[0]), []
        for name in order:
            gaps = [sign * (score - best[seed]) for seed, score in self._scores(name).items() if seed in best]
            behind = interval_of(gaps, confidence)
            # An infinite gap has no interval, but to lose with every seed is evidence too.
            always = all(gap > 0 for gap in gaps) and 0.5 ** (len(gaps) - 1) <= 1 - confidence
            clearly = always if math.isinf(behind.mean) else behind.low > 0
            standings.append(Standing(name, behind, clearly and len(gaps) >= FEWEST_FOR_A_VERDICT))
        return tuple(standings)

    def _scores(self, method: str) -> dict[int, float]:
        scores = {trial.seed: getattr(trial, self.ranked_by) for trial in self.finished(method)}
        return {seed: score for seed, score in scores.items() if score is not None}

    def rows(self) -> list[dict[str, Any]]:
        """`to_frame`, as plain data."""
        rows = []
        for name, behind, clearly in self.ranking:
            failed = sum(trial.method == name for trial in self.failures)
            row: dict[str, Any] = {"method": name, "runs": len(self.finished(name)), "failed": failed}
            figures = {figure: self.interval(name, figure) for figure in get_args(Figure)}
            row["steps"] = figures.pop("steps").mean
            for figure, ends in (figures | {"behind": behind}).items():
                row |= zip((figure, f"{figure}_low", f"{figure}_high"), ends, strict=True)
            row["clearly_behind"] = clearly
            rows.append({key: None if value != value else value for key, value in row.items()})
        return rows

    def to_frame(self) -> "pl.DataFrame":
        """A row for each method, best first: each figure's mean, and its interval's ends."""
        import polars as pl

        return pl.DataFrame(self.rows(), infer_schema_length=None).cast({pl.Null: pl.Float64})

    def trials_frame(self) -> "pl.DataFrame":
        """A row for each run."""
        import polars as pl

        kinds = {"method": str, "seed": int, "steps": int, "episodes": int}
        kinds |= dict.fromkeys(("policy_value", "loss", "regret", "final_return"), float) | {"error": str}
        return pl.DataFrame({name: [getattr(trial, name) for trial in self.trials] for name in kinds}, kinds)

    def curves_frame(self) -> "pl.DataFrame":
        """A row for each point of each band."""
        import polars as pl

        return pl.concat(
            pl.DataFrame(self.band(name, measure)._asdict(), nan_to_null=True).select(
                pl.lit(name).alias("method"), pl.lit(measure).alias("measure"), pl.all()
            )
            for name in self.methods
            for measure in get_args(Measure)
        )

    def __repr__(self) -> str:
        stop = ", interrupted" if self.interrupted else ""
        width, lines = max(map(len, self.methods)), []
        for name, *_ in self.ranking:
            (mean, low, high), runs = self.interval(name), len(self.finished(name))
            part = f", from {runs} of {len(self.seeds)} runs" if runs < len(self.seeds) else ""
            lines.append(f"{name:{width}}  {self.ranked_by} {mean:.4g} ({low:.4g} to {high:.4g}){part}")
        level = f"{self.confidence * 100:g}% intervals"
        head = f"Comparison({len(self.seeds):,} seeds, {self.objective}, {level}{stop})"
        return "\n  ".join([head, *lines])


def _least(figure: str) -> float:
    return 0.0 if figure in _NEVER_NEGATIVE else -math.inf
