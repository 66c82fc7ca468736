"""Keeping a request's checked draws in the cache, so that the same request solves nothing again."""

from dataclasses import astuple

import numpy as np

from bayes_sd.arrays import Floats, Record
from bayes_sd.emulator.region import Region
from bayes_sd.observables.checking import EmulatorCheck
from bayes_sd.observables.emulating import solve_checked
from bayes_sd.observables.request import Request
from bayes_sd.quantities.beta_following import unfollowed
from bayes_sd.quantities.kinds import operators_of
from bayes_sd.quantities.solution import Solution
from bayes_sd.shellmodel.transitions.targets import Solved
from bayes_sd.tasks import Runner, task_key


def solve_once(
    request: Request, region: Region, draws: Floats, runner: Runner, extra: Floats | None = None
) -> tuple[Solution, list[EmulatorCheck | None]]:
    """What `solve_checked` gives."""
    space, groups = request.centre.space, request.groups
    # The checks, and so the size of the basis, depend on what is made of the wave functions.
    uses = [
        (each.name, [op.parts(space) for _, op in operators_of(each)], sorted(unfollowed(each)))
        for each in request.observables
    ]
    inputs = (region.centre, region.axes, draws, extra, groups, uses, request.constants.values)
    key = task_key(solve_once, (*inputs, request.error_scales))  # type: ignore[arg-type]
    if (record := runner.store.get(key)) is None:
        record = _packed(request, *solve_checked(request, region, draws, runner, extra))
        runner.store[key] = record
    solved = {
        group: Solved(*(record[f"{name}_{k}"] for name in Solved._fields))
        for k, group in enumerate(groups)
    }
    exact = [group for group, is_exact in zip(groups, record["exact"], strict=True) if is_exact]
    checks = [
        EmulatorCheck(largest, rms, allowed, int(count), int(growths)) if count else None
        for largest, rms, allowed, count, growths in record["checks"].tolist()
    ]
    points = draws if extra is None else np.vstack([draws, extra])
    return request.solution(solved, points, exact), checks


def _packed(request: Request, solution: Solution, checks: list[EmulatorCheck | None]) -> Record:
    record = {
        f"{name}_{k}": array
        for k, group in enumerate(request.groups)
        for name, array in solution.solved[group]._asdict().items()
    }
    record["exact"] = np.array([group in solution.exact_rows for group in request.groups])
    record["checks"] = np.array([astuple(check) if check else [0.0] * 5 for check in checks])
    return record
