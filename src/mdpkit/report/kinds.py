"""The pictures that each class of result has: `plot(kind=…)`, and --plot-kind."""

from typing import Literal

PlannedKind = Literal["policy", "values", "convergence"]
ExplanationKind = Literal["deviation", "share"]
AuditKind = Literal["worst", "states"]
SweepKind = Literal["changes", "value"]
RunKind = Literal["curve", "returns", "loss", "regret", "policy", "values"]
EstimateKind = Literal["history", "values"]
ComparisonKind = Literal["curve", "returns", "loss", "regret", "seeds"]
