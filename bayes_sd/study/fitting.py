"""From a model to its MAP and a checked emulator.

Exact Gauss-Newton steps come near the MAP, an emulator is trained there, and Newton steps on the
emulator finish the search.
"""

import itertools
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.emulator.building import CHECK_DRAWS, build, grow_until_accurate, share_trained
from bayes_sd.emulator.compiling import compile_kernels
from bayes_sd.emulator.emulator import MAX_DISTURBANCE, Emulator
from bayes_sd.emulator.region import OutsideTrainedRegion, Region
from bayes_sd.emulator.training import require_room_to_train
from bayes_sd.errors import ConvergenceError
from bayes_sd.formats.models import Model
from bayes_sd.laplace.approximation import Laplace, principal_components
from bayes_sd.laplace.coordinates import Coordinates
from bayes_sd.laplace.linear import Linearised, ScaleRule
from bayes_sd.laplace.mode import find_mode, moved
from bayes_sd.likelihood.prior import Prior
from bayes_sd.shellmodel.energies import ExactEnergies, hosts
from bayes_sd.study.fit import Fit, Recipe
from bayes_sd.tasks import Runner, fingerprint

Clock = Callable[[str], AbstractContextManager[None]]
"""Adds the CPU time of a block to the named stage."""

MARGIN = 1.1
"""Regions are this much wider than Laplace, since the real posterior has heavier tails."""
_ROUGH_RESIDUAL = 0.05
"""MeV. It gives energies to about 0.3 keV, which is plenty for placing the region."""
_NEAR_ENOUGH = 8.0
"""The squared length, in σ, of the last exact step. Draws lie about 66 from the MAP."""
_BROADENING = 0.2
"""MeV: about twice the coupling that a posterior draw puts between neighbouring levels."""
_ATTEMPTS = 4
_SUSPECT_RESIDUAL = 3.0  # MeV


@dataclass(frozen=True, eq=False)
class Fitted:
    fit: Fit
    recipe: Recipe
    emulator: Emulator
    coordinates: Coordinates


def fit_model(model: Model, runner: Runner, clock: Clock) -> Fitted:
    """Raise an `InputError` if the levels and the prior leave a direction free."""
    for host, counts in hosts(model.interaction.space, model.table.states).items():
        require_room_to_train(model.interaction, host, counts)
    exact = ExactEnergies(model.interaction, model.table.states, runner, "Solving at the start")
    with clock("laplace"):
        compile_kernels(runner)
        start, rule = _start(model, exact)

    def polish(emulator: Emulator) -> tuple[Fit, Coordinates] | None:
        with clock("laplace"):
            return _polish(model, start, rule, emulator)

    def finish(found: tuple[Fit, Coordinates], emulator: Emulator, checks: Floats) -> Fitted:
        with clock("emulator"):
            emulator, recipe = check(found[0], emulator, checks, runner)
        fit, coordinates = (polish(emulator) or found) if recipe.growth else found
        return Fitted(fit, recipe, emulator, coordinates)

    # An edited level table finds the regions, and so the trained nuclei, of its earlier versions.
    family = fingerprint(
        model.interaction, start.prior, model.errors.kind, list(model.errors.scales)
    )
    keys = (f"region-{family}-{number}" for number in itertools.count())
    for key in keys:
        if (stored := runner.store.get(key)) is None:
            break
        region = Region(model.interaction.with_values(stored["centre"]), stored["axes"])
        if share_trained(region, model.table.states, runner) > 0.5:
            with clock("emulator"):
                emulator = build(region, model.table.states, runner)
            if found := polish(emulator):
                return finish(found, emulator, stored["checks"])

    here = start
    for attempt in range(_ATTEMPTS):
        with clock("laplace"):
            rough = partial(
                replace(exact, label="Approaching the MAP").linearise, tolerance=_ROUGH_RESIDUAL
            )
            here, change = find_mode(here, rough, rule, tolerance=_NEAR_ENOUGH)
            axes = MARGIN * 1.2**attempt * here.laplace(infer_scales=False).axes
            region = Region(model.interaction.with_values(here.parameters + change), axes)
        with clock("emulator"):
            emulator = build(region, model.table.states, runner)
        if found := polish(emulator):
            checks = found[1].typical_points(CHECK_DRAWS)[:, : len(here.parameters)]
            runner.store[key] = {"centre": region.centre.values, "axes": axes, "checks": checks}
            return finish(found, emulator, checks)
        with clock("laplace"):
            # The posterior is not inside this region, which is still the best guide to the next.
            guide = replace(emulator, extrapolates=True)
            beyond = find_mode(here, guide.linearise, rule, tolerance=1e-2)[0]
            here = moved(here, beyond.parameters, rough)
    raise ConvergenceError(
        "The posterior is too wide or too curved for an emulator. Add levels, or narrow the prior."
    )


def check(fit: Fit, emulator: Emulator, checks: Floats, runner: Runner) -> tuple[Emulator, Recipe]:
    """Measure an emulator against exact solves at `checks`, and grow it until it passes."""
    emulator, growth, accuracy = grow_until_accurate(emulator, checks, fit.log_likelihood, runner)
    return emulator, Recipe(emulator.region, growth, accuracy)


def train_around(fit: Fit, laplace: Laplace, runner: Runner) -> tuple[Emulator, Recipe]:
    """A checked emulator of the fitted levels for another Gaussian, such as `fit.start`."""
    region = Region(fit.model.interaction.with_values(laplace.mean), MARGIN * laplace.axes)
    checks = fit.split(laplace.draw(CHECK_DRAWS, np.random.default_rng(0)))[0]
    return check(fit, build(region, fit.model.table.states, runner), checks, runner)


def retrain(fit: Fit, old: Region, parameters: Floats, runner: Runner) -> tuple[Emulator, Recipe]:
    """A checked emulator for a region that holds both the old one and these draws."""
    variances, directions = np.linalg.eigh(old.axes @ old.axes.T + np.cov(parameters.T))
    axes = (directions * np.sqrt(np.abs(variances)))[:, ::-1][:, : old.axes.shape[1]]
    region = Region(old.centre.with_values(parameters.mean(axis=0)), axes)
    emulator = build(region, fit.model.table.states, runner)
    inside = parameters[emulator.disturbance(parameters) <= MAX_DISTURBANCE]
    checks = inside[np.linspace(0, len(inside) - 1, CHECK_DRAWS).astype(int)]
    return check(fit, emulator, checks, runner)


def _start(model: Model, exact: ExactEnergies) -> tuple[Linearised, ScaleRule]:
    """The linearisation at the starting interaction, and the rule for the scales from there on."""
    values, settings = model.interaction.values, model.settings
    free = np.eye(len(values))[:, ~np.isin(model.interaction.names, settings.prior.fixed)]
    start = Linearised(
        model.errors, Prior(values, free, settings.prior.width), values, *exact.linearise(values)
    )
    if count := settings.prior.free_combinations:
        best = principal_components(start.gauss_newton(start.errors.values), free)[1][:count]
        start = replace(start, prior=replace(start.prior, directions=best.T))
    start.require_determined(model.interaction.names)
    _warn_of_doubtful_data(start)
    if settings.errors.chi2_at == "start":
        return start.with_scales(settings.errors.scales, refit=False), "fixed"
    return start.with_scales(settings.errors.scales), settings.errors.scales


def _warn_of_doubtful_data(start: Linearised) -> None:
    table, residuals = start.errors.table, start.residuals
    misses = np.abs(residuals - residuals[table.references[table.nucleus_index]])
    if misses.max() > _SUSPECT_RESIDUAL:
        warnings.warn(
            f"The excitation energy of {table.states[misses.argmax()]} is {misses.max():.1f} MeV "
            "from the starting interaction's. Check that row, and its nucleus's reference level.",
            stacklevel=2,
        )
    if "sigma_nucleus" in start.errors.scales and not table.anchored.any():
        warnings.warn(
            "No level is absolute, so the data say nothing of sigma_nucleus, nor of the error "
            "bars of E, Sn and S2n.",
            stacklevel=2,
        )


def _polish(
    model: Model, start: Linearised, rule: ScaleRule, emulator: Emulator
) -> tuple[Fit, Coordinates] | None:
    """The MAP on the emulator, or None if the posterior is not inside its region."""
    try:
        centre = moved(start, emulator.region.centre.values, emulator.linearise)
        mode = find_mode(
            centre, emulator.linearise, rule, tolerance=1e-6, curvatures=emulator.curvatures
        )[0]
    except OutsideTrainedRegion:
        return None
    mode.require_determined(model.interaction.names)
    laplace = mode.laplace(infer_scales=rule == "inferred")
    coordinates = Coordinates.from_mode(
        mode, laplace, emulator.curvatures(mode.parameters, _BROADENING)
    )
    if not emulator.covers(coordinates.typical_points(200)[:, : len(laplace.mean)]):
        return None
    hessian = mode.full_hessian(laplace.scales, emulator.curvatures(mode.parameters))
    return Fit(
        model,
        laplace,
        start.laplace(infer_scales=rule == "inferred"),
        hessian,
        mode.errors.experimental_factor,
    ), coordinates
