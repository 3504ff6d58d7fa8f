"""Sums and products that keep their rounding error, for twice the working precision.

A kernel that calls these must not let the compiler reorder its arithmetic.
"""

from typing import Any

from numba import types
from numba.extending import intrinsic

from mdpkit._jit import jitable


@intrinsic  # type: ignore[untyped-decorator]
def _fused_multiply_add(_context: Any, a: Any, b: Any, c: Any) -> Any:
    signature = types.float64(types.float64, types.float64, types.float64)
    return signature, lambda _context, builder, _signature, operands: builder.fma(*operands)


@jitable()
def add(high: float, low: float, term: float) -> tuple[float, float]:
    """(high + low) + term, as a new high and low part."""
    total = high + term
    kept = total - high
    return total, low + ((high - (total - kept)) + (term - kept))


@jitable()
def add_product(high: float, low: float, a: float, b: float) -> tuple[float, float]:
    """(high + low) + a·b, as a new high and low part."""
    product = a * b
    return add(high, low + _fused_multiply_add(a, b, -product), product)


@jitable()
def divide(high: float, low: float, by_high: float, by_low: float) -> tuple[float, float]:
    """(high + low) / (by_high + by_low), as a high and a low part."""
    quotient = high / by_high
    rest, rest_low = add_product(high, low - quotient * by_low, -quotient, by_high)
    return quotient, (rest + rest_low) / by_high
