"""Episodes of a policy, and the spread of their returns."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mdpkit import progress
from mdpkit._checks import fraction, number, whole_number
from mdpkit._jit import Flags, Floats, Ints
from mdpkit.errors import ArgumentError, FileError, LimitError
from mdpkit.model.as_policy import PolicyLike, as_policy, policy_for
from mdpkit.model.computed import Computed
from mdpkit.model.label_columns import label_column
from mdpkit.model.mdp import MDP
from mdpkit.model.objective import Objective, choose_objective
from mdpkit.model.policy import TablePolicy, check_horizon
from mdpkit.planning import request
from mdpkit.planning.analysis.episodes import Endings, Player, Steps
from mdpkit.planning.analysis.finding import Finding
from mdpkit.planning.analysis.mean_interval import mean_interval, mishap_returns

if TYPE_CHECKING:
    import polars as pl

MAX_EPISODES = 10**8
MAX_STEPS = 10**8  # in one episode, and in one frame
_NEGLIGIBLE_WEIGHT = 1e-6
_AVERAGED_STEPS = 10_000
_PATIENCE = 10**7  # steps after which an episode counts as endless
_STEPS_A_BATCH = 10**7


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Simulation(Finding):
    """Episodes of a policy. Returns are in the model's units; under the average, they are means per step."""

    mdp: MDP
    policy: TablePolicy
    objective: Objective
    seed: int
    max_steps: int
    returns: Floats  # [episodes]
    lengths: Ints  # [episodes]
    truncated: Flags  # [episodes] stopped by the horizon or by `max_steps`
    tail_bound: float  # how far stopping early can have moved the mean
    reward_range: tuple[float, float] = (0.0, 0.0)  # what one step of the policy can add to a return, and 0
    mishaps: tuple[float, ...] = ()  # returns that a rare breakdown or end would give
    confidence: float = 0.95

    @cached_property
    def mean(self) -> float:
        return float(self.returns.mean())

    @cached_property
    def std(self) -> float:
        """The standard deviation of one episode's return."""
        return float(self.returns.std(ddof=1)) if len(self.returns) > 1 else math.inf

    @property
    def standard_error(self) -> float:
        return self.std / math.sqrt(len(self.returns))

    @property
    def interval(self) -> tuple[float, float]:
        """For the expected return. It allows for a step too rare to have come up, and for `tail_bound`."""
        mean, count, (least, most) = self.mean, len(self.returns), self.reward_range
        lowest, highest = float(self.returns.min()), float(self.returns.max())
        if lowest == highest:
            least, most = least - most, most - least
        extremes = min(lowest, mean + least, *self.mishaps), max(highest, mean + most, *self.mishaps)
        low, high = mean_interval(count, mean, self.std**2 * (count - 1), extremes, self.confidence)
        return low - self.tail_bound, high + self.tail_bound

    def quantile(self, share: float) -> float:
        """The return that this share of the episodes did not exceed."""
        return float(np.quantile(self.returns, number(share, "share", 0, 1), method="inverted_cdf"))

    def steps(self) -> Steps:
        """Every step, by position. The episodes are played again from the seed, so they take no memory."""
        if (count := int(self.lengths.sum())) > MAX_STEPS:
            raise LimitError(
                f"The episodes have {count:,} steps; a table holds at most {MAX_STEPS:,}. "
                "Simulate fewer episodes, or lower max_steps."
            )
        steps, endings = None, None
        if self.lengths.min() >= 0 and self.max_steps <= (self.policy.horizon or MAX_STEPS):
            policy = as_policy(self.policy, self.mdp.states, self.mdp.actions)
            steps, endings = Player(self.mdp, policy, 1.0, self.max_steps, self.seed).record(self.lengths)
        if steps is None or endings is None or not np.array_equal(endings.length, self.lengths):
            raise FileError("These episodes do not follow from their seed. Simulate them again.")
        return steps

    def to_frame(self) -> "pl.DataFrame":
        """A row for each step, as `Logs.from_table` takes it. A cost model has `cost` for `reward`."""
        import polars as pl

        steps, mdp = self.steps(), self.mdp
        count, played = len(steps.state), self.lengths > 0
        terminated, truncated = np.zeros((2, count), np.bool_)
        last = steps.start[1:][played] - 1
        terminated[last], truncated[last] = ~self.truncated[played], self.truncated[played]
        return pl.DataFrame(
            [
                pl.Series("episode", np.repeat(np.arange(len(played)), self.lengths)),
                pl.Series("step", np.arange(count) - np.repeat(steps.start[:-1], self.lengths)),
                label_column("state", mdp.states, steps.state),
                label_column("action", mdp.actions, steps.action),
                pl.Series(mdp.sense, steps.reward),
                pl.Series("probability", steps.probability),
                label_column("next_state", mdp.states, steps.next_state),
                pl.Series("terminated", terminated),
                pl.Series("truncated", truncated),
            ]
        )

    def __repr__(self) -> str:
        spread = ", ".join(f"{share:.0%}: {self.quantile(share):.6g}" for share in (0.05, 0.5, 0.95))
        return (
            f"Simulation(mean={self.mean:.6g}, standard_error={self.standard_error:.2g}, {spread}, "
            f"{len(self.returns):,} episodes, {self.objective})"
        )


def simulate(
    mdp: MDP,
    policy: PolicyLike,
    *,
    episodes: int = 1000,
    seed: int = 0,
    discount: float | None = None,
    horizon: int | None = None,
    average: bool = False,
    final_values: request.StateValues | None = None,
    max_steps: int | None = None,
    confidence: float = 0.95,
) -> Simulation:
    """Play the policy from the model's start. The objective is as in `solve`.

    An episode is cut off after `max_steps`. By default that is the horizon, or where the discount has
    fallen to a millionth, or 10,000 for the average; at discount 1 every episode runs to its end.
    """
    request.check_model(mdp, "simulate", "estimate")
    objective = choose_objective(mdp.objective, discount, horizon, average)
    table = policy_for(mdp, policy)
    check_horizon(table.horizon, objective.horizon)
    confidence = fraction(confidence, "confidence", 0.95)
    final = mdp.sign * request.final_vector(mdp, objective, final_values)
    episodes, seed = whole_number(episodes, "episodes"), whole_number(seed, "seed", least=0)
    limit = natural_length(objective) if max_steps is None else whole_number(max_steps, "max_steps")
    limit = min(limit, objective.horizon or limit)
    if episodes > MAX_EPISODES or limit > MAX_STEPS:
        raise LimitError(
            f"That is {episodes:,} episodes of up to {limit:,} steps; the limits are {MAX_EPISODES:,} and "
            f"{MAX_STEPS:,}. Lower episodes or max_steps."
        )
    must_end = max_steps is None and objective == Objective()
    player = Player(mdp, table, objective.discount, limit, seed)
    endings, (least, most) = _play(player, episodes, must_end), player.reward_range()
    returns, cut = endings.total, ~endings.ended
    if objective.average:
        returns, least, most = returns / limit, least / limit, most / limit
    elif limit == objective.horizon:
        returns[cut] += objective.discount**limit * final[endings.state[cut]]
    mishaps = mishap_returns(mdp, objective, equally_long=bool(np.ptp(endings.length) == 0))
    return Simulation(
        mdp=mdp,
        policy=table,
        objective=objective,
        seed=seed,
        max_steps=limit,
        returns=returns,
        lengths=endings.length,
        truncated=cut,
        tail_bound=float(cut.mean()) * _largest_tail(mdp, objective, limit, final) if cut.any() else 0.0,
        reward_range=(least, most),
        mishaps=tuple(mdp.sign * each for each in mishaps),
        confidence=confidence,
    )


def natural_length(objective: Objective) -> int:
    if objective.horizon:
        return objective.horizon
    if objective.discount == 1:
        return _AVERAGED_STEPS if objective.average else _PATIENCE
    return math.ceil(math.log(_NEGLIGIBLE_WEIGHT) / math.log(max(objective.discount, _NEGLIGIBLE_WEIGHT)))


def _play(player: Player, episodes: int, must_end: bool) -> Endings:
    batches, done, steps = [], 0, 0
    while done < episodes:
        # Batches grow as the episodes' length becomes known.
        typical = steps / max(done, 1)
        count = min(episodes - done, 30 * done + 1, max(int(_STEPS_A_BATCH / (typical + 1)), 2))
        batches.append(batch := player.play(done, count, typical))
        if must_end and not batch.ended.all():
            raise ArgumentError(
                f"An episode had not ended after {_PATIENCE:,} steps. "
                "Give max_steps, a horizon, or a discount below 1."
            )
        done, steps = done + count, steps + int(batch.length.sum())
        progress.report("Episode {:,} of {:,}", done, episodes, done=done / episodes)
    return Endings(*map(np.concatenate, zip(*batches, strict=True)))


def _largest_tail(mdp: MDP, objective: Objective, played: int, final: Floats) -> float:
    """The most that the rest of a cut-off episode is worth. An average is taken over the steps played."""
    if objective.average or played == objective.horizon:
        return 0.0
    discount, part = objective.discount, mdp.part
    largest = (
        part.census.largest_reward if isinstance(part, Computed) else float(abs(mdp.dynamics.reward).max())
    )
    left = min((objective.horizon or math.inf) - played, 1 / (1 - discount) if discount < 1 else math.inf)
    return discount**played * ((largest and largest * left) + float(abs(final).max()))
