"""Student-t errors, whose density is proportional to (1 + z²/ν)^(−(ν + 1)/2) at z scales from the
centre."""

from dataclasses import dataclass
from math import lgamma, log, pi

import numpy as np
from scipy.special import logsumexp

from bayes_sd.arrays import Booleans, Floats
from bayes_sd.likelihood.levels import LevelTable

_NODES = np.linspace(-4.5, 4.5, 49)
_STEPS_TO_PEAK = 6
_NO_OFFSET = 1e-12
"""MeV². The variance that stands for a nucleus without any offset."""


def log_student(z: Floats, freedom: float) -> Floats:
    norm = lgamma((freedom + 1) / 2) - lgamma(freedom / 2) - log(freedom * pi) / 2
    return norm - (freedom + 1) / 2 * np.log1p(z**2 / freedom)


def weight(z: Floats, freedom: float) -> Floats:
    """w, such that the log density has the slope −w z. A Gaussian has w = 1."""
    return (freedom + 1) / (freedom + z**2)


def information(freedom: float | None) -> float:
    """The Fisher information on the centre, at unit scale. None stands for a Gaussian."""
    return 1.0 if freedom is None else (freedom + 1) / (freedom + 3)


def folded_student(
    measured: Floats, centre: Floats, scale: Floats, is_signed: Booleans, freedom: float
) -> tuple[Floats, Floats, Floats]:
    """The log density of y = centre + scale × t or, where it is not signed, of y = |that|; and its
    derivatives by the centre and by ln scale."""
    direct, opposite = (measured - centre) / scale, (-measured - centre) / scale
    first = log_student(direct, freedom)
    both = np.where(is_signed, first, np.logaddexp(first, log_student(opposite, freedom)))
    share = np.exp(first - both)
    pulls = (
        share * weight(direct, freedom) * direct,
        (1 - share) * weight(opposite, freedom) * opposite,
    )
    by_scale = pulls[0] * direct + pulls[1] * opposite - 1
    return both - np.log(scale), (pulls[0] + pulls[1]) / scale, by_scale


@dataclass(frozen=True, eq=False)
class StudentResiduals:
    """r_i = √d_i t_i + o, where each nucleus has an independent Gaussian offset o of variance K.

    Each offset is integrated out by the trapezoid rule in u, with o = peak + width × sinh u. It is
    flat for a nucleus without a binding energy. The methods are those of `Covariance`.
    """

    table: LevelTable
    level: Floats
    offsets: Floats
    freedom: float

    def log_density(self, residuals: Floats) -> Floats:
        return logsumexp(self._integrand(residuals)[2], axis=-2).sum(axis=-1)

    def gradients(self, residuals: Floats) -> tuple[float, Floats, Floats, Floats]:
        offsets, z, terms = self._integrand(residuals)
        totals = logsumexp(terms, axis=0)
        shares = np.exp(terms - totals)
        pulls = shares[:, self.table.nucleus_index] * weight(z, self.freedom) * z
        by_level = (np.sum(pulls * z, axis=0) - 1) / (2 * self.level)
        precision = self._precision
        by_offsets = (np.sum(shares * offsets**2, axis=0) * precision - 1) * precision / 2
        by_residual = -pulls.sum(axis=0) / np.sqrt(self.level)
        return float(totals.sum()), by_residual, by_level, np.diag(by_offsets)

    def conditionals(self, residuals: Floats) -> Floats:
        _, z, terms = self._integrand(residuals)
        whole = terms[:, self.table.nucleus_index]
        without = whole - log_student(z, self.freedom) + np.log(self.level) / 2
        return logsumexp(whole, axis=0) - logsumexp(without, axis=0)

    def simulate(self, rng: np.random.Generator) -> Floats:
        offsets = rng.normal(0, np.sqrt(self.offsets))[self.table.nucleus_index]
        return offsets + np.sqrt(self.level) * rng.standard_t(self.freedom, len(self.level))

    @property
    def _precision(self) -> Floats:
        return self.table.has_binding_energy / np.maximum(self.offsets, _NO_OFFSET)

    def _integrand(self, residuals: Floats) -> tuple[Floats, Floats, Floats]:
        """At each node, on the last axis but one: the offsets, the levels' z, and the logarithm of
        each nucleus's term in the sum."""
        table, index, precision = self.table, self.table.nucleus_index, self._precision
        scale, weights = np.sqrt(self.level), 1 / self.level
        for _ in range(_STEPS_TO_PEAK):
            total = table.sum_by_nucleus(weights) + precision
            peak = table.sum_by_nucleus(weights * residuals) / total
            weights = weight((residuals - peak[..., index]) / scale, self.freedom) / self.level
        width, nodes = total[..., None, :] ** -0.5, _NODES[:, None]
        offsets = peak[..., None, :] + width * np.sinh(nodes)
        scale, precision = scale[..., None, :], precision[..., None, :]
        z = (residuals[..., None, :] - offsets[..., index]) / scale
        terms = table.sum_by_nucleus(log_student(z, self.freedom) - np.log(scale))
        terms += np.log(width * np.cosh(nodes) * (_NODES[1] - _NODES[0]))
        norm = np.log(np.where(precision > 0, precision / (2 * np.pi), 1))
        return offsets, z, terms + (norm - precision * offsets**2) / 2
