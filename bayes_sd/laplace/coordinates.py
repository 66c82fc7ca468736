"""Coordinates in which the posterior is close to a standard normal, for the samplers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.laplace.approximation import Laplace
from bayes_sd.laplace.linear import Linearised
from bayes_sd.likelihood.density import Density

BROADENING = 0.2
"""MeV, for the curvatures: about twice a draw's coupling between neighbouring levels."""
_WIDEST = 2.0
"""The most that a direction is widened, even where the full Hessian is not positive."""
_LEAST_BEND = 0.05
"""In σ. Following less curvature than this costs more time than it saves."""


class _Mapped(NamedTuple):
    """The map's result, then what its gradient needs: exp(t_s stretch_s), v in the axes of each G_s
    after it has been stretched, and bend · v."""

    points: Floats
    log_determinant: Floats
    factors: Floats
    stretched: list[Floats]
    half_slopes: Floats


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Laplace whitening, bent to follow the posterior. With u for the components and t for the
    whitened unknowns, the PCA parameters in units of their σ are

        v = drift·t + Π_s exp(t_s G_s) widen u,        μ/σ = v − bend[v, v].

    `widen` opens the directions in which the full Hessian is softer than Gauss-Newton's. The rest
    of the first map follows how the Gaussian in λ moves and widens with each unknown s; the
    symmetric G_s has the eigenvalues `stretch` and the eigenvectors `rotations`. In the second,
    each component offsets the second-order energy of those softer than itself, so that map is
    triangular. Both are one to one, with ln |det| = Σ stretch·t + a constant. They affect
    efficiency, never the result.

    Shapes: drift and stretch (unknowns, free); rotations (unknowns, free, free); bend (bent, free,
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
            values = mode.layout.split(laplace.colour(white))[1]
            precisions, vectors = np.linalg.eigh(axes.T @ mode.gauss_newton(values) @ axes)
            mean = laplace.components @ mode.step(values).change / laplace.sigmas
            return mean, -vectors * np.log(precisions) / 2 @ vectors.T

        inferred = laplace.dimension - free
        drift, generators = np.zeros((inferred, free)), np.zeros((inferred, free, free))
        for k, step in enumerate(np.eye(laplace.dimension)[free:]):
            (high, wide), (low, narrow) = gaussian(step), gaussian(-step)
            drift[k], generators[k] = (high - low) / 2, (wide - narrow) / 2
        stretch, rotations = np.linalg.eigh(generators)

        precisions, vectors = np.linalg.eigh(
            axes.T @ mode.full_hessian(mode.values, curvatures) @ axes
        )
        widen = vectors / np.sqrt(np.clip(precisions, _WIDEST**-2, 1)) @ vectors.T

        response = mode.likelihood.weigh((mode.slopes @ axes).T, mode.outputs, mode.values)
        bend = axes.T @ np.tensordot(response, curvatures, 1) @ axes / 2
        softer = np.triu(np.ones((free, free)), 1)
        bend *= softer[:, :, None] * softer[:, None, :]
        matters = np.flatnonzero(np.linalg.norm(bend, axis=(1, 2)) > _LEAST_BEND)
        return cls(laplace, widen, drift, stretch, rotations, bend[: max(matters, default=0) + 1])

    def to_points(self, white: Floats) -> tuple[Floats, Floats]:
        """The points for (u, t) of shape (draws, dimension), and ln |det| of the map."""
        return self._forward(white)[:2]

    def typical_points(self, count: int) -> Floats:
        """Draws close to the posterior's. Their seed is fixed, so that all runs share the cache."""
        white = np.random.default_rng(0).standard_normal((count, self.laplace.dimension))
        return self.to_points(white)[0]

    def pull_back(self, white: Floats) -> tuple[Floats, float, Callable[[Floats], Floats]]:
        """One point, ln |det|, and the function from the gradient of ln p by the point to that of
        ln p + ln |det| by (u, t)."""
        points, log_determinant, factors, stretched, half_slopes = self._forward(white[None])
        laplace, parameters = self.laplace, len(self.laplace.mean)

        def gradient(by_point: Floats) -> Floats:
            by_bent = by_point[:parameters] @ laplace.axes
            by_v = by_bent - 2 * by_bent[: len(self.bend)] @ half_slopes[0]
            by_t = by_point[parameters:] @ laplace.unknown_axes
            by_t += self.drift @ by_v + self.stretch.sum(axis=1)
            for s in reversed(range(len(by_t))):
                turned = by_v @ self.rotations[s]
                by_t[s] += turned @ (self.stretch[s] * stretched[s][0])
                by_v = self.rotations[s] @ (turned * factors[0, s])
            return np.concatenate([by_v @ self.widen, by_t])

        return points[0], log_determinant[0], gradient

    def _forward(self, white: Floats) -> _Mapped:
        free = len(self.widen)
        v, t = white[:, :free] @ self.widen, white[:, free:]
        exponents = t[:, :, None] * self.stretch
        factors, stretched = np.exp(exponents), []
        for s, rotation in enumerate(self.rotations):
            stretched.append(v @ rotation * factors[:, s])
            v = stretched[-1] @ rotation.T
        v += t @ self.drift
        half_slopes = v.astype(self.bend.dtype) @ self.bend.reshape(-1, free).T
        half_slopes = half_slopes.reshape(len(v), -1, free)
        v[:, : len(self.bend)] -= (half_slopes @ v[:, :, None])[..., 0]
        points = self.laplace.colour(np.concatenate([v, t], axis=1))
        return _Mapped(points, exponents.sum(axis=(1, 2)), factors, stretched, half_slopes)


@dataclass(frozen=True, eq=False)
class WhitenedDensity:
    """The posterior as a density over `Coordinates`."""

    density: Density
    coordinates: Coordinates

    @property
    def dimension(self) -> int:
        return self.coordinates.laplace.dimension

    def log_density(self, white: Floats) -> Floats:
        points, log_determinant = self.coordinates.to_points(white)
        return self.density.log_density(points) + log_determinant

    def log_density_and_gradient(self, white: Floats) -> tuple[float, Floats]:
        point, log_determinant, pull_back = self.coordinates.pull_back(white)
        value, gradient = self.density.log_density_and_gradient(point)
        return value + log_determinant, pull_back(gradient)
