"""Propagating draws of the interaction, the constants and the theory error to observables."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.calibration.bundle import Calibration
from bayes_sd.emulator.region import Region
from bayes_sd.errors import InputError
from bayes_sd.observables.checking import EmulatorCheck
from bayes_sd.observables.crossings import crossing_warnings
from bayes_sd.observables.emulating import require_room_to_emulate, solve_all_exactly
from bayes_sd.observables.intruders import REMARK, displaced, require_undisplaced
from bayes_sd.observables.linear import LinearForm, limits_of, stencil, trial_draws
from bayes_sd.observables.measured import Measurements
from bayes_sd.observables.prediction import Estimate, Method, Prediction
from bayes_sd.observables.remarks import (
    beyond_the_fit,
    borrowed,
    lacking,
    open_channels,
    provenance,
    thresholds_passed,
)
from bayes_sd.observables.remembering import solve_once
from bayes_sd.observables.request import Observables, Request, parsed
from bayes_sd.observables.statistics import Band, Drivers, correlation, varies
from bayes_sd.observables.theory import (
    amplitude_errors,
    calibrated_constants,
    energy_errors,
    mass_errors,
    own_errors,
)
from bayes_sd.quantities.beta_following import following, unfollowed
from bayes_sd.quantities.constants import DEFAULT_CONSTANTS, Constants, ConstantValues
from bayes_sd.quantities.kinds import (
    Observable,
    composites,
    energy_labels,
    matrix_elements,
    named_labels,
    values_of,
)
from bayes_sd.quantities.labels import Label
from bayes_sd.quantities.solution import Solution
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.transitions.exact import solve_exactly
from bayes_sd.tasks import Runner


def propagate(
    observables: Observables,
    centre: Interaction,
    region: Region,
    draws: Floats,
    *,
    method: Method = "emulator",
    calibration: Calibration | None = None,
    theory_error: bool = True,
    mean_residuals: Floats | None = None,
    start: Interaction | None = None,
    measurements: Measurements | None = None,
    constants: Constants = DEFAULT_CONSTANTS,
    ground_states: Mapping[Nucleus, State] | None = None,
    seed: int = 0,
    runner: Runner | None = None,
) -> Prediction:
    """The distribution of each observable over `draws` of λ, shape (draws, parameters), in MeV.

    Args:
        centre: where labels are resolved, bases are built and gradients are taken.
        region: its axes are the principal components times their σ, stiffest first.
        method: `emulator` checks itself against exact solves, and refines until it passes.
            `linear` gives the value at the centre, with variance gᵀCg for C = axes · axesᵀ.
        calibration: of the fit whose MAP is the centre. Without it the model is bare.
        theory_error: without it, only the central values of the calibrated constants are used.
        mean_residuals: of each fitted nucleus in each draw, if the draws come from MCMC.
        start, measurements: what to show beside each result. Decays use measured energies too.
        ground_states: what Ex, Sn and S2n count from. Other nuclei use the model's lowest state.
        seed: for the theory error and the errors of the constants.
    """
    runner, draws = runner or Runner(), np.asarray(draws, float)
    _require_valid(centre, region, draws, method)
    region = Region(centre, region.axes)
    of_constants, of_unknowns, of_energies, of_amplitudes, of_own = np.random.default_rng(
        seed
    ).spawn(5)
    operators = calibration.operators if calibration else {}
    unknowns = {name: own.draw(len(draws), of_unknowns) for name, own in operators.items()}
    calibrated = calibrated_constants(constants, operators, with_errors=theory_error)
    in_use = replace(constants, **calibrated)
    scales = {name: own.unknowns.values for name, own in operators.items() if theory_error}

    def prepared(asked: Observables) -> Request:
        request = Request.prepare(
            asked, centre, in_use, ground_states or {}, runner, measurements, region.axes
        )
        if calibration and theory_error:
            require_undisplaced(request, calibration.table, runner)
        return replace(request, error_scales=scales)

    solved = trial_draws(draws) if method == "linear" else draws
    if method == "exact":
        request = prepared(observables)
        solution = solve_all_exactly(request, draws, runner)
        checks: list[EmulatorCheck | None] = [None] * len(request.observables)
    else:
        extra = stencil(region) if method == "linear" else None
        request, solution, checks = _emulated(observables, prepared, region, solved, runner, extra)
    drawn = {**request.constants.draw(len(draws), of_constants)}
    if theory_error:
        drawn |= {k: v for own in unknowns.values() for k, v in own.items() if k in calibrated}

    crossings = crossing_warnings(request, solution, draws, len(solved), runner)

    lines: list[LinearForm | None] = [None] * len(checks)
    in_draws = solution
    if method == "linear":
        trials = _components(region, solved)
        lines = [
            LinearForm.from_values(values_of(each, solution, request.constants.values), trials)
            for each in request.observables
        ]
        in_draws = solution.taken(np.full(len(draws), len(solved)))
    nature = in_draws
    if calibration and theory_error:
        known = None if method == "linear" else solution
        spread = solution.taken(np.arange(len(solved)))
        nature = replace(
            in_draws,
            shifts=energy_errors(
                request, calibration, region, draws, known, mean_residuals, of_energies, runner
            ),
            amplitude_shifts=amplitude_errors(
                request, calibration, spread, unknowns, len(draws), of_amplitudes
            ),
            errors=own_errors(request, len(draws), of_own)
            | mass_errors(request, calibration, len(draws), of_own),
        )

    components = _components(region, draws)
    inputs = _Inputs(request, region, method, in_draws, nature, components, drawn, crossings)
    estimates = [
        _estimate(inputs, *row) for row in zip(request.observables, checks, lines, strict=True)
    ]
    if calibration:
        channels = open_channels(request, calibration, nature, runner)
        for estimate in estimates:
            observable = estimate.observable
            estimate.provenance.extend(provenance(observable, calibration, constants))
            estimate.warnings.extend(beyond_the_fit(request, observable, calibration.table))
            if displaced(request, observable, calibration.table, runner):
                estimate.remarks.append(REMARK)
            estimate.remarks.extend(borrowed(request, observable, calibration))
            if lacks := theory_error and lacking(request, observable, calibration):
                estimate.remarks.append(f"bar lacks {' and '.join(lacks)}")
            estimate.remarks.extend(thresholds_passed(observable, channels))
    estimates = _with_comparisons(request, estimates, start, measurements, runner)

    if method == "linear" and not any(estimate.theory for estimate in estimates):
        slopes = np.array([line.slopes for line in lines if line])
        covariance = slopes @ slopes.T + np.cov([e.draws - e.parameter_draws for e in estimates])
    else:
        covariance = np.atleast_2d(np.cov([estimate.draws for estimate in estimates]))
    return Prediction(estimates, correlation(covariance, [varies(e.draws) for e in estimates]))


def _emulated(
    observables: Observables,
    prepared: Callable[[Observables], Request],
    region: Region,
    draws: Floats,
    runner: Runner,
    extra: Floats | None,
) -> tuple[Request, Solution, list[EmulatorCheck | None]]:
    """Half-lives that fail their check are asked for again, following their main branches."""
    asked = parsed(observables)
    points = len(draws) + (0 if extra is None else len(extra))
    require_room_to_emulate((lb for each in asked for lb in each.labels), region.centre, points)
    while True:
        request = prepared(asked)
        solution, checks = solve_once(request, region, draws, runner, extra)
        pairs = zip(request.observables, checks, strict=True)
        failed = [each for each, check in pairs if check and not check.passed]
        if not (parents := {parent for each in failed for parent in unfollowed(each)}):
            return request, solution, checks
        asked = [following(each, parents) for each in asked]


@dataclass(frozen=True, eq=False)
class _Inputs:
    """What all observables share. `nature` is the `solution` with its theory error. The linear
    method's `solution` is the centre's in every draw."""

    request: Request
    region: Region
    method: Method
    solution: Solution
    nature: Solution
    components: Floats
    constants: ConstantValues
    crossings: Mapping[Label, list[str]]


def _require_valid(centre: Interaction, region: Region, draws: Floats, method: Method) -> None:
    size = len(centre.values)
    if method not in get_args(Method):
        raise InputError(f"The method is one of {', '.join(get_args(Method))}, not '{method}'.")
    if draws.ndim != 2 or draws.shape[1] != size or len(draws) < 2:
        raise InputError(f"The draws need shape (at least 2, {size}), not {draws.shape}.")
    if not np.isfinite(draws).all():
        raise InputError("Some draws are not finite numbers. Leave them out.")
    if region.axes.ndim != 2 or len(region.axes) != size or not region.axes.any():
        raise InputError(f"The region needs axes of shape ({size}, components), not all zero.")


def _components(region: Region, draws: Floats) -> Floats:
    """z of each draw, shape (draws, components)."""
    return np.linalg.lstsq(region.axes, (draws - region.centre.values).T)[0].T


def _with_comparisons(
    request: Request,
    estimates: list[Estimate],
    start: Interaction | None,
    measurements: Measurements | None,
    runner: Runner,
) -> list[Estimate]:
    constants, states = request.constants.values, request.resolution.states
    if measurements:
        estimates = [
            replace(e, measured=measurements.of(e.observable, states, constants, e.median))
            for e in estimates
        ]
    if start:
        point = start.values[None]
        solved = solve_exactly(
            start, dict.fromkeys(request.groups, point), runner, "Solving at the start"
        )
        solution = request.solution(solved, point, request.groups)
        for k, estimate in enumerate(estimates):
            with suppress(InputError):  # It may divide by zero for this interaction alone.
                value = values_of(estimate.observable, solution, constants)[0]
                estimates[k] = replace(estimate, start=float(value))
    return estimates


def _estimate(
    inputs: _Inputs, observable: Observable, check: EmulatorCheck | None, line: LinearForm | None
) -> Estimate:
    request, solution, axes = inputs.request, inputs.solution, inputs.region.axes
    used, names = request.constants_used(observable), request.centre.names
    warnings = request.warnings(observable)
    warnings += dict.fromkeys(
        text for lb in named_labels(observable) for text in inputs.crossings[lb]
    )

    states, nature = request.resolution.states, inputs.nature
    has_theory = any(states[label] in nature.shifts for label in energy_labels(observable)) or any(
        each.transition(states) in nature.amplitude_shifts for each in matrix_elements(observable)
    )
    has_theory |= any(each in nature.errors for each in composites(observable))
    central = values_of(observable, solution, request.constants.values)
    varied = values_of(observable, solution, inputs.constants)
    total = values_of(observable, nature, inputs.constants)
    if line is None:
        alone, together = central, total
        band, parameter = Band.from_draws(together), Band.from_draws(alone)
        drivers = (
            Drivers.from_draws(alone, inputs.components, axes, names) if varies(alone) else None
        )
    else:
        limits, added = limits_of(observable), total - central
        alone, together = (
            line.about(each, inputs.components, limits) for each in (line.value, total)
        )
        band = Band.from_gaussian(line.value, np.hypot(line.sigma, added.std())).within(*limits)
        # The theory error is neither centred on zero, nor Gaussian, nor independent of λ.
        band = Band.from_draws(together) if has_theory else band
        parameter = Band.from_gaussian(line.value, line.sigma).within(*limits)
        drivers = Drivers.from_slopes(line.slopes, axes, names) if varies(alone) else None
        warnings += line.warnings

    has_errors = any(constant.error for constant in used.values())
    return Estimate(
        observable,
        request.states(observable),
        band,
        parameter,
        Band.from_draws(total - varied) if has_theory else None,
        Band.from_draws(varied - central) if has_errors else None,
        together,
        alone,
        "exact" if check is None and inputs.method == "emulator" else inputs.method,
        check,
        drivers,
        used,
        [*request.notes(observable, nature), _scope(observable, has_theory, has_errors)],
        warnings,
        request.remarks(observable, nature),
    )


def _scope(observable: Observable, has_theory: bool, has_errors: bool) -> str:
    sources = "the interaction's" + " and the constants'" * has_errors
    if not has_theory:
        return f"Carries {sources} uncertainty only."
    return f"Carries {sources} uncertainty, and the theory error. They can partly cancel."
