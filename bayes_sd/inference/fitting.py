"""From a model to its MAP and a checked emulator.

Exact Gauss-Newton steps on the levels come near the MAP. An emulator is trained there, and Newton
steps on the emulator, with all the data, finish the search.
"""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np

from bayes_sd.emulator.building import build
from bayes_sd.emulator.compiling import compile_kernels
from bayes_sd.emulator.emulator import Emulator
from bayes_sd.emulator.region import OutsideTrainedRegion, Region
from bayes_sd.emulator.training import require_room_to_train
from bayes_sd.errors import ConvergenceError
from bayes_sd.inference.accuracy import CHECK_DRAWS, MARGIN, check
from bayes_sd.inference.fit import Fit
from bayes_sd.inference.known_regions import known_regions, remember_region
from bayes_sd.inference.posterior import Posterior
from bayes_sd.laplace.approximation import principal_components
from bayes_sd.laplace.coordinates import BROADENING, Coordinates
from bayes_sd.laplace.linear import Linearised
from bayes_sd.laplace.mode import find_mode, moved
from bayes_sd.laplace.scales import with_scales
from bayes_sd.likelihood.error_model import ScaleRule
from bayes_sd.likelihood.model import Model
from bayes_sd.likelihood.terms import Likelihood
from bayes_sd.shellmodel.eigen.energies import ExactEnergies, hosts
from bayes_sd.tasks import Runner

_ROUGH_RESIDUAL = 0.05
"""MeV. It gives energies to about 0.3 keV, which is plenty for placing the region."""
_NEAR_ENOUGH = 8.0
"""The exact steps stop once the next one's squared length, in σ, is under this. That of a typical
posterior draw is the number of parameters."""
_ATTEMPTS = 4
_SUSPECT_RESIDUAL = 3.0  # MeV


def find_posterior(model: Model, runner: Runner) -> Posterior:
    """Raise an `InputError` if the levels and the prior leave a direction free."""
    for group in model.targets.groups:
        for host, counts in hosts(model.interaction.space, group.states).items():
            require_room_to_train(model.interaction, host, counts)
    compile_kernels(runner)
    exact = ExactEnergies(model.interaction, model.table.states, runner, "Solving at the start")
    start, rule = _start(model, exact)

    for known in known_regions(model, runner):
        region, checks = known
        emulator = build(region, model.targets, runner)
        if found := _polish(model, start, rule, emulator):
            break
    else:
        emulator, found = _search(model, start, rule, exact)
        checks = found[0].split(found[1].typical_points(CHECK_DRAWS))[0]
        remember_region(model, emulator.region, checks, runner)
    emulator, accuracy = check(found[0], emulator, checks, runner)
    fit, coordinates = (
        emulator.growth and _polish(model, start, rule, emulator, found[0])
    ) or found
    return Posterior(fit, coordinates, emulator, accuracy)


def _search(
    model: Model, start: Linearised, rule: ScaleRule, exact: ExactEnergies
) -> tuple[Emulator, tuple[Fit, Coordinates]]:
    """Train where the MAP seems to be, until the posterior lies inside the trained region."""
    rough = partial(
        replace(exact, label="Approaching the MAP").linearise, tolerance=_ROUGH_RESIDUAL
    )
    here = start
    for attempt in range(_ATTEMPTS):
        # Only an emulator has the amplitudes' derivatives, so with strengths its guess stands.
        change = np.zeros_like(here.parameters)
        if here.likelihood.strengths is None:
            here, change = find_mode(here, rough, rule, tolerance=_NEAR_ENOUGH)
        axes = MARGIN * 1.2**attempt * here.axes(here.step(here.values))
        region = Region(model.interaction.with_values(here.parameters + change), axes)
        emulator = build(region, model.targets, exact.runner)
        if found := _polish(model, start, rule, emulator):
            return emulator, found
        guide = replace(emulator, extrapolates=True)
        here = find_mode(_at_centre(model, here, guide), guide.linearise, rule, tolerance=1e-2)[0]
        here = here if model.strengths else moved(here, here.parameters, rough)
    raise ConvergenceError(
        "The posterior is too wide or too curved for an emulator. Add levels, or narrow the prior."
    )


def _start(model: Model, exact: ExactEnergies) -> tuple[Linearised, ScaleRule]:
    """The levels linearised at the start, and the rule for the scales from there on."""
    values, prior = model.interaction.values, model.prior.of(model.interaction)
    start = Linearised(Likelihood(model.likelihood.levels), prior, values, *exact.linearise(values))
    if count := model.prior.free_combinations:
        best = principal_components(start.gauss_newton(start.values), prior.directions)[1][:count]
        start = replace(start, prior=replace(prior, directions=best.T))
    start.require_determined(model.interaction.names)
    _warn_of_doubtful_data(start)
    if model.errors.chi2_at == "start":
        return with_scales(start, model.errors.scales, refit=False), "fixed"
    return with_scales(start, model.errors.scales), model.errors.scales


def _warn_of_doubtful_data(start: Linearised) -> None:
    table, residuals = start.errors.table, start.residuals
    misses = np.abs(residuals - residuals[table.references[table.nucleus_index]])
    if misses.max() > _SUSPECT_RESIDUAL:
        warnings.warn(
            f"The excitation energy of {table.states[misses.argmax()]} is {misses.max():.1f} MeV "
            "from the starting interaction's. Check that row, and its nucleus's reference level.",
            stacklevel=2,
        )
    if "sigma_nucleus" in start.errors.scales and not table.has_binding_energy.any():
        warnings.warn(
            "No level is absolute, so the data say nothing of sigma_nucleus, nor of the error "
            "bars of E, Sn and S2n.",
            stacklevel=2,
        )


def _at_centre(model: Model, known: Linearised, emulator: Emulator) -> Linearised:
    """All the model's data at the region's centre, with the unknowns that are `known` so far."""
    strengths = known.likelihood.strengths or model.likelihood.strengths
    whole = replace(known, likelihood=replace(known.likelihood, strengths=strengths))
    return moved(whole, emulator.centre, emulator.linearise)


def _polish(
    model: Model, start: Linearised, rule: ScaleRule, emulator: Emulator, near: Fit | None = None
) -> tuple[Fit, Coordinates] | None:
    """The MAP on the emulator, or None if the posterior is not inside its region."""
    linearise, curvatures = emulator.linearise, emulator.curvatures
    # Unknowns beyond a Gaussian's few scales are only placed to a fraction of their σ.
    tolerance = 1e-6 if model.likelihood.is_gaussian else 1e-2
    try:
        first = (
            moved(near.mode, near.mode.parameters, linearise)
            if near
            else _at_centre(model, start, emulator)
        )
        mode = find_mode(first, linearise, rule, tolerance=tolerance, curvatures=curvatures)[0]
    except OutsideTrainedRegion:
        return None
    mode.require_determined(model.interaction.names)
    laplace = mode.laplace()
    # In the memory order of a stored fit, so that resumed chains round as unbroken ones do.
    laplace = replace(laplace, components=np.ascontiguousarray(laplace.components))
    coordinates = Coordinates.from_mode(mode, laplace, curvatures(mode.parameters, BROADENING))
    if not emulator.covers(mode.layout.split(coordinates.typical_points(200))[0]):
        return None
    hessian = mode.full_hessian(mode.values, curvatures(mode.parameters))
    return Fit(model, mode, laplace, start, start.laplace(), hessian), coordinates
