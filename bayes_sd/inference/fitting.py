"""From a model to its MAP and a checked emulator.

Exact Gauss-Newton steps on the levels come near the MAP, where gross outliers are found. An
emulator is trained there, and Newton steps on it, with all the data, finish the search.

A *coarse* emulator costs a fraction of the samplers' own, and holds only near its centre. That is
enough for a Laplace approximation, and for finding how far strengths move the MAP.
"""

import warnings
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.emulator.building import FOR_FITS, Accuracy, build
from bayes_sd.emulator.compiling import compile_kernels
from bayes_sd.emulator.emulator import Emulator
from bayes_sd.emulator.region import OutsideTrainedRegion, Region
from bayes_sd.emulator.training import Cutoffs, require_room_to_train
from bayes_sd.errors import ConvergenceError
from bayes_sd.inference.accuracy import CANDIDATES, MARGIN, check, check_draws
from bayes_sd.inference.expansion import expansion
from bayes_sd.inference.fit import Fit
from bayes_sd.inference.known_regions import known_regions, remember_region
from bayes_sd.inference.posterior import Posterior
from bayes_sd.inference.too_wide import too_wide
from bayes_sd.laplace.approximation import principal_components
from bayes_sd.laplace.coordinates import Coordinates
from bayes_sd.laplace.linear import Linearised
from bayes_sd.laplace.mode import Linearise, find_mode, moved
from bayes_sd.laplace.scales import with_scales
from bayes_sd.likelihood.error_model import ScaleRule
from bayes_sd.likelihood.mirrors import warn_of_analogues
from bayes_sd.likelihood.model import Model
from bayes_sd.likelihood.terms import Likelihood
from bayes_sd.shellmodel.eigen.energies import ExactEnergies, solves_for
from bayes_sd.tasks import Runner
from bayes_sd.validation.causes import explained
from bayes_sd.validation.screening import LEAST_MISS, find_misses

COARSE = Cutoffs(*[replace(FOR_FITS.for_energies, dropped=1.5e-2, lost=5e-4, residual=1e-2)] * 2)
_BESIDE_THE_MAP = 0.1
"""A coarse emulator is checked this far from the MAP toward two typical draws."""
_ROUGH_RESIDUAL = 0.05
"""MeV. It gives energies to about 0.3 keV, which is plenty for placing the region."""
_NEAR_ENOUGH = 8.0
"""The exact steps stop once the next one's squared length, in σ, is under this. That of a typical
posterior draw is the number of parameters."""
_NEAR_WITH_STRENGTHS = 1.0
"""The same, for steps on a coarse emulator."""
_VERY_NEAR = 0.02
"""The same, once an emulator has been trained in the wrong place."""
_ATTEMPTS = 4
_SUSPECT_RESIDUAL = 3.0  # MeV


class _Trained(NamedTuple):
    """An emulator, the fit on it, and the sets of draws to check it at."""

    emulator: Emulator
    fit: Fit
    checks: Floats

    @classmethod
    def of(cls, emulator: Emulator, fit: Fit, typical: Floats) -> "_Trained":
        if emulator.cutoff == COARSE:
            mode = fit.laplace.mean
            return cls(emulator, fit, mode + _BESIDE_THE_MAP * (typical[None, :2] - mode))
        return cls(emulator, fit, check_draws(emulator, typical))


def find_posterior(model: Model, runner: Runner, *, coarse: bool = False) -> Posterior:
    """Raise an `InputError` if the levels and the prior leave a direction free.

    With `coarse`, use only its fit: the emulator is `COARSE`, if that is accurate at the MAP.
    """
    for group in model.targets.groups:
        for wanted in solves_for(model.interaction, group.states):
            require_room_to_train(model.interaction, wanted)
    compile_kernels(runner)
    exact = ExactEnergies(model.interaction, model.table.states, runner, "Solving at the start")
    start, rule = _start(model, exact)

    rough = partial(
        replace(exact, label="Approaching the MAP").linearise, tolerance=_ROUGH_RESIDUAL
    )
    # A row that is many MeV off can keep the search from ever coming near the MAP.
    if model.outliers is None:
        first = _screened(model, start, start, rule, rough, _SUSPECT_RESIDUAL)
        if first.outliers:
            return find_posterior(first, runner, coarse=coarse)
    known = partial(_in_known_region, model, start, rule, runner)
    fine = known(FOR_FITS)
    # Strengths move the MAP too far from where a coarse emulator can be placed.
    tries_coarse = coarse and not model.strengths and not fine
    cheap = known(COARSE) if tries_coarse else None
    if trained := fine or cheap:
        near, change = _levels_alone(trained.fit.mode), 0 * start.parameters
    else:
        near, change = _approach(model, _better_start(start, rough), rough, rule, _NEAR_ENOUGH)
    if model.outliers is None:
        model = _screened(model, start, near, rule, rough, LEAST_MISS)
        if model.outliers:
            return find_posterior(model, runner, coarse=coarse)
    _warn_of_doubtful_data(model, near.residuals - near.jacobian @ change)
    search = partial(_search, model, start, rule, rough, (near, change), runner)
    if tries_coarse:
        with suppress(ConvergenceError):  # Whether it is too wide is for the fine one to say.
            emulator, fit, checks = cheap or search(COARSE)
            return _as_stored(model, fit, *check(fit, emulator, checks, runner, max_growth=0))
    unchecked, fit, checks = fine or search(FOR_FITS)
    emulator, accuracy = check(fit, unchecked, checks, runner)
    if emulator is not unchecked and (again := _polish(model, start, rule, emulator, fit)):
        fit = again[0]
    return _as_stored(model, fit, emulator, accuracy)


def _as_stored(model: Model, fit: Fit, emulator: Emulator, accuracy: Accuracy) -> Posterior:
    """As a run folder would give it back, so that resumed chains round as unbroken ones do."""
    return Posterior(Fit.from_record(model, fit.to_record()), emulator, accuracy)


def _in_known_region(
    model: Model, start: Linearised, rule: ScaleRule, runner: Runner, cutoff: Cutoffs
) -> _Trained | None:
    """An emulator that is mostly trained already."""
    for region, checks in known_regions(model, cutoff, runner):
        emulator = build(region, model.targets, runner, cutoff=cutoff)
        if found := _polish(model, start, rule, emulator):
            # A coarse one is checked beside the MAP, which edited rows have moved.
            own = _Trained.of(emulator, *found)
            return own if cutoff == COARSE else own._replace(checks=checks)
    return None


def _approach(
    model: Model, start: Linearised, linearise: Linearise, rule: ScaleRule, tolerance: float
) -> tuple[Linearised, Floats]:
    try:
        return find_mode(start, linearise, rule, tolerance=tolerance)
    except ConvergenceError as error:
        raise too_wide(start, model, str(error)) from None


def _better_start(start: Linearised, rough: Linearise) -> Linearised:
    """The start or the prior's centre. From a poor one the search can end on a lesser peak."""
    free = start.prior.directions
    toward = free @ start.prior.along(start.parameters, free).centre
    if not toward.any():
        return start
    centre = moved(start, start.parameters + toward, rough)
    return max(start, centre, key=lambda own: own.at(start.values, 0 * toward)[0])


def _levels_alone(linear: Linearised) -> Linearised:
    levels = Likelihood(linear.errors)
    return replace(linear, likelihood=levels, outputs=linear.energies, slopes=linear.jacobian)


def _screened(
    model: Model,
    start: Linearised,
    near: Linearised,
    rule: ScaleRule,
    rough: Linearise,
    least: float,
) -> Model:
    """Student-t errors give a wrong row little weight by themselves."""
    if model.keep_outliers or model.errors.degrees_of_freedom:
        return model.screened([])
    try:
        misses, best = find_misses(near, rough, least, rule=rule, start=start)
    except ConvergenceError:
        return model.screened([])  # Without a fit of the other rows, none can be blamed.
    outliers = [
        explained(miss, model.table, model.interaction.with_values(best)) for miss in misses
    ]
    for outlier in outliers:
        warnings.warn(
            f"{outlier} It is left out of the fit; levels.keep_outliers = true keeps it in.",
            stacklevel=2,
        )
    return model.screened(outliers)


def _search(
    model: Model,
    start: Linearised,
    rule: ScaleRule,
    rough: Linearise,
    near: tuple[Linearised, Floats],
    runner: Runner,
    cutoff: Cutoffs,
) -> _Trained:
    """Train where the MAP seems to be, until the posterior lies inside the trained region."""
    here, change = near

    def train(axes: Floats, cutoff: Cutoffs) -> Emulator:
        region = Region(model.interaction.with_values(here.parameters + change), axes)
        return build(region, model.targets, runner, cutoff=cutoff)

    def guided(emulator: Emulator, tolerance: float) -> tuple[Linearised, Floats]:
        """Only an emulator has the amplitudes' derivatives, so its guess stands."""
        guide = replace(emulator, extrapolates=True)
        return _approach(model, _at_centre(model, here, guide), guide.linearise, rule, tolerance)

    for attempt in range(_ATTEMPTS):
        axes = MARGIN * 1.2**attempt * here.axes(here.step(here.values))
        if model.strengths and not attempt:
            # Strengths can move the MAP by more than a draw's own spread, and the amplitudes'
            # errors grow as the square of the way from the centre.
            here, change = guided(train(axes, COARSE), _NEAR_WITH_STRENGTHS)
        emulator = train(axes, cutoff)
        if found := _polish(model, start, rule, emulator):
            trained = _Trained.of(emulator, *found)
            remember_region(model, emulator, trained.checks, runner)
            return trained
        if model.strengths:
            here, change = guided(emulator, _VERY_NEAR)
        else:
            here, change = _approach(model, here, rough, rule, _VERY_NEAR)
    raise too_wide(here, model, "The posterior is too wide or too curved for an emulator.")


def _start(model: Model, exact: ExactEnergies) -> tuple[Linearised, ScaleRule]:
    """The levels linearised at the start, and the rule for the scales from there on."""
    values, prior = model.interaction.values, model.parameter_prior
    start = Linearised(Likelihood(model.likelihood.levels), prior, values, *exact.linearise(values))
    if count := model.prior.free_combinations:
        best = principal_components(start.gauss_newton(start.values), prior.directions)[1][:count]
        start = replace(start, prior=replace(prior, directions=best.T))
    start.require_determined(model.interaction.names)
    if model.errors.chi2_at == "start":
        return with_scales(start, model.errors.scales, refit=False), "fixed"
    return with_scales(start, model.errors.scales), model.errors.scales


def _warn_of_doubtful_data(model: Model, residuals: Floats) -> None:
    table = model.table
    warn_of_analogues(table)
    misses = np.abs(residuals - residuals[table.references[table.nucleus_index]])
    if misses.max() > _SUSPECT_RESIDUAL:
        warnings.warn(
            f"The excitation energy of {table.states[misses.argmax()]} is {misses.max():.1f} MeV "
            "from the fit's. Check that row, and its nucleus's reference level.",
            stacklevel=2,
        )
    if model.errors.model == "nucleus" and not table.has_binding_energy.any():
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
) -> tuple[Fit, Floats] | None:
    """The MAP on the emulator and typical draws of λ, or None if they leave its region."""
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
    except (OutsideTrainedRegion, ConvergenceError):
        return None
    mode.require_determined(model.interaction.names)
    laplace = mode.laplace()
    broadened = expansion(emulator, mode.parameters).curvatures
    coordinates = Coordinates.from_mode(mode, laplace, broadened)
    if not emulator.covers(typical := mode.layout.split(coordinates.typical_points(CANDIDATES))[0]):
        return None
    hessian = mode.full_hessian(mode.values, curvatures(mode.parameters))
    return Fit(model, mode, laplace, start, start.laplace(), hessian), typical
