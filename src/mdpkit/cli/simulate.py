"""mdpkit simulate."""

from dataclasses import dataclass
from typing import Annotated

import mdpkit
from mdpkit.cli._objectives import ObjectiveOptions
from mdpkit.cli._outputs import Confidence, Outputs
from mdpkit.cli._policies import POLICY_FORMS, PolicySource
from mdpkit.cli._settings import count_option, option
from mdpkit.cli._sources import ModelSource
from mdpkit.cli._terminal import working


@dataclass(frozen=True)
class PolicyOrBest(PolicySource):
    policy: Annotated[str, option(POLICY_FORMS, "FILE")] = "best"


def simulate(
    source: ModelSource,
    policy: PolicyOrBest,
    objective: ObjectiveOptions,
    outputs: Outputs,
    episodes: Annotated[int, count_option("How many episodes to play.")] = 1000,
    max_steps: Annotated[int | None, count_option("Cut an episode off after this many steps.")] = None,
    seed: Annotated[int, option("The same seed gives the same episodes.", "NUMBER")] = 0,
    confidence: Confidence = 0.95,
) -> None:
    """Play episodes of a policy, and show the spread of their returns. --output writes them as logs."""
    with working():
        outputs.check(source.model, policy.policy, objective.final_values)
        mdp, keywords = objective.pose(source)
        mdp.require_start("A simulation")
        played = mdpkit.solve(mdp, **keywords).policy if policy.policy == "best" else policy.open(mdp)
        keywords |= {"episodes": episodes, "seed": seed, "max_steps": max_steps, "confidence": confidence}
        found = mdpkit.simulate(mdp, played, **keywords)
    outputs.deliver(found, source.model)
