"""Emulating the draws of a request, to an accuracy that exact solves confirm."""

from dataclasses import dataclass, replace
from typing import TypeGuard

import numpy as np

from bayes_sd.arrays import Floats, Integers
from bayes_sd.calibration.amplitudes import error_scale
from bayes_sd.emulator.building import CHECKING, build
from bayes_sd.emulator.emulator import Emulator
from bayes_sd.emulator.region import Region
from bayes_sd.emulator.training import Cutoff, Cutoffs
from bayes_sd.observables.request import Request
from bayes_sd.observables.statistics import Band, resolution_of
from bayes_sd.quantities.kinds import MatrixElement, Observable, composites, values_of
from bayes_sd.quantities.solution import Solution
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.transitions.exact import (
    DENSITY_RESIDUAL,
    ROUGH_RESIDUAL,
    is_core,
    solve_exactly,
)
from bayes_sd.shellmodel.transitions.targets import Isobars, Solved, Targets
from bayes_sd.tasks import Runner

FOR_PREDICTIONS = Cutoffs(
    Cutoff(dropped=1.5e-3, lost=1.5e-4),
    Cutoff(dropped=1e-4, lost=3e-6, residual=5e-4),
)
ALLOWED_SHARE = 0.1
"""Of an interval's half-width: the largest error that an emulator may make on a checked draw."""
_MOST_OF_OWN = 0.5
"""However wide the theory error: of the interaction's own half-width, which is reported too."""
MAX_GROWTHS = 2
TYPICAL_CHECKS = 5
FAR_CHECKS = 2
ROUGH_CHECKS = 2, 1
"""In place of those two, for amplitudes that have a theory error."""
_MARGIN = 2.5
_TOO_FEW_TO_EMULATE = 2 * (TYPICAL_CHECKS + FAR_CHECKS + 1)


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


def solve_all_exactly(
    request: Request, draws: Floats, runner: Runner, residual: float = DENSITY_RESIDUAL
) -> Solution:
    points = dict.fromkeys(request.groups, draws)
    solved = solve_exactly(
        request.centre, points, runner, "Solving exactly", dict.fromkeys(points, residual)
    )
    return request.solution(solved, draws, request.groups)


def solve_checked(
    request: Request, region: Region, draws: Floats, runner: Runner, extra: Floats | None = None
) -> tuple[Solution, list[EmulatorCheck | None]]:
    """The solution at the draws and then the `extra` points, and each observable's check.

    An observable has no check if it was solved exactly in the end.
    """
    centre, count = request.centre, len(draws)
    points = draws if extra is None else np.vstack([draws, extra])
    emulated = [group for group in request.groups if not is_core(centre, group)]
    if len(points) <= _TOO_FEW_TO_EMULATE or not emulated:
        return solve_all_exactly(request, points, runner), [None] * len(request.observables)

    def exactly(groups: list[Isobars]) -> dict[Isobars, Solved]:
        return solve_exactly(centre, dict.fromkeys(groups, points), runner, "Solving exactly")

    def trained(groups: list[Isobars], growth: dict[Nucleus, int]) -> Emulator:
        own = [group for group in groups if not is_core(centre, group)]
        links = [link for group in own for link in group.links]
        targets = Targets(centre.space, [s for g in own for s in g.states], further_links=links)
        emulator = build(region.covering(draws), targets, runner, growth, FOR_PREDICTIONS)
        return replace(emulator, extrapolates=True)

    hosts = {o: {state.host for state in request.states(o).values()} for o in request.observables}
    fine_hosts = {host for o in hosts if not _is_rough(o, request) for host in hosts[o]}
    rough = [group for group in emulated if not group.hosts & fine_hosts]
    emulator = trained(emulated, {host: -1 for group in rough for host in group.hosts})
    growths = {o: max(emulator.growth.get(h, 0) for h in own) for o, own in hosts.items()}
    solved = exactly([g for g in request.groups if g not in emulated])
    solved |= emulator.solve(points, runner)
    rows = {
        g: _rows_to_check(emulator, g, draws, solved[g].overlaps[:count], g in rough)
        for g in emulated
    }
    truths = solve_exactly(
        centre,
        {g: draws[own] for g, own in rows.items()},
        runner,
        CHECKING,
        dict.fromkeys(rough, ROUGH_RESIDUAL),
    )

    def checks() -> dict[Observable, EmulatorCheck | None]:
        corrected = solved | {g: solved[g].with_rows(own, truths[g]) for g, own in rows.items()}
        exact_rows = {group: own.tolist() for group, own in rows.items()}
        checked = replace(request.solution(corrected, points), exact_rows=exact_rows)
        solutions = request.solution(solved, points), checked
        return {o: _check(request, o, solutions, rows, count, growths[o]) for o in hosts}

    # Often one weak transition fails among many. A larger basis is then for its states alone.
    grown: dict[Observable, int] = {}
    while True:
        found = checks()
        failed = [o for o, check in found.items() if check and not check.passed]
        if not (growing := [o for o in failed if growths[o] < MAX_GROWTHS]):
            break
        grown |= {o: growths[o] + 1 for o in growing}
        again = [o for o in grown if any(hosts[o] & hosts[other] for other in growing)]
        growth = {host: grown[o] for o in sorted(again, key=grown.__getitem__) for host in hosts[o]}
        growths |= grown
        for part, own in trained(request.groups_of(again), growth).solve(points, runner).items():
            whole = next(group for group in emulated if group.hosts >= part.hosts)
            _overwrite(solved[whole], whole, own, part)

    beyond = [group for group in emulated if any(group.hosts & hosts[o] for o in failed)]
    if beyond:
        solved |= exactly(beyond)
        rows = {group: own for group, own in rows.items() if group not in beyond}
        found = checks()
    return request.solution(solved, points, beyond), [found[o] for o in request.observables]


def _overwrite(solved: Solved, group: Isobars, finer: Solved, part: Isobars) -> None:
    states = [group.states.index(state) for state in part.states]
    solved.energies[:, states], solved.overlaps[:, states] = finer.energies, finer.overlaps
    solved.densities[:, [group.links.index(link) for link in part.links]] = finer.densities


def _is_rough(observable: Observable, request: Request) -> TypeGuard[MatrixElement]:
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


def _rows_to_check(
    emulator: Emulator, group: Isobars, draws: Floats, overlaps: Floats, is_rough: bool
) -> Integers:
    """Evenly spaced draws, the furthest for these nuclei, and the one that mixes states most."""
    distance = replace(emulator, reduced={group: emulator.reduced[group]}).distance(draws)
    spaced, far = ROUGH_CHECKS if is_rough else (TYPICAL_CHECKS, FAR_CHECKS)
    typical = np.linspace(0, len(draws) - 1, spaced).astype(int)
    most_mixed = np.abs(overlaps - 0.5).min(axis=1).argmin()
    return np.unique(np.r_[typical, np.argsort(distance)[-far:], most_mixed])


def _check(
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
    if _is_rough(observable, request):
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
