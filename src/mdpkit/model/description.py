"""What every builder hands to the validator."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from numpy.typing import ArrayLike

from mdpkit._jit import Codes, Flags, Floats, Ints
from mdpkit._ranks import Strips
from mdpkit.model.labels import Labels

Sense = Literal["reward", "cost"]


class Options(TypedDict, total=False):
    """The keywords that every builder takes."""

    terminal: Iterable[Any]  # states that end the episode and are worth 0
    start: Any  # a state
    start_distribution: Mapping[Any, float] | ArrayLike | None
    sense: Sense  # "cost" minimises
    normalise: bool  # divide probabilities by their sum, whatever it is


@dataclass(frozen=True, kw_only=True)
class Description:
    """An unchecked model: a list of pairs in any order, each with a run of outcomes.

    With `outcome_reward`, the model keeps the outcome arrays, so they must not be the caller's own.
    """

    states: Labels
    actions: Labels
    pair_state: Codes  # [pairs]
    pair_action: Codes  # [pairs]
    offsets: Ints  # [pairs + 1]
    successor: Codes  # [outcomes] a state, or END
    probability: Floats  # [outcomes]
    pair_reward: Floats | None = None  # [pairs] give this or `outcome_reward`
    outcome_reward: Floats | None = None  # [outcomes]
    ends: Flags | None = None  # [outcomes] the episode ends on reaching the successor; needs `outcome_reward`
    end_probability: Floats | None = None  # [pairs] needs `pair_reward`
    options: Options
    own: Strips | None = None  # only these states are described; the rest are left to others
    place: Callable[[int], str] | None = None  # where an outcome stands, such as "row 7 of plan.csv"


def listed(labels: Any) -> list[Any]:
    """An option that takes several labels, also if given a lone string or number."""
    if labels is None:
        return []
    return list(labels) if isinstance(labels, Iterable) and not isinstance(labels, str) else [labels]
