"""Solves one wide component of a chain by preconditioned BiCGSTAB."""

from typing import NamedTuple

import numpy as np

from mdpkit._jit import Floats, Indices, jitable, kernel, unsigned
from mdpkit._threads import interruptibly
from mdpkit.planning.numerics.chain import Chain, expect_next

SMALLEST_PIVOT = 1e-16
_COMPENSATION = 0.97  # all of the dropped fill on the diagonal is fastest on diffusions, but can be unstable
_WORK_A_CALL = 5e7
_ITERATIONS_BEFORE_LU = 2000


class _Split(NamedTuple):
    """The block as D − L − U, each row divided by its pivot in the factorisation (I − L)(I − U)."""

    lower_start: Indices  # [size + 1]
    upper_start: Indices  # [size + 1] rows are stored last to first, as they are read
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
    offsets, vectors = np.empty((2, size + 1), np.uint32), np.empty((7, size))
    split = _Split(
        offsets[0],
        offsets[1],
        np.empty(entries, np.uint32),
        np.empty(entries),
        np.empty(size),
        np.empty(size),
    )
    share = _COMPENSATION if compensate else 0.0
    _split(chain, discount, shift, values, members, component, place, share, split, vectors[0])
    each = 3.0 * (entries + 6 * size)
    allowed = _ITERATIONS_BEFORE_LU if patience is None else int(patience / each) + 1
    # Rounding keeps the true residual from following the recurrence below this.
    goal = max(residual / 2, 1e-13 * float(abs(split.right_side).max()))
    state, done, left = np.zeros(1), 0, np.inf
    while done < allowed and left > goal:
        batch = min(allowed - done, int(_WORK_A_CALL / each) + 1)
        taken, left = _bicgstab(split, vectors, state, done == 0, goal, batch)
        done += max(taken, 1)
    if left <= goal:
        _solve_upper(split, vectors[0], vectors[1])
        values[members] += vectors[1]
    elif patience is None:
        values[members] += interruptibly(lambda: _by_sparse_lu(split))
    return left <= goal or patience is None, (done + 2) * each


def _by_sparse_lu(split: _Split) -> Floats:
    from scipy.sparse import csr_array, diags_array
    from scipy.sparse.linalg import splu

    size = len(split.diagonal)

    def part(offsets: Indices) -> csr_array:
        kept = slice(offsets[0], offsets[-1])
        arrays = (
            split.weight[kept],
            split.column[kept].astype(np.int64),
            (offsets - offsets[0]).astype(np.int64),
        )
        return csr_array(arrays, shape=(size, size))

    diagonal = diags_array(split.diagonal * (1 + 4 * SMALLEST_PIVOT))
    matrix = diagonal - part(split.lower_start) - part(split.upper_start)[::-1]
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
) -> None:
    """Pivots are lowered by the fill that is dropped, so that smooth errors are solved almost exactly."""
    size, own = len(members), component[members[0]]
    lower, upper = 0, len(split.column)
    split.lower_start[0], split.upper_start[size] = lower, upper
    for i in range(size):
        state, diagonal, returning, forward = members[i], 1.0, 0.0, 0.0
        for k in range(chain.start[state], chain.stop[state]):
            if component[chain.successor[k]] == own:
                j, weight = place[chain.successor[k]], discount * chain.probability[k]
                if j < i:
                    split.column[lower], split.weight[lower] = j, weight
                    lower += 1
                    returning += weight * onward[j]
                elif j > i:
                    upper -= 1
                    split.column[upper], split.weight[upper] = j, weight
                    forward += weight
                else:
                    diagonal -= weight
        scale = 1 / max(diagonal - compensation * returning, SMALLEST_PIVOT)
        for k in range(split.lower_start[i], lower):
            split.weight[k] *= scale
        for k in range(upper, split.upper_start[size - i]):
            split.weight[k] *= scale
        split.lower_start[i + 1], split.upper_start[size - 1 - i] = lower, upper
        error = chain.reward[state] - shift + discount * expect_next(chain, state, values) - values[state]
        onward[i], split.diagonal[i], split.right_side[i] = forward * scale, diagonal * scale, error * scale


@kernel()
def _solve_upper(split: _Split, given: Floats, solution: Floats) -> None:
    size = unsigned(len(given))
    for row in range(size):
        i = size - unsigned(1) - row
        total = given[i]
        for k in range(split.upper_start[row], split.upper_start[row + unsigned(1)]):
            total += split.weight[k] * solution[split.column[k]]
        solution[i] = total


@kernel()
def _solve_lower(split: _Split, vector: Floats) -> None:
    for i in range(np.uint32(len(vector))):
        total = vector[i]
        for k in range(split.lower_start[i], split.lower_start[i + 1]):
            total += split.weight[k] * vector[split.column[k]]
        vector[i] = total


@jitable()
def _apply(split: _Split, given: Floats, product: Floats, scratch: Floats) -> None:
    """(I − L)⁻¹(D − L − U)(I − U)⁻¹ at the cost of one product: Eisenstat's trick."""
    _solve_upper(split, given, scratch)
    for i in range(len(given)):
        product[i] = given[i] + (split.diagonal[i] - 2) * scratch[i]
    _solve_lower(split, product)
    for i in range(len(given)):
        product[i] += scratch[i]


@jitable(reorder=True)
def _inner(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel()
def _bicgstab(
    split: _Split, vectors: Floats, state: Floats, fresh: bool, goal: float, limit: int
) -> tuple[int, float]:
    """Run up to `limit` iterations. Returns their number and the largest residual, NaN after a breakdown."""
    x, r, shadow, p, v, t, scratch = (
        vectors[0],
        vectors[1],
        vectors[2],
        vectors[3],
        vectors[4],
        vectors[5],
        vectors[6],
    )
    size = len(x)
    if fresh:
        for i in range(size):
            x[i], r[i] = 0.0, split.right_side[i]
        _solve_lower(split, r)
        for i in range(size):
            # A residual in a few states soon becomes orthogonal to itself; a scattered one does not.
            p[i], shadow[i] = r[i], 0.5 + (i * 2654435761 & 0xFFFF) / 65536
        state[0] = _inner(shadow, r)
    rho, left = state[0], 0.0
    for i in range(size):
        left = max(left, abs(r[i]))
    for done in range(limit):
        if not left > goal:
            return done, left
        _apply(split, p, v, scratch)
        alpha = rho / _inner(shadow, v)
        for i in range(size):
            r[i] -= alpha * v[i]
        _apply(split, r, t, scratch)
        length = _inner(t, t)
        omega = _inner(t, r) / length if length > 0 else 0.0
        for i in range(size):
            x[i] += alpha * p[i] + omega * r[i]
            r[i] -= omega * t[i]
        previous, rho, left = rho, _inner(shadow, r), 0.0
        beta = rho / previous * alpha / omega
        for i in range(size):
            p[i] = r[i] + beta * (p[i] - omega * v[i])
            left = max(left, abs(r[i]))
        left, state[0] = left if np.isfinite(rho) else np.nan, rho
    return limit, left
