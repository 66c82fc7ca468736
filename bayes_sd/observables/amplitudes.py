"""The measured and the model amplitudes of a table of strengths, for its calibration."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.emulator.building import CHECKING, build, grow_until_accurate
from bayes_sd.emulator.emulator import Emulator
from bayes_sd.emulator.region import Region
from bayes_sd.emulator.training import Cutoff, Cutoffs
from bayes_sd.errors import ConvergenceError
from bayes_sd.observables.request import Request
from bayes_sd.quantities.constants import DEFAULT_CONSTANTS
from bayes_sd.quantities.kinds import MatrixElement
from bayes_sd.quantities.measured import MeasuredAmplitude, MeasuredStrength, to_amplitudes
from bayes_sd.quantities.solution import Solution
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.transitions.exact import solve_exactly
from bayes_sd.shellmodel.transitions.targets import Targets
from bayes_sd.tasks import Runner

COARSE = Cutoffs(Cutoff(), Cutoff(lost=2e-4))
"""Beside a theory error of several percent, an amplitude needs no fine basis."""
ALLOWED_ERROR = 0.5
"""The emulator's rms error over a table's amplitudes, relative to their rms spread over λ."""
_CHECKED_DRAWS = 2
_MAX_GROWTHS = 3


def amplitudes_of(
    table: Sequence[MeasuredStrength], region: Region, draws: Floats, runner: Runner
) -> tuple[list[MeasuredAmplitude], list[dict[str, Floats]]]:
    """Each row as an amplitude, and the matrix elements of its operator's parts in each draw."""
    elements = [row.element for row in table]
    request = Request.prepare(elements, region.centre, DEFAULT_CONSTANTS, {}, runner)
    measured = to_amplitudes(table, region.centre, runner)
    checks = dict.fromkeys(request.groups, draws[:_CHECKED_DRAWS])
    exact = request.solution(
        solve_exactly(region.centre, checks, runner, CHECKING), draws[:_CHECKED_DRAWS]
    )
    links = [link for group in request.groups for link in group.links]
    targets = Targets(region.centre.space, (), further_links=links)
    emulator = build(region.covering(draws), targets, runner, cutoff=COARSE)
    solutions = []

    def too_coarse(emulator: Emulator) -> set[Nucleus]:
        solutions.append(
            request.solution(replace(emulator, extrapolates=True).solve(draws, runner), draws)
        )
        is_accurate = _is_accurate(elements, solutions[-1], exact)
        return set() if is_accurate else {host for g in request.groups for host in g.hosts}

    if grow_until_accurate(emulator, too_coarse, _MAX_GROWTHS, runner)[1]:
        raise ConvergenceError(
            "The posterior is too wide to emulate these amplitudes. Add levels or narrow the prior."
        )
    return measured, [element.parts(solutions[-1]) for element in elements]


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
