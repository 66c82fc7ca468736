"""The theory error of any level, given the fit's residuals: universal kriging.

The residuals r at the MAP are F β + δ + the experimental errors. The trend F β is a change of the
interaction, under the model's prior, and a free offset for each nucleus without a binding energy.
With K the covariance of the rest, H = FᵀK⁻¹F + the prior's precision, and α = K⁻¹(r − F β̂), levels
with trend f and covariance k with the fitted ones have

    mean = f β̂ + k α,    covariance = K_own − k K⁻¹ kᵀ + u H⁻¹ uᵀ,    u = f − k K⁻¹ F.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

from bayes_sd.arrays import Booleans, Floats, Integers
from bayes_sd.calibration.drift import (
    Levels,
    between_nuclei,
    bulk_slopes,
    has_mirrors,
    level_variance,
)
from bayes_sd.calibration.inference import Inferred, Values
from bayes_sd.laplace.linear import Linearised
from bayes_sd.numerics import differences
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.terms import parameter_names

_FLAT = 1e-4
"""1/MeV². A σ of 100 MeV stands for a direction that nothing constrains."""


class _Solved(NamedTuple):
    """K's Cholesky factor, K⁻¹F, H⁻¹, β̂ and α, and the log density of r with β integrated out."""

    factor: Floats
    weighted_trend: Floats
    trend_covariance: Floats
    trend: Floats
    weights: Floats
    log_marginal: float


@dataclass(frozen=True, eq=False)
class Kriging:
    """Conditioned on the rows of the fit's table that are `kept`, whose `levels` are all given.

    `known` is a part of each row's residual that has another cause, such as a Coulomb shift, and
    `known_variance` the error of that.
    """

    interaction: Interaction
    mode: Linearised
    levels: Levels
    kept: Booleans
    known: Floats
    known_variance: Floats

    def predict(self, scales: Values, targets: Levels) -> tuple[Floats, Floats]:
        """The mean and the covariance of E_nature − E(MAP), in MeV and MeV².

        Each target's own level error is new, even if the table has that level.
        """
        solved, free = self._solve(scales), self.mode.prior.directions
        centred = self._centred(targets)
        own = self._shared(scales, targets, targets, centred @ centred.T)
        own += np.diag(level_variance(scales, targets))
        own += self._of_mirrors(scales, targets)
        cross = self._shared(scales, targets, self.levels, centred @ self._own_centred.T)
        cross *= self.kept
        trend = np.zeros((len(own), len(solved.trend)))
        trend[:, : free.shape[1]] = targets.slopes @ free
        unexplained = trend - cross @ solved.weighted_trend
        white = linalg.solve_triangular(solved.factor, cross.T, lower=True, check_finite=False)
        return (
            trend @ solved.trend + cross @ solved.weights,
            own - white.T @ white + unexplained @ solved.trend_covariance @ unexplained.T,
        )

    def local_change(self, scales: Values, host: Nucleus) -> Floats:
        """The mean change of λ from the MAP to the best interaction of one nucleus, in MeV.

        It holds the trend, the drift and the stretch, and leaves out a constant energy.
        """
        solved, free = self._solve(scales), self.mode.prior.directions
        here, (nuclei, index) = np.array([[host.protons, host.neutrons]]), self.levels.chart
        _, stretch, drift = between_nuclei(scales, self.interaction, here, nuclei)[:, 0, index]
        change = free @ solved.trend[: free.shape[1]]
        change += (drift * solved.weights) @ self._own_centred
        change += scales.get("held", 0) ** 2 * solved.weights @ self._held(self.levels)
        return change + (stretch * solved.weights) @ self.levels.excitations * self.mode.parameters

    def log_marginal(self, form: Inferred, point: Floats) -> tuple[float, Floats]:
        """The log density of the residuals, and its gradient by the scales' logarithms."""
        solved, levels = self._solve(form.named(point)), self.levels
        fitted = solved.weighted_trend @ solved.trend_covariance @ solved.weighted_trend.T
        triangle = linalg.lapack.dpotri(solved.factor, lower=True)[0]
        precision = triangle + np.tril(triangle, -1).T
        by_covariance = (np.outer(solved.weights, solved.weights) - precision + fitted) / 2
        by_level = np.diag(by_covariance) * self.kept
        member = levels.membership * self.kept[:, None]
        stretched = member * levels.excitations[:, None]
        by_factor = np.array(
            [
                member.T @ by_covariance @ member,
                stretched.T @ by_covariance @ stretched,
                member.T @ (by_covariance * self._own_products) @ member,
            ]
        )

        held = self._held(levels) * self.kept[:, None]
        by_held = np.vdot(held, by_covariance @ held) if "held" in form.scales else 0

        by_kept = by_covariance * np.outer(self.kept, self.kept)
        by_square = {name: np.vdot(by_kept, term) for name, term in self._terms(levels).items()}
        by_square["mirror_stretch"] = np.vdot(levels.heights, by_kept @ levels.heights)

        def first_order(moved: Floats) -> float:
            scales, nuclei = form.named(moved), levels.chart[0]
            shared = np.vdot(by_factor, between_nuclei(scales, self.interaction, nuclei, nuclei))
            shared += by_held * scales.get("held", 0) ** 2
            shared += sum(slope * scales.get(name, 0) ** 2 for name, slope in by_square.items())
            return float(shared + by_level @ level_variance(scales, levels))

        return solved.log_marginal, differences(first_order, point)

    @property
    def residuals(self) -> Floats:
        return self.mode.residuals - self.known

    @cached_property
    def experimental_covariance(self) -> Floats:
        """Of all rows. A reference energy's error moves all the levels measured from it."""
        own, shared = self.mode.errors.experimental_variances
        index = self.mode.errors.table.nucleus_index
        return np.diag(own + self.known_variance) + (index[:, None] == index) * shared[index]

    def _solve(self, scales: Values) -> _Solved:
        covariance = self._shared(scales, self.levels, self.levels, self._own_products)
        covariance += self.experimental_covariance + self._of_mirrors(scales, self.levels)
        diagonal = np.diag(covariance) + level_variance(scales, self.levels)
        # A row that is left out becomes a unit Gaussian apart from all else, with residual 0.
        covariance[~self.kept] = covariance[:, ~self.kept] = 0
        np.fill_diagonal(covariance, np.where(self.kept, diagonal, 1))
        factor = linalg.cholesky(covariance, lower=True, check_finite=False)
        solve = partial(linalg.cho_solve, (factor, True), check_finite=False)

        trend, prior_precision, prior_gradient = self._trend
        residuals = self.residuals * self.kept
        weighted = solve(trend)
        hessian = trend.T @ weighted + prior_precision
        trend_covariance = np.linalg.inv(hessian)
        best = np.linalg.solve(hessian, residuals @ weighted + prior_gradient)
        remainder = residuals - trend @ best
        weights = solve(remainder)
        chi_squared = remainder @ weights + (best @ prior_precision - 2 * prior_gradient) @ best
        volume = 2 * np.log(np.diag(factor)).sum() + np.linalg.slogdet(hessian)[1]
        log_marginal = -float(chi_squared + volume) / 2
        return _Solved(factor, weighted, trend_covariance, best, weights, log_marginal)

    def _shared(self, scales: Values, first: Levels, second: Levels, products: Floats) -> Floats:
        """The covariance without each level's own error. `products` are g̃_a · g̃_b."""
        (rows, row_index), (columns, column_index) = first.chart, second.chart
        factors = between_nuclei(scales, self.interaction, rows, columns)
        offset, stretch, drift = factors.take(column_index, axis=2).take(row_index, axis=1)
        shared = (
            offset + stretch * np.outer(first.excitations, second.excitations) + drift * products
        )
        if "held" in scales:
            shared += scales["held"] ** 2 * self._held(first) @ self._held(second).T
        if "mirror_stretch" in scales:
            shared += scales["mirror_stretch"] ** 2 * np.outer(first.heights, second.heights)
        return shared

    def _terms(self, levels: Levels) -> dict[str, Floats]:
        return levels.mirror_terms if has_mirrors(self.interaction) else {}

    def _of_mirrors(self, scales: Values, levels: Levels) -> Floats | float:
        return sum(scales.get(name, 0) ** 2 * term for name, term in self._terms(levels).items())

    def _held(self, levels: Levels) -> Floats:
        """The part of g that lies outside the prior's free directions."""
        free = self.mode.prior.directions
        return levels.slopes - levels.slopes @ free @ free.T

    def _centred(self, levels: Levels) -> Floats:
        """g̃."""
        nuclei, index = levels.chart
        known = self.levels[self._rows]
        return (levels.slopes - bulk_slopes(self.interaction, known, nuclei)[index]) * self._drifts

    @cached_property
    def _drifts(self) -> Booleans:
        """Which parameters do: those of the isospin form, if there are any."""
        space, names = self.interaction.space, self.interaction.names
        is_isoscalar = np.isin(names, parameter_names(space) if space.is_symmetric else [])
        is_mixed = self.interaction.proton_neutron and is_isoscalar.any()
        return is_isoscalar | (not is_mixed)

    @cached_property
    def _rows(self) -> Integers:
        return np.flatnonzero(self.kept)

    @cached_property
    def _own_centred(self) -> Floats:
        return self._centred(self.levels)

    @cached_property
    def _own_products(self) -> Floats:
        return self._own_centred @ self._own_centred.T

    @cached_property
    def _trend(self) -> tuple[Floats, Floats, Floats]:
        """F, and the precision of the prior on β and its gradient at β = 0."""
        table, prior, free = self.mode.errors.table, self.mode.prior, self.mode.prior.directions
        offsets = table.nucleus_index[:, None] == np.flatnonzero(~table.has_binding_energy)
        trend = np.hstack([self.mode.jacobian @ free, offsets]) * self.kept[:, None]
        # A table without binding energies counts from 0, hundreds of MeV from the model.
        precision = linalg.block_diag(
            free.T @ prior.precision @ free + _FLAT * np.eye(free.shape[1]),
            _FLAT**2 * np.eye(offsets.shape[1]),
        )
        gradient = np.r_[prior.gradient(self.mode.parameters) @ free, np.zeros(offsets.shape[1])]
        return trend, precision, gradient
