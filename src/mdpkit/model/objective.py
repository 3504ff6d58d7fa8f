"""What is to be optimised."""

from dataclasses import dataclass
from numbers import Real

from mdpkit._checks import whole_number
from mdpkit.errors import ArgumentError


@dataclass(frozen=True, kw_only=True)
class Objective:
    """The discounted total, over `horizon` steps or for ever; or the long-run average per step."""

    discount: float = 1.0
    horizon: int | None = None
    average: bool = False

    def __post_init__(self) -> None:
        discount, horizon = self.discount, self.horizon
        if not isinstance(discount, float | Real) or isinstance(discount, bool) or not 0 <= discount <= 1:
            raise ArgumentError(f"discount is {discount!r}; it must be a number from 0 to 1.")
        object.__setattr__(self, "discount", float(discount))
        if horizon is not None:
            object.__setattr__(self, "horizon", whole_number(horizon, "horizon"))
        if self.average and (horizon is not None or discount != 1):
            raise ArgumentError(
                "The long-run average takes no discount and no horizon. Give one or the other."
            )

    def __str__(self) -> str:
        if self.average:
            return "long-run average"
        if self.horizon is None:
            return f"discount {self.discount:.15g}"
        return f"horizon {self.horizon:,}" + (f", discount {self.discount:.15g}" if self.discount < 1 else "")


def choose_objective(
    default: Objective | None, discount: float | None, horizon: int | None = None, average: bool = False
) -> Objective:
    """The objective given to a verb, or else the model's own. It is never guessed."""
    if discount is not None or horizon is not None or average:
        return Objective(discount=1.0 if discount is None else discount, horizon=horizon, average=average)
    if default is None:
        raise ArgumentError("There is no objective. Give a discount, a horizon, or ask for the average.")
    return default
