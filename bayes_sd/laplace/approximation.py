"""A Gaussian in the parameters, by its principal components."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayes_sd.arrays import Booleans, Floats


@dataclass(frozen=True, eq=False)
class Laplace:
    """N(mean, H⁻¹) with H = Wᵀ diag(eigenvalues) W, times a Gaussian in the inferred unknowns.

    The PCA parameters are μ = W(λ − mean), in MeV, stiffest first. In each row of W the entry of
    largest magnitude is positive. Points are those of `Layout`.

    Attributes:
        mean: λ at the expansion point, MeV.
        eigenvalues: 1/MeV², descending, one for each free direction.
        components: W, shape (free, parameters).
        unknown_mean, unknown_covariance: of the part of a point that follows λ. H is taken there.
    """

    mean: Floats
    eigenvalues: Floats
    components: Floats
    unknown_mean: Floats
    unknown_covariance: Floats

    @property
    def sigmas(self) -> Floats:
        """The standard deviation of each PCA parameter, MeV."""
        return self.eigenvalues**-0.5

    @cached_property
    def unknown_axes(self) -> Floats:
        return np.linalg.cholesky(self.unknown_covariance)

    @cached_property
    def axes(self) -> Floats:
        """L with L Lᵀ = covariance: each component times its σ, shape (parameters, free)."""
        return self.components.T * self.sigmas

    @property
    def covariance(self) -> Floats:
        return self.axes @ self.axes.T

    @property
    def dimension(self) -> int:
        """The number of free directions and inferred unknowns."""
        return len(self.eigenvalues) + len(self.unknown_covariance)

    @property
    def free(self) -> Booleans:
        """Which parameters can move."""
        return np.abs(self.components).max(axis=0) > 1e-9

    def monitored(self, points: Floats) -> Floats:
        """All that a chain must get right: free parameters, unknowns and PCA parameters."""
        parameters, unknowns = np.split(points, [len(self.mean)], axis=-1)
        return np.concatenate(
            [parameters[..., self.free], unknowns, self.project(parameters)], axis=-1
        )

    def project(self, parameters: Floats) -> Floats:
        """The PCA parameters μ."""
        return (parameters - self.mean) @ self.components.T

    def colour(self, white: Floats) -> Floats:
        """The points that standard normal vectors of length `dimension` stand for."""
        own, rest = white[..., : len(self.eigenvalues)], white[..., len(self.eigenvalues) :]
        unknowns = self.unknown_mean + rest @ self.unknown_axes.T
        return np.concatenate([self.mean + own @ self.axes.T, unknowns], axis=-1)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return self.colour(rng.standard_normal((count, self.dimension)))

    def with_hessian(self, hessian: Floats) -> Self | None:
        """The same point with another Hessian, or None if that is not positive definite."""
        eigenvalues, components = principal_components(hessian, self.components.T)
        return (
            replace(self, eigenvalues=eigenvalues, components=components)
            if eigenvalues[-1] > 0
            else None
        )


def principal_components(hessian: Floats, directions: Floats) -> tuple[Floats, Floats]:
    """The descending eigenvalues and W of a Hessian, within the span of orthonormal columns."""
    eigenvalues, vectors = np.linalg.eigh(directions.T @ hessian @ directions)
    components = (directions @ vectors).T[::-1]
    largest = np.take_along_axis(components, np.abs(components).argmax(axis=1)[:, None], axis=1)
    return eigenvalues[::-1].copy(), components * np.sign(largest)


def describe(direction: Floats, names: Sequence[str], terms: int = 3) -> str:
    """A direction's leading matrix elements, such as `+0.81 e(d5/2) −0.40 e(s1/2) …`."""
    leading = [k for k in np.argsort(-np.abs(direction))[:terms] if abs(direction[k]) > 0.005]
    text = " ".join(f"{direction[k]:+.2f} {names[k]}" for k in leading)
    return text if np.sum(direction[leading] ** 2) > 0.999 else f"{text} …"
