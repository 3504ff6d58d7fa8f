"""mdpkit estimate."""

import dataclasses
from typing import Annotated, Any

import typer

import mdpkit
from mdpkit.cli._logs import LogOptions, uniform_over
from mdpkit.cli._outputs import KIND_OPTION, Outputs
from mdpkit.cli._policies import POLICY_FORMS, PolicySource
from mdpkit.cli._sampling import SamplingOptions, end_if_interrupted, noting_interruption
from mdpkit.cli._settings import MethodOptions, method_classes
from mdpkit.cli._sources import ModelSource
from mdpkit.cli._terminal import working
from mdpkit.errors import ArgumentError
from mdpkit.report.kinds import EstimateKind

METHODS = method_classes("mdpkit.estimation.methods", "mdpkit.estimation.offline")
del METHODS["log-estimate"]


@dataclasses.dataclass(frozen=True)
class _Judged(PolicySource):
    policy: Annotated[
        str,
        typer.Option(
            metavar="FILE", help=f"{POLICY_FORMS} Logs may have a target_probability column instead."
        ),
    ] = ""


def estimate(
    source: ModelSource,
    logs: LogOptions,
    policy: _Judged,
    sampling: SamplingOptions,
    methods: MethodOptions,
    outputs: Outputs,
    plot_kind: Annotated[EstimateKind | None, KIND_OPTION] = None,
    behaviour: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="The policy that acts, if it is another; as --policy. Both may be the word own, for baird.",
        ),
    ] = None,
    confidence: Annotated[
        float, typer.Option(metavar="SHARE", help="How often the interval is to hold the truth.")
    ] = 0.95,
    reward_range: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW HIGH", help="What one step can pay, if the samples may not show it all."),
    ] = None,
) -> None:
    """Estimate what a policy is worth from samples or logs, with an interval."""
    with working(), noting_interruption():
        outputs.check(source.model, policy.policy, behaviour, plot_kind=plot_kind)
        method, samples = methods.choose(METHODS), logs.open(source)
        judged = _open_policy(policy, samples, "target")
        acting = behaviour and _open_policy(
            dataclasses.replace(policy, policy=behaviour), samples, "behaviour"
        )
        found = mdpkit.estimate(
            samples,
            judged,
            method,
            behaviour=acting,
            confidence=confidence,
            reward_range=reward_range,
            **sampling.keywords(),
        )
    outputs.deliver(found, source.model, plot_kind)
    end_if_interrupted(found)


def _open_policy(source: PolicySource, samples: Any, role: str) -> Any:
    from mdpkit.estimation.policies import uniform_policy
    from mdpkit.experience.access import simulator_of

    simulator, logged = simulator_of(samples), getattr(samples, "access", None) == "logs"
    if not source.policy:
        if not logged or samples.target_probability is None:
            raise ArgumentError("Give the policy to judge, with --policy.")
        return None
    if source.policy == "own":
        if (own := simulator and getattr(simulator.mdp, role, None)) is None:
            raise ArgumentError("Only a counterexample, such as baird, has policies of its own.")
        return own
    if simulator is None and source.policy == "random":
        return uniform_over(samples) if logged else uniform_policy(samples)
    return source.open(None if simulator is None else simulator.outline)


estimate.__doc__ = f"{estimate.__doc__}\n\nThe methods are {', '.join(METHODS)}."
