"""Emulating draws, and refining the emulator until exact solves confirm it."""

from dataclasses import dataclass

import numpy as np

from bayes_sd.arrays import Floats, Integers
from bayes_sd.emulator.region import Region
from bayes_sd.observables.continuation import emulate, region_covering
from bayes_sd.observables.exact import is_core, solve_exactly
from bayes_sd.observables.quantities import Observable, values_of
from bayes_sd.observables.request import Request
from bayes_sd.observables.solutions import Group, Samples, Solution
from bayes_sd.observables.statistics import Band, resolution_of
from bayes_sd.tasks import Runner

ALLOWED_SHARE = 0.1
"""Of an interval's half-width: the largest error that an emulator may make on a checked draw."""
MAX_GROWTHS = 2
TYPICAL_CHECKS = 5
STRAINED_CHECKS = 2
_MARGIN = 2.5
_TOO_FEW_TO_EMULATE = 2 * (TYPICAL_CHECKS + STRAINED_CHECKS + 1)


@dataclass(frozen=True)
class EmulatorCheck:
    """The emulator against exact solves, in the observable's unit.

    Attributes:
        draws: how many were solved exactly: evenly spaced ones and the most extreme.
        growths: how often the basis had to grow.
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


def solve_all_exactly(request: Request, draws: Floats, runner: Runner) -> Solution:
    points = dict.fromkeys(request.groups, draws)
    return request.solution(solve_exactly(request.centre, points, runner, "Solving exactly"))


def solve_checked(
    request: Request, region: Region, draws: Floats, runner: Runner, extra: Floats | None = None
) -> tuple[Solution, list[EmulatorCheck | None]]:
    """The solution at the draws and then the `extra` points, and each observable's check.

    An observable has no check if it was solved exactly in the end.
    """
    centre, count = request.centre, len(draws)
    points = draws if extra is None else np.vstack([draws, extra])
    region = region_covering(region, draws)
    first = MAX_GROWTHS + 1 if len(points) <= _TOO_FEW_TO_EMULATE else 0
    growths = {g: MAX_GROWTHS + 1 if is_core(centre, g) else first for g in request.groups}
    samples: dict[Group, Samples] = {}
    rows: dict[Group, Integers] = {}
    truths: dict[Group, Samples] = {}
    pending = list(request.groups)
    while pending:
        emulated = {group: growths[group] for group in pending if growths[group] <= MAX_GROWTHS}
        for group, (own, strain) in emulate(region, emulated, points, runner).items():
            samples[group] = own
            rows.setdefault(group, _rows_to_check(strain[:count], own.overlaps[:count]))
        unchecked = {group: draws[rows[group]] for group in emulated if group not in truths}
        truths |= solve_exactly(centre, unchecked, runner, "Checking the emulator")
        exact = {group: points for group in pending if group not in emulated}
        samples |= solve_exactly(centre, exact, runner, "Solving exactly")
        rows = {group: own for group, own in rows.items() if group not in exact}

        solution = request.solution(samples)
        corrected = request.solution(
            samples | {g: samples[g].with_rows(own, truths[g]) for g, own in rows.items()}
        )
        checks: list[EmulatorCheck | None] = []
        failed: set[Group] = set()
        for observable in request.observables:
            groups = {solution.group(label) for label in observable.labels} & rows.keys()
            if not groups:
                checks.append(None)
                continue
            checked = np.unique(np.concatenate([rows[group] for group in groups]))
            growth = max(growths[group] for group in groups)
            check = _check(request, observable, (solution, corrected), checked, count, growth)
            checks.append(check)
            failed |= set() if check.passed else groups
        pending = [group for group in request.groups if group in failed]
        for group in pending:
            growths[group] += 1
    return solution, checks


def _rows_to_check(strain: Floats, overlaps: Floats) -> Integers:
    """Evenly spaced draws, those that strain the basis most, and the one that mixes states most."""
    typical = np.linspace(0, len(strain) - 1, TYPICAL_CHECKS).astype(int)
    most_mixed = np.abs(overlaps - 0.5).min(axis=1).argmin()
    return np.unique(np.r_[typical, np.argsort(strain)[-STRAINED_CHECKS:], most_mixed])


def _check(
    request: Request,
    observable: Observable,
    solutions: tuple[Solution, Solution],
    checked: Integers,
    count: int,
    growth: int,
) -> EmulatorCheck:
    emulated, corrected = (values_of(observable, s, request.constants.values) for s in solutions)
    errors = np.abs(emulated - corrected)[checked]
    half_width = Band.from_draws(emulated[:count]).half_width
    allowed = max(ALLOWED_SHARE * half_width, resolution_of(emulated))
    return EmulatorCheck(
        float(errors.max()), float(np.sqrt(np.mean(errors**2))), allowed, len(checked), growth
    )
