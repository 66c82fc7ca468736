"""Derivatives by differences, and minima in coordinates that whiten them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from bayes_sd.arrays import Floats

WithGradient = Callable[[Floats], tuple[float, Floats]]


def differences(
    function: Callable[[Floats], Any], point: Floats, step: float | Floats = 1e-5
) -> Floats:
    """Central differences, with one row for each coordinate of the point."""
    steps = np.diag(step * np.ones(len(point)))
    return np.array([(function(point + s) - function(point - s)) / (2 * s.sum()) for s in steps])


def descend(depth: WithGradient, start: Floats, axes: Floats, *, tolerance: float) -> Floats:
    """Minimise over start + axes · z, until the gradient by z is under the tolerance."""

    def along_axes(z: Floats) -> tuple[float, Floats]:
        value, gradient = depth(start + axes @ z)
        return value, gradient @ axes

    origin, options = np.zeros(axes.shape[1]), {"gtol": tolerance}
    found = scipy.optimize.minimize(along_axes, origin, jac=True, method="BFGS", options=options)
    return start + axes @ found.x
