"""Propagating draws of the interaction, the constants and the theory error to observables."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.emulator.region import Region
from bayes_sd.errors import InputError
from bayes_sd.likelihood.discrepancy import Discrepancy
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.observables.checking import EmulatorCheck, solve_all_exactly, solve_checked
from bayes_sd.observables.constants import DEFAULT_CONSTANTS, Constants, ConstantValues
from bayes_sd.observables.crossings import crossing_warnings
from bayes_sd.observables.labels import Ground, Label, resolve
from bayes_sd.observables.linear import Linearisation, stencil, trial_draws
from bayes_sd.observables.prediction import Estimate, Method, Prediction
from bayes_sd.observables.quantities import Observable, energy_labels, matrix_elements, values_of
from bayes_sd.observables.request import Observables, Request
from bayes_sd.observables.solutions import Solution
from bayes_sd.observables.statistics import Band, Drivers, correlation, varies
from bayes_sd.shellmodel.energies import ExactEnergies
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.tasks import Runner


def propagate(
    observables: Observables,
    centre: Interaction,
    region: Region,
    draws: Floats,
    *,
    method: Method = "emulator",
    discrepancy: Discrepancy | None = None,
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
        discrepancy: the theory error of energies, with one row for each draw.
        ground_states: what Ex, Sn and S2n count from. Other nuclei use the model's lowest state.
        seed: for the theory error and the errors of the constants.
    """
    runner, draws = runner or Runner(), np.asarray(draws, float)
    _require_valid(centre, region, draws, method, discrepancy)
    region = Region(centre, region.axes)
    request = Request.prepare(observables, centre, constants, ground_states or {}, runner)

    checks: list[EmulatorCheck | None] = [None] * len(request.observables)
    solved = trial_draws(draws) if method == "linear" else draws
    if method == "exact":
        solution = solve_all_exactly(request, draws, runner)
    else:
        extra = stencil(region) if method == "linear" else None
        solution, checks = solve_checked(request, region, solved, runner, extra)

    for_constants, for_theory = np.random.default_rng(seed).spawn(2)
    inputs = _Inputs(
        request,
        region,
        method,
        solution,
        _components(region, draws),
        constants.draw(len(draws), for_constants),
        {} if discrepancy is None else _theory_errors(request, discrepancy, for_theory, runner),
        crossing_warnings(request, solution, draws, len(solved), runner),
    )
    lines: list[Linearisation | None] = [None] * len(checks)
    if method == "linear":
        trials = _components(region, solved)
        lines = [
            Linearisation.from_values(values_of(observable, solution, constants.values), trials)
            for observable in request.observables
        ]
        inputs = replace(inputs, solution=solution.repeated(len(solved), len(draws)))
    estimates = [
        _estimate(inputs, *row) for row in zip(request.observables, checks, lines, strict=True)
    ]

    if method == "linear" and not inputs.theory:
        slopes = np.array([line.slopes for line in lines if line])
        covariance = slopes @ slopes.T + np.cov([e.draws - e.parameter_draws for e in estimates])
    else:
        covariance = np.atleast_2d(np.cov([estimate.draws for estimate in estimates]))
    return Prediction(estimates, correlation(covariance, [varies(e.draws) for e in estimates]))


@dataclass(frozen=True, eq=False)
class _Inputs:
    """What all observables share. The linear method's `solution` is the centre's in every draw."""

    request: Request
    region: Region
    method: Method
    solution: Solution
    components: Floats
    constants: ConstantValues
    theory: Mapping[State, Floats]
    crossings: Mapping[Label, list[str]]


def _require_valid(
    centre: Interaction,
    region: Region,
    draws: Floats,
    method: Method,
    discrepancy: Discrepancy | None,
) -> None:
    size = len(centre.values)
    if method not in get_args(Method):
        raise InputError(f"The method is one of {', '.join(get_args(Method))}, not '{method}'.")
    if draws.ndim != 2 or draws.shape[1] != size or len(draws) < 2:
        raise InputError(f"The draws need shape (at least 2, {size}), not {draws.shape}.")
    if not np.isfinite(draws).all():
        raise InputError("Some draws are not finite numbers. Leave them out.")
    if region.axes.ndim != 2 or len(region.axes) != size or not region.axes.any():
        raise InputError(f"The region needs axes of shape ({size}, components), not all zero.")
    if discrepancy is not None and len(discrepancy.scales) != len(draws):
        raise InputError(
            f"The theory error has {len(discrepancy.scales)} rows, but there are {len(draws)} "
            "draws. Make it from the same draws."
        )


def _components(region: Region, draws: Floats) -> Floats:
    """z of each draw, shape (draws, components)."""
    return np.linalg.lstsq(region.axes, (draws - region.centre.values).T)[0].T


def _theory_errors(
    request: Request, discrepancy: Discrepancy, rng: np.random.Generator, runner: Runner
) -> dict[State, Floats]:
    """E_nature − E_model of each state whose energy is used. The core's is 0 by definition."""
    centre, table = request.centre, discrepancy.errors.table
    used = {request.resolution.states[lb] for o in request.observables for lb in energy_labels(o)}
    members = {
        s: _member_with_error(s, table) for s in used if any(centre.space.valence(s.nucleus))
    }
    states = sorted(set(members.values()))
    if not states:
        return {}
    # As in the fit, a level's error depends on how far it lies from its nucleus's reference level.
    reference = {table.states[row].nucleus: table.states[row] for row in table.references}
    unfitted = [Ground(state.nucleus) for state in states if state.nucleus not in reference]
    lowest = resolve(unfitted, centre, request.ground_states, runner).states
    reference |= {label.nucleus: state for label, state in lowest.items()}
    references = [reference[state.nucleus] for state in states]
    exact = ExactEnergies(centre, states + references, runner, "Finding excitation energies")
    levels, zeros = exact.energies(centre.values[None]).reshape(2, -1)
    is_reference = np.array([state in references for state in states])
    errors = discrepancy.draw(states, levels - zeros, is_reference, rng)
    return {state: errors[:, states.index(member)] for state, member in members.items()}


def _member_with_error(state: State, table: LevelTable) -> State:
    """The member of this state's isospin multiplet whose theory error all of them take.

    The fit gives a row the offset of the nucleus that it names. So this is in an isobar that has
    rows of this T, by preference one with an absolute energy, then the host or its mirror.
    Without such rows it is in the host.
    """
    fitted = [
        (bool(table.anchored[index]), row.nucleus.lowest_two_t, row.nucleus)
        for row, index in zip(table.states, table.nucleus_index, strict=True)
        if row.host == state.host
    ]
    return replace(state, nucleus=max(fitted)[-1] if fitted else state.host)


def _estimate(
    inputs: _Inputs, observable: Observable, check: EmulatorCheck | None, line: Linearisation | None
) -> Estimate:
    request, solution, axes = inputs.request, inputs.solution, inputs.region.axes
    used, names = request.constants_used(observable), request.centre.names
    warnings = request.warnings(observable)
    warnings += dict.fromkeys(text for lb in observable.labels for text in inputs.crossings[lb])

    has_theory = any(
        request.resolution.states[x] in inputs.theory for x in energy_labels(observable)
    )
    central = values_of(observable, solution, request.constants.values)
    varied = values_of(observable, solution, inputs.constants)
    total = values_of(observable, replace(solution, shifts=inputs.theory), inputs.constants)
    if line is None:
        alone, together = central, total
        band, parameter = Band.from_draws(together), Band.from_draws(alone)
        drivers = (
            Drivers.from_draws(alone, inputs.components, axes, names) if varies(alone) else None
        )
    else:
        alone, added = line.value + inputs.components @ line.slopes, total - central
        together = alone + added
        # The theory error of a fitted nucleus is not centred on zero.
        middle = line.value + float(np.median(total - varied))
        # A fitted nucleus's offset moves against the interaction, so they do not add in squares.
        spread = together.std() if has_theory else np.hypot(line.sigma, added.std())
        band = Band.from_gaussian(middle, spread)
        parameter = Band.from_gaussian(line.value, line.sigma)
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
        [*request.notes(observable), _scope(observable, has_theory, has_errors)],
        warnings,
    )


def _scope(observable: Observable, has_theory: bool, has_errors: bool) -> str:
    sources = "the interaction's" + " and the constants'" * has_errors
    if not has_theory:
        return f"Carries {sources} uncertainty only."
    partly = " of its energies only" * bool(matrix_elements(observable))
    return f"Carries {sources} uncertainty, and the theory error{partly}. They can partly cancel."
