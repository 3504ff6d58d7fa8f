"""The linear program."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mdpkit._jit import Floats
from mdpkit._threads import interruptibly
from mdpkit.errors import ConvergenceError
from mdpkit.model.dynamics import pair_states
from mdpkit.planning.method import IterativeMethod
from mdpkit.planning.methods.policy_iteration import PolicyIteration
from mdpkit.planning.numerics import simplex
from mdpkit.planning.numerics.bellman import Bellman, Step
from mdpkit.planning.numerics.policy_values import PolicyValues
from mdpkit.planning.numerics.sparse import transition_matrix


@dataclass(frozen=True, kw_only=True)
class LinearProgram(IterativeMethod):
    """Minimise ΣV subject to V ≥ r + γPV. Much the slowest method beyond a few thousand pairs.

    Up to 3,000 states it runs the revised simplex method, and beyond that HiGHS. The final basis is then
    solved afresh, and pivoted if need be. The dual solution is the result's `dual_occupancy`.
    """

    objectives = ("discounted", "total")
    needs_whole_model = True

    def iterate(self, bellman: Bellman, start: Floats | None) -> Iterator[Step]:
        model, discount = bellman.model, bellman.discount
        if bellman.states > simplex.MAX_STATES:
            values = _by_highs(bellman)
        else:
            basis = bellman.backup(start).choice if discount < 1 else PolicyValues(model, 1.0).ending_policy
            values = simplex.simplex(model, discount, basis)
        yield from PolicyIteration().iterate(bellman, values)


def _by_highs(bellman: Bellman) -> Floats:
    from scipy.optimize import linprog
    from scipy.sparse import csr_array

    model, states = bellman.model, bellman.states
    pairs = len(model.reward)
    onward = transition_matrix(model)
    own = csr_array((np.ones(pairs), pair_states(model).astype(np.int64), np.arange(pairs + 1)), onward.shape)
    scale = float(abs(model.reward).max()) or 1.0
    flow = (own - bellman.discount * onward).T
    # The dual has a row for each state, not for each pair, so its bases are smaller.
    result = interruptibly(lambda: linprog(-model.reward / scale, A_eq=flow, b_eq=np.ones(states)))
    if not result.success:
        raise ConvergenceError(f"The linear program failed ({result.message}). Leave out the method.")
    return np.asarray(-scale * result.eqlin.marginals)
