"""What the methods that explore over a horizon share: their settings, and what they assume of rewards."""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from mdpkit._checks import number, one_of
from mdpkit._jit import Floats, jitable
from mdpkit.errors import ArgumentError
from mdpkit.experience.access import check_reward_range
from mdpkit.experience.loop import Scene
from mdpkit.experience.world import World
from mdpkit.learning.choosing import greedy
from mdpkit.learning.method import LearningMethod, LearningTask
from mdpkit.learning.tabular import learning_world

FAR = 100.0  # how many times the range seen an unseen reward may be


class Outlook(NamedTuple):
    assumed: Floats  # [2] the least and the most that a reward is taken to be; they include 0
    spans: Floats  # [horizon + 1] the discounted number of steps left
    trusted: bool  # the range was stated, so nothing unseen is hoped to lie far above it
    paper: bool
    scale: float
    failure: float


@jitable()
def widen(outlook: Outlook, scene: Scene, growth: float) -> bool:
    """Take in the rewards seen, once their range is more than `growth` times the assumed. Says if it did."""
    cursor, assumed = scene.cursor[0], outlook.assumed
    least, most = min(assumed[0], cursor.least), max(assumed[1], cursor.most)
    if most - least <= growth * (assumed[1] - assumed[0]):
        return False
    assumed[0], assumed[1] = least, most
    return True


@jitable()
def unit_of(outlook: Outlook) -> float:
    """While all rewards are 0, any unit gives the same choices."""
    width = outlook.assumed[1] - outlook.assumed[0]
    return float(width) if width > 0 else 1.0


@jitable()
def hope_of(outlook: Outlook) -> float:
    """How much more than the most assumed an unseen reward may be."""
    return 0.0 if outlook.trusted else FAR * unit_of(outlook)


@jitable()
def ceiling_of(outlook: Outlook, layer: int) -> float:
    return float((outlook.assumed[1] + hope_of(outlook)) * outlook.spans[layer])


@jitable()
def tries_wanted(total: Floats, scene: Scene) -> float:
    """A pair tried less often may yet lead to a far larger reward, above all in an unseen state."""
    patience = 1.5
    for state in range(len(scene.starts)):
        first, stop = scene.first_pair[state], scene.first_pair[state + 1]
        times = 0.0
        for pair in range(first, stop):
            times += total[pair]
        patience = 3.0 if times == 0 and stop - first > 1 else patience
    return 1 + patience * math.log(1 + scene.cursor[0].episodes)


@jitable()
def caution(scene: Scene) -> float:
    """1 after a thousand episodes. It grows, so that no run of bad luck rules an action out for ever."""
    return math.log(10 + scene.cursor[0].episodes) / math.log(1010)


@jitable()
def confidence_log(outlook: Outlook, scene: Scene, factor: float) -> float:
    """ln(factor·S·A·T/δ). T is the steps so far, not the budget, so that a run can be extended."""
    return math.log(factor * len(scene.allowed) * (scene.cursor[0].steps + scene.horizon) / outlook.failure)


@jitable()
def act_greedily(memory: Any, scene: Scene, layer: int, state: int) -> int:
    return greedy(memory.q[layer], scene, state)


@dataclass(frozen=True, kw_only=True)
class Exploration(LearningMethod):
    """`constants="paper"` runs the published algorithm, whose regret is proven and which barely learns.

    `reward_range` is the least and the most that one step can pay, or cost. Without it the range is found on
    the way; the papers' constants then begin with (0, 1).
    """

    constants: Literal["practical", "paper"] = "practical"
    reward_range: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        one_of(self.constants, "constants", ("practical", "paper"))
        object.__setattr__(self, "reward_range", check_reward_range(self.reward_range))

    def open(self, task: LearningTask, scale: float = 1.0, failure: float = 0.1) -> tuple[World, Outlook]:
        horizon, paper = task.objective.horizon, self.constants == "paper"
        if horizon is None:
            raise ArgumentError(
                f"{type(self).__name__} explores in episodes of a fixed length. "
                "Give horizon=, or use mk.ModelBased() for a discount alone."
            )
        ends = task.sign * np.array([0.0, *(self.reward_range or (0, paper))])
        spans = np.append(np.cumsum(task.objective.discount ** np.arange(horizon))[::-1], 0.0)
        trusted = paper or self.reward_range is not None
        outlook = Outlook(np.array([ends.min(), ends.max()]), spans, trusted, paper, scale, failure)
        return learning_world(self, task), outlook

    def notes(self) -> dict[str, str]:
        paper = self.constants == "paper"
        return {"Constants": "the paper's" if paper else "practical, without the paper's guarantee"}


@dataclass(frozen=True, kw_only=True)
class BonusExploration(Exploration):
    """`bonus_scale` multiplies the bonus. `failure_probability` is the δ in the papers' constants."""

    bonus_scale: float = 1.0
    failure_probability: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        number(self.bonus_scale, "bonus_scale", 0)
        number(self.failure_probability, "failure_probability", 1e-300, 1)

    def open_with_bonus(self, task: LearningTask) -> tuple[World, Outlook]:
        return self.open(task, float(self.bonus_scale), float(self.failure_probability))

    def notes(self) -> dict[str, str]:
        notes = super().notes()
        if self.bonus_scale != 1:
            notes["Constants"] += f"; bonus × {self.bonus_scale:g}"
        return notes


@dataclass(frozen=True, kw_only=True)
class TwoBonuses(BonusExploration):
    """Bernstein's bonus also falls with the variance of what follows; Hoeffding's only with the visits."""

    bonus: Literal["bernstein", "hoeffding"] = "bernstein"

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of(self.bonus, "bonus", ("bernstein", "hoeffding"))
