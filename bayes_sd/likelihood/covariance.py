"""The Gaussian density of the residuals, with the nuclei's offsets integrated out.

With weights w = 1/d, each nucleus has a total weight W and a weighted mean residual r̄. Then

    rᵀC⁻¹r = Σ w (r − r̄)² + r̄ᵀM⁻¹r̄,    det C = Π d · Π W · det M,    M = K + diag(1/W).

A nucleus whose binding energy is unknown has a free offset, and so drops out of M.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from bayes_sd.arrays import Floats
from bayes_sd.likelihood.levels import LevelTable


@dataclass(frozen=True, eq=False)
class Covariance:
    """C from d (`level`) and K (`offsets`), in MeV². `log_density` and `mean_residuals` allow a
    leading axis of draws on both."""

    table: LevelTable
    level: Floats
    offsets: Floats

    def mean_residuals(self, residuals: Floats) -> Floats:
        """r̄, shape (…, nuclei)."""
        return self.table.sum_by_nucleus(residuals / self.level) / self._total_weights

    def log_density(self, residuals: Floats) -> Floats:
        """ln N(r; 0, C), for residuals of shape (…, levels)."""
        means = self.mean_residuals(residuals)
        scatter = np.sum(
            (residuals - means[..., self.table.nucleus_index]) ** 2 / self.level, axis=-1
        )
        means = means[..., self.table.has_binding_energy]
        white = np.empty(means.shape)
        for draw in np.ndindex(means.shape[:-1]) if means.size else ():
            white[draw] = lapack.dtrtrs(self._factor[draw], means[draw], lower=True)[0]
        log_determinant = (
            np.log(self.level).sum(axis=-1)
            + np.log(self._total_weights).sum(axis=-1)
            + 2 * np.log(np.diagonal(self._factor, axis1=-2, axis2=-1)).sum(axis=-1)
        )
        chi_squared = scatter + np.sum(white**2, axis=-1)
        return -(chi_squared + log_determinant + self.table.measurements * np.log(2 * np.pi)) / 2

    def solve(self, residuals: Floats) -> Floats:
        """C⁻¹r for each row r."""
        return self._solve(residuals)[0]

    def gradients(self, residuals: Floats) -> tuple[float, Floats, Floats, Floats]:
        """`log_density`, and its derivatives by r, by d and by K."""
        solved, of_means = self._solve(residuals)
        by_level = (solved**2 - self._precision_diagonal) / 2
        by_offsets = (np.outer(of_means, of_means) - self._mean_precision) / 2
        return float(self.log_density(residuals)), -solved, by_level, by_offsets

    def conditionals(self, residuals: Floats) -> Floats:
        """ln p(r_i | all other r): a Gaussian that misses by (C⁻¹r)_i / C⁻¹_ii, with the variance
        1 / C⁻¹_ii. See Bürkner, Gabry and Vehtari, Computational Statistics 36, 1243 (2021)."""
        precision = np.maximum(self._precision_diagonal, 1e-30)
        return (np.log(precision / (2 * np.pi)) - self.solve(residuals) ** 2 / precision) / 2

    def simulate(self, rng: np.random.Generator) -> Floats:
        """A draw of r."""
        size = len(self.offsets)
        root = np.linalg.cholesky(self.offsets + 1e-12 * np.eye(size))
        offsets = (root @ rng.standard_normal(size))[self.table.nucleus_index]
        return offsets + rng.normal(0, np.sqrt(self.level))

    @cached_property
    def _precision_diagonal(self) -> Floats:
        """C⁻¹_ii."""
        index = self.table.nucleus_index
        share = 1 / (self.level * self._total_weights[index])
        return (1 - share) / self.level + share**2 * self._mean_precision.diagonal()[index]

    def _solve(self, residuals: Floats) -> tuple[Floats, Floats]:
        """C⁻¹r and M⁻¹r̄."""
        means = self.mean_residuals(residuals)
        of_means = means @ self._mean_precision
        offsets = means - of_means / self._total_weights
        return (residuals - offsets[..., self.table.nucleus_index]) / self.level, of_means

    @cached_property
    def mean_covariance(self) -> Floats:
        """M, among the nuclei with a binding energy."""
        known = self.table.has_binding_energy
        matrix = self.offsets.copy() if known.all() else self.offsets[..., known, :][..., known]
        np.einsum("...ii->...i", matrix)[:] += 1 / self._total_weights[..., known]
        return matrix

    @cached_property
    def _factor(self) -> Floats:
        return np.linalg.cholesky(self.mean_covariance)

    @cached_property
    def _total_weights(self) -> Floats:
        return self.table.sum_by_nucleus(1 / self.level)

    @cached_property
    def _mean_precision(self) -> Floats:
        """M⁻¹, with zeros for the nuclei without a binding energy."""
        known, precision = self.table.has_binding_energy, np.zeros_like(self.offsets)
        if known.any():
            root = lapack.dtrtri(self._factor, lower=True)[0]
            if known.all():
                return root.T @ root
            precision[np.ix_(known, known)] = root.T @ root
        return precision
