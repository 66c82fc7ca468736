"""A map that gives each coordinate a long tail on one side, as a scale that may be 0 has:

    ψ = x + skew × [√(width² + (x − median)²) − width].

Its slope goes from 1 − skew to 1 + skew. Without it, chains are slow to enter and leave the tail.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from bayes_sd.arrays import Floats

_MOST = 0.8
_OFFSETS = 0.01 * np.sinh(np.linspace(-7, 7, 41))
"""Where a density is looked at. They resolve any width from 0.01 to 2."""
_TWO_SIGMA = (0.02275, 0.5, 0.97725)


class Skew(NamedTuple):
    median: Floats
    width: Floats
    skew: Floats

    @classmethod
    def matching(cls, log_density: Callable[[Floats], float], size: int, count: int) -> Self:
        """For a density of ψ that peaks near 0. Along each of its first `count` axes, a normal x
        then has the density's median and its 95% interval."""
        found = np.tile([0.0, 1.0, 0.0], (size, 1))
        fine = np.linspace(_OFFSETS[0], _OFFSETS[-1], 4001)
        for k, axis in enumerate(np.eye(size)[:count]):
            coarse = _central_peak(np.array([log_density(t * axis) for t in _OFFSETS]))
            values = np.interp(fine, _OFFSETS, coarse)
            below = np.cumsum(np.exp(values - values.max()))
            low, median, high = np.interp(_TWO_SIGMA, below / below[-1], fine)
            width = (high - low) / 4
            skew = (high + low - 2 * median) / (2 * width * (np.sqrt(5) - 1))
            found[k] = median, width, np.clip(skew, -_MOST, _MOST)
        return cls(*found.T)

    def apply(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """ψ, its slope, and the slope's logarithmic derivative."""
        root = np.hypot(self.width, x - self.median)
        slope = 1 + self.skew * (x - self.median) / root
        bend = self.skew * self.width**2 / root**3
        return x + self.skew * (root - self.width), slope, bend / slope

    def invert(self, psi: Floats) -> Floats:
        y, rest = psi - self.median + self.skew * self.width, 1 - self.skew**2
        return self.median + (y - self.skew * np.sqrt(y**2 + rest * self.width**2)) / rest


def _central_peak(values: Floats) -> Floats:
    """With no rise beyond the peak nearest the middle. Far from it, the Gaussian that stands in for
    Student-t errors has a false one."""
    top = len(values) // 2
    while 0 < top < len(values) - 1 and (step := np.argmax(values[[top, top - 1, top + 1]])):
        top += 1 if step == 2 else -1
    below, above = (np.fmin.accumulate(side) for side in (values[top::-1], values[top:]))
    return np.r_[below[:0:-1], above]
