"""What we expect of the residuals r = E_experiment − E_model: a Gaussian with covariance

    C_ij = d_i δ_ij + K_{nucleus(i), nucleus(j)}.

d is each level's own variance, and K that of the offsets that a nucleus's levels share. Both are a
theory part, set by the *scales*, plus the experimental errors. Everything is in MeV.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from bayes_sd.arrays import Booleans, Floats, Integers
from bayes_sd.likelihood.covariance import Covariance
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.shellmodel.nucleus import Nucleus

Kind = Literal["absolute", "excitation", "nucleus"]

SCALE_UNITS = {
    "sigma_level": "MeV",
    "sigma_nucleus": "MeV",
    "level_growth": "MeV per MeV",
    "correlation_length": "nucleons",
}
SCALE_PRIOR_WIDTHS = {
    "sigma_level": 0.5,
    "sigma_nucleus": 0.5,
    "level_growth": 0.1,
    "correlation_length": 10.0,
}
"""Of the half-normal priors on inferred scales. A prior flat in their logarithms is improper."""
_ROUNDING = 1e-4
"""The least error of a level. It keeps C invertible where a reference level has no other."""


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """The theory error's form and size.

    | `kind`       | d, for a level at excitation x | K                                     |
    |--------------|--------------------------------|---------------------------------------|
    | `absolute`   | σ_level² + (growth × x)²       | 0                                     |
    | `excitation` | the same; 0 for the reference  | σ_level² δ                            |
    | `nucleus`    | the same                       | σ_nucleus² exp(−distance / length)    |

    Without `level_growth` among the `scales` the growth is 0, and without `correlation_length` the
    offsets are independent. The distance between nuclei is √(ΔZ² + ΔN²).

    Methods take the scales' values, in the order of `scales`, with any leading axes.
    """

    table: LevelTable
    kind: Kind
    scales: Mapping[str, float]
    share_reference_error: bool = True
    experimental_factor: float = 1.0

    @property
    def values(self) -> Floats:
        return np.array(list(self.scales.values()))

    def with_values(self, values: Floats) -> Self:
        return replace(self, scales=dict(zip(self.scales, values.tolist(), strict=True)))

    def offset_covariance(self, values: Floats, distances: Floats) -> Floats:
        """The theory part of K, for a flat array of distances between nuclei."""
        sigma = self._scale(values, self._offset_scale)
        if "correlation_length" not in self.scales:
            return sigma**2 * (distances == 0)
        return sigma**2 * np.exp(-distances / self._scale(values, "correlation_length"))

    def covariance(self, values: Floats) -> Covariance:
        distances, index = self._distances
        shared = self.experimental_variances[1]
        offsets = self.offset_covariance(values, distances)[..., index] + np.diag(shared)
        return Covariance(self.table, self._level(values), offsets)

    def mean_residuals(self, values: Floats, residuals: Floats) -> Floats:
        """r̄ of each nucleus, for many draws without building their K."""
        return Covariance(self.table, self._level(values), np.empty(0)).mean_residuals(residuals)

    def offset_gain(self, nuclei: Sequence[Nucleus]) -> Floats:
        """k M⁻¹, which turns the fitted nuclei's r̄ into the mean offsets of these `nuclei`."""
        table, gain = self.table, np.zeros((len(nuclei), len(self.table.nuclei)))
        distances = distances_between(nuclei, table.nuclei)[:, table.anchored]
        cross = self.offset_covariance(self.values, distances.ravel()).reshape(distances.shape)
        between_means = self.covariance(self.values).mean_covariance
        gain[:, table.anchored] = np.linalg.solve(between_means, cross.T).T
        return gain

    def log_scale_gradient(self, values: Floats, by_level: Floats, by_offsets: Floats) -> Floats:
        """The chain rule from derivatives by d and by K to those by the scales' logarithms."""
        distances, index = self._distances
        by_distance = np.bincount(index.ravel(), by_offsets.ravel())
        offsets = by_distance * self.offset_covariance(values, distances)
        levels = by_level * ~self._is_reference if self.kind == "excitation" else by_level
        scale = dict(zip(self.scales, values, strict=True))
        # Each term of d and of K is proportional to the square of one scale.
        slopes = {
            "sigma_level": 2 * scale["sigma_level"] ** 2 * levels.sum(),
            "level_growth": 2
            * scale.get("level_growth", 0) ** 2
            * (levels @ self.table.excitations**2),
            "sigma_nucleus": 0.0,
            "correlation_length": offsets @ distances / scale.get("correlation_length", 1),
        }
        slopes[self._offset_scale] += 2 * offsets.sum()
        return np.array([slopes[name] for name in self.scales])

    def log_scale_prior(self, values: Floats) -> tuple[Floats, Floats]:
        """The log density of the scales' logarithms, Jacobian included, and its gradient."""
        ratio = values / np.array([SCALE_PRIOR_WIDTHS[name] for name in self.scales])
        return (np.log(ratio * (2 / np.pi) ** 0.5) - ratio**2 / 2).sum(axis=-1), 1 - ratio**2

    def _level(self, values: Floats) -> Floats:
        theory = self._scale(values, "sigma_level") ** 2
        theory = theory + (self._scale(values, "level_growth") * self.table.excitations) ** 2
        if self.kind == "excitation":
            theory = theory * ~self._is_reference
        return theory + self.experimental_variances[0]

    def _scale(self, values: Floats, name: str) -> Floats:
        if name not in self.scales:
            return np.zeros((*values.shape[:-1], 1))
        return values[..., list(self.scales).index(name), None]

    @property
    def _offset_scale(self) -> str:
        return "sigma_level" if self.kind == "excitation" else "sigma_nucleus"

    @cached_property
    def _is_reference(self) -> Booleans:
        return np.isin(np.arange(len(self.table)), self.table.references)

    @cached_property
    def _distances(self) -> tuple[Floats, Integers]:
        """The distinct distances, and which one each pair of nuclei has."""
        between = distances_between(self.table.nuclei, self.table.nuclei)
        distances, index = np.unique(between, return_inverse=True)
        return distances, index.reshape(between.shape)

    @cached_property
    def experimental_variances(self) -> tuple[Floats, Floats]:
        """Of d and of K: a reference energy's error moves all the levels measured from it."""
        own = (self.experimental_factor * self.table.errors) ** 2
        shared = own[self.table.references] * self.share_reference_error
        own[self.table.references] -= shared
        return np.maximum(own, _ROUNDING**2), shared


def distances_between(rows: Sequence[Nucleus], columns: Sequence[Nucleus]) -> Floats:
    """Coulomb-subtracted energies are the same in mirror nuclei, so those count as one."""
    first, second = (
        np.array([sorted((n.protons, n.neutrons)) for n in each]) for each in (rows, columns)
    )
    return np.linalg.norm(first[:, None] - second, axis=-1)
