"""Steers XLA away from choices that are slow on a CPU."""

from collections.abc import Callable
from typing import Any

import jax

# XLA merges no work across it.
apart: Callable[[Any], Any] = jax.lax.optimization_barrier


@jax.custom_vjp
def product(rows: Any, weights: Any) -> Any:
    return rows @ weights


def _forward(rows: Any, weights: Any) -> tuple[Any, tuple[Any, Any]]:
    return rows @ weights, (rows, weights)


def _backward(given: tuple[Any, Any], slope: Any) -> tuple[Any, Any]:
    # XLA would fold a transpose into the product, and then use a thread pool however small the work.
    rows, weights = given
    by_weight = apart(rows.T) @ slope if rows.size <= slope.size else apart(apart(slope.T) @ rows).T
    return slope @ weights.T, by_weight


product.defvjp(_forward, _backward)
