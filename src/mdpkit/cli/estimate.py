"""mdpkit estimate."""

import dataclasses
from typing import Annotated

import mdpkit
from mdpkit.cli._logs import LogOptions
from mdpkit.cli._outputs import KIND_OPTION, Confidence, Outputs
from mdpkit.cli._policies import POLICY_FORMS, PolicySource
from mdpkit.cli._sampling import SamplingOptions, end_if_interrupted, noting_interruption
from mdpkit.cli._settings import MethodOptions, method_classes, option
from mdpkit.cli._sources import ModelSource
from mdpkit.cli._terminal import working
from mdpkit.errors import ArgumentError
from mdpkit.report.kinds import EstimateKind

METHODS = method_classes("mdpkit.estimation.methods", "mdpkit.estimation.offline")


@dataclasses.dataclass(frozen=True)
class _Judged(PolicySource):
    policy: Annotated[
        str, option(f"{POLICY_FORMS} Logs may have a target_probability column instead.", "FILE")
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
        option(
            "The policy that acts, if it is another; as --policy. Both may be the word own, for baird.",
            "FILE",
        ),
    ] = None,
    confidence: Confidence = 0.95,
    reward_range: Annotated[
        tuple[float, float] | None,
        option("What one step can pay, if the samples may not show it all.", "LOW HIGH"),
    ] = None,
) -> None:
    """Estimate what a policy is worth from samples or logs, with an interval."""
    with working(), noting_interruption():
        outputs.check(source.model, policy.policy, behaviour, plot_kind=plot_kind)
        method, samples = methods.choose(METHODS), logs.open(source)
        if not policy.policy and getattr(samples, "target_probability", None) is None:
            raise ArgumentError("Give the policy to judge, with --policy.")
        judged = policy.open_for(samples, "target") if policy.policy else None
        acting = behaviour and dataclasses.replace(policy, policy=behaviour).open_for(samples, "behaviour")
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


estimate.__doc__ = f"{estimate.__doc__}\n\nThe methods are {', '.join(METHODS)}."
