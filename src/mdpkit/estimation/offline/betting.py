"""A lower bound on the mean of non-negative numbers, which holds however heavy their tail is."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdpkit._jit import Floats

_STAKES = np.array([0.003, 0.01, 0.03, 0.08, 0.2, 0.4, 0.7, 0.95])[:, None]
_KEPT_APART = 2000
_DROPPED_BITS = 42  # leaves 10 bits, so a number falls by at most a thousandth


def least_mean(terms: Floats, risk: float) -> float:
    """The mean m below which a bettor, who stakes a fixed share on each term exceeding m, gains 1/risk-fold.

    If the true mean were m or less, their wealth would average at most 1, so that has a chance under `risk`.
    """
    terms = np.clip(terms, 0.0, 1e100)
    counts: NDArray[Any] = np.ones(len(terms))
    if len(terms) > _KEPT_APART:  # rounding down only weakens the bound
        tiny = terms < 1e-6 * terms.mean()
        leading, counts = np.unique(
            np.where(tiny, 0.0, terms).view(np.int64) >> _DROPPED_BITS, return_counts=True
        )
        terms = (leading << _DROPPED_BITS).view(np.float64)
    top = float(terms @ counts / counts.sum())
    if top < 1e-200:
        return 0.0

    def surplus(log_share: float) -> float:
        wealth = np.log1p(_STAKES * (terms / (top * math.exp(log_share)) - 1)) @ counts
        return float(np.logaddexp.reduce(wealth)) + math.log(risk / len(_STAKES))

    if surplus(-200.0) <= 0:
        return 0.0
    from scipy.optimize import brentq

    return top * math.exp(brentq(surplus, -200.0, 0.0, xtol=1e-6))
