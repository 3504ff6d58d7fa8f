"""mdpkit learn."""

import math
from typing import Annotated, Any

import mdpkit
from mdpkit.cli._logs import LogOptions
from mdpkit.cli._outputs import KIND_OPTION, Outputs, PictureOptions
from mdpkit.cli._policies import PolicySource
from mdpkit.cli._sampling import (
    SamplingOptions,
    SimulatorOption,
    end_if_interrupted,
    how_to_go_on,
    noting_interruption,
)
from mdpkit.cli._settings import MethodOptions, method_classes, option
from mdpkit.cli._sources import ModelSource, is_environment, load_saved
from mdpkit.cli._terminal import note, working
from mdpkit.errors import ArgumentError
from mdpkit.report.kinds import RunKind

METHODS = method_classes("mdpkit.learning.methods", "mdpkit.learning.offline", "mdpkit.neural.methods")


def learn(
    source: ModelSource,
    logs: LogOptions,
    sampling: SamplingOptions,
    methods: MethodOptions,
    outputs: Outputs,
    picture: PictureOptions,
    plot_kind: Annotated[RunKind | None, KIND_OPTION] = None,
    simulator: SimulatorOption = False,
    tol: Annotated[
        float | None, option("The accuracy at which a variance-reduced method stops.", "NUMBER", "Budget")
    ] = None,
    resume: Annotated[
        str | None, option("Go on from a saved run, for the budget more.", "FILE", "Budget")
    ] = None,
    checkpoint: Annotated[
        str | None, option("Keep progress here, and resume from it.", "FILE", "Budget")
    ] = None,
    behaviour: Annotated[
        str | None, option("The policy that made the logs, if known.", "FILE", "Reading logs")
    ] = None,
    confidence: Annotated[
        float | None, option("Of the held-out estimate's interval; by default 0.95.", "SHARE", "Reading logs")
    ] = None,
    reward_range: Annotated[
        tuple[float, float] | None,
        option("What one step can pay, if the logs may not show it all.", "LOW HIGH", "Reading logs"),
    ] = None,
) -> None:
    """Learn a good policy from samples or logs. Ctrl-C keeps what was learned."""
    with working(), noting_interruption():
        outputs.check(source.model, behaviour, plot_kind=plot_kind)
        method, keywords = methods.choose(METHODS), sampling.keywords()
        earlier = None if resume is None else _saved_run(resume, keywords)
        if earlier is not None and earlier.bookmark is not None:
            simulator = earlier.bookmark.access == "simulator"
        elif method is not None:
            simulator = simulator or method.access == ("simulator",)
        samples = logs.open(source, simulator or tol is not None)
        view = picture.view(getattr(samples, "mdp", None), outputs)
        if outputs.output and _is_continuous(samples):  # said now, while there is time to add --save
            _note_missing_policy(outputs, samples)
        if earlier is None:
            logging = behaviour and PolicySource(behaviour).open_for(samples, "behaviour")
            keywords |= {"confidence": confidence, "reward_range": reward_range}
            run = mdpkit.learn(samples, method, tol=tol, behaviour=logging, checkpoint=checkpoint, **keywords)
        else:
            run = earlier.resume(samples, method, tol=tol, checkpoint=checkpoint, **keywords)
    outputs.deliver(run, source.model, plot_kind, **view)
    if outputs.output and not _is_continuous(samples) and not hasattr(run.policy, "to_frame"):
        _note_missing_policy(outputs, samples)
    end_if_interrupted(run, how_to_go_on(checkpoint, outputs.save))


def _is_continuous(samples: Any) -> bool:
    from mdpkit.experience.spaces import size_of

    if is_environment(samples):
        return size_of(samples.observation_space) == math.inf
    return bool(getattr(samples, "continuous", False))


def _note_missing_policy(outputs: Outputs, samples: Any) -> None:
    table = "the held-out estimates" if getattr(samples, "access", None) == "logs" else "the learning curve"
    keeper = f"{outputs.save} holds it" if outputs.save else "add --save FILE.mdpkit to keep it"
    note(f"{outputs.output} gets {table}. No table can list this policy's states: {keeper}.")


def _saved_run(path: str, keywords: dict[str, Any]) -> "mdpkit.Run":
    """Takes out of `keywords` those that the run fixes, which may be repeated but not changed."""
    run = load_saved(path)
    if not isinstance(run, mdpkit.Run):
        raise ArgumentError(f"{path} is not a run that learn saved: its type is {type(run).__name__}.")
    fixed = {**vars(run.objective), "seed": run.seed, "max_steps": run.bookmark and run.bookmark.max_steps}
    for name, value in fixed.items():
        if keywords.pop(name, value) != value:
            raise ArgumentError(f"{path} was made with another {name}= ({value}). Leave it out to go on.")
    return run


learn.__doc__ = f"{learn.__doc__}\n\nThe methods are {', '.join(METHODS)}."
