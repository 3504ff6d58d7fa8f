"""mdpkit simulate."""

from dataclasses import dataclass
from typing import Annotated

import typer

import mdpkit
from mdpkit.cli._objectives import ObjectiveOptions
from mdpkit.cli._outputs import Outputs
from mdpkit.cli._policies import POLICY_FORMS, PolicySource
from mdpkit.cli._settings import count_option
from mdpkit.cli._sources import ModelSource
from mdpkit.cli._terminal import working


@dataclass(frozen=True)
class PolicyOrBest(PolicySource):
    policy: Annotated[str, typer.Option(metavar="FILE", help=POLICY_FORMS)] = "best"


def simulate(
    source: ModelSource,
    policy: PolicyOrBest,
    objective: ObjectiveOptions,
    outputs: Outputs,
    episodes: Annotated[int, count_option("How many episodes to play.")] = 1000,
    max_steps: Annotated[int | None, count_option("Cut an episode off after this many steps.")] = None,
    seed: Annotated[int, typer.Option(metavar="NUMBER", help="The same seed gives the same episodes.")] = 0,
) -> None:
    """Play episodes of a policy, and show the spread of their returns. --output writes them as logs."""
    with working():
        outputs.check(source.model, policy.policy, objective.final_values)
        mdp, keywords = objective.pose(source)
        mdp.require_start("A simulation")
        played = mdpkit.solve(mdp, **keywords).policy if policy.policy == "best" else policy.open(mdp)
        found = mdpkit.simulate(mdp, played, episodes=episodes, seed=seed, max_steps=max_steps, **keywords)
    outputs.deliver(found, source.model)
