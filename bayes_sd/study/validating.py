"""The validation stage: Laplace against MCMC, and the emulator against the solver."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.emulator.building import measure
from bayes_sd.emulator.emulator import MAX_DISTURBANCE, Emulator
from bayes_sd.errors import InputError
from bayes_sd.laplace.approximation import Laplace
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.observables.statistics import varies
from bayes_sd.shellmodel.energies import ExactEnergies
from bayes_sd.study import summaries
from bayes_sd.study.fitting import train_around
from bayes_sd.study.scoring import fit_diagnostics
from bayes_sd.study.study import Study
from bayes_sd.validation.comparison import LAPLACE_DRAWS, compare
from bayes_sd.validation.moments import agreement
from bayes_sd.validation.verdict import judge

Observe = Callable[[Floats], Mapping[str, Floats]]
"""The values of named observables at parameters of shape (draws, parameters)."""
_MAX_DRAWS = 8000
_INDEFINITE: dict[str, Any] = {
    "verdict": "inadequate",
    "advice": ["The full Hessian is not positive definite, so it gives no Gaussian."],
}


def validate(study: Study, *, observe: Observe | None = None, exact: int = 0) -> None:
    """Write the `validation` part of the summary, and those of the second stage."""
    run, fit, label = study.run, study.run.fit, "Validating"
    sampler = run.preferred_sampler()
    chains = run.chains(sampler)
    points = chains.points[:, :: -(-chains.diagnostics.draws // _MAX_DRAWS)]
    parameters = fit.split(points.reshape(-1, points.shape[-1]))[0]
    approximations = {
        "gauss_newton": fit.laplace,
        "full_hessian": fit.laplace.with_hessian(fit.full_hessian),
    }
    if fit.model.settings.laplace.also_at_start:
        approximations["start"] = fit.start

    with study.clock("validation"):
        stages = len(approximations) + 2
        study.runner.progress(label, 0, stages)
        energies = study.emulator.energies_with_strays(parameters, study.runner)
        sampled = {
            name: values.reshape(*points.shape[:2], -1)
            for name, values in _groups(fit.model.table, energies, parameters, observe).items()
        }
        tasks: dict[str, Callable[[], Any]] = {}
        for number, (name, laplace) in enumerate(approximations.items()):
            study.runner.progress(label, number + 1, stages)
            if laplace is not None:
                rng = np.random.default_rng([run.seed, number])
                log_weights, groups = _laplace_draws(study, laplace, observe, rng)
                pairs = {key: (sampled[key], groups[key]) for key in groups}
                tasks[name] = partial(compare, laplace, points, log_weights, pairs)
        if len(run.samplers) == 2:
            monitored = (fit.laplace.monitored(run.chains(each).points) for each in run.samplers)
            tasks["agreement"] = partial(agreement, *monitored)
        found = dict(zip(tasks, study.runner.map(operator.call, list(tasks.values())), strict=True))
        study.runner.progress(label, stages - 1, stages)

        results = {
            name: summaries.of_comparison(found[name], judge(found[name], chains.diagnostics))
            if name in found
            else _INDEFINITE
            for name in approximations
        }
        validation = results.pop("gauss_newton") | {
            "sampler": sampler,
            "other_approximations": results,
        }
        if both := found.get("agreement"):
            validation["sampler_agreement"] = both._asdict() | {"agree": both.agree}
        if exact:
            validation["exact"] = _against_exact(study, run.draws(exact, sampler).parameters)
        elif earlier := run.summary.get("validation", {}).get("exact"):
            validation["exact"] = earlier
        diagnostics = fit_diagnostics(fit, study.emulator)
    with study.clock("calibration"):
        second_stage = summaries.of_second_stage(run, diagnostics)
    study.runner.progress(label, 1, 1)
    study.report(validation=validation, **second_stage)


def _laplace_draws(
    study: Study, laplace: Laplace, observe: Observe | None, rng: np.random.Generator
) -> tuple[Floats, dict[str, Floats]]:
    """The log importance weights of draws from the Gaussian, and their `_groups`."""
    fit = study.run.fit
    white = rng.standard_normal((LAPLACE_DRAWS, laplace.dimension))
    points = laplace.colour(white)
    parameters = fit.split(points)[0]
    emulator = _emulator_for(study, laplace, parameters)
    energies = emulator.energies_with_strays(parameters, study.runner)
    posterior, table = fit.posterior(emulator), fit.model.table
    log_likelihood = posterior.log_likelihood(points, table.energies - energies)
    log_weights = log_likelihood + posterior.log_prior(points) + np.sum(white**2, axis=1) / 2
    return log_weights, _groups(table, energies, parameters, observe)


def _groups(
    table: LevelTable, energies: Floats, parameters: Floats, observe: Observe | None
) -> dict[str, Floats]:
    """What is compared beside the parameters, each of shape (draws, members)."""
    above = energies - energies[:, table.references[table.nucleus_index]]
    fitted = {
        "fitted energies": energies,
        "fitted excitation energies": np.delete(above, table.references, axis=1),
    }
    # An energy that rests on held parameters alone has no interval to compare.
    varying = {name: values[:, np.ptp(values, axis=0) > 1e-4] for name, values in fitted.items()}
    groups = {name: values for name, values in varying.items() if values.size}
    for name, values in (observe(parameters) if observe else {}).items():
        if not varies(values):
            raise InputError(f"{name} is the same in every draw, so it has no interval to compare.")
        groups[name] = values[:, None]
    return groups


def _emulator_for(study: Study, laplace: Laplace, parameters: Floats) -> Emulator:
    """The run's emulator or, for draws outside its region, one that is trained around them."""
    if study.emulator.covers(parameters):
        return study.emulator
    return train_around(study.run.fit, laplace, study.runner)[0]


def _against_exact(study: Study, parameters: Floats) -> dict[str, Any]:
    """The emulator's error at posterior draws, and how many σ its mean moves each component.

    To first order, a mean error e in the energies moves the posterior by −H⁻¹JᵀC⁻¹e.
    """
    fit = study.run.fit
    laplace, table = fit.laplace, fit.model.table
    parameters = parameters[study.emulator.disturbance(parameters) <= MAX_DISTURBANCE]
    emulated = study.emulator.energies(parameters)
    exact = ExactEnergies(fit.model.interaction, table.states, study.runner).energies(parameters)
    covariance = fit.mode.errors.covariance(laplace.scales)
    shifts = covariance.solve(emulated - exact) @ laplace.jacobian @ laplace.axes
    return asdict(measure(emulated, exact, fit.log_likelihood)) | {
        "draws": len(parameters),
        "component_shift": shifts.mean(axis=0).tolist(),
        "component_shift_error": (shifts.std(axis=0, ddof=1) / np.sqrt(len(shifts))).tolist(),
    }
