"""Stops a run whose values have left the range that its rewards allow."""

from mdpkit.errors import ConvergenceError
from mdpkit.experience.world import World

_MARGIN = 5


class DivergenceError(ConvergenceError):
    """The learned values grow without limit, so there is no result."""


def largest_possible(world: World) -> float:
    """The most that a value can be in size, by the rewards seen."""
    return max(map(abs, world.reward_range)) * world.span


def check_size(world: World, largest: float, at_first: float, advice: str) -> None:
    """`largest` is the size of the learned values now, and `at_first` what it was before learning."""
    possible = largest_possible(world)
    if not largest <= _MARGIN * (possible + at_first):
        began = f" and began at {at_first:.3g}" if at_first else ""
        raise DivergenceError(
            f"The run diverged. After {world.cursor['steps']:,} steps its values have reached {largest:.3g}, "
            f"though they can be worth at most {possible:.3g}{began}. {advice}"
        )
