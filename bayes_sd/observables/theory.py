"""Draws of what the calibration adds to a request: shifts of energies and errors of amplitudes."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.calibration.amplitudes import OperatorCalibration, error_scale
from bayes_sd.calibration.bundle import Calibration
from bayes_sd.calibration.continuum import continuum_shifts
from bayes_sd.calibration.mirrors import Structure
from bayes_sd.calibration.subtraction import pf_analogue_errors
from bayes_sd.emulator.region import Region
from bayes_sd.likelihood.strengths import DEGREES_OF_FREEDOM
from bayes_sd.observables.intruders import core_error
from bayes_sd.observables.request import Request
from bayes_sd.quantities.constants import Constant, Constants, ConstantValues
from bayes_sd.quantities.coulomb import share_of_shift
from bayes_sd.quantities.grounds import ground_states
from bayes_sd.quantities.kinds import Energy, composites, energy_labels, leaves, matrix_elements
from bayes_sd.quantities.labels import Ground
from bayes_sd.quantities.solution import Solution, Transition
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.tasks import Runner


def calibrated_constants(
    given: Constants, operators: Mapping[str, OperatorCalibration], *, with_errors: bool
) -> dict[str, Constant]:
    """Of the operators that have none of their constants set.

    They make up for each other, so beside a set one, a calibrated one is worse than a bare one.
    """
    return {
        name: Constant(own.unknowns.values[name], own.unknowns.errors[name] * with_errors)
        for own in operators.values()
        if not given.values.keys() & own.unknowns.coefficients
        for name in own.unknowns.coefficients
    }


def energy_errors(
    request: Request,
    calibration: Calibration,
    region: Region,
    draws: Floats,
    solution: Solution | None,
    mean_residuals: Floats | None,
    rng: np.random.Generator,
    runner: Runner,
) -> dict[State, Floats]:
    """Of each state whose energy is used. The core's is 0 by definition.

    Without a `solution`, the model's energies are taken as linear in the draws.
    """
    centre, used = request.centre, (lb for o in request.observables for lb in energy_labels(o))
    labels = {request.resolution.states[label]: label for label in used}
    labels = {s: label for s, label in labels.items() if any(centre.space.valence(s.nucleus))}
    solved = {state.hosted: label for state, label in sorted(labels.items())}
    if not solved:
        return {}
    of_drift, of_coulomb, of_continuum = rng.spawn(3)
    levels, at_centre = calibration.energies.levels_of(list(solved), runner)
    shifts = draws - centre.values
    if solution is None:
        deviations = shifts @ levels.slopes.T
    else:
        deviations = np.column_stack([solution.energy(lb) for lb in solved.values()]) - at_centre
    sampled = None if mean_residuals is None or solution is None else (deviations, mean_residuals)
    nature = calibration.energies.draw(
        levels, region.axes, shifts, sampled, of_drift, keep_centre=calibration.keep_centre
    )
    errors = dict(zip(solved, (nature - deviations).T, strict=True))
    if calibration.continuum:
        unbound = continuum_shifts(
            calibration.continuum,
            list(solved),
            levels.excitations,
            calibration.energies,
            calibration.masses,
            partial(ground_states_of, request, runner=runner),
            len(draws),
            of_continuum,
            runner,
        )
        errors |= {state: errors[state] + shifts for state, shifts in unbound.items()}
    coulomb = _coulomb_shifts(request, calibration, sorted(labels), len(draws), of_coulomb, runner)
    return {state: errors[state.hosted] + coulomb.get(state, 0) for state in labels}


def amplitude_errors(
    request: Request,
    calibration: Calibration,
    solution: Solution,
    unknowns: Mapping[str, ConstantValues],
    count: int,
    rng: np.random.Generator,
) -> dict[Transition, Floats]:
    """`count` draws for each calibrated transition or moment, from its operator's `unknowns`."""
    errors, shared = {}, {}
    states, freedom = request.resolution.states, DEGREES_OF_FREEDOM
    for element in (e for o in request.observables for e in matrix_elements(o)):
        transition, operator = element.transition(states), element.operator
        name, factor = operator.errs_like or (operator.name, 1.0)
        if transition in errors or name not in unknowns or not element.has_amplitude:
            continue
        multiplets = (operator.name, frozenset(state.hosted for state in transition.states))
        if multiplets not in shared:
            shared[multiplets] = rng.standard_normal(count), rng.chisquare(freedom, count) / freedom
        (common, mixing), share = shared[multiplets], calibration.operators[name].mirror_correlation
        normal = share**0.5 * common + (1 - share) ** 0.5 * rng.standard_normal(count)
        amplitudes = factor * element.amplitude(solution, request.constants.values)
        scale = error_scale(unknowns[name], amplitudes, len(transition.states) == 1)
        scale = np.hypot(scale, core_error(request.centre.space, name, transition.states))
        # With no valence nucleon of one kind, their spin is exactly 0.
        is_empty = operator.errs_like is not None and not amplitudes.any()
        errors[transition] = (not is_empty) * scale / factor * normal / np.sqrt(mixing)
    return errors


def own_errors(request: Request, count: int, rng: np.random.Generator) -> dict[Hashable, Floats]:
    """Those that composite observables draw for themselves, each kind together."""
    asked = [each for observable in request.observables for each in composites(observable)]
    errors: dict[Hashable, Floats] = {}
    for kind in dict.fromkeys(type(each) for each in asked):
        errors.update(kind.draw_errors([q for q in asked if type(q) is kind], count, rng).items())
    return errors


def mass_errors(
    request: Request, calibration: Calibration, count: int, rng: np.random.Generator
) -> dict[Hashable, Floats]:
    """Each nucleus has one, so sums around a closed path on the chart cancel."""
    energies = (e for o in request.observables for e in leaves(o) if isinstance(e, Energy))
    nuclei = [label.nucleus for e in energies if e.is_between_masses for label in e.labels]
    if not nuclei or calibration.draw_coulomb_errors is None:
        return {}
    return {
        Ground(n): own for n, own in calibration.draw_coulomb_errors(nuclei, count, rng).items()
    }


def is_proton_rich(state: State) -> bool:
    return state.nucleus.protons > state.nucleus.neutrons


def ground_states_of(
    request: Request, nuclei: Sequence[Nucleus], runner: Runner
) -> dict[Nucleus, State]:
    return ground_states(nuclei, request.centre, request.ground_states, runner)


def _coulomb_shifts(
    request: Request,
    calibration: Calibration,
    states: list[State],
    count: int,
    rng: np.random.Generator,
    runner: Runner,
) -> dict[State, Floats]:
    """Of the states with Z > N, and of pf analogues, unless the interaction has its own."""
    if calibration.has_pf_coulomb:
        return pf_analogue_errors(states, count, rng)
    states = [state for state in states if is_proton_rich(state) and state.two_t is not None]
    if not states or calibration.mirrors is None:
        return {}
    hosted = sorted({state.hosted for state in states})
    grounds = ground_states_of(request, [state.nucleus for state in hosted], runner)
    pairs = [(state, grounds[state.nucleus]) for state in hosted]
    structure = Structure.solve(request.centre, pairs, calibration.masses, runner)
    whole = dict(zip(hosted, calibration.mirrors.draw(pairs, structure, count, rng), strict=True))
    return {s: whole[s.hosted] * share_of_shift(s) for s in states}
