"""Judging an observable's emulated draws against a few that are solved exactly."""

from dataclasses import dataclass, replace
from typing import TypeGuard

import numpy as np

from bayes_sd.arrays import Floats, Integers
from bayes_sd.calibration.amplitudes import error_scale
from bayes_sd.emulator.emulator import Emulator
from bayes_sd.observables.request import Request
from bayes_sd.observables.statistics import Band, resolution_of
from bayes_sd.quantities.kinds import MatrixElement, Observable, composites, values_of
from bayes_sd.quantities.solution import Solution
from bayes_sd.shellmodel.transitions.targets import Isobars

ALLOWED_SHARE = 0.1
"""Of an interval's half-width: the largest error that an emulator may make on a checked draw."""
_MOST_OF_OWN = 0.5
"""However wide the theory error: of the interaction's own half-width, which is reported too."""
TYPICAL_CHECKS = 5
FAR_CHECKS = 2
ROUGH_CHECKS = 2, 1
"""In place of those two, for amplitudes that have a theory error."""
_MARGIN = 2.5


@dataclass(frozen=True)
class EmulatorCheck:
    """The emulator against exact solves, in the observable's unit.

    Attributes:
        draws: how many were solved exactly: evenly spaced ones and the most extreme.
        growths: how often the basis had to grow beyond its usual size.
    """

    max_error: float
    rms_error: float
    allowed: float
    draws: int
    growths: int

    @property
    def passed(self) -> bool:
        """The rms needs a margin, since some draws that were not checked will be worse."""
        return max(self.max_error, _MARGIN * self.rms_error) <= self.allowed


def has_rough_check(observable: Observable, request: Request) -> TypeGuard[MatrixElement]:
    """Whether it is one amplitude with a theory error. In an expression, errors may cancel."""
    return (
        isinstance(observable, MatrixElement)
        and observable.has_amplitude
        and observable.operator.name in request.error_scales
    )


def _theory_half_width(request: Request, element: MatrixElement, solution: Solution) -> float:
    """About that which the error of its amplitude gives it."""
    constants, transition = request.constants.values, element.transition(solution.states)
    scales, is_moment = request.error_scales[element.operator.name], len(transition.states) == 1
    scale = error_scale(scales, element.amplitude(solution, constants), is_moment)
    up, down = (
        element.values(replace(solution, amplitude_shifts={transition: shift}), constants)
        for shift in (scale, -scale)
    )
    return float(np.median(np.abs(up - down)) / 2)


def rows_to_check(
    emulator: Emulator, group: Isobars, draws: Floats, overlaps: Floats, is_rough: bool
) -> Integers:
    """Evenly spaced draws, the furthest for these nuclei, and the one that mixes states most."""
    distance = replace(emulator, reduced={group: emulator.reduced[group]}).distance(draws)
    spaced, far = ROUGH_CHECKS if is_rough else (TYPICAL_CHECKS, FAR_CHECKS)
    typical = np.linspace(0, len(draws) - 1, spaced).astype(int)
    most_mixed = np.abs(overlaps - 0.5).min(axis=1).argmin()
    return np.unique(np.r_[typical, np.argsort(distance)[-far:], most_mixed])


def check_of(
    request: Request,
    observable: Observable,
    solutions: tuple[Solution, Solution],
    rows: dict[Isobars, Integers],
    count: int,
    growths: int,
) -> EmulatorCheck | None:
    groups = {solutions[0].group(label) for label in observable.labels} & rows.keys()
    if not groups:
        return None
    checked = np.unique(np.concatenate([rows[group] for group in groups]))
    emulated, corrected = (values_of(observable, s, request.constants.values) for s in solutions)
    errors = np.abs(emulated - corrected)[checked]
    half_width = Band.from_draws(emulated[:count]).half_width

    def largest(each: Observable) -> float:
        both = [each.values(s, request.constants.values)[checked] for s in solutions]
        return float(np.abs(both).max())

    harmless = largest(observable) * sum(c.tolerance(largest(c)) for c in composites(observable))
    if has_rough_check(observable, request):
        whole = np.hypot(half_width, _theory_half_width(request, observable, solutions[0]))
        harmless = min(ALLOWED_SHARE * float(whole), _MOST_OF_OWN * half_width)
    allowed = max(ALLOWED_SHARE * half_width, resolution_of(emulated), harmless)
    return EmulatorCheck(
        float(errors.max()),
        float(np.sqrt(np.mean(errors**2))),
        allowed,
        len(checked),
        max(growths, 0),
    )
