"""Coordinates in which the posterior is close to a standard normal, for the samplers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.laplace.approximation import Laplace
from bayes_sd.laplace.linear import Linearised
from bayes_sd.likelihood.posterior import Posterior

_WIDEST = 2.0
"""The most that a direction is widened, even where the full Hessian is not positive."""
_LEAST_BEND = 0.05
"""In σ. Following less curvature than this costs more time than it saves."""


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Laplace whitening, bent to follow the posterior. With u for the components and t for the
    whitened log scales, the PCA parameters in units of their σ are

        v = drift·t + Π_s exp(t_s G_s) widen u,        μ/σ = v − bend[v, v].

    `widen` opens the directions in which the full Hessian is softer than Gauss-Newton's. The rest
    of the first map follows how the Gaussian in λ moves and widens with each scale s; the symmetric
    G_s has the eigenvalues `stretch` and the eigenvectors `rotations`. In the second, each
    component offsets the second-order energy of those softer than itself, so that map is
    triangular. Both are one to one, with ln |det| = Σ stretch·t + a constant. They affect
    efficiency, never the result.

    Shapes: drift and stretch (scales, free); rotations (scales, free, free); bend (bent, free,
    free), for the stiffest components only.
    """

    laplace: Laplace
    widen: Floats
    drift: Floats
    stretch: Floats
    rotations: Floats
    bend: Floats

    @classmethod
    def from_mode(cls, mode: Linearised, laplace: Laplace, curvatures: Floats) -> Self:
        axes, free = laplace.axes, len(laplace.eigenvalues)

        def gaussian(white: Floats) -> tuple[Floats, Floats]:
            """Its mean, and the logarithm of its covariance's square root, in units of σ."""
            scales = np.exp(laplace.colour(white)[len(laplace.mean) :])
            precisions, vectors = np.linalg.eigh(axes.T @ mode.gauss_newton(scales) @ axes)
            mean = laplace.components @ mode.step(scales).change / laplace.sigmas
            return mean, -vectors * np.log(precisions) / 2 @ vectors.T

        inferred = laplace.dimension - free
        drift, generators = np.zeros((inferred, free)), np.zeros((inferred, free, free))
        for k, step in enumerate(np.eye(laplace.dimension)[free:]):
            (high, wide), (low, narrow) = gaussian(step), gaussian(-step)
            drift[k], generators[k] = (high - low) / 2, (wide - narrow) / 2
        stretch, rotations = np.linalg.eigh(generators)

        precisions, vectors = np.linalg.eigh(
            axes.T @ mode.full_hessian(laplace.scales, curvatures) @ axes
        )
        widen = vectors / np.sqrt(np.clip(precisions, _WIDEST**-2, 1)) @ vectors.T

        response = mode.errors.covariance(laplace.scales).solve((mode.jacobian @ axes).T)
        bend = axes.T @ np.tensordot(response, curvatures, 1) @ axes / 2
        softer = np.triu(np.ones((free, free)), 1)
        bend *= softer[:, :, None] * softer[:, None, :]
        matters = np.flatnonzero(np.linalg.norm(bend, axis=(1, 2)) > _LEAST_BEND)
        return cls(laplace, widen, drift, stretch, rotations, bend[: max(matters, default=0) + 1])

    def to_points(self, white: Floats) -> tuple[Floats, Floats]:
        """The points for (u, t) of shape (draws, dimension), and ln |det| of the map."""
        v, t = np.split(white, [len(self.laplace.eigenvalues)], axis=1)
        v = v @ self.widen
        for own, stretch, rotation in zip(t.T, self.stretch, self.rotations, strict=True):
            v = v @ rotation * np.exp(own[:, None] * stretch) @ rotation.T
        v = v + t @ self.drift
        half_slopes = (self.bend.reshape(-1, v.shape[1]) @ v.T).reshape(*self.bend.shape[:2], -1)
        v[:, : len(self.bend)] -= np.einsum("ijd,dj->di", half_slopes, v)
        return self.laplace.colour(np.hstack([v, t])), t @ self.stretch.sum(axis=1)

    def pull_back(self, white: Floats, gradient: Floats) -> Floats:
        """From the gradient of ln p by the point to that of ln p + ln |det| by (u, t)."""
        laplace = self.laplace
        v, t = np.split(white, [len(laplace.eigenvalues)])
        v = v @ self.widen
        factors, stretched = np.exp(t[:, None] * self.stretch), []
        for factor, rotation in zip(factors, self.rotations, strict=True):
            stretched.append(v @ rotation * factor)
            v = rotation @ stretched[-1]

        by_bent = gradient[: len(laplace.mean)] @ laplace.axes
        pulled = by_bent[: len(self.bend)] @ self.bend.reshape(len(self.bend), -1)
        by_v = by_bent - 2 * pulled.reshape(len(v), -1) @ (v + t @ self.drift)
        by_t = gradient[len(laplace.mean) :] @ laplace.scale_axes
        by_t += self.drift @ by_v + self.stretch.sum(axis=1)
        for s in reversed(range(len(t))):
            turned = by_v @ self.rotations[s]
            by_t[s] += turned @ (self.stretch[s] * stretched[s])
            by_v = self.rotations[s] @ (turned * factors[s])
        return np.concatenate([by_v @ self.widen, by_t])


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
