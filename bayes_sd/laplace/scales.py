"""Setting the likelihood's unknowns, by their marginal peak or by χ²/dof = 1."""

from dataclasses import replace

import numpy as np
from scipy import optimize

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.laplace.linear import Linearised
from bayes_sd.likelihood.error_model import ScaleRule
from bayes_sd.likelihood.error_terms import CORRELATION_LENGTH

_LOG_RANGE = (-9, 6)


def with_scales(linear: Linearised, rule: ScaleRule, *, refit: bool = True) -> Linearised:
    """Apply the rule. χ² is taken at the peak or, without `refit`, at the linearisation."""
    if rule in ("chi2", "rescaled"):
        return _at_unit_chi_squared(linear, rule == "rescaled", refit)
    layout = linear.layout
    if not layout.inferred:
        return linear
    # A constant is known far better than its prior says, and a logarithm to about a tenth.
    units = np.array([1 if unknown.is_scale else unknown.width for unknown in layout.inferred])

    def depth(scaled: Floats) -> tuple[float, Floats]:
        value, gradient = linear.log_marginal(scaled * units)
        return -value, -gradient * units

    found = optimize.minimize(
        depth,
        layout.to_coordinates(layout.values) / units,
        method="L-BFGS-B",
        jac=True,
        bounds=[_LOG_RANGE if unknown.is_scale else (None, None) for unknown in layout.inferred],
        options={
            "ftol": 1e-13,
            "gtol": 1e-5 if linear.likelihood.is_gaussian else 0.05,
            "maxcor": 30,
        },
    )
    return linear.with_values(layout.to_values(found.x * units))


def reduced_chi_squared(linear: Linearised, *, refit: bool) -> float:
    """χ²/dof. A prior gives back the freedom that it takes from the fit."""
    step, errors = linear.step(linear.values), linear.errors
    residuals, axes = linear.residuals - refit * linear.jacobian @ step.change, linear.axes(step)
    freedom = (
        errors.table.measurements - axes.shape[1] + np.vdot(axes, linear.prior.precision @ axes)
    )
    if freedom < 1:
        raise InputError(
            "There are no more levels than parameters, so χ² cannot set the errors. "
            'Use errors.scales = "fixed", or add levels.'
        )
    return float(residuals @ errors.covariance(errors.values).solve(residuals) / freedom)


def _at_unit_chi_squared(linear: Linearised, experimental_too: bool, refit: bool) -> Linearised:
    errors = linear.errors
    is_error = np.array([name != CORRELATION_LENGTH.name for name in errors.scales])

    def multiplied(factor: float) -> Linearised:
        changed = replace(
            errors.with_values(errors.values * factor**is_error),
            experimental_factor=errors.experimental_factor * factor**experimental_too,
        )
        return replace(linear, likelihood=replace(linear.likelihood, levels=changed))

    def excess(factor: float) -> float:
        return reduced_chi_squared(multiplied(factor), refit=refit) - 1

    # Downward from large errors, where the prior leaves the fit the most freedom.
    low = next((factor for factor in np.geomspace(1e2, 1e-3, 26) if excess(factor) > 0), None)
    if low is None:
        raise InputError(
            "No theory error gives χ²/dof = 1: the experimental errors already "
            'cover the residuals. Use errors.scales = "inferred" or "fixed".'
        )
    return multiplied(optimize.brentq(excess, low, 1e4, xtol=1e-10))
