"""Inferring the handful of unknowns of a calibration, by a Gaussian at their posterior's peak.

A *coefficient* has a Gaussian prior. A *scale* s is positive, and has a half-Cauchy prior whose
median is its typical value. A point holds the coefficients, and then the logarithms of the scales.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.likelihood.layout import Layout, Unknown
from bayes_sd.numerics import WithGradient, descend, differences

Values = Mapping[str, Any]
"""Each unknown by name: one number, or one for each draw."""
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

    def infer(self, log_likelihood: WithGradient) -> Inferred:
        depth, prior = self._depth(log_likelihood), self.prior
        peak = descend(depth, prior.mean, 0.1 * np.sqrt(prior.covariance), tolerance=1e-3)
        widths = np.sqrt(np.diag(prior.covariance))
        hessian = differences(lambda z: widths * depth(peak + widths * z)[1], 0 * peak, step=1e-3)
        precisions, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        root = widths[:, None] * axes / np.sqrt(np.maximum(precisions, _LEAST_PRECISION))
        return replace(prior, mean=peak, covariance=root @ root.T)

    def infer_again(self, log_likelihood: WithGradient, near: Inferred) -> Inferred:
        """The peak for nearly the same data, to a tenth of a σ. The covariance is kept."""
        axes = np.linalg.cholesky(near.covariance)
        peak = descend(self._depth(log_likelihood), near.mean, axes, tolerance=0.1)
        return replace(near, mean=peak)

    def _depth(self, log_likelihood: WithGradient) -> WithGradient:
        """−ln of the posterior density, and its gradient."""
        coefficients = [
            Unknown(k, c, "normal", width, c) for k, (c, width) in self.coefficients.items()
        ]
        scales = [Unknown(name, s, "half-Cauchy", s) for name, s in self.scales.items()]
        layout = Layout(0, (*coefficients, *scales))

        def depth(point: Floats) -> tuple[float, Floats]:
            (value, gradient), (of_prior, by_prior) = log_likelihood(point), layout.log_prior(point)
            return -value - float(of_prior), -gradient - by_prior

        return depth
