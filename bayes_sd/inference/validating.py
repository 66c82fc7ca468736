"""Judging the Laplace approximations against MCMC, and the emulator against the solver."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.emulator.building import Accuracy
from bayes_sd.emulator.emulator import MAX_DISTANCE
from bayes_sd.errors import InputError
from bayes_sd.inference.accuracy import train_around
from bayes_sd.inference.chains import Chains
from bayes_sd.inference.posterior import Posterior
from bayes_sd.laplace.approximation import Laplace
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.observables.prediction import Prediction
from bayes_sd.observables.statistics import varies
from bayes_sd.shellmodel.transitions.exact import exact_outputs
from bayes_sd.tasks import Runner
from bayes_sd.validation.comparison import (
    ENERGIES,
    EXCITATIONS,
    LAPLACE_DRAWS,
    Comparison,
    Sampled,
    compare,
)
from bayes_sd.validation.moments import Agreement, agreement
from bayes_sd.validation.verdict import Verdict, judge

Observe = Callable[[Floats], Prediction]
"""The named observables at parameters of shape (draws, parameters)."""
_MAX_DRAWS = 8000
_LABEL = "Validating"


@dataclass(frozen=True, eq=False)
class Validation:
    """Each Gaussian by name (None if its Hessian is indefinite), and whether samplers agree."""

    approximations: Mapping[str, tuple[Comparison, Verdict] | None]
    agreement: Agreement | None


class ExactCheck(NamedTuple):
    """The emulator's error at posterior draws, and by how many σ each draw's error would move each
    principal component: shape (draws, components)."""

    accuracy: Accuracy
    shifts: Floats


def validate_laplace(
    posterior: Posterior,
    chains: Sequence[Chains],
    seed: int,
    observe: Observe | None,
    runner: Runner,
) -> Validation:
    """Against the first of the `chains`. A second is compared with the first."""
    fit, diagnostics = posterior.fit, chains[0].diagnostics
    gaussians = {
        "gauss_newton": fit.laplace,
        "full_hessian": fit.laplace.with_hessian(fit.full_hessian),
    }
    if fit.model.also_at_start:
        gaussians["start"] = fit.start

    runner.progress(_LABEL, 0, len(gaussians) + 1)
    points, outputs = thinned(posterior, chains[0], runner)
    parameters = fit.split(np.concatenate(points))[0]
    sampled = _groups(fit.model.table, outputs, parameters, observe)
    tasks: dict[str, Callable[[], Any]] = {}
    for number, (name, laplace) in enumerate(gaussians.items()):
        runner.progress(_LABEL, number + 1, len(gaussians) + 1)
        if laplace is not None:
            rng = np.random.default_rng([seed, number])
            log_weights, groups = _laplace_draws(posterior, laplace, observe, rng, runner)
            pairs = {
                key: Sampled(sampled[key][0].reshape(*points.shape[:2], -1), values, unit)
                for key, (values, unit) in groups.items()
            }
            tasks[name] = partial(compare, laplace, points, log_weights, pairs)
    if len(chains) == 2:
        tasks["agreement"] = partial(agreement, *(fit.laplace.monitored(c.points) for c in chains))
    found = dict(zip(tasks, runner.map(operator.call, list(tasks.values())), strict=True))
    runner.progress(_LABEL, 1, 1)
    judged = {
        k: (found[k], judge(found[k], diagnostics)) if k in found else None for k in gaussians
    }
    return Validation(judged, found.get("agreement"))


def thinned(posterior: Posterior, chains: Chains, runner: Runner) -> tuple[Floats, Floats]:
    """Points of shape (chains, draws, entries), and their fitted energies, one draw in each row."""
    kept = np.s_[:, :: -(-chains.diagnostics.draws // _MAX_DRAWS)]
    points = chains.points[kept]
    if (stored := chains.statistics.get("fitted_energy")) is not None:
        return points, np.concatenate(stored.values[kept], dtype=float)
    parameters = posterior.fit.split(np.concatenate(points))[0]
    return points, posterior.emulator.checked_outputs(parameters, runner)


def against_exact(posterior: Posterior, parameters: Floats, runner: Runner) -> ExactCheck:
    """To first order, an error e in the outputs moves the posterior by −H⁻¹JᵀW e."""
    fit, emulator, mode = posterior.fit, posterior.emulator, posterior.fit.mode
    parameters = parameters[emulator.distance(parameters) <= MAX_DISTANCE]
    emulated = emulator.outputs(parameters)
    exact = exact_outputs(
        emulator.region.centre, emulator.targets, parameters, runner, "Solving exactly"
    )
    error = emulated - exact
    if strengths := mode.likelihood.strengths:
        own, values = np.s_[mode.errors.size :], mode.values[len(mode.errors.scales) :]
        ours, true = (
            strengths.with_signs_of(f[:, own], mode.outputs[own], values) for f in (emulated, exact)
        )
        error[:, own] = ours - true
    shifts = (
        mode.likelihood.weigh(error, mode.outputs, mode.values) @ mode.slopes @ fit.laplace.axes
    )
    accuracy = Accuracy.measure(emulated, exact, mode.errors.size, fit.log_likelihood)
    return ExactCheck(accuracy, shifts)


def _laplace_draws(
    posterior: Posterior,
    laplace: Laplace,
    observe: Observe | None,
    rng: np.random.Generator,
    runner: Runner,
) -> tuple[Floats, dict[str, tuple[Floats, str]]]:
    """The log importance weights of draws from the Gaussian, and their `_groups`."""
    fit, emulator = posterior.fit, posterior.emulator
    white = rng.standard_normal((LAPLACE_DRAWS, laplace.dimension))
    points = laplace.colour(white)
    parameters = fit.split(points)[0]
    if not emulator.covers(parameters):
        emulator = train_around(fit, laplace, runner)
    outputs = emulator.checked_outputs(parameters, runner)
    log_weights = fit.density(emulator).log_density(points, outputs) + np.sum(white**2, axis=1) / 2
    return log_weights, _groups(fit.model.table, outputs, parameters, observe)


def _groups(
    table: LevelTable, outputs: Floats, parameters: Floats, observe: Observe | None
) -> dict[str, tuple[Floats, str]]:
    """What is compared beside the parameters, each of shape (draws, members), and its unit."""
    energies = outputs[:, : len(table)]
    above = energies - energies[:, table.references[table.nucleus_index]]
    fitted = {
        # Without a binding energy, the data say nothing of a nucleus's absolute energies.
        ENERGIES: energies[:, table.has_binding_energy[table.nucleus_index]],
        EXCITATIONS: np.delete(above, table.references, axis=1),
    }
    # An energy that rests on held parameters alone has no interval to compare.
    varying = {name: values[:, np.ptp(values, axis=0) > 1e-4] for name, values in fitted.items()}
    groups = {name: (values, "MeV") for name, values in varying.items() if values.size}
    for estimate in observe(parameters) if observe else ():
        name, values = estimate.name, estimate.parameter_draws
        if not varies(values):
            raise InputError(f"{name} is the same in every draw, so it has no interval to compare.")
        groups[name] = values[:, None], estimate.unit
    return groups
