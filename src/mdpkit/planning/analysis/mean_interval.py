"""An interval for the mean of independent returns."""

import math


def mean_interval(
    count: int, mean: float, scatter: float, extremes: tuple[float, float], confidence: float
) -> tuple[float, float]:
    """Student's t, with each end found as if a couple more returns had been at that extreme.

    Alone, t covers too seldom where returns are skewed. For returns of 0 or 1 this is close to the exact
    binomial interval. `scatter` is the sum of the returns' squared distances from their mean.
    """
    from scipy.special import ndtri, stdtrit

    if count < 2 or math.isinf(extremes[1] - extremes[0]):
        return -math.inf, math.inf
    level = (1 + confidence) / 2
    extra, factor = float(ndtri(level)) ** 2 / 2, float(stdtrit(count - 1, level))
    total = count + extra

    def end(side: int, distance: float) -> float:
        wider = scatter + distance * distance * count * extra / total
        return mean + distance * extra / total + side * factor * math.sqrt(wider / (total - 1) / total)

    return end(-1, extremes[0] - mean), end(1, extremes[1] - mean)
