"""What the summaries of runs and estimates share."""

from dataclasses import asdict
from typing import Any

from mdpkit.report import phrases
from mdpkit.report.text import counted, method_of


def quantity(result: Any) -> str:
    return phrases.quantity(result.sense, result.objective)


def setting(result: Any) -> str:
    episodes = f", {counted(result.episodes, 'episode')}" if result.episodes else ""
    stop = " (interrupted)" if result.interrupted else ""
    return f"{counted(result.steps, 'step')}{episodes}{stop}, seed {result.seed}, {result.objective}"


def method_facts(result: Any) -> dict[str, str]:
    return {"Method": method_of(result), **result.notes}


def data(result: Any) -> dict[str, Any]:
    return {
        "method": method_of(result),
        **{name: getattr(result, name) for name in ("steps", "episodes", "seed", "sense", "interrupted")},
        "objective": asdict(result.objective),
        "notes": dict(result.notes),
    }
