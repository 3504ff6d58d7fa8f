"""What `learn` and `estimate` share: the source of samples, the objective and the budget."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from mdpkit.cli._objectives import Discount, Horizon
from mdpkit.cli._settings import count_option, option
from mdpkit.cli._sources import ModelSource, is_environment
from mdpkit.cli._terminal import note
from mdpkit.errors import ArgumentError

SimulatorOption = Annotated[
    bool, option("Sample any state of a model, rather than play episodes.", None, "Method", "--simulator")
]


@dataclass(frozen=True)
class SamplingOptions:
    discount: Discount = None
    horizon: Horizon = None
    steps: Annotated[int | None, count_option("Stop after this many steps.", "Budget")] = None
    episodes: Annotated[int | None, count_option("Stop after this many episodes.", "Budget")] = None
    max_steps: Annotated[int | None, count_option("Cut an episode off after this many steps.", "Budget")] = (
        None
    )
    seed: Annotated[int | None, option("The same seed gives the same result.", "NUMBER", "Budget")] = None

    def keywords(self) -> dict[str, Any]:
        """Those that were given, as the verbs take them."""
        return {name: value for name, value in vars(self).items() if value is not None}


def open_samples(source: ModelSource, simulator: bool = False) -> Any:
    """An environment or a simulator. A model gives the first, unless the second is asked for."""
    opened = source.open()
    direct = (
        is_environment(opened) or hasattr(opened, "step") or getattr(opened, "access", None) == "simulator"
    )
    if direct and not (simulator and is_environment(opened)):
        if source.start is not None:
            raise ArgumentError(f"--start is for a model. {source.model} chooses its own start.")
        return opened
    mdp = source.as_model(opened)
    return mdp.simulator() if simulator else mdp.env()


@contextmanager
def noting_interruption() -> Iterator[None]:
    """The command says so itself, by `end_if_interrupted`."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Interrupted after")
        yield


def how_to_go_on(checkpoint: str | None, saved: str | None) -> str:
    if checkpoint:
        return " To go on, repeat the command."
    return f" To go on, add --resume {saved}." if saved else ""


def end_if_interrupted(result: Any, advice: str = "") -> None:
    if result.interrupted:
        note(f"Interrupted after {result.steps:,} steps.{advice}")
        raise typer.Exit(130)
