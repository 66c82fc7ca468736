"""One Laplace approximation against MCMC: jointly, by parameter, and by observable."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import stats

from bayes_sd.arrays import Booleans, Floats
from bayes_sd.laplace.approximation import Laplace
from bayes_sd.samplers.diagnostics import MAX_PARETO_K, importance_ess, pareto_k
from bayes_sd.validation.moments import (
    Moments,
    Statistic,
    mean_with_error,
    moments,
    percentile_shifts,
    threshold_for,
)

# What matters: a shift of 0.25σ takes a 68% interval to 67%, and a width 10% short to 64%.
SHIFT_TOLERANCE = 0.25
WIDTH_TOLERANCE = 0.10
SKEWNESS_TOLERANCE = 0.5
MIN_IMPORTANCE_SHARE = 0.25
TAIL_TOLERANCE = 0.02
"""Over the 1% of draws that belong beyond the Gaussian's 99% ellipsoid."""
LAPLACE_DRAWS = 2000


class Joint(NamedTuple):
    """Laplace as an importance sampler, and the squared Mahalanobis distance D² of MCMC draws.

    For a Gaussian posterior, `importance_share` (ESS over draws) and `distance_ratio` (the mean of
    D² over its degrees of freedom) are 1, and `tail_share` is 0.01.
    """

    pareto_k: float
    importance_share: float
    distance_ratio: Statistic
    tail_share: Statistic
    squared_distances: Floats


@dataclass(frozen=True, eq=False)
class Comparison:
    """`elements` covers the parameters that are `free`. `observables` holds the shifts of the 16th,
    50th and 84th percentiles for each named group of observables."""

    joint: Joint
    components: Moments
    elements: Moments
    free: Booleans
    observables: Mapping[str, Statistic]

    @cached_property
    def threshold(self) -> float:
        """In Monte Carlo errors, for all the comparisons made here together."""
        estimates = (*self.components, *self.elements, *self.observables.values())
        return threshold_for(2 + sum(estimate.value.size for estimate in estimates))

    @cached_property
    def failures(self) -> dict[str, Booleans]:
        """For each group, the members that Laplace gets wrong."""
        groups = {"principal components": self.components, "matrix elements": self.elements}
        failures = {
            name: shift.exceeds(SHIFT_TOLERANCE, self.threshold)
            | width.exceeds(WIDTH_TOLERANCE, self.threshold, 1)
            | skewness.exceeds(SKEWNESS_TOLERANCE, self.threshold)
            for name, (shift, width, skewness) in groups.items()
        }
        for name, shifts in self.observables.items():
            failures[name] = np.max(shifts.exceeds(SHIFT_TOLERANCE, self.threshold), axis=0)
        return failures

    @property
    def joint_holds(self) -> bool:
        joint = self.joint
        too_far = joint.distance_ratio.exceeds(2 * WIDTH_TOLERANCE, self.threshold, 1)
        too_heavy = joint.tail_share.exceeds(TAIL_TOLERANCE, self.threshold, 0.01)
        weights_hold = (
            joint.pareto_k < MAX_PARETO_K and joint.importance_share >= MIN_IMPORTANCE_SHARE
        )
        return weights_hold and not (too_far | too_heavy).any()


def compare(
    laplace: Laplace,
    points: Floats,
    log_weights: Floats,
    observables: Mapping[str, tuple[Floats, Floats]] | None = None,
) -> Comparison:
    """Compare with MCMC `points` of shape (chains, draws, dimension).

    `log_weights` is the log posterior less the log Gaussian, at draws from the Gaussian. Each group
    of `observables` is its values at the MCMC draws, shape (chains, draws, members), and at draws
    from this approximation, shape (draws, members).
    """
    parameters = points[..., : len(laplace.mean)]
    z = laplace.project(parameters) / laplace.sigmas
    widths, free = np.sqrt(np.diag(laplace.covariance)), laplace.free

    squared = np.sum(z**2, axis=-1, keepdims=True)
    beyond = squared > stats.chi2.isf(0.01, z.shape[-1])
    joint = Joint(
        pareto_k(log_weights),
        importance_ess(log_weights) / len(log_weights),
        mean_with_error(squared / z.shape[-1]),
        mean_with_error(beyond),
        squared.ravel(),
    )
    return Comparison(
        joint,
        moments(z),
        moments((parameters - laplace.mean)[..., free] / widths[free]),
        free,
        {name: percentile_shifts(*values) for name, values in (observables or {}).items()},
    )
