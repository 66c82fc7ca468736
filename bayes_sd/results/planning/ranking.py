"""Ranking measurements by what a refit with each would do to one observable."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayes_sd.calibration.drift import Levels, level_variance
from bayes_sd.errors import InputError
from bayes_sd.likelihood.levels import measured_ground_states
from bayes_sd.observables.intruders import require_undisplaced
from bayes_sd.observables.measured import Measurements
from bayes_sd.observables.propagation import propagate
from bayes_sd.observables.remarks import lacking
from bayes_sd.observables.request import Request
from bayes_sd.observables.statistics import varies
from bayes_sd.quantities.constants import DEFAULT_CONSTANTS
from bayes_sd.quantities.kinds import Energy, Observable, composites, energy_labels, leaves
from bayes_sd.quantities.setting import Measured
from bayes_sd.results.calibrating import calibration_of, measurements_of
from bayes_sd.results.planning.advice import WORTHWHILE, Candidate, Suggestion
from bayes_sd.results.planning.candidates import Chart, NewLevel, NewStrength
from bayes_sd.results.planning.choosing import choose
from bayes_sd.results.planning.dependence import Dependence
from bayes_sd.results.planning.gains import Gains
from bayes_sd.results.planning.lessons import Learner
from bayes_sd.results.result import Draws, Result
from bayes_sd.shellmodel.nucleus import State
from bayes_sd.tasks import Runner

_DRAWS_PER_INPUT = 4
_MAIN_SLOPE = 0.3
"""A level matters if the observable hangs on it by this share of the steepest slope."""


def rank(
    result: Result,
    observable: str | Observable,
    named: Sequence[str],
    draws: Draws,
    level_error: float,
    strength_error: float,
    seed: int,
    runner: Runner,
) -> Suggestion:
    """`level_error` is in MeV, and `strength_error` relative."""
    learner, measurements = _learner(result, draws, seed, runner), measurements_of(result)
    region, grounds = result.fit.region, measured_ground_states(result.model.given_table)
    request = Request.prepare(
        observable, region.centre, DEFAULT_CONSTANTS, grounds, runner, measurements, region.axes
    )
    require_undisplaced(request, result.model.table, runner)
    choice = choose(request, named, learner, measurements)

    states = request.resolution.states
    labels = {states[label]: label for label in energy_labels(request.observables[0])}
    labels = {s: label for s, label in labels.items() if s.nucleus != region.centre.space.core}
    estimate, *energies = propagate(
        [observable, *(Energy(str(state), label) for state, label in labels.items())],
        region.centre,
        region,
        draws.parameters,
        calibration=learner.calibration,
        mean_residuals=draws.mean_residuals,
        measurements=measurements,
        ground_states=grounds,
        seed=seed,
        runner=runner,
    )
    if not varies(estimate.draws):
        raise InputError(
            f"{estimate.name} is {estimate.median:.6g} in every draw, so it has no error bar to "
            "shrink. Name another observable."
        )
    by_state = {state: energy.draws for state, energy in zip(labels, energies, strict=True)}
    pairs = _transitions(request)
    dependence = Dependence.from_draws(estimate.draws, learner.inputs, by_state)
    gains, targets = _gains(dependence, learner, takes_measured_gaps=bool(pairs))

    def from_gaps(new: NewLevel, energy: float) -> float:
        table = new.added_to(result.model.table, energy, level_error)
        is_measured = np.array([set(pair) <= set(table.states) for pair in pairs])
        gaps = np.column_stack([by_state[upper] - by_state[lower] for upper, lower in pairs])
        return gains.shrinkage_given(gaps, is_measured, level_error)

    lessons = [
        *learner.of_levels(choice.levels, level_error, targets),
        *learner.of_strengths(choice.strengths, strength_error),
    ]
    weighed: list[NewLevel | NewStrength] = [*choice.levels, *choice.strengths]
    candidates = []
    for new, lesson in zip(weighed, lessons, strict=True):
        shrinkage = gains.shrinkage(lesson)
        if pairs and isinstance(new, NewLevel):
            shrinkage = max(shrinkage, from_gaps(new, lesson.expected))
        candidates.append(
            Candidate(
                choice.chart.name(new),
                "MeV" if isinstance(new, NewLevel) else new.element.unit,
                lesson.expected,
                level_error if isinstance(new, NewLevel) else strength_error * abs(lesson.expected),
                shrinkage,
                estimate.band.half_width * (1 - shrinkage),
                new in choice.parts,
                new in choice.named,
                _measured(new, measurements, lesson.expected),
            )
        )
    candidates.sort(key=lambda candidate: -candidate.shrinkage)
    direct = _known_only_by_isospin(request, choice.chart, dependence, measurements)
    lacks = "a theory error" in lacking(request, request.observables[0], learner.calibration)
    is_alone = len(measurements.tables) == 1
    return Suggestion(estimate, candidates, gains.limit, choice.considered, direct, lacks, is_alone)


def _known_only_by_isospin(
    request: Request, chart: Chart, dependence: Dependence, known: Measurements
) -> list[str]:
    """The unmeasured levels and masses that matter, and whose mirror or analogue is fitted."""
    if dependence.of_energies.var() <= 2 * WORTHWHILE * dependence.variance:
        return []
    slopes = dict(zip(dependence.hosted, np.abs(dependence.by_energy), strict=True))
    found = []
    for energy in (leaf for leaf in leaves(request.observables[0]) if isinstance(leaf, Energy)):
        states = [request.resolution.states[label] for label in energy.labels]
        is_binding = len({state.nucleus for state in states}) == len(states)
        for state in states:
            if slopes.get(state.hosted, 0) > _MAIN_SLOPE * max(slopes.values()):
                level = chart.level(state)
                # A table can count from an excited level, if the ground state is an analogue.
                is_ground = level.is_mass or state == request.ground_states.get(state.nucleus)
                found += [level] * (not is_ground) + [chart.level(level.zero)] * is_binding
    return [
        chart.name(level)
        for level in dict.fromkeys(found)
        if level.is_in(chart.table)
        and not (level.state in chart.table.states or _measured(level, known, 0))
    ]


def _learner(result: Result, draws: Draws, seed: int, runner: Runner) -> Learner:
    """The operators' unknowns are drawn here, so that the regression can see them."""
    calibration, count = calibration_of(result, draws), len(draws.parameters)
    rng = np.random.default_rng([seed, 1])
    operators = {
        k: replace(c, sampled=c.draw(count, rng)) for k, c in calibration.operators.items()
    }
    learner = Learner(result, draws, replace(calibration, operators=operators), runner)
    if count < (needed := _DRAWS_PER_INPUT * learner.inputs.shape[1]):
        raise InputError(
            f"{count:,} draws cannot tell which parameters matter. Use at least {needed:,}."
        )
    return learner


def _transitions(request: Request) -> list[tuple[State, ...]]:
    """The ends of those whose calculated energy a decay uses only until the table has both."""
    parts = [part for each in composites(request.observables[0]) for part in each.parts]
    states = request.resolution.states
    ends = (tuple(states[lb] for lb in part.labels) for part in parts if isinstance(part, Energy))
    return sorted({pair for pair in ends if pair[1:] and pair[0].nucleus == pair[1].nucleus})


def _gains(
    dependence: Dependence, learner: Learner, *, takes_measured_gaps: bool
) -> tuple[Gains, Levels]:
    energies = learner.calibration.energies
    apart = len(learner.result.fit.laplace.sigmas) * (learner.draws.source == "laplace")
    if not dependence.hosted:
        none = Levels([], np.zeros(0), np.zeros((0, 0)))
        return Gains(dependence, learner.inputs, np.zeros((0, 0)), np.zeros(0), False, apart), none
    targets = energies.levels_of(dependence.hosted, learner.runner)[0]
    own = level_variance(energies.scales.values, targets)
    covariance = energies.predict(targets)[1]
    return Gains(dependence, learner.inputs, covariance, own, takes_measured_gaps, apart), targets


def _measured(new: NewLevel | NewStrength, known: Measurements, expected: float) -> Measured | None:
    if isinstance(new, NewStrength):
        return known.of(new.element, new.resolved, {}, expected)
    if not new.is_mass:
        return known.gap(new.state, new.ground)
    binding = known.masses.get(new.state.nucleus)
    return Measured(binding.energy, binding.error) if binding and binding.is_measured else None
