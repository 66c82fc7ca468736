"""Coordinates in which the posterior is close to a standard normal, for the samplers.

Four maps in turn take a white vector to a point. Each is one to one, so together they affect
efficiency, and never the result.

1. (u, x) = shift + matrix · white.
2. `Skew` turns x into ψ, and `ScaleCoordinates` turn that into the error scales and constants.
3. v is the `Conditional` Gaussian of u at those scales, along the principal components.
4. λ = centre + axes · (v − bend[v, v] + bend_mean). Each component offsets the second-order energy
   of those softer than itself, so the determinant of this map is constant.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import linalg

from bayes_sd.arrays import Floats
from bayes_sd.laplace.approximation import Laplace, principal_components
from bayes_sd.laplace.conditional import Conditional, NearConditional
from bayes_sd.laplace.linear import Linearised
from bayes_sd.laplace.scale_coordinates import ScaleCoordinates
from bayes_sd.laplace.skew import Skew
from bayes_sd.likelihood.density import Density
from bayes_sd.numerics import differences

BROADENING = 0.2
"""MeV, for the curvatures: about twice a draw's coupling between neighbouring levels."""
_WIDEST = 2.0
"""The most that a direction is widened, even where the full Hessian is not positive."""
_MANY_LEVELS = 250
"""So many fix the error scales to a tenth or so."""
_LEAST_BEND = 0.05
"""In σ. Following less curvature than this costs more time than it saves."""


@dataclass(frozen=True, eq=False)
class Coordinates:
    """`bend` has the shape (bent, free, free), for the stiffest components only."""

    shift: Floats
    matrix: Floats
    skew: Skew
    unknowns: ScaleCoordinates
    conditional: Conditional | NearConditional
    centre: Floats
    axes: Floats
    bend: Floats
    bend_mean: Floats

    @classmethod
    def from_mode(cls, mode: Linearised, laplace: Laplace, curvatures: Floats) -> Self:
        """Opened in the directions in which the full Hessian is softer than Gauss-Newton's."""
        plain = cls.from_expansion(mode, curvatures, np.zeros(mode.errors.size))
        hessian = plain.axes.T @ mode.full_hessian(mode.values, curvatures) @ plain.axes
        precisions, vectors = np.linalg.eigh(hessian)
        widen = vectors / np.sqrt(np.clip(precisions, _WIDEST**-2, 1)) @ vectors.T
        to_x, peak = plain._to_x, laplace.unknown_mean
        slopes = differences(to_x, peak).reshape(len(peak), len(peak)).T
        return replace(
            plain,
            shift=np.r_[np.zeros(len(widen)), to_x(peak)],
            matrix=linalg.block_diag(widen, slopes @ laplace.unknown_axes),
        )

    @classmethod
    def from_expansion(
        cls, linear: Linearised, curvatures: Floats, misfit: Floats, draws: Floats | None = None
    ) -> Self:
        """From the outputs to second order, and the variance of the levels about that. The first
        map is left out. With `draws` of λ, the outputs are their means over those."""
        values, errors = linear.values, linear.errors
        hessian = linear.gauss_newton(values)
        eigenvalues, components = principal_components(hessian, linear.prior.directions)
        axes, free = components.T / np.sqrt(eigenvalues), len(eigenvalues)

        slopes, covariance = (linear.jacobian @ axes).T, errors.covariance(errors.values)
        weighted = covariance.solve(slopes)
        # The levels say nothing of the components after these.
        size = int(max(np.flatnonzero(np.sum(weighted * slopes, axis=1) > 1e-8), default=0)) + 1
        gradient = linear.at(values, 0 * linear.parameters)[1] @ axes
        rows = np.vstack([slopes[:size], linear.residuals])
        rest = np.vstack([np.eye(size), gradient[:size]]) - rows @ weighted[:size].T

        response = linear.likelihood.weigh((linear.slopes @ axes).T, linear.outputs, values)
        matters = np.flatnonzero(np.abs(response).max(axis=1) > 1e-4 * np.abs(response).max())
        bend = axes.T @ np.tensordot(response[: max(matters, default=0) + 1], curvatures, 1) @ axes
        softer = np.triu(np.ones((len(bend), free)), 1)
        bend *= softer[:, :, None] * softer[:, None, :] / 2
        matters = np.flatnonzero(np.linalg.norm(bend, axis=(1, 2)) > _LEAST_BEND)
        bend = bend[: max(matters, default=0) + 1]
        v = 0 * axes if draws is None else (draws - linear.parameters) @ axes * eigenvalues
        exact = Conditional(errors, rows, rest, misfit)
        dimension = free + len(linear.layout.inferred)
        unknowns = ScaleCoordinates(linear.layout, errors.table)
        return cls(
            np.zeros(dimension),
            np.eye(dimension),
            _skew(exact, unknowns),
            unknowns,
            NearConditional.from_exact(exact) if errors.size >= _MANY_LEVELS else exact,
            linear.parameters,
            axes,
            bend.astype(np.float32),  # Every step reads all of it.
            np.tensordot(bend, v.T @ v / len(v)),
        )

    @property
    def dimension(self) -> int:
        return len(self.shift)

    def to_points(self, white: Floats) -> tuple[Floats, Floats]:
        """The points for shape (draws, dimension), and ln |det| of the map, up to a constant."""
        points, log_determinants = zip(*(self.pull_back(row)[:2] for row in white), strict=True)
        return np.array(points), np.array(log_determinants)

    def typical_points(self, count: int) -> Floats:
        """Draws close to the posterior's. Their seed is fixed, so that all runs share the cache."""
        return self.to_points(np.random.default_rng(0).standard_normal((count, self.dimension)))[0]

    def pull_back(self, white: Floats) -> tuple[Floats, float, Callable[[Floats], Floats]]:
        """One point, ln |det|, and the function from the gradient of ln p by the point to that of
        ln p + ln |det| by the white vector."""
        free, size, bent = self.axes.shape[1], self.conditional.size, len(self.bend)
        mixed = self.shift + self.matrix @ white
        v = mixed[:free].copy()
        psi, slopes, by_log_slope = self.skew.apply(mixed[free:])
        unknowns, of_scales, by_psi = self.unknowns.to_unknowns(psi)
        v[:size], log_determinant, of_conditional = self.conditional.colour(
            mixed[:size], self._scales(unknowns)
        )
        half_slopes = (self.bend.reshape(-1, free) @ v.astype(self.bend.dtype)).reshape(bent, free)
        v[:bent] += self.bend_mean - half_slopes @ v

        def gradient(by_point: Floats) -> Floats:
            by_v = by_point[: len(self.centre)] @ self.axes
            by_v -= 2 * by_v[:bent] @ half_slopes
            by_v[:size], by_scale = of_conditional(by_v[:size])
            by_unknown = by_point[len(self.centre) :].copy()
            if self.conditional.errors.infers:
                by_unknown[: len(by_scale)] += by_scale
            return np.concatenate([by_v, by_psi(by_unknown) * slopes + by_log_slope]) @ self.matrix

        point = np.concatenate([self.centre + self.axes @ v, unknowns])
        return point, log_determinant + of_scales + float(np.log(slopes).sum()), gradient

    def to_white(self, points: Floats) -> Floats:
        """The inverse of `to_points`."""
        parameters, unknowns = np.split(points, [len(self.centre)], axis=1)
        v = (parameters - self.centre) @ self.axes / np.sum(self.axes**2, axis=0)
        for k in reversed(range(len(self.bend))):
            v[:, k] += np.sum(v @ self.bend[k] * v, axis=1) - self.bend_mean[k]
        for row, own in zip(v[:, : self.conditional.size], unknowns, strict=True):
            row[:] = self.conditional.whiten(row, self._scales(own))
        return np.linalg.solve(self.matrix, (np.hstack([v, self._to_x(unknowns)]) - self.shift).T).T

    def _to_x(self, unknowns: Floats) -> Floats:
        return self.skew.invert(self.unknowns.from_unknowns(unknowns))

    def _scales(self, unknowns: Floats) -> Floats:
        return self.unknowns.layout.to_values(unknowns)[: len(self.conditional.errors.scales)]


def _skew(conditional: Conditional, coordinates: ScaleCoordinates) -> Skew:
    """Of the levels' error scales, as their posterior would be if the energies were linear."""
    layout, errors = coordinates.layout, conditional.errors
    typical = coordinates.from_unknowns(layout.to_coordinates(layout.values))

    def log_density(psi: Floats) -> float:
        unknowns, log_determinant, _ = coordinates.to_unknowns(typical + psi)
        evidence = conditional.log_evidence(layout.to_values(unknowns)[: len(errors.scales)])
        return evidence + float(layout.log_prior(unknowns)[0]) + log_determinant

    skew = Skew.matching(log_density, len(typical), len(errors.scales) * errors.infers)
    return skew._replace(median=typical + skew.median)


@dataclass(frozen=True, eq=False)
class WhitenedDensity:
    """The posterior as a density over `Coordinates`."""

    density: Density
    coordinates: Coordinates

    @property
    def dimension(self) -> int:
        return self.coordinates.dimension

    def to_points(self, white: Floats) -> tuple[Floats, Floats]:
        return self.coordinates.to_points(white)

    def to_white(self, points: Floats) -> Floats:
        return self.coordinates.to_white(points)

    def log_density_and_gradient(self, white: Floats) -> tuple[float, Floats]:
        """A wild proposal has the density 0."""
        with np.errstate(all="ignore"):
            try:
                point, log_determinant, pull_back = self.coordinates.pull_back(white)
                value, gradient = self.density.log_density_and_gradient(point)
                value, gradient = value + log_determinant, pull_back(gradient)
            except np.linalg.LinAlgError:
                return -np.inf, 0 * white
        return (value, gradient) if np.isfinite(value + gradient.sum()) else (-np.inf, 0 * white)
