"""Two tests of whether values are standard normal, with their bands for a Q-Q plot.

Both look at the sorted uᵢ = Φ(xᵢ), which then follow Beta(i, n + 1 − i). Kolmogorov-Smirnov's
statistic is their largest distance from i/n. The tail-sensitive one (Aldor-Noiman et al., The
American Statistician 67, 249, 2013) is the smallest of their own two-sided p-values.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, stats

from bayes_sd.arrays import Floats

SIGNIFICANCE = 0.05


@dataclass(frozen=True, eq=False)
class NormalityTest:
    """p < `SIGNIFICANCE` exactly when a sorted value leaves the band, which may be infinite."""

    p_value: float
    lower: Floats
    upper: Floats


def normal_quantiles(count: int) -> Floats:
    """Where the sorted values are expected: Φ⁻¹((i − ½)/n)."""
    return stats.norm.ppf((np.arange(count) + 0.5) / count)


def kolmogorov_smirnov(values: Floats) -> NormalityTest:
    count = len(values)
    distance, steps = stats.kstwo.isf(SIGNIFICANCE, count), np.arange(count + 1) / count
    band = np.clip([steps[1:] - distance, steps[:-1] + distance], 0, 1)
    return NormalityTest(float(stats.kstest(values, "norm").pvalue), *stats.norm.ppf(band))


def tail_sensitive(values: Floats) -> NormalityTest:
    """The p-value and the band are exact, not simulated."""
    count = len(values)
    order = stats.beta(np.arange(1, count + 1), np.arange(count, 0, -1))
    uniform = stats.norm.cdf(np.sort(values))

    def band(local: float) -> tuple[Floats, Floats]:
        return order.ppf(local / 2), order.isf(local / 2)

    def p_value(local: float) -> float:
        return max(1 - probability_inside(*band(local)), 0.0)

    smallest = 2 * np.minimum(order.cdf(uniform), order.sf(uniform)).min()
    # The critical level lies between Bonferroni's and that of a single value.
    critical = optimize.brentq(
        lambda local: p_value(local) - SIGNIFICANCE,
        SIGNIFICANCE / (count + 1),
        2 * SIGNIFICANCE,
        rtol=1e-4,
    )
    return NormalityTest(p_value(smallest), *stats.norm.ppf(band(critical)))


def probability_inside(lower: Floats, upper: Floats) -> float:
    """That n sorted uniform values all lie between their ascending bounds.

    They are the events of a Poisson process N(t) with N(1) = n. The chance of each allowed count
    is carried from one bound to the next.
    """
    count = len(lower)
    times = np.unique(np.r_[0, lower, upper, 1])
    least, most = np.searchsorted(upper, times, "right"), np.searchsorted(lower, times, "left")
    if np.any(least > most):
        return 0.0
    arrivals = stats.poisson.pmf(
        np.arange(np.max(most[1:] - least[:-1]) + 1), count * np.diff(times)[:, None]
    )
    chances = np.ones(1)
    for step, offset, first, last in zip(arrivals, least, least[1:], most[1:], strict=False):
        chances = np.convolve(chances, step)[first - offset : last - offset + 1]
    return float(chances[-1] / stats.poisson.pmf(count, count))
