"""Inferring the handful of unknowns of a calibration, by a Gaussian at their posterior's peak.

A *coefficient* has a Gaussian prior. A *scale* s is positive, and has a half-Cauchy prior whose
median is its typical value. A point holds the coefficients, and then the logarithms of the scales.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import optimize

from bayes_sd.arrays import Floats

Values = Mapping[str, Any]
"""Each unknown by name: one number, or one for each draw."""
LogLikelihood = Callable[[Floats], tuple[float, Floats]]
"""The value and the gradient at a point."""
_LEAST_PRECISION = 0.5
"""In units of the prior's width. A direction that the data ignore stays about that wide."""


@dataclass(frozen=True, eq=False)
class Inferred:
    """A Gaussian over points."""

    coefficients: tuple[str, ...]
    scales: tuple[str, ...]
    mean: Floats
    covariance: Floats

    def named(self, points: Floats) -> Values:
        """For points of shape (…, unknowns)."""
        first, logarithms = np.split(points.T, [len(self.coefficients)])
        return dict(
            zip(self.coefficients + self.scales, [*first, *np.exp(logarithms)], strict=True)
        )

    @property
    def values(self) -> dict[str, float]:
        return {name: float(value) for name, value in self.named(self.mean).items()}

    @property
    def errors(self) -> dict[str, float]:
        """Standard deviations; for the scales, to first order."""
        sigmas = zip(self.values.items(), np.sqrt(np.diag(self.covariance)).tolist(), strict=True)
        return {name: s * (value if name in self.scales else 1) for (name, value), s in sigmas}

    def draw(self, count: int, rng: np.random.Generator) -> Values:
        white = rng.standard_normal((count, len(self.mean)))
        return self.named(self.mean + white @ np.linalg.cholesky(self.covariance).T)


@dataclass(frozen=True)
class Unknowns:
    """The prior: each coefficient's centre and width, and each scale's typical value."""

    coefficients: Mapping[str, tuple[float, float]]
    scales: Mapping[str, float]

    def without(self, *names: str) -> Self:
        """A simpler form, which lacks the terms that these unknowns stand for."""
        return replace(
            self,
            coefficients={k: v for k, v in self.coefficients.items() if k not in names},
            scales={k: v for k, v in self.scales.items() if k not in names},
        )

    @property
    def prior(self) -> Inferred:
        """The Gaussian at the prior's own peak."""
        pairs = [*self.coefficients.values(), *((np.log(s), 1) for s in self.scales.values())]
        centres, widths = np.array(pairs).T
        return Inferred(tuple(self.coefficients), tuple(self.scales), centres, np.diag(widths**2))

    def infer(self, log_likelihood: LogLikelihood) -> Inferred:
        depth, prior = self._depth(log_likelihood), self.prior
        peak = _descend(depth, prior.mean, 0.1 * np.sqrt(prior.covariance), tolerance=1e-3)
        widths = np.sqrt(np.diag(prior.covariance))
        hessian = differences(lambda z: widths * depth(peak + widths * z)[1], 0 * peak, step=1e-3)
        precisions, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        root = widths[:, None] * axes / np.sqrt(np.maximum(precisions, _LEAST_PRECISION))
        return replace(prior, mean=peak, covariance=root @ root.T)

    def infer_again(self, log_likelihood: LogLikelihood, near: Inferred) -> Inferred:
        """The peak for nearly the same data, to a tenth of a σ. The covariance is kept."""
        axes = np.linalg.cholesky(near.covariance)
        peak = _descend(self._depth(log_likelihood), near.mean, axes, tolerance=0.1)
        return replace(near, mean=peak)

    def _depth(self, log_likelihood: LogLikelihood) -> LogLikelihood:
        """−ln of the posterior density, and its gradient."""
        prior = self.prior
        widths = np.sqrt(np.diag(prior.covariance))
        is_scale = np.arange(len(widths)) >= len(self.coefficients)

        def depth(point: Floats) -> tuple[float, Floats]:
            z = (point - prior.mean) / widths
            value, gradient = log_likelihood(point)
            # In ln s, the half-Cauchy density is 1/cosh.
            of_prior = np.where(is_scale, np.logaddexp(z, -z), z**2 / 2).sum()
            return of_prior - value, np.where(is_scale, np.tanh(z), z) / widths - gradient

        return depth


def differences(function: Callable[[Floats], Any], point: Floats, step: float = 1e-5) -> Floats:
    """Central differences, with one row for each coordinate of the point."""
    steps = step * np.eye(len(point))
    return np.array([function(point + s) - function(point - s) for s in steps]) / (2 * step)


def with_gradient(function: Callable[[Floats], float]) -> LogLikelihood:
    return lambda point: (function(point), differences(function, point))


def _descend(depth: LogLikelihood, start: Floats, axes: Floats, *, tolerance: float) -> Floats:
    """Minimise over start + axes · z, until the gradient by z is under the tolerance."""

    def along_axes(z: Floats) -> tuple[float, Floats]:
        value, gradient = depth(start + axes @ z)
        return value, gradient @ axes

    found = optimize.minimize(
        along_axes, np.zeros(len(start)), jac=True, method="BFGS", options={"gtol": tolerance}
    )
    return start + axes @ found.x
