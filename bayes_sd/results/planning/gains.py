"""From what a refit learns to the share of an error bar that it removes.

With θ the slopes of `Dependence`, the variance falls by θᵀMθ. M holds the fall in the covariance of
the inputs, C − (C⁻¹ + information)⁻¹, and that in the covariance of the levels.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_sd.arrays import Booleans, Floats
from bayes_sd.results.planning.dependence import Dependence
from bayes_sd.results.planning.lessons import Lesson

_SIGNIFICANCE = 4.0
"""In Monte Carlo σ. Noise alone passes it for one candidate in 16,000."""


@dataclass(frozen=True, eq=False)
class Gains:
    """`covariance` is the calibrated one of the observable's levels, and `own` the part of each
    one's variance that `predict` draws anew. Both are in MeV². A Laplace refit draws its first
    `apart` inputs, those of λ, at fixed constants and independently of them."""

    dependence: Dependence
    inputs: Floats
    covariance: Floats
    own: Floats
    takes_measured_gaps: bool
    apart: int = 0

    def shrinkage(self, lesson: Lesson) -> float:
        on, (count, size) = self.dependence, self.inputs.shape
        now = self._input_covariance
        kept = np.linalg.inv(np.eye(size) + now @ lesson.information)
        fall = np.zeros_like(on.noise)
        fall[:size, :size] = now - kept @ now
        if k := self.apart:
            own = np.linalg.solve(np.eye(k) + now[:k, :k] @ lesson.information[:k, :k], now[:k, :k])
            fall[:k], fall[:, :k] = 0, 0
            fall[:k, :k] = now[:k, :k] - own
        if lesson.of_energies.size:
            fall[size:, size:] = lesson.of_energies
        gain = on.slopes @ fall @ on.slopes + 2 * on.by_input @ fall[:size, :size] @ on.carried
        # Chance gives θ a part along any direction, and correlates inputs that are independent.
        chance = abs(np.vdot(fall, on.noise)) + on.of_inputs.var() * (size - np.trace(kept)) / count
        if gain <= _SIGNIFICANCE**2 * chance:
            return 0.0
        return min(self._share(gain - chance), self.limit)

    def shrinkage_given(self, gaps: Floats, is_measured: Booleans, error: float) -> float:
        """From using measured transition energies, which have no theory error."""
        on = self.dependence
        left = on.variance_given(gaps, is_measured, error) / on.variance
        is_clear = 1 - left > _SIGNIFICANCE**2 / len(gaps)
        return float(1 - np.sqrt(left)) * is_clear

    @cached_property
    def limit(self) -> float:
        """If all but the observable's own error were known exactly."""
        of_levels = self.dependence.by_energy**2 @ self.own + self._from_shifts
        own = self.dependence.rest + of_levels * (not self.takes_measured_gaps)
        return self._share(self._variance - float(own))

    def _share(self, gain: float) -> float:
        return float(1 - np.sqrt(1 - np.clip(gain / self._variance, 0, 1)))

    @cached_property
    def _variance(self) -> float:
        """With the calibration's exact figure for the levels, in place of that of the draws."""
        on = self.dependence
        return on.variance - float(on.of_energies.var()) + self._from_levels + self._from_shifts

    @cached_property
    def _from_levels(self) -> float:
        return float(self.dependence.by_energy @ self.covariance @ self.dependence.by_energy)

    @cached_property
    def _from_shifts(self) -> float:
        """The draws' variance beyond that, if it is no chance: Coulomb and continuum shifts."""
        excess = self.dependence.of_energies.var() - self._from_levels
        return float(excess) * bool(excess > 2 * np.sqrt(2 / len(self.inputs)) * self._from_levels)

    @cached_property
    def _input_covariance(self) -> Floats:
        return np.atleast_2d(np.cov(self.inputs.T))
