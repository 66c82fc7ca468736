"""The posterior as the samplers see it: chains move on the surrogate, and the full emulator
corrects their draws."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bayes_sd.arrays import Floats, Record
from bayes_sd.emulator.emulator import Emulator
from bayes_sd.emulator.surrogate import Surrogate
from bayes_sd.laplace.coordinates import Coordinates, WhitenedPosterior
from bayes_sd.study.fit import Fit
from bayes_sd.tasks import Runner

_SURROGATES = ((48, 0.3), (200, 0.6))
"""The ranks to try, and the spread of the log weights that each may leave. Beyond the last,
resampling wastes too many draws, and the chains move on the whole basis."""


def sampling_problem(
    fit: Fit, emulator: Emulator, coordinates: Coordinates, runner: Runner
) -> tuple[WhitenedPosterior, Callable[[Floats], Record]]:
    """The `target` and `evaluate` arguments of `sample`."""
    surrogate = _cheapest_surrogate(fit, emulator, coordinates.typical_points(128), runner)
    # Every step reads the whole bend, and the correction takes up its rounding.
    rounded = replace(coordinates, bend=coordinates.bend.astype(np.float32))
    target = WhitenedPosterior(fit.posterior(surrogate), rounded)
    return target, partial(_evaluate, fit, emulator, coordinates, runner)


def _cheapest_surrogate(fit: Fit, emulator: Emulator, points: Floats, runner: Runner) -> Surrogate:
    parameters, mode = fit.split(points)[0], fit.mode
    full = fit.log_likelihood(replace(emulator, extrapolates=True).energies(parameters, runner))
    pull = mode.errors.covariance(fit.laplace.scales).solve(mode.residuals)
    for rank, allowed in _SURROGATES:
        surrogate = Surrogate.folded(emulator, pull, rank)
        log_weights = full - fit.log_likelihood(surrogate.energies(parameters))
        low, high = np.percentile(log_weights, [16, 84])
        if (high - low) / 2 <= allowed:
            return surrogate
    return Surrogate.whole(emulator)


def _evaluate(
    fit: Fit, emulator: Emulator, coordinates: Coordinates, runner: Runner, white: Floats
) -> Record:
    posterior = fit.posterior(emulator)
    points, log_determinant = coordinates.to_points(white)
    parameters, scales = posterior.split(points)
    residuals = fit.model.table.energies - emulator.energies_with_strays(parameters, runner)
    log_posterior = posterior.log_likelihood(points, residuals) + posterior.log_prior(points)
    return {
        "log_density": log_posterior + log_determinant,
        "log_posterior": log_posterior,
        "points": points,
        "monitored": fit.laplace.monitored(points),
        "mean_residuals": posterior.errors.mean_residuals(scales, residuals).astype(np.float32),
    }
