"""The layout of a *point*, the vector that samplers move.

A point is the interaction's parameters λ in MeV, and then the likelihood's inferred *unknowns*:
error scales as their logarithms, and operator constants as they are.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from bayes_sd.arrays import Booleans, Floats

_LOG_RANGE = (-12, 8)
"""Far beyond any prior mass. A wild proposal would overflow without it."""


@dataclass(frozen=True)
class Unknown:
    """A quantity of the likelihood, and its prior. All but those with a normal prior are positive
    scales. The inverse gamma has shape 2, and the density of its logarithm peaks at `width`. One
    that is not `inferred` stays at its `value`."""

    name: str
    value: float
    prior: Literal["half-normal", "half-Cauchy", "inverse-gamma", "normal"]
    width: float
    centre: float = 0.0
    unit: str = ""
    inferred: bool = True

    @property
    def is_scale(self) -> bool:
        return self.prior != "normal"


@dataclass(frozen=True, eq=False)
class Layout:
    """Methods allow any leading axes."""

    parameters: int
    unknowns: tuple[Unknown, ...]

    @cached_property
    def inferred(self) -> tuple[Unknown, ...]:
        return tuple(unknown for unknown in self.unknowns if unknown.inferred)

    @cached_property
    def is_inferred(self) -> Booleans:
        return np.array([unknown.inferred for unknown in self.unknowns], bool)

    @cached_property
    def values(self) -> Floats:
        return np.array([unknown.value for unknown in self.unknowns], float)

    @property
    def coordinate_names(self) -> list[str]:
        return [f"log_{u.name}" if u.is_scale else u.name for u in self.inferred]

    def split(self, points: Floats) -> tuple[Floats, Floats]:
        """λ, and the values of all the unknowns."""
        return points[..., : self.parameters], self.to_values(points[..., self.parameters :])

    def to_values(self, coordinates: Floats) -> Floats:
        """Of all the unknowns, from the part of a point that follows λ."""
        values = np.tile(self.values, (*coordinates.shape[:-1], 1))
        scales = np.exp(np.clip(coordinates, *_LOG_RANGE))
        values[..., self.is_inferred] = np.where(self._is_scale, scales, coordinates)
        return values

    def to_coordinates(self, values: Floats) -> Floats:
        """The inverse of `to_values`."""
        own = values[..., self.is_inferred]
        return np.where(self._is_scale, np.log(np.where(self._is_scale, own, 1)), own)

    def log_prior(self, coordinates: Floats) -> tuple[Floats, Floats]:
        """The log density of the inferred unknowns' coordinates, and its gradient."""
        centres, widths, is_cauchy, is_inverse_gamma = self._priors
        z = (coordinates - centres) / widths
        u = np.clip(coordinates - np.log(widths), -50, 50)
        normal = -(z**2) / 2 - np.log(widths * np.sqrt(2 * np.pi)), -z / widths
        half_normal = u - np.exp(2 * u) / 2 + np.log(2 / np.pi) / 2, 1 - np.exp(2 * u)
        half_cauchy = -np.logaddexp(u, -u) + np.log(2 / np.pi), -np.tanh(u)
        inverse_gamma = np.log(4) - 2 * u - 2 * np.exp(-u), 2 * np.exp(-u) - 2
        of_scale = np.where(
            is_cauchy, half_cauchy, np.where(is_inverse_gamma, inverse_gamma, half_normal)
        )
        density, gradient = np.where(self._is_scale, of_scale, normal)
        return density.sum(axis=-1), gradient

    @cached_property
    def _is_scale(self) -> Booleans:
        return np.array([unknown.is_scale for unknown in self.inferred], bool)

    @cached_property
    def _priors(self) -> tuple[Floats, Floats, Booleans, Booleans]:
        centres, widths = np.array([(u.centre, u.width) for u in self.inferred]).reshape(-1, 2).T
        kinds = np.array([u.prior for u in self.inferred], str)
        return centres, widths, kinds == "half-Cauchy", kinds == "inverse-gamma"
