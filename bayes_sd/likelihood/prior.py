"""The prior on the interaction's parameters."""

from dataclasses import dataclass

import numpy as np

from bayes_sd.arrays import Floats


@dataclass(frozen=True, eq=False)
class Prior:
    """λ = centre + directions · θ, with θ flat or, given a `width` in MeV, independent Gaussians.

    `directions` has orthonormal columns, shape (parameters, free). Everything orthogonal to them is
    held at the centre.
    """

    centre: Floats
    directions: Floats
    width: float | None = None

    @property
    def precision(self) -> float:
        """1/width², in 1/MeV²."""
        return 0.0 if self.width is None else self.width**-2

    def log_density(self, parameters: Floats) -> Floats:
        """Up to a constant."""
        return -self.precision / 2 * np.sum((parameters - self.centre) ** 2, axis=-1)

    def gradient(self, parameters: Floats) -> Floats:
        return self.precision * (self.centre - parameters)
