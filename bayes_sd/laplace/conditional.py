"""The Gaussian in the parameters at any given error scales, for energies linear in them.

With A = ∂E/∂v, residuals r and the levels' covariance C at those scales,

    H = AᵀC⁻¹A + H₀ = RᵀR,    g = AᵀC⁻¹r + g₀,    v = H⁻¹g + R⁻¹u

turns a standard normal u into a draw of v. H₀ and g₀ stand for the prior and any other data. In u,
the posterior keeps its width as the scales shrink, where in v it would be a funnel.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import lapack

from bayes_sd.arrays import Floats
from bayes_sd.likelihood.covariance import Covariance
from bayes_sd.likelihood.error_model import ErrorModel
from bayes_sd.likelihood.student import information
from bayes_sd.numerics import differences

PullBack = Callable[[Floats], tuple[Floats, Floats]]


@dataclass(frozen=True, eq=False)
class Conditional:
    """`rows` is Aᵀ with r below it, shape (size + 1, levels), in MeV. `rest` is H₀ with g₀ below.

    `misfit` is added to each level's variance, since the real energies are not linear.
    """

    errors: ErrorModel
    rows: Floats
    rest: Floats
    misfit: Floats

    @property
    def size(self) -> int:
        return self.rest.shape[1]

    def colour(self, white: Floats, scales: Floats) -> tuple[Floats, float, PullBack]:
        """v, ln det R⁻¹, and the function from ∂ ln p/∂v to the gradients of ln p + ln det R⁻¹ by u
        and by the logarithms of the scales."""
        solved, inverse, centre = self._factorised(scales)

        def pull_back(by_v: Floats) -> tuple[Floats, Floats]:
            by_white, weighted = by_v @ inverse, inverse.T @ solved[:-1]
            # dR = U R, where U is the upper triangle of R⁻ᵀ dH R⁻¹ with its diagonal halved.
            inner = np.triu(np.outer(by_white, white)) + np.outer(by_white, centre)
            inner[np.diag_indices(self.size)] += (1 - by_white * white) / 2
            # The gradient by C is weightedᵀ · other.
            other = inner @ weighted - np.outer(by_white, solved[-1])
            ours, theirs = map(self.errors.table.sum_by_nucleus, (weighted, other))
            by_level = np.einsum("ij,ij->j", weighted, other) / self._information
            return by_white, self.errors.by_scale(scales, by_level, ours.T @ theirs)

        return inverse @ (centre + white), float(np.log(inverse.diagonal()).sum()), pull_back

    def whiten(self, v: Floats, scales: Floats) -> Floats:
        """The inverse of `colour`."""
        _, inverse, centre = self._factorised(scales)
        return np.linalg.solve(inverse, v) - centre

    def log_evidence(self, scales: Floats) -> float:
        """ln p(levels | scales), with v integrated out, up to a constant."""
        _, inverse, centre = self._factorised(scales)
        at_zero = self._covariance(scales).log_density(self.rows[-1])
        return float(at_zero + centre @ centre / 2 + np.log(inverse.diagonal()).sum())

    @cached_property
    def _information(self) -> float:
        """By which `ErrorModel.covariance` divides the variances of Student-t errors."""
        return information(self.errors.degrees_of_freedom)

    def _covariance(self, scales: Floats) -> Covariance:
        own = self.errors.covariance(scales)
        return Covariance(own.table, own.level + self.misfit, own.offsets)

    def _factorised(self, scales: Floats) -> tuple[Floats, Floats, Floats]:
        """The rows times C⁻¹, R⁻¹, and R⁻ᵀg."""
        solved = self._covariance(scales).solve(self.rows)
        both = solved @ self.rows[:-1].T + self.rest
        inverse = lapack.dtrtri(lapack.dpotrf(both[:-1])[0])[0]
        return solved, inverse, both[-1] @ inverse


@dataclass(frozen=True, eq=False)
class NearConditional:
    """The same to first order in τ = ln(scales / typical), which is far cheaper for many levels.

    `mean` and `root` hold H⁻¹g and R⁻¹ at τ = 0, and then their slopes by each τ. The diagonal of
    `root` holds logarithms, so that the map is one to one at any scales.
    """

    errors: ErrorModel
    mean: Floats
    root: Floats

    @classmethod
    def from_exact(cls, exact: Conditional) -> Self:
        def at(tau: Floats) -> Floats:
            _, inverse, centre = exact._factorised(exact.errors.values * np.exp(tau))
            mean = inverse @ centre
            np.fill_diagonal(inverse, np.log(inverse.diagonal()))
            return np.vstack([mean, inverse])

        zero = np.zeros(len(exact.errors.scales))
        terms = np.concatenate([at(zero)[None], differences(at, zero, 0.1)])
        return cls(exact.errors, terms[:, 0].copy(), terms[:, 1:].copy())

    @property
    def size(self) -> int:
        return self.mean.shape[1]

    def colour(self, white: Floats, scales: Floats) -> tuple[Floats, float, PullBack]:
        mean, root = self._at(scales)

        def pull_back(by_v: Floats) -> tuple[Floats, Floats]:
            by_root = np.outer(by_v, white)
            np.fill_diagonal(by_root, by_v * white * root.diagonal() + 1)
            return by_v @ root, self.mean[1:] @ by_v + np.tensordot(self.root[1:], by_root)

        return mean + root @ white, float(np.log(root.diagonal()).sum()), pull_back

    def whiten(self, v: Floats, scales: Floats) -> Floats:
        mean, root = self._at(scales)
        return np.linalg.solve(root, v - mean)

    def _at(self, scales: Floats) -> tuple[Floats, Floats]:
        weights = np.append(1, np.log(scales / self.errors.values))
        root = np.tensordot(weights, self.root, 1)
        np.fill_diagonal(root, np.exp(root.diagonal()))
        return weights @ self.mean, root
