"""Setting the likelihood's unknowns, by their marginal peak or by χ²/dof = 1."""

from dataclasses import replace

import numpy as np
import scipy

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.laplace.linear import Linearised
from bayes_sd.likelihood.error_model import ScaleRule
from bayes_sd.likelihood.error_terms import CORRELATION_LENGTH
from bayes_sd.likelihood.layout import Layout
from bayes_sd.likelihood.strengths import CONSTANT_PRIORS
from bayes_sd.numerics import WithGradient

_LOG_RANGE = (-9, 6)
_RESTARTS = 6
_WORTH_CLIMBING = 8.0
"""A rival peak that is this much lower in log density with λ held may be higher with λ free."""
_DISTINCT = 0.2
"""In widths of a constant's prior, between two peaks."""


def with_scales(linear: Linearised, rule: ScaleRule, *, refit: bool = True) -> Linearised:
    """Apply the rule. χ² is taken at the peak or, without `refit`, at the linearisation."""
    if rule in ("chi2", "rescaled"):
        return _at_unit_chi_squared(linear, rule == "rescaled", refit)
    layout = linear.layout
    if not layout.inferred:
        return linear
    tolerance = 1e-5 if linear.likelihood.is_gaussian else 0.05
    height, values = _peak(linear.log_marginal, layout, layout.values, tolerance)
    for operator in CONSTANT_PRIORS:
        if (start := _rival_peak(linear, values, operator)) is not None:
            rival = _peak(linear.log_marginal, layout, start, tolerance)
            height, values = rival if rival[0] > height else (height, values)
    return linear.with_values(values)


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


def _peak(
    log_density: WithGradient, layout: Layout, values: Floats, tolerance: float
) -> tuple[float, Floats]:
    """Climb a density of the unknowns' coordinates from these values, to its height and values."""
    # A constant is known far better than its prior says, and a logarithm to about a tenth.
    units = np.array([1 if unknown.is_scale else unknown.width for unknown in layout.inferred])

    def depth(scaled: Floats) -> tuple[float, Floats]:
        value, gradient = log_density(scaled * units)
        return -value, -gradient * units

    found = scipy.optimize.minimize(
        depth,
        layout.to_coordinates(values) / units,
        method="L-BFGS-B",
        jac=True,
        bounds=[_LOG_RANGE if unknown.is_scale else (None, None) for unknown in layout.inferred],
        options={"ftol": 1e-13, "gtol": tolerance, "maxcor": 30},
    )
    return -found.fun, layout.to_values(found.x * units)


def _rival_peak(linear: Linearised, values: Floats, operator: str) -> Floats | None:
    """Values near the best other peak of this operator's constants, if it might be higher.

    Magnitudes hide signs, so the constants can have several peaks. They are restarted from
    seeded draws of their prior, on the strengths alone and with λ held, which is cheap.
    """
    strengths = linear.likelihood.strengths
    if strengths is None:
        return None
    layout = Layout(0, strengths.unknowns)
    is_drawn = np.array(
        [u.inferred and u.name in CONSTANT_PRIORS[operator] for u in layout.unknowns]
    )
    if not is_drawn.any():
        return None
    outputs, rng = linear.outputs[linear.errors.size :], np.random.default_rng(0)

    def log_density(coordinates: Floats) -> tuple[float, Floats]:
        value, _, by_unknown = strengths.gradients(outputs, layout.to_values(coordinates))
        of_prior, by_prior = layout.log_prior(coordinates)
        return value + float(of_prior), by_unknown[layout.is_inferred] + by_prior

    of_levels, own = np.split(values, [len(linear.errors.scales)])
    centres, widths = np.array([(u.centre, u.width) for u in layout.unknowns]).T
    is_scale = np.array([u.name.startswith(f"{operator}_") for u in layout.unknowns])
    draws = rng.normal(centres, widths, (_RESTARTS, len(own)))
    starts = np.where(is_drawn, draws, np.where(is_scale, widths, own))
    peaks = [_peak(log_density, layout, start, 0.05) for start in (own, *starts)]
    for height, found in sorted(peaks, key=lambda peak: -peak[0]):
        is_distinct = np.any((np.abs(found - own) > _DISTINCT * widths)[is_drawn])
        if is_distinct and height > peaks[0][0] - _WORTH_CLIMBING:
            return np.r_[of_levels, np.where(is_drawn | is_scale, found, own)]
    return None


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
    return multiplied(scipy.optimize.brentq(excess, low, 1e4, xtol=1e-10))
