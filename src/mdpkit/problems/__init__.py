"""Ready-made models with known answers. Each carries a default objective."""

from functools import partial
from typing import TYPE_CHECKING

from mdpkit._lazy import exports, load_export

# The one list of problems. `mdpkit problems` shows each with the first line of its docstring.
if TYPE_CHECKING:
    from mdpkit.problems.cards import blackjack as blackjack
    from mdpkit.problems.cards import ordinary_blackjack as ordinary_blackjack
    from mdpkit.problems.chains import forest as forest
    from mdpkit.problems.chains import gambler as gambler
    from mdpkit.problems.chains import random_walk as random_walk
    from mdpkit.problems.chains import river_swim as river_swim
    from mdpkit.problems.exploration import combination_lock as combination_lock
    from mdpkit.problems.exploration import deep_sea as deep_sea
    from mdpkit.problems.exploration import maximisation_bias as maximisation_bias
    from mdpkit.problems.grids import cliff_walking as cliff_walking
    from mdpkit.problems.grids import corner_gridworld as corner_gridworld
    from mdpkit.problems.grids import gridworld as gridworld
    from mdpkit.problems.grids import jump_gridworld as jump_gridworld
    from mdpkit.problems.grids import maze as maze
    from mdpkit.problems.grids import russell_norvig as russell_norvig
    from mdpkit.problems.linear import baird as baird
    from mdpkit.problems.linear import linear_mdp as linear_mdp
    from mdpkit.problems.linear import tsitsiklis_van_roy as tsitsiklis_van_roy
    from mdpkit.problems.operations import car_rental as car_rental
    from mdpkit.problems.operations import engine_replacement as engine_replacement
    from mdpkit.problems.operations import tandem_queue as tandem_queue
    from mdpkit.problems.random_models import garnet as garnet
    from mdpkit.problems.spurious import spurious_maximum as spurious_maximum
    from mdpkit.problems.stock import inventory as inventory
    from mdpkit.problems.stock import perishable as perishable
else:
    __getattr__ = partial(load_export, __name__)


def __dir__() -> list[str]:
    return sorted(exports(__name__))
