"""Where a command's answer goes."""

import json
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from mdpkit import progress
from mdpkit.cli._settings import option, parse_value, split_pairs
from mdpkit.cli._sources import file_named
from mdpkit.cli._terminal import note, show_summary, working
from mdpkit.errors import ArgumentError, FileError
from mdpkit.report.content import presenter

if TYPE_CHECKING:
    import polars as pl

    from mdpkit.model.mdp import MDP


_PICTURES = "Pictures of tuple states"
Confidence = Annotated[float, option("How often an interval is to hold the truth.", "SHARE", "Output")]
KIND_OPTION = option("Which picture --plot draws.", None, "Output")


@dataclass(frozen=True)
class TableOutputs:
    """For a command whose answer is a table."""

    as_json: Annotated[bool, option("Print the answer as JSON.", None, "Output", "--json")] = False
    output: Annotated[
        str | None,
        option("Write the full table: .csv, .tsv, .parquet or .xlsx.", "FILE", "Output", "--output", "-o"),
    ] = None

    def check(self, *inputs: str | None) -> None:
        """Refuse now, before long work, a file that cannot be written or is one of the command's inputs."""
        read = [file_named(text) for text in inputs if text]
        for flag, (text, suffixes) in self._files().items():
            if text is None:
                continue
            path = Path(text).expanduser()
            if path.suffix.lower() not in suffixes:
                raise FileError(f"{flag} is {text!r}. End the name in {' or '.join(suffixes)}.")
            if path.exists() and any(other.exists() and path.samefile(other) for other in read):
                raise FileError(f"{flag} would overwrite the input {text}. Choose another name.")
            folder = path.resolve().parent
            if not folder.is_dir():
                raise FileError(f"Cannot write {text}: its folder does not exist.")
            if path.is_dir() or not all(os.access(at, os.W_OK) for at in (folder, path) if at.exists()):
                raise FileError(f"Cannot write {text}: it is read-only, or a folder.")

    def _files(self) -> dict[str, tuple[str | None, tuple[str, ...]]]:
        from mdpkit.files.write_table import TABLE_SUFFIXES

        return {"--output": (self.output, TABLE_SUFFIXES)}

    def write_frame(self, frame: "pl.DataFrame") -> None:
        """Write --output, if it was asked for."""
        from mdpkit.files.write_table import write_table

        if self.output:
            write_table(frame, self.output)

    def note_files(self) -> None:
        written = [text for text, _ in self._files().values() if text]
        if written:
            note(f"Wrote {', '.join(written)}.")


@dataclass(frozen=True)
class SavedOutputs(TableOutputs):
    """For a command whose answer can also be saved."""

    save: Annotated[str | None, option("Save it whole, for later runs: .mdpkit.", "FILE", "Output")] = None

    def _files(self) -> dict[str, tuple[str | None, tuple[str, ...]]]:
        from mdpkit.files.archive import SUFFIX

        return super()._files() | {"--save": (self.save, (SUFFIX,))}

    def write(self, answer: Any) -> None:
        if self.save:  # first, because it is what keeps long work
            progress.report("Saving {}", self.save)
            answer.save(self.save)
        if self.output:
            progress.report("Writing {}", self.output)
            self.write_frame(answer.to_frame())


@dataclass(frozen=True)
class Outputs(SavedOutputs):
    """For a command whose answer is a result that `report` can present."""

    report: Annotated[str | None, option("Write a self-contained page: .html.", "FILE", "Output")] = None
    plot: Annotated[str | None, option("Draw a picture: .png, .svg or .pdf.", "FILE", "Output")] = None

    def check(self, *inputs: str | None, plot_kind: str | None = None) -> None:
        if plot_kind and not self.plot:
            raise ArgumentError("--plot-kind needs --plot.")
        super().check(*inputs)

    def _files(self) -> dict[str, tuple[str | None, tuple[str, ...]]]:
        return super()._files() | {
            "--report": (self.report, (".html", ".htm")),
            "--plot": (self.plot, (".png", ".svg", ".pdf")),
        }

    def deliver(self, result: Any, subject: str, plot_kind: str | None = None, **picture: Any) -> None:
        """Write the files, and print the answer. `subject` names the model. `picture` is for plots."""
        from mdpkit._ranks import leads

        if not leads():
            return
        with working():
            self.write(result)
            summary = presenter(result).summarise(result)
            if self.plot:
                from mdpkit.report.plots import write_plot

                progress.report("Drawing {}", self.plot)
                write_plot(result, self.plot, **picture, **({"kind": plot_kind} if plot_kind else {}))
            if self.report:
                from mdpkit.report.page import write_report

                write_report(result, self.report, title=subject, **picture)
        if self.as_json:
            print_json(summary.data)
        else:
            show_summary(summary, subject)
        self.note_files()


@dataclass(frozen=True)
class PictureOptions:
    plot_rows: Annotated[
        str | None, option("The part of the state that runs down: a name or a position.", "PART", _PICTURES)
    ] = None
    plot_columns: Annotated[str | None, option("The part that runs across.", "PART", _PICTURES)] = None
    plot_panels: Annotated[
        str | None, option("The part that gets a panel for each value.", "PART", _PICTURES)
    ] = None
    plot_where: Annotated[
        list[str] | None, option("The value of another part. Repeatable.", "PART=VALUE", _PICTURES)
    ] = None

    def view(self, mdp: "MDP | None", outputs: Outputs) -> dict[str, Any]:
        """The options of a plot or a report, checked against the model before long work."""
        if mdp is not None and mdp.part is not None and (outputs.save or outputs.report):
            mdp.require_whole("--save" if outputs.save else "--report")
        where = {part: parse_value(text) for part, text in split_pairs(self.plot_where, "--plot-where")}
        given = {
            "rows": self.plot_rows,
            "columns": self.plot_columns,
            "panels": self.plot_panels,
            "where": where,
        }
        view: dict[str, Any] = {name: value for name, value in given.items() if value}
        if view and not (outputs.plot or outputs.report):
            raise ArgumentError(f"--plot-{min(view)} needs --plot or --report.")
        if view and mdp is not None:
            from mdpkit.report.layout import lay_out

            lay_out(mdp.states, mdp, view)  # type: ignore[arg-type]
        return view


def print_json(data: Any) -> None:
    """Print strict JSON, which has no infinity: that becomes the text "Infinity" or "-Infinity"."""
    print(json.dumps(_finite(data), indent=2, allow_nan=False, default=str))


def _finite(data: Any) -> Any:
    data = data.tolist() if hasattr(data, "tolist") else data
    if isinstance(data, dict):
        return {str(key): _finite(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [*map(_finite, data)]
    return json.dumps(data) if isinstance(data, float) and not math.isfinite(data) else data
