"""Solves one wide component of a chain by preconditioned BiCGSTAB."""

from typing import NamedTuple

import numpy as np

from mdpkit._jit import Floats, Indices, jitable, kernel, unsigned
from mdpkit._threads import interruptibly
from mdpkit.planning.numerics.chain import Chain

SMALLEST_PIVOT = 1e-16
_COMPENSATION = 0.75  # more is faster on pure diffusions, but unstable where there is drift
_WORK_A_CALL = 5e7
_ITERATIONS_BEFORE_LU = 2000


class _Split(NamedTuple):
    """The block as D − L − U, each row divided by its pivot in the factorisation (I − L)(I − U).

    L's entries fill the arrays from the front and U's from the back, each in the order of substitution.
    One flat loop over them has no branch to mispredict.
    """

    row: Indices  # [entries]
    column: Indices  # [entries]
    weight: Floats  # [entries]
    diagonal: Floats  # [size]
    right_side: Floats  # [size]


def solve_block(
    chain: Chain,
    discount: float,
    shift: float,
    values: Floats,
    members: Indices,
    component: Indices,
    place: Indices,
    residual: float,
    *,
    patience: float | None,
    compensate: bool,
) -> tuple[bool, float]:
    """Improve the members' values. Returns whether that succeeded, and the work done.

    It gives up after `patience` units of work. With None it turns to a general sparse LU instead.
    """
    size, entries = len(members), int((chain.stop[members] - chain.start[members]).sum())
    indices, vectors = np.empty((2, entries), np.uint32), np.empty((9, size))
    split = _Split(indices[0], indices[1], np.empty(entries), vectors[7], vectors[8])
    compensation = _COMPENSATION if compensate else 0.0
    lower, upper = _split(
        chain, discount, shift, values, members, component, place, compensation, split, vectors[0]
    )
    each = iteration_cost(size, entries)
    allowed = _ITERATIONS_BEFORE_LU if patience is None else int(patience / each) + 1
    scale = float(abs(split.right_side).max()) or 1.0
    split.right_side[:] /= scale  # so that squares of rewards of any size stay in range
    goal = max(residual / 2 / scale, 1e-13)  # below that, the true residual stops following the recurrence
    rho, done, left = 0.0, 0, size
    while done < allowed and left > 0:
        batch = min(allowed - done, int(_WORK_A_CALL / each) + 1)
        taken, left, rho = _bicgstab(split, lower, upper, vectors, rho, goal, batch)
        done += max(taken, 1)
    if left == 0:
        values[members] += scale * vectors[0]
    elif patience is None:
        values[members] += scale * interruptibly(lambda: _by_sparse_lu(split, lower, upper))
    return left == 0 or patience is None, (done + 6) * each


@jitable()
def iteration_cost(size: int, entries: int) -> float:
    return 1.5 * entries + 4.0 * size


def _by_sparse_lu(split: _Split, lower: int, upper: int) -> Floats:
    from scipy.sparse import csc_array, diags_array
    from scipy.sparse.linalg import splu

    weight, row, column = (np.delete(part, slice(lower, upper)) for part in (split.weight, *split[:2]))
    diagonal = diags_array(split.diagonal * (1 + 4 * SMALLEST_PIVOT))
    matrix = diagonal - csc_array((weight, (row.view(np.int32), column.view(np.int32))), diagonal.shape)
    factors = splu(matrix.tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.0)
    return np.asarray(factors.solve(split.right_side))


@kernel()
def _split(
    chain: Chain,
    discount: float,
    shift: float,
    values: Floats,
    members: Indices,
    component: Indices,
    place: Indices,
    compensation: float,
    split: _Split,
    onward: Floats,
) -> tuple[int, int]:
    """Returns where L's entries stop and U's start.

    Pivots are lowered by a share of the fill that is dropped, which removes smooth errors faster.
    """
    own, lower, upper = component[members[0]], 0, len(split.column)
    for i in range(np.uint32(len(members))):
        state, lower_from, upper_from = members[i], lower, upper
        mean, diagonal, returning, forward = 0.0, 1.0, 0.0, 0.0
        for k in range(chain.start[state], chain.stop[state]):
            mean += chain.probability[k] * values[chain.successor[k]]
            if component[chain.successor[k]] == own:
                j, weight = place[chain.successor[k]], discount * chain.probability[k]
                if j < i:
                    split.row[lower], split.column[lower], split.weight[lower] = i, j, weight
                    lower, returning = lower + 1, returning + weight * onward[j]
                elif j > i:
                    upper, forward = upper - 1, forward + weight
                    split.row[upper], split.column[upper], split.weight[upper] = i, j, weight
                else:
                    diagonal -= weight
        scale = 1 / max(diagonal - compensation * returning, SMALLEST_PIVOT)
        for k in range(lower_from, lower):
            split.weight[k] *= scale
        for k in range(upper, upper_from):
            split.weight[k] *= scale
        error = chain.reward[state] - shift + discount * mean - values[state]
        onward[i], split.diagonal[i], split.right_side[i] = forward * scale, diagonal * scale, error * scale
    return lower, upper


@jitable()
def _substitute(split: _Split, lo: int, hi: int, vector: Floats) -> None:
    """Solve with I − L or with I − U, in place."""
    for k in range(unsigned(lo), unsigned(hi)):
        vector[split.row[k]] += split.weight[k] * vector[split.column[k]]


@jitable(reorder=True)
def _apply(split: _Split, lower: int, upper: int, given: Floats, product: Floats, scratch: Floats) -> None:
    """(I − L)⁻¹(D − L − U)(I − U)⁻¹ at the cost of one product: Eisenstat's trick.

    `scratch` comes as a copy of `given`, and is left for the caller to add to `product`.
    """
    _substitute(split, upper, len(split.row), scratch)
    for i in range(len(given)):
        product[i] = given[i] + (split.diagonal[i] - 2) * scratch[i]
    _substitute(split, 0, lower, product)


@kernel(reorder=True)
def _bicgstab(
    split: _Split, lower: int, upper: int, vectors: Floats, rho: float, goal: float, limit: int
) -> tuple[int, int, float]:
    """Run up to `limit` iterations, from the start if `rho` is 0.

    Returns their number; how many residuals are above the goal, or −1 after a breakdown; and `rho` to go on
    with. Once none is above, the first vector holds the solution.
    """
    x, r, shadow, p = vectors[0], vectors[1], vectors[2], vectors[3]
    v, t, scratch, size = vectors[4], vectors[5], vectors[6], len(x)
    done, left = 0, 1
    if rho == 0:
        for i in range(size):
            x[i], r[i] = 0.0, split.right_side[i]
        _substitute(split, 0, lower, r)
        left = 0
        for i in range(size):
            # A residual in a few states soon becomes orthogonal to itself; a scattered one does not.
            p[i], scratch[i], shadow[i] = r[i], r[i], 0.5 + (i * 2654435761 & 0xFFFF) / 65536
            rho, left = rho + shadow[i] * r[i], left + (abs(r[i]) > goal)
    while left and done < limit:
        _apply(split, lower, upper, p, v, scratch)
        overlap = 0.0
        for i in range(size):
            v[i] += scratch[i]
            overlap += shadow[i] * v[i]
        alpha = rho / overlap
        for i in range(size):
            r[i] = scratch[i] = r[i] - alpha * v[i]
        _apply(split, lower, upper, r, t, scratch)
        overlap, length = 0.0, 0.0
        for i in range(size):
            t[i] += scratch[i]
            overlap, length = overlap + t[i] * r[i], length + t[i] * t[i]
        omega, previous = overlap / length if length > 0 else 0.0, rho
        rho, left, done = 0.0, 0, done + 1
        for i in range(size):
            x[i] += alpha * p[i] + omega * r[i]
            r[i] -= omega * t[i]
            rho, left = rho + shadow[i] * r[i], left + (abs(r[i]) > goal)
        if not np.isfinite(rho) or (left and rho == 0):
            return done, -1, rho
        beta = rho / previous * alpha / omega
        for i in range(size):
            p[i] = scratch[i] = r[i] + beta * (p[i] - omega * v[i])
    if not left:
        _substitute(split, upper, len(split.row), x)
    return done, left, rho
