"""Features as rules read them, and the semi-gradient step that linear rules share."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mdpkit._checks import whole_number
from mdpkit._jit import Floats, Indices, jitable, plain
from mdpkit.errors import ArgumentError
from mdpkit.experience.divergence import check_size, largest_possible
from mdpkit.experience.features import Features, FeaturesLike, Rows, WithFeatures, as_features
from mdpkit.experience.gym_world import GymWorld
from mdpkit.experience.loop import Scene
from mdpkit.experience.schedules import Decay, Rate, Schedule, as_rate, check_schedule, rate_at
from mdpkit.experience.world import World
from mdpkit.model.validate import numbers
from mdpkit.problems.linear import FeaturedMDP

_STEP_SIZE = Decay(start=0.5, power=0.75, delay=100)


def feature_rows(world: World, given: FeaturesLike | None) -> tuple[Features, Rows]:
    """A row for each state, or each pair if the features take the action. They follow unlisted states."""
    mdp, actions = world.task.mdp, list(world.actions)
    features = as_features(
        mdp.features if given is None and isinstance(mdp, FeaturedMDP) else given, world.domain
    )
    if world.states is not None:
        if not features.by_action:
            return features, features.encode(world.states)
        states = list(world.states)
        pairs = [states[at] for at in world.pair_state], [actions[at] for at in world.pair_action]
        return features, features.encode(*pairs)

    def encode(observation: Any) -> Rows:
        return (
            features.encode([observation] * len(actions), actions)
            if features.by_action
            else features.encode([observation])
        )

    one = encode(world.domain.example)
    rows, count = Rows(np.tile(one.feature, (2, 1)), np.tile(one.value, (2, 1))), len(one.value)

    def follow(state: int, observation: Any, mask: Any) -> None:
        place = slice(state * count, (state + 1) * count)
        rows.feature[place], rows.value[place] = encode(observation)

    assert isinstance(world, GymWorld)
    world.watch(follow)
    return features, rows


@jitable()
def dot(weights: Floats, rows: Any, row: int) -> float:
    total = 0.0
    for entry in range(rows.value.shape[1]):
        total += weights[rows.feature[row, entry]] * rows.value[row, entry]
    return total


def row_values(weights: Floats, rows: Rows) -> Floats:
    with np.errstate(all="ignore"):
        return np.einsum("re,re->r", weights[rows.feature], rows.value)  # type: ignore[no-any-return]


class Linear(NamedTuple):
    """Values that are linear in features, with a block of weights for each action or just one."""

    feature: Indices  # [rows, entries]
    value: Floats
    weights: Floats  # [blocks, features]
    frozen: Floats  # the weights that targets use: a copy, or the same array
    updates: Floats  # of each weight
    sizes: Floats  # [2] the largest ρ·‖x‖² seen, and the largest value since the last checkpoint
    step_size: Rate
    relative: bool  # step sizes are divided by the largest ρ·‖x‖²
    period: int


LINEAR_LEARNED = "linear.frozen", "linear.weights", "linear.updates", "linear.sizes"


@jitable()
def note_sample(linear: Linear, row: int, ratio: float, predicted: float) -> float:
    """Returns what step sizes are to be multiplied by."""
    square = 0.0
    for entry in range(linear.value.shape[1]):
        square += linear.value[row, entry] ** 2
    linear.sizes[0] = max(linear.sizes[0], ratio * square)
    linear.sizes[1] = max(linear.sizes[1], abs(predicted))
    return 1 / linear.sizes[0] if linear.relative and linear.sizes[0] > 0 else 1.0


@jitable()
def descend(linear: Linear, block: int, row: int, error: float, counted: bool) -> None:
    """w += α·error·x, where each weight's α goes by its own updates."""
    visit = step_size = 0.0
    for entry in range(linear.value.shape[1]):
        at, size = linear.feature[row, entry], linear.value[row, entry]
        if size != 0:
            linear.updates[block, at] += counted
            if visit == 0 or linear.updates[block, at] != visit:
                visit = max(linear.updates[block, at], 1.0)
                step_size = rate_at(linear.step_size, visit)
            linear.weights[block, at] += step_size * error * size


@jitable()
def refresh_target(linear: Linear, scene: Scene) -> None:
    if linear.period and scene.cursor[0].steps % linear.period == 0:
        for block in range(len(linear.weights)):
            for at in range(linear.weights.shape[1]):
                linear.frozen[block, at] = linear.weights[block, at]


def largest_value(linear: Linear) -> float:
    """Over the rows at hand, and the samples since the last checkpoint. NaN if any weight is."""
    if not np.isfinite(linear.weights).all():
        return np.inf
    rows = Rows(linear.feature, linear.value)
    return float(np.max([linear.sizes[1], *(abs(row_values(block, rows)).max() for block in linear.weights)]))


class Guard:
    """Raises when a linear rule diverges."""

    def __init__(self, world: World, linear: Linear, advice: str) -> None:
        self._world, self._linear, self._advice, self._at_first = world, linear, advice, largest_value(linear)

    def check(self) -> None:
        check_size(self._world, largest_value(self._linear), self._at_first, self._advice)

    def cautions(self, value: float) -> dict[str, str]:
        """For a value that is stable, but still wrong on its face."""
        possible = largest_possible(self._world)
        if abs(value) <= 1.1 * possible + 0.01 * self._at_first:
            return {}
        return {
            "Not converged": f"the rewards seen allow a value of at most {possible:.3g} in size; try LSTD"
        }

    def forget(self) -> None:
        self._linear.sizes[1] = 0


@dataclass(frozen=True, kw_only=True)
class LinearSettings(WithFeatures):
    """`features` is `mk.OneHot()`, `mk.TileCoding()`, an array, or a function of the state.

    By default they are the model's own, one-hot for states that can be listed, and else tile coding. A given
    `step_size` is used as it is; the default is scaled to the size of the features.
    """

    step_size: Schedule | None = None
    initial_weights: Any = None

    def __post_init__(self) -> None:
        check_schedule(self, "step_size", np.inf)
        if (period := getattr(self, "target_period", None)) is not None:
            object.__setattr__(self, "target_period", whole_number(period, "target_period"))

    def new_linear(
        self, world: World, by_action: bool, step_size: Decay = _STEP_SIZE
    ) -> tuple[Features, Linear]:
        refuse_horizon(world, type(self).__name__)
        features, rows = feature_rows(world, self.features)
        if not by_action:
            require_state_features(features, type(self).__name__)
        weights = np.zeros((len(world.actions) if by_action and not features.by_action else 1, features.size))
        first, mdp = self.initial_weights, world.task.mdp
        if first is None and self.features is None and isinstance(mdp, FeaturedMDP):
            first = mdp.weights
        if first is not None:
            first = numbers(first, "initial_weights")
            if first.shape not in ((), weights.shape[1:], weights.shape) or not np.isfinite(first).all():
                raise ArgumentError(
                    f"initial_weights must be {features.size:,} finite numbers, one a feature."
                )
            weights += world.task.sign * first
        period = getattr(self, "target_period", None) or 0
        return features, Linear(
            plain(rows.feature, np.uint32),
            rows.value,
            weights,
            weights.copy() if period else weights,
            np.zeros_like(weights),
            np.zeros(2),
            as_rate(self.step_size, step_size),
            self.step_size is None,
            period,
        )


def refuse_horizon(world: World, name: str) -> None:
    if world.task.objective.horizon:
        raise ArgumentError(
            f"{name} has the same weights at every step, so it takes discount=, not horizon=."
        )


def require_state_features(features: Features, name: str) -> None:
    if features.by_action:
        raise ArgumentError(f"{name} values states, so its features must not depend on the action.")
