"""Solves one chain for many rewards."""

from collections.abc import Callable

import numpy as np

from mdpkit._jit import Floats, kernel
from mdpkit.planning.numerics.chain import Chain
from mdpkit.planning.numerics.linear import ChainSolver

_DENSE_STATES = 2000
_DENSE_SHARE = 0.2  # of all possible transitions


def resolvent(chain: Chain, discount: float) -> Callable[[Floats, float], Floats]:
    """A function that gives (I − γP)⁻¹·reward, with no equation off by more than its second argument."""
    states = len(chain.start)
    if 50 < states <= _DENSE_STATES and (chain.stop - chain.start).sum() > _DENSE_SHARE * states**2:
        from scipy.linalg import lu_factor, lu_solve

        # Factored once, where the general solver would start afresh for each reward.
        matrix = np.eye(states)
        _subtract_rows(chain, discount, matrix)
        factors = lu_factor(matrix.T, overwrite_a=True, check_finite=False)
        return lambda reward, _: lu_solve(factors, reward, trans=1, check_finite=False)
    solver = ChainSolver(states, discount)

    def solve(reward: Floats, residual: float) -> Floats:
        total = reward.copy()
        solver.solve(chain._replace(reward=reward), 0.0, total, residual)
        return total

    return solve


@kernel()
def _subtract_rows(chain: Chain, discount: float, matrix: Floats) -> None:
    for state in range(len(matrix)):
        for k in range(chain.start[state], chain.stop[state]):
            matrix[state, chain.successor[k]] -= discount * chain.probability[k]
