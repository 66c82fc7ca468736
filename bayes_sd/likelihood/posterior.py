"""The log posterior density, over any model of the energies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.likelihood.error_model import ErrorModel
from bayes_sd.likelihood.prior import Prior

_BATCH = 256


class EnergyModel(Protocol):
    """The energies of the table's levels, in MeV: the exact solver, an emulator or a surrogate."""

    def energies(self, parameters: Floats) -> Floats: ...

    def pull_back(self, parameters: Floats) -> tuple[Floats, Callable[[Floats], Floats]]: ...


@dataclass(frozen=True, eq=False)
class Posterior:
    """ln p = ln N(E_experiment − E(λ); 0, C(s)) + ln p(λ) + ln p(ln s), up to a constant.

    A *point* is λ in MeV followed, if `infer_scales`, by the logarithms of the scales s.
    """

    model: EnergyModel
    errors: ErrorModel
    prior: Prior
    infer_scales: bool

    def split(self, points: Floats) -> tuple[Floats, Floats]:
        """The parameters and the scales of points of shape (…, dimension)."""
        return split(points, len(self.prior.centre), self.errors.values)

    def residuals(self, points: Floats) -> Floats:
        """E_experiment − E(λ), shape (draws, levels)."""
        return self.errors.table.energies - self.model.energies(self.split(points)[0])

    def log_likelihood(self, points: Floats, residuals: Floats) -> Floats:
        scales = self.split(points)[1]
        return np.concatenate(
            [
                self.errors.covariance(scales[k : k + _BATCH]).log_density(
                    residuals[k : k + _BATCH]
                )
                for k in range(0, len(points), _BATCH)
            ]
        )

    def log_prior(self, points: Floats) -> Floats:
        parameters, scales = self.split(points)
        of_scales = self.errors.log_scale_prior(scales)[0] if self.infer_scales else 0
        return self.prior.log_density(parameters) + of_scales

    def log_density(self, points: Floats) -> Floats:
        """Shape (draws,), for points of shape (draws, dimension)."""
        return self.log_likelihood(points, self.residuals(points)) + self.log_prior(points)

    def log_density_and_gradient(self, point: Floats) -> tuple[float, Floats]:
        parameters, scales = self.split(point)
        energies, pull_back = self.model.pull_back(parameters)
        residuals, covariance = (
            self.errors.table.energies - energies,
            self.errors.covariance(scales),
        )
        by_residual, by_level, by_offsets = covariance.log_density_gradients(residuals[None])
        gradient = pull_back(-by_residual[0]) + self.prior.gradient(parameters)
        value = covariance.log_density(residuals) + self.prior.log_density(parameters)
        if self.infer_scales:
            of_scales, by_prior = self.errors.log_scale_prior(scales)
            by_scale = self.errors.log_scale_gradient(scales, by_level, by_offsets) + by_prior
            value, gradient = value + of_scales, np.concatenate([gradient, by_scale])
        return float(value), gradient


def split(points: Floats, parameters: int, fixed_scales: Floats) -> tuple[Floats, Floats]:
    """The parameters and the scales of points, which hold the scales only if they are inferred."""
    values, logarithms = points[..., :parameters], points[..., parameters:]
    if logarithms.shape[-1]:
        # Far beyond any prior mass, and where a stray proposal would overflow.
        return values, np.exp(np.clip(logarithms, -12, 8))
    return values, np.broadcast_to(fixed_scales, (*points.shape[:-1], len(fixed_scales)))
