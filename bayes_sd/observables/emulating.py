"""Emulating the draws of a request, to an accuracy that exact solves confirm."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.emulator.building import CHECKING, build, grow_until_accurate, is_large
from bayes_sd.emulator.emulator import Emulator
from bayes_sd.emulator.region import Region
from bayes_sd.emulator.training import Cutoff, Cutoffs, require_room_to_train
from bayes_sd.observables.checking import (
    FAR_CHECKS,
    TYPICAL_CHECKS,
    EmulatorCheck,
    check_of,
    has_rough_check,
    rows_to_check,
)
from bayes_sd.observables.request import Request
from bayes_sd.quantities.beta_following import unfollowed
from bayes_sd.quantities.kinds import LogFt, Observable, values_of
from bayes_sd.quantities.labels import Label, StateLabel
from bayes_sd.quantities.solution import Solution
from bayes_sd.shellmodel.counting import parities
from bayes_sd.shellmodel.eigen.solver import Wanted
from bayes_sd.shellmodel.interaction import Interaction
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
MAX_GROWTHS = 2
_WEAK_BATCH = 16
_TOO_FEW_TO_EMULATE = 2 * (TYPICAL_CHECKS + FAR_CHECKS + 1)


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

    An observable has no check if it was solved exactly in the end. A failed check is returned only
    where a half-life can still be `following` its main branches.
    """
    centre, points = request.centre, draws if extra is None else np.vstack([draws, extra])
    if len(points) <= _TOO_FEW_TO_EMULATE or all(is_core(centre, g) for g in request.groups):
        return solve_all_exactly(request, points, runner), [None] * len(request.observables)

    emulation = _Emulation(request, region, points, len(draws), runner)
    beyond_any_basis = _failed(emulation.check(at_best=True)) if emulation.failed else []
    if not any(map(unfollowed, beyond_any_basis)):
        # Differences over the `extra` points must not mix exact values with emulated ones.
        logs = [o for o in request.observables if isinstance(o, LogFt) and extra is None]
        dear = [o for o in logs if any(is_large(centre.space, h) for h in emulation.hosts[o])]
        emulation.grow(but=beyond_any_basis + dear)
        for log_ft in logs:
            emulation.solve_weakest(log_ft)
        emulation.solve_failed()
    checks = [emulation.checks[observable] for observable in request.observables]
    return request.solution(emulation.solved, points, emulation.replaced), checks


class _Emulation:
    """What is `solved` at the points so far, and its `checks` against the exact `truths` in some
    `rows`. The first `count` points are the draws."""

    def __init__(
        self, request: Request, region: Region, points: Floats, count: int, runner: Runner
    ) -> None:
        self.request, self.points, self.count, self.runner = request, points, count, runner
        centre, draws = request.centre, points[:count]
        self.hosts = {o: {s.host for s in request.states(o).values()} for o in request.observables}
        fine = {
            host for o, own in self.hosts.items() if not has_rough_check(o, request) for host in own
        }
        groups = [group for group in request.groups if not is_core(centre, group)]
        rough = [group for group in groups if not group.hosts & fine]
        large = [g for g in groups if g.links and any(is_large(centre.space, h) for h in g.hosts)]
        growth = {host: -1 for group in rough + large for host in group.hosts}
        first = build(
            region.covering(draws), _targets(centre, groups), runner, growth, FOR_PREDICTIONS
        )
        self.emulator = replace(first, extrapolates=True)
        cores = {group: points for group in request.groups if group not in groups}
        self.solved = solve_exactly(centre, cores, runner, "Solving exactly")
        self.solved |= self.emulator.solve(points, runner)
        self.rows = {
            g: rows_to_check(first, g, draws, self.solved[g].overlaps[:count], g in rough)
            for g in groups
        }
        checked = {group: draws[own] for group, own in self.rows.items()}
        residuals = dict.fromkeys(rough, ROUGH_RESIDUAL)
        self.truths = solve_exactly(centre, checked, runner, CHECKING, residuals)
        self.growths: dict[Observable, int] = {}
        self.replaced: list[Isobars] = []
        self.last_misses: dict[Observable, float] = {}
        self.checks = self.check()

    @property
    def failed(self) -> list[Observable]:
        return _failed(self.checks)

    def check(self, *, at_best: bool = False) -> dict[Observable, EmulatorCheck | None]:
        """`at_best`, the basis is perfect. A half-life keeps its strength function's error."""
        request, solved, rows = self.request, self.solved, self.rows
        true = solved | {g: solved[g].with_rows(own, self.truths[g]) for g, own in rows.items()}
        exact_rows = {group: own.tolist() for group, own in rows.items()}
        solutions = (
            request.solution(true if at_best else solved, self.points),
            replace(request.solution(true, self.points), exact_rows=exact_rows),
        )
        checks = {
            o: check_of(request, o, solutions, rows, self.count, self.growths.get(o, 0))
            for o in request.observables
        }
        # Draws that were solved anew have no error left, so the last of them speak for the rest.
        for log_ft, miss in self.last_misses.items():
            if own := checks[log_ft]:
                checks[log_ft] = replace(own, max_error=max(own.max_error, miss))
        return checks

    def grow(self, but: Sequence[Observable]) -> None:
        """Often one weak transition fails among many. A larger basis is for its states alone."""
        first = self.emulator.growth
        while failed := [o for o in self.failed if o not in (*self.growths, *but)]:
            self.growths |= dict.fromkeys(failed, 0)
            targets = _targets(self.request.centre, self.request.groups_of(list(self.growths)))
            # An Ex can fail anew once its ground state alone has grown. It needs that same growth.
            growth = dict(self.emulator.growth)
            for host in {host for observable in failed for host in self.hosts[observable]}:
                growth[host] = max(growth.get(host, 0) - 1, first.get(host, 0))
            self.emulator = replace(self.emulator, targets=targets, growth=growth)
            grow_until_accurate(self.emulator, self._too_coarse, MAX_GROWTHS, self.runner)

    def solve_weakest(self, log_ft: LogFt) -> None:
        """Where an amplitude passes through zero, no basis is fine enough for its logarithm. So
        draws are solved from the weakest up, until a whole batch needed no solving."""
        if log_ft not in self.failed or not (check := self.checks[log_ft]):
            return
        request, label = self.request, f"Solving the weakest draws of {log_ft.name}"
        (part,) = request.groups_of([log_ft])
        whole = self._whole(part)
        links, rows = np.array([whole.links.index(x) for x in part.links]), self.rows[whole]

        def values() -> Floats:
            solution = request.solution(self.solved, self.points)
            return values_of(log_ft, solution, request.constants.values)

        emulated = values()
        for first in range(0, self.count, _WEAK_BATCH):
            self.runner.progress(label, first, self.count)
            batch = np.argsort(-emulated)[first : first + _WEAK_BATCH]
            exact = solve_exactly(request.centre, {part: self.points[batch]}, self.runner, "")
            densities = self.solved[whole].densities
            densities[np.ix_(batch, links)] = exact[part].densities
            again = np.flatnonzero(np.isin(rows, batch))
            self.truths[whole].densities[np.ix_(again, links)] = densities[rows[again]][:, links]
            self.last_misses[log_ft] = float(np.abs(values() - emulated)[batch].max())
            if self.last_misses[log_ft] <= check.allowed:
                self.checks = self.check()
                if log_ft not in self.failed:
                    break
        else:
            self.last_misses[log_ft] = 0.0
            self.checks = self.check() | {log_ft: None}
        self.runner.progress(label, self.count, self.count)

    def solve_failed(self) -> None:
        """Every draw of the nuclei whose observables still fail."""
        hosts = {host for observable in self.failed for host in self.hosts[observable]}
        self.replaced = [group for group in self.rows if group.hosts & hosts]
        if self.replaced:
            points = dict.fromkeys(self.replaced, self.points)
            label = "Solving every draw, as the emulator failed its check"
            self.solved |= solve_exactly(self.request.centre, points, self.runner, label)
            self.rows = {g: own for g, own in self.rows.items() if g not in self.replaced}
            self.checks = self.check()

    def _too_coarse(self, finer: Emulator) -> set[Nucleus]:
        if finer is not self.emulator:
            self.emulator = finer
            for part, own in finer.solve(self.points, self.runner).items():
                _overwrite(self.solved[self._whole(part)], self._whole(part), own, part)
            self.growths = {
                o: max(finer.growth.get(host, 0) for host in self.hosts[o]) for o in self.growths
            }
            self.checks = self.check()
        hosts = {host for o in self.failed if o in self.growths for host in self.hosts[o]}
        return hosts & set(finer.targets.hosts)

    def _whole(self, part: Isobars) -> Isobars:
        return next(group for group in self.rows if group.hosts >= part.hosts)


def require_room_to_emulate(labels: Iterable[Label], centre: Interaction, points: float) -> None:
    """Refuse a nucleus at once, and not after the minutes that it takes to find its states."""
    space = centre.space
    for label in labels if points > _TOO_FEW_TO_EMULATE else ():
        if label.nucleus not in space or not is_large(space, label.nucleus):
            continue
        if isinstance(label, StateLabel):
            state = label.in_space(space)
            wanted = Wanted(state.host, state.parity, {state.two_j: 1})
        else:  # Whatever its spin is, it has about this many amplitudes or more.
            parity = parities(space, label.nucleus)[0]
            wanted = Wanted(label.nucleus, parity, {label.nucleus.mass % 2: 1})
        require_room_to_train(centre, wanted)


def _failed(checks: Mapping[Observable, EmulatorCheck | None]) -> list[Observable]:
    return [observable for observable, check in checks.items() if check and not check.passed]


def _targets(centre: Interaction, groups: Sequence[Isobars]) -> Targets:
    own = [group for group in groups if not is_core(centre, group)]
    links = [link for group in own for link in group.links]
    return Targets(centre.space, [state for g in own for state in g.states], further_links=links)


def _overwrite(solved: Solved, group: Isobars, finer: Solved, part: Isobars) -> None:
    states = [group.states.index(state) for state in part.states]
    solved.energies[:, states], solved.overlaps[:, states] = finer.energies, finer.overlaps
    solved.densities[:, [group.links.index(link) for link in part.links]] = finer.densities
