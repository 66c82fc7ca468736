"""What must be said of a calibrated result: what its error bar lacks, whose calibration it has,
and which particle thresholds a level lies above."""

from collections.abc import Mapping

import numpy as np

from bayes_sd.calibration.bundle import Calibration
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.observables.intruders import core_error
from bayes_sd.observables.measured import Measurements
from bayes_sd.observables.request import Request
from bayes_sd.observables.theory import ground_states_of, is_proton_rich
from bayes_sd.quantities.constants import Constants
from bayes_sd.quantities.coulomb import has_coulomb
from bayes_sd.quantities.kinds import (
    Energy,
    LogFt,
    Observable,
    composites,
    energy_labels,
    leaves,
    matrix_elements,
    operators_of,
    terms,
)
from bayes_sd.quantities.labels import Ground, Label, StateLabel
from bayes_sd.quantities.solution import Solution
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.space import PF, SD
from bayes_sd.tasks import Runner


def lacking(request: Request, observable: Observable, calibration: Calibration) -> list[str]:
    """The errors that the calibration does not cover."""
    lacks = [text for each in composites(observable) for text in each.lacks()]
    for element in matrix_elements(observable):
        if not (element.operator.name in calibration.operators or element.operator.errs_like):
            is_in_sum = element not in terms(observable)
            lacks.append("a theory error" + f" of {element.operator.name}" * is_in_sum)
        elif isinstance(element, LogFt) and not element.has_amplitude:
            mixing = "isospin mixing and " * request.centre.conserves_isospin
            lacks.append(f"{mixing}radiative corrections")
    table = calibration.table
    shifted = {nucleus.mirror for nucleus in table.nuclei if nucleus.protons > nucleus.neutrons}
    energies = [leaf for leaf in leaves(observable) if isinstance(leaf, Energy)]
    # In the pf shell, the error of a mass's Coulomb energy covers both of these.
    in_pf, states = energies * calibration.has_pf_coulomb, request.resolution.states
    covered = {lb for e in in_pf if e.is_between_masses for lb in e.labels}
    # It covers an analogue state too, but cancels in the spacing of two with the same T.
    apart = (e for e in in_pf if len({states[lb].host for lb in e.labels}) == len(e.labels))
    analogues = {states[lb] for e in apart for lb in e.labels}
    for state in (states[label] for label in energy_labels(observable) if label not in covered):
        if state.two_t is None and has_coulomb(request.centre):
            continue
        if state.two_t not in (None, state.nucleus.lowest_two_t) and state not in analogues:
            lacks.append("isospin breaking in an analogue state")
        if calibration.mirrors is None and (is_proton_rich(state) or state.nucleus in shifted):
            lacks.append("the Coulomb shift")
    is_binding = any(len({label.nucleus for label in e.labels}) == len(e.labels) for e in energies)
    if is_binding and not table.has_binding_energy.any():
        lacks.append("a calibration on binding energies")
    return list(dict.fromkeys(lacks))


def beyond_the_fit(request: Request, observable: Observable, table: LevelTable) -> list[str]:
    """Warnings on nuclei of the pf shell that the fit's `table` does not vouch for."""
    if request.centre.space.whole != PF:
        return []
    warnings = []
    # A mirror nucleus counts as its twin with N > Z.
    fitted = [min(nucleus, nucleus.mirror) for nucleus in table.nuclei]
    protons, neutrons = max(n.protons for n in fitted), max(n.neutrons for n in fitted)
    for nucleus in sorted({label.nucleus for label in observable.labels}):
        twin = min(nucleus, nucleus.mirror)
        if twin.protons > protons or twin.neutrons > neutrons:
            warnings.append(
                f"{nucleus} lies beyond all fitted nuclei, which end at Z = {protons} and N = "
                f"{neutrons}. The error bar is an extrapolation, and untested there."
            )
    return warnings


def borrowed(request: Request, observable: Observable, calibration: Calibration) -> list[str]:
    """Remarks on calibrations that were made for another operator or another shell."""
    remarks, space = [], request.centre.space
    for _, operator in operators_of(observable):
        for name, own in calibration.operators.items():
            is_own = name in (operator.name, *(operator.errs_like or ())[:1])
            if not is_own and operator.constants.keys() & own.unknowns.coefficients:
                remarks.append(f"{operator.name} has the constants of {name}")
            elif not is_own:
                continue
            if own.source and space.whole != SD:
                remarks.append("operators not calibrated outside the sd shell")
        if operator.name == "E2" and core_error(space, "E2", request.states(observable).values()):
            remarks.append("the 40Ca core often makes E2 several times stronger")
    return sorted(set(remarks))


def provenance(observable: Observable, calibration: Calibration, given: Constants) -> list[str]:
    """Whose calibration it is, if not the run's own, and where set constants depart from it."""
    notes = []
    for name in dict.fromkeys(operator.name for _, operator in operators_of(observable)):
        if own := calibration.operators.get(name):
            notes += [own.source] if own.source else []
            if given.values.keys() & own.unknowns.coefficients:
                notes.append(
                    f"A constant of {name} is set, so its others are bare. The theory error was "
                    "calibrated with fitted constants, and does not cover the difference."
                )
    return list(dict.fromkeys(notes))


def open_channels(
    request: Request, calibration: Calibration, solution: Solution, runner: Runner
) -> dict[Label, str]:
    """For each level whose energy is used and lies above particle thresholds, which ones.

    Its excitation energy is the median of the `solution`. If that lacks the ground state, it is
    the one at the centre.
    """
    tables = Measurements(masses=calibration.masses)
    used = {label for o in request.observables for label in _named_levels(o)}
    levels = {label for label in used if not tables.is_beyond(label.nucleus)}
    alone = sorted((lb for lb in levels if Ground(lb.nucleus) not in used), key=str)
    heights = {
        label: float(np.median(solution.energy(label) - solution.energy(Ground(label.nucleus))))
        for label in levels
        if label not in alone
    }
    alone = [label for label in alone if any(request.centre.space.valence(label.nucleus))]
    if alone:
        grounds = ground_states_of(request, [label.nucleus for label in alone], runner)
        states = [s for lb in alone for s in (request.resolution.states[lb], grounds[lb.nucleus])]
        exact = ExactEnergies(request.centre, states, runner, "Finding excitation energies")
        (energies,) = exact.energies(request.centre.values[None])
        heights |= zip(alone, energies[::2] - energies[1::2], strict=True)
    channels = {}
    for label in used:
        if label in levels and label not in heights:
            continue  # The core has no excited states.
        if remark := tables.unbound(label.nucleus, heights.get(label, 0.0)):
            lacks_continuum = "neutron" in remark and not calibration.continuum
            channels[label] = remark + "; bar lacks the continuum" * lacks_continuum
    return channels


def thresholds_passed(observable: Observable, channels: Mapping[Label, str]) -> list[str]:
    """The `open_channels` of an observable's levels, each named if it spans several nuclei."""
    labels = list(dict.fromkeys(_named_levels(observable)))
    # An excitation energy's line speaks of the level, and not of its ground state too.
    excited = {label.nucleus for label in labels if isinstance(label, StateLabel)}
    labels = [lb for lb in labels if isinstance(lb, StateLabel) or lb.nucleus not in excited]
    is_mixed = len({label.nucleus for label in labels}) > 1
    named = (f"{lb.nucleus} " * is_mixed + channels[lb] for lb in labels if lb in channels)
    return list(dict.fromkeys(named))


def _named_levels(observable: Observable) -> list[Label]:
    """Those of the energies that the user wrote. A composite observable makes its own remarks."""
    return [lb for term in terms(observable) if isinstance(term, Energy) for lb in term.labels]
