"""Finding the MAP. The energies are curved in λ, so one linear step does not reach it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.errors import ConvergenceError
from bayes_sd.laplace.linear import Linearised
from bayes_sd.laplace.scales import with_scales
from bayes_sd.likelihood.error_model import ScaleRule

_MAX_STEPS = 60
Linearise = Callable[[Floats], tuple[Floats, Floats]]


def find_mode(
    start: Linearised,
    linearise: Linearise,
    rule: ScaleRule,
    *,
    tolerance: float,
    curvatures: Callable[[Floats], Floats] | None = None,
) -> tuple[Linearised, Floats]:
    """Alternate between setting the scales and a Newton step, until the step is short.

    Returns the last linearisation and the step that remains, whose squared length in units of the
    posterior's σ is under `tolerance`. Without `curvatures`, or where the full Hessian is not
    positive definite, the steps are Gauss-Newton.
    """
    here = start
    for _ in range(_MAX_STEPS):
        here = with_scales(here, rule)
        scales, free = here.values, here.prior.directions
        change, hessian = here.step(scales)
        if change @ free @ hessian @ free.T @ change < tolerance:
            return here, change
        if curvatures is not None:
            newton = here.newton_step(
                scales, here.full_hessian(scales, curvatures(here.parameters))
            )
            if np.linalg.eigvalsh(newton.hessian)[0] > 0:
                change = newton.change
        here = _climb(here, change, linearise)
    raise ConvergenceError(
        f"The search for the MAP did not settle in {_MAX_STEPS} steps. A Gaussian prior may help."
    )


def moved(here: Linearised, parameters: Floats, linearise: Linearise) -> Linearised:
    outputs, slopes = linearise(parameters)
    return replace(here, parameters=parameters, outputs=outputs, slopes=slopes)


def _climb(here: Linearised, change: Floats, linearise: Linearise) -> Linearised:
    """Halve the step until it leads uphill."""
    scales, stay = here.values, np.zeros_like(change)
    for halvings in range(12):
        there = moved(here, here.parameters + change / 2**halvings, linearise)
        # A step leaves a curved ridge, and the next one mends that: judge by where it ends.
        if there.at(scales, there.step(scales).change)[0] > here.at(scales, stay)[0]:
            return there
    raise ConvergenceError("The search for the MAP found no way uphill. A Gaussian prior may help.")
