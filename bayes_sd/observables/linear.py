"""Linear propagation: O ≈ O(λ₀) + g·(λ − λ₀), whose variance is gᵀCg.

With λ = λ₀ + axes · z and C = axes · axesᵀ, that variance is |∂O/∂z|². In the draws of a
quantity that cannot be negative it is √O that is linear, which is the same to first order.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.emulator.region import Region
from bayes_sd.observables.statistics import varies
from bayes_sd.quantities.composite import Composite, Number
from bayes_sd.quantities.kinds import Combination, LogFt, Observable, Strength

_STEP = 0.1
"""Of the central differences, in σ of each principal component."""
_TRIALS = 200
_NONLINEAR = 0.3
"""An rms departure from linearity, in σ, that earns a warning."""


def trial_draws(draws: Floats) -> Floats:
    """Evenly spaced draws, on which the linear form is compared with the full dependence."""
    return draws[:: -(-len(draws) // _TRIALS)]


def limits_of(observable: Observable) -> tuple[float, float]:
    """The least and the most that it can be."""
    if isinstance(observable, Combination):
        sides = (limits_of(side)[0] for side in observable.parts)
        is_positive = observable.operation != "-" and min(sides) >= 0
    elif isinstance(observable, Number):
        return observable.value, observable.value
    elif isinstance(observable, Composite):
        return observable.limits
    else:
        is_positive = isinstance(observable, Strength) and not isinstance(observable, LogFt)
    return 0.0 if is_positive else -np.inf, np.inf


def stencil(region: Region) -> Floats:
    """The centre, a step along each axis, and a step against each."""
    steps = _STEP * region.axes.T
    return region.centre.values + np.vstack([0 * steps[0], steps, -steps])


@dataclass(frozen=True, eq=False)
class LinearForm:
    """O(λ₀), ∂O/∂z with shape (components,), and the rms by which they miss the trial draws."""

    value: float
    slopes: Floats
    miss: float

    @classmethod
    def from_values(cls, values: Floats, trials: Floats) -> Self:
        """From O at the trial draws, whose z are `trials`, and then on the `stencil`."""
        found, middle, ahead, behind = np.split(
            values, np.cumsum([len(trials), 1, trials.shape[1]])
        )
        slopes = (ahead - behind) / (2 * _STEP)
        miss = np.sqrt(np.mean((found - middle - trials @ slopes) ** 2)) if varies(found) else 0
        return cls(float(middle[0]), slopes, float(miss))

    def about(
        self, centre: float | Floats, components: Floats, limits: tuple[float, float]
    ) -> Floats:
        """Draws at these z. `centre` is the value at λ₀, perhaps with its own error in each."""
        change = components @ self.slopes
        if limits[0] == 0 and self.value > 0:
            return np.minimum((np.sqrt(centre) + change / (2 * self.value**0.5)) ** 2, limits[1])
        return np.clip(centre + change, *limits)

    @property
    def sigma(self) -> float:
        return float(np.linalg.norm(self.slopes))

    @property
    def warnings(self) -> list[str]:
        if self.miss <= _NONLINEAR * self.sigma:
            return []
        return [
            f"This is far from linear in the interaction: the linear form misses the draws by "
            f"{self.miss:.2g} rms, against its σ of {self.sigma:.2g}. Propagate the draws instead."
        ]
