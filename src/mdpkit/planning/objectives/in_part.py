"""The objectives for a model that this process does not hold whole, so that its graph cannot be searched."""

import numpy as np

from mdpkit._jit import Codes, Floats
from mdpkit._ranks import ranks
from mdpkit.errors import ArgumentError, PolicyError
from mdpkit.model.as_policy import as_policy
from mdpkit.model.computed import Computed
from mdpkit.model.mdp import MDP
from mdpkit.model.objective import Objective
from mdpkit.model.policy import Mixture, TablePolicy
from mdpkit.model.share import Share, share_of
from mdpkit.planning.following import chain_of, pairs_taken
from mdpkit.planning.methods.adaptive import Adaptive
from mdpkit.planning.numerics.bellman import Bellman
from mdpkit.planning.numerics.computed import ComputedBellman
from mdpkit.planning.numerics.shared import SharedBellman
from mdpkit.planning.objectives.converge import Answer, Job, converge, settle_for_rounding
from mdpkit.planning.objectives.discounted import SpanProof
from mdpkit.planning.objectives.gains import GainProof, Groups

_ALMOST_ONE = 1 - 2.0**-50
_IDLE_ITERATIONS = 100  # after which gains are taken to differ between states


def check_request(mdp: MDP, objective: Objective, *settings: object) -> None:
    part = mdp.part
    assert part is not None
    if part.own is not None:
        ranks().agree((part.identity, mdp.sense, objective), "models or objectives")
        ranks().agree(repr(settings), "methods or settings")
        if objective.horizon or objective.discount == 1:
            raise ArgumentError(
                f"A model shared between ranks takes only a discount below 1, not the {objective}. "
                "Run it in one process."
            )
    elif objective == Objective() or (
        objective.average and isinstance(part, Computed) and part.census.can_end
    ):
        what = "The average of episodes that can end" if objective.average else "Discount 1"
        raise ArgumentError(
            f"{what} needs the model's graph, which stored=False does not keep. "
            "Store the model, or give a horizon or a discount below 1."
        )


def operator_of(
    mdp: MDP, discount: float, policy: TablePolicy | None = None, step: int = 0
) -> SharedBellman | ComputedBellman:
    """The model's Bellman operator, or that of a policy which must give an action in every state."""
    part = mdp.part
    assert part is not None
    if policy is None:
        return SharedBellman(part, discount) if isinstance(part, Share) else ComputedBellman(part, discount)
    table = policy.table if isinstance(policy.table, Mixture) or not policy.horizon else policy.table[step]
    if isinstance(part, Share):
        local = mdp.as_held()
        chain = chain_of(
            part.dynamics, pairs_taken(local, as_policy(policy, mdp.states, mdp.actions, local.is_terminal))
        )
        return SharedBellman(share_of(chain, np.zeros(len(mdp.states), np.int32), part.own, ""), discount)
    bellman = ComputedBellman(part, discount, table)
    if (wrong := bellman.first_wrong_choice()) is not None:
        raise PolicyError(
            f"In state {mdp.states[wrong]!r} the policy takes an action that is not allowed there."
        )
    return bellman


def solve_in_part(
    mdp: MDP, objective: Objective, job: Job, start: Floats | None = None, policy: TablePolicy | None = None
) -> tuple[Answer, Codes]:
    """The answer with no horizon, and the position of each state's action."""
    bellman = operator_of(mdp, _ALMOST_ONE if objective.average else objective.discount, policy)
    if objective.average:
        proof = _one_gain(bellman, job, start)
        gain, bound = float(proof.low[0] + proof.high[0]) / 2, float(proof.high[0] - proof.low[0])
        answer = Answer(
            np.full(bellman.states, gain), bellman.choice, bound * (1 + 1e-15) + 1e-15 * abs(gain)
        )
    else:
        answer = converge(bellman, SpanProof(bellman), job, start)
        if not (job.settled or job.exhausted or bellman.can_end):  # smaller values round less
            bellman.iterations = 0
            answer = converge(bellman, SpanProof(bellman), job, answer.values - answer.values.mean())
    settle_for_rounding(job, answer)
    if (
        objective.average
        and answer.bound > 1e3 * bellman.rounding * float(abs(proof.centred).max()) + job.tolerance
    ):
        job.obstacle = "because the gain seems to differ between states. Store the model, or give a discount"
    return answer, bellman.actions_chosen()


def _one_gain(bellman: Bellman, job: Job, start: Floats | None = None) -> GainProof:
    """The proof holds for any model, but closes only where every state has the same gain."""
    bellman.patience = _IDLE_ITERATIONS
    proof = GainProof(bellman, Groups(np.zeros(bellman.states, np.int32)))
    converge(bellman, proof, job, start)
    return proof


def bias_in_part(mdp: MDP, policy: TablePolicy, gain: float) -> Floats:
    """Relative values, less their own long-run mean."""
    assert isinstance(mdp.part, Computed)
    tol = 1e-11 * (abs(gain) or mdp.part.census.largest_reward) or None
    relative = _one_gain(
        ComputedBellman(mdp.part, _ALMOST_ONE, policy.table), Job(method=Adaptive(), tol=tol)
    ).centred
    mean = _one_gain(ComputedBellman(mdp.part, _ALMOST_ONE, policy.table, relative), Job(method=Adaptive()))
    return relative - float(mean.low[0] + mean.high[0]) / 2
