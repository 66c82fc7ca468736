"""The terms of the levels' theory error. Each owns its scales, their priors and its gradient.

A term adds to d, each level's own variance, or to K, the covariance of the nuclei's offsets. Both
are in MeV². `scales` maps a name to values of shape (…, 1).
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.likelihood.layout import Unknown

Scales = Mapping[str, Floats]
Slopes = dict[str, Floats]
"""The derivatives of what a term adds, by the logarithm of each of its scales."""


def _scale(name: str, width: float, unit: str) -> Unknown:
    """A prior that is flat in the logarithm would be improper."""
    return Unknown(name, width, "half-normal", width, unit=unit)


SIGMA_LEVEL = _scale("sigma_level", 0.5, "MeV")
SIGMA_NUCLEUS = _scale("sigma_nucleus", 0.5, "MeV")
LEVEL_GROWTH = _scale("level_growth", 0.1, "MeV per MeV")
CORRELATION_LENGTH = _scale("correlation_length", 10.0, "nucleons")
SCALES = {s.name: s for s in (SIGMA_LEVEL, SIGMA_NUCLEUS, LEVEL_GROWTH, CORRELATION_LENGTH)}
"""In their order within a point."""


@dataclass(frozen=True, eq=False)
class LevelTerm:
    """d += (scale × profile)², with one entry of the `profile` for each level."""

    scale: Unknown
    profile: Floats

    def variance(self, scales: Scales) -> Floats:
        return (scales[self.scale.name] * self.profile) ** 2

    def slopes(self, scales: Scales) -> Slopes:
        return {self.scale.name: 2 * self.variance(scales)}


@dataclass(frozen=True, eq=False)
class OffsetTerm:
    """K += scale² exp(−distance / length). Without a `length`, the offsets are independent."""

    scale: Unknown
    length: Unknown | None = None

    def covariance(self, scales: Scales, distances: Floats) -> Floats:
        shape = np.exp(-distances / scales[self.length.name]) if self.length else distances == 0
        return scales[self.scale.name] ** 2 * shape

    def slopes(self, scales: Scales, distances: Floats) -> Slopes:
        covariance = self.covariance(scales, distances)
        slopes = {self.scale.name: 2 * covariance}
        if self.length:
            slopes[self.length.name] = covariance * distances / scales[self.length.name]
        return slopes
