"""Monte Carlo."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit._jit import jitable
from mdpkit.estimation.method import EstimationMethod, EstimationTask, Estimator
from mdpkit.estimation.policies import PlayingEstimator, Policies, follow, open_with_policies, ratio_of
from mdpkit.estimation.ranges import Rewards, in_user_units
from mdpkit.experience.loop import Move, Rule, Scene
from mdpkit.experience.world import World
from mdpkit.planning.analysis.mean_interval import mean_interval, mishap_returns

_SUMS = np.dtype(
    # The episode so far: its weighted return, its importance weight and its discount.
    [(name, np.float64) for name in ("earned", "weight", "discount")]
    # All finished ones. `lost` is the weight and discount left when they were cut off.
    + [(name, np.float64) for name in ("mean", "scatter", "least", "most", "weights", "squares", "lost")],
    align=True,
)


class Returns(NamedTuple):
    policies: Policies
    sums: NDArray[Any]  # [1] of _SUMS


@jitable()
def begin_return(memory: Returns, scene: Scene) -> None:
    sums = memory.sums[0]
    sums.earned, sums.weight, sums.discount = 0.0, 1.0, 1.0


@jitable()
def add_reward(memory: Returns, scene: Scene, move: Move) -> None:
    sums = memory.sums[0]
    sums.weight *= ratio_of(memory.policies, move)
    sums.earned += sums.weight * sums.discount * move.reward
    sums.discount = sums.discount * move.carry if sums.discount > 1e-300 else 0.0  # subnormals are slow
    if move.over:
        surprise = sums.earned - sums.mean
        sums.mean += surprise / scene.cursor[0].episodes
        sums.scatter += surprise * (sums.earned - sums.mean)
        sums.least, sums.most = min(sums.least, sums.earned), max(sums.most, sums.earned)
        sums.weights += sums.weight
        sums.squares += sums.weight**2
        sums.lost += sums.weight * sums.discount


class _Estimator(PlayingEstimator):
    def __init__(self, world: World, policies: Policies, task: EstimationTask) -> None:
        sums = np.zeros(1, _SUMS)
        sums["least"], sums["most"] = np.inf, -np.inf
        super().__init__(world, Rule(follow, add_reward, begin_return), Returns(policies, sums))
        self._rewards, self._confidence = Rewards(world, task.reward_range), task.confidence
        # A pole that stayed up every time may still fall: an episode may end having earned nothing.
        self._mishaps = {
            alike: (0.0,)
            if task.mdp is None
            else mishap_returns(task.mdp, task.objective, equally_long=alike)
            for alike in (False, True)
        }

    def findings(self) -> dict[str, Any]:
        world, count = self.world, self.tally.episodes
        sums = dict(zip(_SUMS.names or (), self.knowledge.sums[0].item(), strict=True))
        if not count:
            return {"value": math.nan}
        notes = {}
        low, high = self._sampling_interval(sums, count)
        tail = [sums["lost"] and sums["lost"] / count * end for end in self._rewards.total()]
        low, high = low + tail[0], high + tail[1]
        if sums["lost"]:
            basis = "" if self._rewards.known else ", judging the rest by the rewards seen"
            notes["Cut off"] = (
                f"{world.cursor['cut_off'] / count:.1%} of episodes; the interval allows for it{basis}"
            )
            if self.task.time_limit and math.isinf(tail[1] - tail[0]):
                notes["Time limit"] = f"for the score within it, give a horizon of {self.task.time_limit}"
        if self.off_policy:
            # Weights average 1. What is missing belongs to episodes too rare to have been seen.
            weight, whole = sums["weights"] / count, self._rewards.total(world.span)
            low, high = low + max(1 - weight, 0) * whole.low, high + max(1 - weight, 0) * whole.high
            effective = sums["weights"] ** 2 / sums["squares"] if sums["squares"] else 0
            notes["Weights"] = f"mean {weight:.3g} (it should be 1), worth {effective:,.0f} episodes"
        return {
            "value": self.task.sign * sums["mean"] + 0.0,
            "interval": in_user_units(world, low, high),
            "standard_error": math.sqrt(sums["scatter"] / (count - 1) / count) if count > 1 else math.inf,
            "truncation_bias": float(max(-tail[0], tail[1])),
            "notes": notes,
        }

    def _sampling_interval(self, sums: dict[str, float], count: int) -> tuple[float, float]:
        possible, seen = self._rewards.single, self.world.reward_range
        beyond = [possible.low - seen[0], possible.high - seen[1]]
        if sums["least"] == sums["most"]:
            width = possible.high - possible.low or (0.0 if self._rewards.known else math.inf)
            beyond = [-width, width]
        extremes = sums["least"] + beyond[0], sums["most"] + beyond[1]
        mishaps = self._mishaps[self.tally.steps >= count * self.world.cursor["longest"]]
        extremes = min([extremes[0], *mishaps]), max([extremes[1], *mishaps])
        return mean_interval(count, sums["mean"], sums["scatter"], extremes, self._confidence)


@dataclass(frozen=True, kw_only=True)
class MonteCarlo(EstimationMethod):
    """The mean return of whole episodes. It assumes nothing of the states, and works on any environment.

    Off-policy it weights each reward by the ratio of the two policies so far. That is a poor choice when
    episodes are long and the policies differ: the weights vanish, and the interval grows wide.
    """

    def begin(self, task: EstimationTask) -> Estimator:
        return _Estimator(*open_with_policies(self, task, tabular=False), task)
