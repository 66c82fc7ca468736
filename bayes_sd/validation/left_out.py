"""Predicting each nucleus from all the others, with the energies linearised.

With λ integrated out, the residuals have the precision Q = C⁻¹ − C⁻¹J H⁻¹ JᵀC⁻¹. For any set k of
measurements, with g = C⁻¹r at the peak, leaving them out misses them by Q_kk⁻¹ g_k, and the
prediction has the covariance Q_kk⁻¹.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.calibration.coverage import LevelCoverage, Miss, cover_levels
from bayes_sd.laplace.linear import Linearised, Step
from bayes_sd.likelihood.covariance import Covariance


@dataclass(frozen=True, eq=False)
class LeftOut:
    """The fit at given error scales."""

    mode: Linearised
    scales: Floats

    def miss(self, nuclei: Sequence[int]) -> Miss:
        """Leave out the nuclei with these positions in the table."""
        table = self.mode.errors.table
        unknown = table.references[~table.has_binding_energy]
        rows = np.setdiff1d(np.flatnonzero(np.isin(table.nucleus_index, nuclei)), unknown)
        # A change in a reference energy moves all the levels of its nucleus.
        moves = np.zeros((len(rows), len(table)))
        moves[np.arange(len(rows)), rows] = 1
        is_reference = np.isin(rows, table.references)
        moves[is_reference] = table.nucleus_index[rows[is_reference], None] == table.nucleus_index
        solved = self._covariance.solve(moves)
        fitted = solved @ self._whitened_jacobian
        precision = solved @ moves.T - fitted @ fitted.T
        # The floor, a σ of 100 MeV, stands for a direction that no other nucleus constrains.
        strengths, axes = np.linalg.eigh(precision)
        covariance = axes / np.maximum(strengths, 1e-4) @ axes.T
        return Miss(rows, covariance @ moves @ self._weighted_residuals, covariance)

    def single_levels(self) -> tuple[Floats, Floats]:
        """For each level left out alone: its miss in σ, and how many σ the parameters move."""
        inverse = self._covariance.solve(np.eye(len(self._weighted_residuals)))
        leverage = np.sum((inverse @ self._whitened_jacobian) ** 2, axis=1)
        precision = np.maximum(np.diag(inverse) - leverage, 1e-4)
        return self._weighted_residuals / np.sqrt(precision), np.sqrt(leverage) * np.abs(
            self._weighted_residuals
        ) / precision

    @cached_property
    def _covariance(self) -> Covariance:
        return self.mode.errors.covariance(self.scales[: len(self.mode.errors.scales)])

    @cached_property
    def _whitened_jacobian(self) -> Floats:
        factor = np.linalg.cholesky(self._peak.hessian)
        return np.linalg.solve(factor, (self.mode.jacobian @ self.mode.prior.directions).T).T

    @cached_property
    def _peak(self) -> Step:
        return self.mode.step(self.scales)

    @cached_property
    def _weighted_residuals(self) -> Floats:
        return self._covariance.solve(self.mode.residuals - self.mode.jacobian @ self._peak.change)


def fit_coverage(mode: Linearised, unknown_covariance: Floats) -> LevelCoverage:
    """Of the fit's own error model, without any calibration."""
    fits = folds(mode, unknown_covariance)
    return cover_levels(mode.errors.table, lambda nuclei: fits[nuclei[0]].miss(nuclei))


def folds(mode: Linearised, unknown_covariance: Floats) -> list[LeftOut]:
    """For each nucleus, the fit at the scales that the other nuclei give.

    Those are one Newton step from the full fit's. Without it, a model with more scales would be
    scored on data that it had seen.
    """
    values, nuclei = mode.errors.values, range(len(mode.errors.table.nuclei))
    if not unknown_covariance.size:
        return [LeftOut(mode, values)] * len(nuclei)
    size = 0.02
    sides = [
        [LeftOut(mode, values * np.exp(s * step)) for s in (size, -size)]
        for step in np.eye(len(values))
    ]
    slopes = np.array(
        [[up.miss([k]).log_score - down.miss([k]).log_score for up, down in sides] for k in nuclei]
    )
    return [
        LeftOut(mode, values * np.exp(-unknown_covariance @ slope / (2 * size))) for slope in slopes
    ]
