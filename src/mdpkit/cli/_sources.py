"""Finds what MODEL names: a file, a ready-made problem, a Gymnasium id or `file.py:name`."""

import importlib.util
import re
import sys
import warnings
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mdpkit import problems
from mdpkit.cli._failures import USER_MODULE
from mdpkit.cli._settings import call_with, did_you_mean, option, parse_value, split_pairs
from mdpkit.errors import ArgumentError, FileError

if TYPE_CHECKING:
    from mdpkit.model.labels import Labels
    from mdpkit.model.mdp import MDP

_PYTHON_NAME = re.compile(r"(?P<file>.+\.py)(?::(?P<name>[^:/\\]*))?")


@dataclass(frozen=True)
class TableOptions:
    column: Annotated[
        list[str] | None,
        option("Your heading for one of ours: state=Condition. Repeatable.", "OURS=YOURS", "Reading a table"),
    ] = None
    sheet: Annotated[str | None, option("The sheet of a workbook.", "NAME", "Reading a table")] = None
    encoding: Annotated[
        str | None, option("The encoding of a text file that is not UTF-8.", "NAME", "Reading a table")
    ] = None
    decimal: Annotated[
        str | None, option("The decimal mark, if the file leaves it open.", "MARK", "Reading a table")
    ] = None

    def reading(self) -> dict[str, Any]:
        """The keywords of a `from_table`. A column mapped several times makes a label of several parts."""
        mapped: dict[str, list[str]] = {}
        for ours, theirs in split_pairs(self.column, "--column"):
            mapped.setdefault(ours, []).append(theirs)
        columns = {ours: theirs if len(theirs) > 1 else theirs[0] or None for ours, theirs in mapped.items()}
        return {"columns": columns, "sheet": self.sheet, "encoding": self.encoding, "decimal": self.decimal}


@dataclass(frozen=True, kw_only=True)
class ModelSource(TableOptions):
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL",
            help="A table (CSV, TSV, Parquet, xlsx), a saved model, a ready-made problem, a Gymnasium id, "
            "or file.py:name.",
        ),
    ]
    terminal: Annotated[
        list[str] | None, option("A state that ends the episode. Repeatable.", "STATE", "Reading a table")
    ] = None
    normalise: Annotated[
        bool, option("Divide probabilities by their sum.", None, "Reading a table", "--normalise")
    ] = False
    param: Annotated[
        list[str] | None,
        option(
            "A parameter of a problem, environment or function. Repeatable.",
            "NAME=VALUE",
            None,
            "--param",
            "-p",
        ),
    ] = None
    start: Annotated[str | None, option("The state to start from.", "STATE")] = None

    def open(self) -> Any:
        """The model, result or Gymnasium environment that the options name."""
        name = self.model.replace("-", "_")
        if name in dir(problems):
            self._refuse_table_options()
            found = call_with(getattr(problems, name), name, self.param, "--param")
        elif is_python(self.model):
            self._refuse_table_options()
            found = python_object(self.model)
            if callable(found):
                found = call_with(found, self.model, self.param, "--param")
            else:
                self._refuse_parameters()
        elif Path(self.model).expanduser().exists():
            self._refuse_parameters()
            found = self._read_file()
        else:
            found = self._make_environment()
            self._refuse_table_options()
        return found

    def as_model(self, opened: Any) -> "MDP":
        """What `open` returned, as a model with its start."""
        from mdpkit.model.mdp import MDP

        mdp = MDP.from_gymnasium(opened) if is_environment(opened) else getattr(opened, "mdp", opened)
        if not isinstance(mdp, MDP):
            raise ArgumentError(
                f"{self.model} is no model or environment: its type is {type(opened).__name__}."
            )
        return mdp if self.start is None else mdp.with_start(find_label(mdp.states, self.start, "state"))

    def _read_file(self) -> Any:
        from mdpkit.model.mdp import MDP

        if is_saved_work(self.model):
            self._refuse_table_options()
            return load_solved(self.model)
        return MDP.from_table(
            self.model, terminal=self.terminal or (), normalise=self.normalise, **self.reading()
        )

    def _make_environment(self) -> Any:
        if re.search(r"\.\w+$", self.model):
            raise FileError(f"There is no file {self.model}.")
        import gymnasium

        keywords = {name: parse_value(text) for name, text in split_pairs(self.param, "--param")}
        try:
            with warnings.catch_warnings(action="ignore"):  # what Gymnasium warns of, its error repeats
                return gymnasium.make(self.model, **keywords)
        except Exception as error:  # an environment may refuse its parameters in any way
            if not isinstance(error, gymnasium.error.Error) or re.search(r"-v\d+$", self.model):
                raise ArgumentError(
                    f"Gymnasium cannot make {self.model!r}. {type(error).__name__}: {error}"
                ) from None
            raise ArgumentError(
                f"{self.model!r} is no file, ready-made problem or Gymnasium id."
                f"{did_you_mean(self.model, [*dir(problems), *gymnasium.registry])} "
                "`mdpkit problems` lists the problems."
            ) from None

    def _refuse_table_options(self) -> None:
        for name in *(field.name for field in fields(TableOptions)), "terminal", "normalise":
            if getattr(self, name):
                raise ArgumentError(f"--{name} is for reading a table, and {self.model} is not one.")

    def _refuse_parameters(self) -> None:
        if self.param:
            raise ArgumentError(
                f"--param is for a problem, environment or function, and {self.model} is none."
            )


def find_label(labels: "Labels", text: str, kind: str) -> Any:
    """The label that the user typed. A tuple needs no brackets, quotes or spaces."""
    parts = tuple(parse_value(part.strip()) for part in text.strip("()").split(","))
    for label in text, parse_value(text), parts:
        if (position := labels.find(label)) >= 0:
            return labels[position]
    return labels[labels.locate(text, kind)]


def file_named(text: str) -> Path:
    """The file behind an argument, which may be `file.py:name`."""
    named = _PYTHON_NAME.fullmatch(text)
    return Path(named["file"] if named else text).expanduser()


def is_environment(opened: Any) -> bool:
    return hasattr(opened, "observation_space")


def is_python(text: str) -> bool:
    return bool(_PYTHON_NAME.fullmatch(text))


def is_saved_work(text: str) -> bool:
    from mdpkit.files.archive import SUFFIX, is_archive

    return text.endswith(SUFFIX) or is_archive(text)


def load_saved(text: str) -> Any:
    from mdpkit.files.archive import load

    return load(text)


def load_solved(text: str) -> Any:
    """Saved work, where an explanation or an audit stands for its solution."""
    found = load_saved(text)
    return getattr(found, "solution", found)


def python_object(text: str) -> Any:
    """Run the file of `file.py:name`, once, and return its object of that name."""
    from mdpkit.files.paths import reading

    with reading(file_named(text)) as path:
        name = text.rpartition(".py")[2][1:]
    if not name:
        raise ArgumentError(f"Say which object of {path} to use, as in {path}:name.")
    key = USER_MODULE + re.sub(r"\W", "_", str(path.resolve()))
    if key not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(key, path)
        module = sys.modules[key] = importlib.util.module_from_spec(spec)
        sys.path.append(str(path.resolve().parent))  # for the file's own imports
        try:
            spec.loader.exec_module(module)
        except SyntaxError as error:
            raise FileError(f"{error.filename}, line {error.lineno}: SyntaxError: {error.msg}") from None
    known = vars(sys.modules[key])
    if name not in known:
        raise ArgumentError(f"{path} defines no {name!r}.{did_you_mean(name, known)}")
    return known[name]
