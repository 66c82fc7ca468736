"""Coordinates in which the posterior is close to a standard normal, for the samplers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.laplace.approximation import Laplace
from bayes_sd.laplace.linear import Linearised
from bayes_sd.likelihood.posterior import Posterior

_LEAST_BEND = 0.05
"""In σ. Following less curvature than this costs more time than it saves."""


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Laplace whitening, bent to follow the posterior. With u for the components and t for the
    whitened log scales, the PCA parameters in units of their σ are

        v = drift·t + exp(stretch·t) u + (shear·t) u,        μ/σ = v − bend[v, v].

    The first line follows how the Gaussian in λ changes with the scales. In the second, each
    component offsets the second-order energy of those softer than itself. Both maps are triangular,
    so they are one to one and ln |det| = Σ stretch·t. They affect efficiency, never the result.

    Shapes: drift and stretch (scales, free); shear (scales, free, free); bend (bent, free, free),
    for the stiffest components only.
    """

    laplace: Laplace
    drift: Floats
    stretch: Floats
    shear: Floats
    bend: Floats

    @classmethod
    def from_mode(cls, mode: Linearised, laplace: Laplace, curvatures: Floats) -> Self:
        axes, free = laplace.axes, len(laplace.eigenvalues)

        def gaussian(white: Floats) -> tuple[Floats, Floats]:
            scales = np.exp(laplace.colour(white)[len(laplace.mean) :])
            factor = np.linalg.inv(np.linalg.cholesky(axes.T @ mode.gauss_newton(scales) @ axes).T)
            return laplace.components @ mode.step(scales).change / laplace.sigmas, factor

        inferred = laplace.dimension - free
        drift, stretch, shear = (
            np.zeros((inferred, free)),
            np.zeros((inferred, free)),
            np.zeros((inferred, free, free)),
        )
        for k, step in enumerate(np.eye(laplace.dimension)[free:]):
            (high, wide), (low, narrow) = gaussian(step), gaussian(-step)
            drift[k], shear[k] = (high - low) / 2, np.triu(wide - narrow, 1) / 2
            stretch[k] = np.log(np.diag(wide) / np.diag(narrow)) / 2

        response = mode.errors.covariance(laplace.scales).solve((mode.jacobian @ axes).T)
        bend = axes.T @ np.tensordot(response, curvatures, 1) @ axes / 2
        softer = np.triu(np.ones((free, free)), 1)
        bend *= softer[:, :, None] * softer[:, None, :]
        matters = np.flatnonzero(np.linalg.norm(bend, axis=(1, 2)) > _LEAST_BEND)
        return cls(laplace, drift, stretch, shear, bend[: max(matters, default=0) + 1])

    def to_points(self, white: Floats) -> tuple[Floats, Floats]:
        """The points for (u, t) of shape (draws, dimension), and ln |det| of the map."""
        u, t = np.split(white, [len(self.laplace.eigenvalues)], axis=1)
        v = (
            t @ self.drift
            + np.exp(t @ self.stretch) * u
            + np.einsum("ds,sid->di", t, self.shear @ u.T)
        )
        half_slopes = (self.bend.reshape(-1, v.shape[1]) @ v.T).reshape(*self.bend.shape[:2], -1)
        v[:, : len(self.bend)] -= np.einsum("ijd,dj->di", half_slopes, v)
        return self.laplace.colour(np.hstack([v, t])), t @ self.stretch.sum(axis=1)

    def pull_back(self, white: Floats, gradient: Floats) -> Floats:
        """From the gradient of ln p by the point to that of ln p + ln |det| by (u, t)."""
        laplace = self.laplace
        u, t = np.split(white, [len(laplace.eigenvalues)])
        factors, sheared = np.exp(t @ self.stretch), self.shear @ u
        v = t @ self.drift + factors * u + t @ sheared
        by_bent = gradient[: len(laplace.mean)] @ laplace.axes
        pulled = by_bent[: len(self.bend)] @ self.bend.reshape(len(self.bend), -1)
        by_v = by_bent - 2 * pulled.reshape(len(v), -1) @ v
        by_t = gradient[len(laplace.mean) :] @ laplace.scale_axes
        by_t += (self.drift + self.stretch * factors * u + sheared) @ by_v + self.stretch.sum(
            axis=1
        )
        return np.r_[by_v * factors + t @ (by_v @ self.shear), by_t]


@dataclass(frozen=True, eq=False)
class WhitenedPosterior:
    """The posterior as a density over `Coordinates`."""

    posterior: Posterior
    coordinates: Coordinates

    @property
    def dimension(self) -> int:
        return self.coordinates.laplace.dimension

    def log_density(self, white: Floats) -> Floats:
        points, log_determinant = self.coordinates.to_points(white)
        return self.posterior.log_density(points) + log_determinant

    def log_density_and_gradient(self, white: Floats) -> tuple[float, Floats]:
        points, log_determinant = self.coordinates.to_points(white[None])
        value, gradient = self.posterior.log_density_and_gradient(points[0])
        return value + log_determinant[0], self.coordinates.pull_back(white, gradient)
