"""The posterior as the samplers see it: chains move on the surrogate, and the full emulator
corrects their draws."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bayes_sd.arrays import Floats, Record
from bayes_sd.emulator.emulator import Emulator
from bayes_sd.laplace.coordinates import Coordinates, WhitenedPosterior
from bayes_sd.study.fit import Fit
from bayes_sd.tasks import Runner

_MAX_WEIGHT_SPREAD = 0.6
"""Of the log weights. Above it resampling wastes too many draws, and chains use the full basis."""


def sampling_problem(
    fit: Fit, emulator: Emulator, coordinates: Coordinates, runner: Runner
) -> tuple[WhitenedPosterior, Callable[[Floats], Record]]:
    """The `target` and `evaluate` arguments of `sample`."""
    target = WhitenedPosterior(fit.posterior(emulator.surrogate.prepared()), coordinates)
    unfolded = WhitenedPosterior(fit.posterior(replace(emulator, is_surrogate=True)), coordinates)
    white = np.random.default_rng(0).standard_normal((100, target.dimension))
    low, high = np.percentile(unfolded.log_density(white) - target.log_density(white), [16, 84])
    if (high - low) / 2 > _MAX_WEIGHT_SPREAD:
        target = unfolded
    return target, partial(_evaluate, fit, emulator, coordinates, runner)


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
