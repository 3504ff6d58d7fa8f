"""Logs as the source of `learn` and `estimate`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from mdpkit.cli._sampling import open_samples
from mdpkit.cli._settings import option
from mdpkit.cli._sources import ModelSource, is_python, is_saved_work, load_saved
from mdpkit.errors import ArgumentError, Error


@dataclass(frozen=True)
class LogOptions:
    ending: Annotated[
        Literal["terminated", "truncated"] | None,
        option("Whether all episodes ended or all were cut off, if no column says.", None, "Reading logs"),
    ] = None
    one_step: Annotated[bool, option("Each row is a whole episode.", None, "Reading logs", "--one-step")] = (
        False
    )
    continuous: Annotated[
        bool | None,
        option("Whether states are measurements or labels.", None, "Reading logs", "--continuous/--labels"),
    ] = None
    allow_gaps: Annotated[
        bool, option("Accept step numbers that skip.", None, "Reading logs", "--allow-gaps")
    ] = False

    def open(self, source: ModelSource, simulator: bool = False) -> Any:
        """Logs, if the source is saved logs or a table of episodes; else an environment or a simulator."""
        from mdpkit.experience.logs.from_table import NoEpisodesError
        from mdpkit.experience.logs.logs import Logs

        given = [name for name, value in vars(self).items() if value is not getattr(LogOptions, name)]
        is_file = Path(source.model).expanduser().is_file() and not is_python(source.model)
        if is_file and not is_saved_work(source.model):
            try:
                logs = Logs.from_table(
                    source.model, terminal=source.terminal, **vars(self), **source.reading()
                )
            except NoEpisodesError as as_logs:
                if given or not as_logs.may_be_model:
                    raise
                try:
                    return open_samples(source, simulator)
                except Error as as_model:
                    raise ArgumentError(f"As a model: {as_model} As logs: {as_logs}") from None
        elif given:
            raise ArgumentError(f"--{given[0].replace('_', '-')} is for a table of logs, not {source.model}.")
        elif not (is_file and isinstance(logs := load_saved(source.model), Logs)):
            return open_samples(source, simulator)
        for name, value in {**vars(source), "simulator": simulator}.items():
            if value and name in ("start", "param", "normalise", "simulator"):
                raise ArgumentError(f"--{name} is for a model, and {source.model} holds logs.")
        return logs
