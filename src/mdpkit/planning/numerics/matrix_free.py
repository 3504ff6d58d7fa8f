"""The values of a policy whose chain can only be swept."""

import numpy as np

from mdpkit._jit import Floats, Indices
from mdpkit.planning.numerics.bellman import Bellman
from mdpkit.planning.numerics.chain import Sweeper

_MOST_ITERATIONS = 300  # before the policy is looked at again
_NEARLY_ONE = 1 - 1e-9


class SweptValues:
    """As `PolicyValues`, by BiCGSTAB without a preconditioner."""

    charge = 0.0

    def __init__(self, bellman: Bellman, chain: Sweeper) -> None:
        self._bellman, self._chain, self.work = bellman, chain, 0.0

    def solve(self, choice: Indices, values: Floats, residual: float, shift: float = 0.0) -> None:
        from scipy.sparse.linalg import LinearOperator, bicgstab

        bellman, chain, discount = self._bellman, self._chain, self._bellman.discount
        nothing, lifts = np.zeros(len(values)), not bellman.can_end
        chain.follow(choice)

        def product(x: Floats) -> Floats:
            # Adding the mean moves the one eigenvalue that a discount near 1 leaves near 0.
            self.work += chain.work
            return (
                x
                - chain.sweep(discount, 0.0, np.array(x, np.float64), 1, nothing)[0]
                + lifts * float(x.mean())
            )

        error, low, high = chain.sweep(discount, shift, values, 1)
        error -= values
        scale, before = float(abs(error).max()) or 1.0, self.work
        error /= scale
        with np.errstate(all="ignore"):
            operator = LinearOperator((len(values),) * 2, product, dtype=np.float64)
            change = (
                scale
                * bicgstab(operator, error, rtol=max(residual / scale / 4, 1e-12), maxiter=_MOST_ITERATIONS)[
                    0
                ]
            )
            if lifts and discount < _NEARLY_ONE:
                change += change.mean() / (1 - discount)
            change += values
        if (
            np.isfinite(change).all()
            and bellman.spread(*chain.sweep(discount, shift, change, 1)[1:]) <= bellman.spread(low, high) / 2
        ):
            values[:] = change
            return
        # It breaks down on long paths and cycles. Half steps, which no period upsets, cannot.
        for _ in range(int((self.work - before) / chain.work) + 20):
            values += chain.sweep(discount, shift, values, 1)[0]
            values /= 2
        self.work += self.work - before
