"""The measured and the model amplitudes of a table of strengths, for its calibration."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.calibration.amplitudes import MeasuredAmplitude
from bayes_sd.emulator.region import Region
from bayes_sd.emulator.training import Fineness
from bayes_sd.errors import ConvergenceError, InputError
from bayes_sd.observables.constants import DEFAULT_CONSTANTS
from bayes_sd.observables.continuation import emulate, region_covering
from bayes_sd.observables.exact import solve_exactly
from bayes_sd.observables.labels import Label
from bayes_sd.observables.quantities import MatrixElement, Moment
from bayes_sd.observables.request import Request
from bayes_sd.observables.solutions import Solution, Transition
from bayes_sd.shellmodel.nucleus import State
from bayes_sd.tasks import Runner

COARSE = Fineness(tail=5e-4, lost=5e-5)
"""Beside a theory error of several percent, an amplitude needs no fine basis."""
ALLOWED_ERROR = 0.5
"""The emulator's rms error over a table's amplitudes, relative to their rms spread over λ."""
_CHECKED_DRAWS = 2
_MAX_GROWTHS = 3


class MeasuredStrength(NamedTuple):
    """A row of a table, in the observable's unit. `place` is its file and line."""

    observable: MatrixElement
    value: float
    error: float
    sign_measured: bool
    place: str


def amplitudes_of(
    table: Sequence[MeasuredStrength], region: Region, draws: Floats, runner: Runner
) -> tuple[list[MeasuredAmplitude], list[dict[str, Floats]]]:
    """Each row as an amplitude, and the matrix elements of its operator's parts in each draw."""
    elements = [row.observable for row in table]
    request = Request.prepare(elements, region.centre, DEFAULT_CONSTANTS, {}, runner)
    measured = _measured(table, request.resolution.states)
    checks = dict.fromkeys(request.groups, draws[:_CHECKED_DRAWS])
    exact = request.solution(solve_exactly(region.centre, checks, runner, "Solving for a check"))
    for growth in range(_MAX_GROWTHS + 1):
        growths = dict.fromkeys(request.groups, growth)
        emulated = emulate(region_covering(region, draws), growths, draws, runner, COARSE)
        solution = request.solution({group: own for group, (own, _) in emulated.items()})
        if _is_accurate(elements, solution, exact):
            return measured, [element.parts(solution) for element in elements]
    raise ConvergenceError(
        "The posterior is too wide to emulate these amplitudes. Add levels, or narrow the prior."
    )


def _measured(
    table: Sequence[MeasuredStrength], states: Mapping[Label, State]
) -> list[MeasuredAmplitude]:
    places: dict[Transition, str] = {}
    measured = []
    for element, value, error, sign_measured, place in table:
        if (first := places.setdefault(element.transition(states), place)) != place:
            raise InputError(
                f"{place}: {element.name} is the same transition or moment as {first}. Give it "
                "once, at the weighted mean."
            )
        try:
            amplitude = element.to_amplitude(value, states)
        except InputError as problem:
            raise InputError(f"{place}: {problem}") from None
        is_moment, name = isinstance(element, Moment), element.operator.name
        is_signed = is_moment and sign_measured
        overall = 1 if name == "GT" else element.operator.overall(element.operator.constants)
        root_of_strength = float(overall) / (element.initial.two_j + 1) ** 0.5
        measured.append(
            MeasuredAmplitude(
                element.name,
                name,
                states[element.initial],
                states[element.final],
                amplitude if is_signed else abs(amplitude),
                error / element.slope(amplitude, states, {}),
                is_signed,
                element.slope(1, states, {}) if is_moment else root_of_strength,
            )
        )
    return measured


def _is_accurate(elements: Sequence[MatrixElement], emulated: Solution, exact: Solution) -> bool:
    for name in {element.operator.name for element in elements}:
        own = [element for element in elements if element.operator.name == name]
        found, true = (np.abs([e.amplitude(s, {}) for e in own]) for s in (emulated, exact))
        error = np.sqrt(np.mean((found[:, :_CHECKED_DRAWS] - true) ** 2))
        # An error far under any theory error is harmless, however narrow the posterior is.
        harmless = 2e-3 * np.sqrt(np.mean(true**2))
        if error > max(ALLOWED_ERROR * np.sqrt(found.var(axis=1).mean()), harmless):
            return False
    return True
