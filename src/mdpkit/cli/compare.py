"""mdpkit compare."""

import re
import sys
import warnings
from functools import partial
from typing import Annotated, Any

import typer

import mdpkit
from mdpkit.cli._failures import USER_MODULE, in_options
from mdpkit.cli._outputs import KIND_OPTION, Confidence, Outputs
from mdpkit.cli._sampling import SamplingOptions, SimulatorOption, how_to_go_on, open_samples
from mdpkit.cli._settings import MethodOptions, count_option, option
from mdpkit.cli._sources import ModelSource, is_python, load_saved, python_object
from mdpkit.cli._terminal import note, working
from mdpkit.cli.learn import METHODS
from mdpkit.errors import ArgumentError
from mdpkit.report.kinds import ComparisonKind

_NEXT_SETTING = re.compile(r",(?=\s*[\w-]+\s*=)")  # not the commas of a tuple


def compare(
    source: ModelSource,
    sampling: SamplingOptions,
    outputs: Outputs,
    method: Annotated[
        list[str],
        option(
            "A method, with any settings: sarsa:step_size=0.1,exploration=0.2. Repeatable.", "NAME", "Method"
        ),
    ],
    simulator: SimulatorOption = False,
    seeds: Annotated[int, count_option("How many runs each method gets, from --seed on.", "Budget")] = 10,
    confidence: Confidence = 0.95,
    workers: Annotated[
        int | None, count_option("Processes; by default one for each core.", "Running")
    ] = None,
    checkpoint: Annotated[
        str | None, option("Keep each run here as it ends, and skip those already here.", "FOLDER", "Running")
    ] = None,
    resume: Annotated[str | None, option("Reuse the runs of a saved comparison.", "FILE", "Running")] = None,
    plot_kind: Annotated[ComparisonKind | None, KIND_OPTION] = None,
) -> None:
    """Compare several methods of learn, each over several seeds. Ctrl-C keeps the finished runs."""
    with working(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Interrupted after|Runs failed")  # the summary tells of both
        warnings.showwarning = lambda message, *_, **__: note(in_options(str(message), {"checkpoint"}))
        outputs.check(source.model, plot_kind=plot_kind)
        methods, keywords = _choose(method), sampling.keywords()
        if seeds < 1:
            raise ArgumentError(f"--seeds is {seeds}; it must be a whole number from 1.")
        first = keywords.pop("seed", 0)
        earlier = None if resume is None else load_saved(resume)
        if not isinstance(earlier, mdpkit.Comparison | None):
            raise ArgumentError(f"{resume} is no saved comparison: its type is {type(earlier).__name__}.")
        simulator = simulator or any(each.access == ("simulator",) for each in methods.values())
        comparison = mdpkit.compare(
            _portable(source, simulator),
            methods,
            seeds=range(first, first + seeds),
            confidence=confidence,
            workers=workers,
            checkpoint=checkpoint,
            resume=earlier,
            **keywords,
        )
    outputs.deliver(comparison, source.model, plot_kind)
    if comparison.interrupted:
        note(f"Interrupted.{how_to_go_on(checkpoint, outputs.save)}")
        raise typer.Exit(130)
    if comparison.failures:
        note(f"Runs failed: {len(comparison.failures):,} of {len(comparison.trials):,}.")
        raise typer.Exit(1)


def _choose(entries: list[str]) -> dict[str, Any]:
    """Each method, under the text that asked for it."""
    methods = {}
    for entry in entries:
        for text in [entry] if ":" in entry else map(str.strip, entry.split(",")):
            name, _, settings = text.partition(":")
            if text in methods:
                raise ArgumentError(f"--method {text} is given twice.")
            if "=" in name:
                raise ArgumentError(
                    f"--method is {entry!r}. Write settings after a colon: sarsa:step_size=0.1."
                )
            try:
                methods[text] = MethodOptions(
                    name, _NEXT_SETTING.split(settings) if settings else None
                ).choose(METHODS)
            except ArgumentError as error:
                raise ArgumentError(str(error).replace("--setting", "setting")) from None
    return methods


def _portable(source: ModelSource, simulator: bool) -> Any:
    """A model is built once. A function's environment is made for each run, as it may not bear copying."""
    import cloudpickle

    from mdpkit.experience.access import simulator_of
    from mdpkit.experiments.trial import close

    opened = open_samples(source, simulator)
    if not is_python(source.model):
        return opened
    for name in [name for name in sys.modules if name.startswith(USER_MODULE)]:
        cloudpickle.register_pickle_by_value(sys.modules[name])  # no worker could import it
    if simulator_of(opened) is not None or not callable(python_object(source.model)):
        return opened
    close(opened)
    return partial(open_samples, source, simulator)
