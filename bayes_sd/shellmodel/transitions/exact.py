"""Energies and densities from the exact solver, draw by draw."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayes_sd.arrays import Floats, Record
from bayes_sd.shellmodel.eigen.energies import effort, solves_for
from bayes_sd.shellmodel.eigen.limits import memory_needed
from bayes_sd.shellmodel.eigen.solver import ENERGY_RESIDUAL, Block, solve
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.transitions.densities import DensityOperator, Stretched
from bayes_sd.shellmodel.transitions.targets import Isobars, Solved, Targets
from bayes_sd.tasks import Runner

DENSITY_RESIDUAL = 3e-4
"""MeV. A density's error is first order in the residual, and it must be able to judge emulators."""
ROUGH_RESIDUAL, FINE_RESIDUAL = 2e-3, 1e-4
"""For densities whose theory error is several percent, and for those given without any error."""
_DRAWS_PER_TASK = 16


def solve_exactly(
    centre: Interaction,
    draws: Mapping[Isobars, Floats],
    runner: Runner,
    label: str,
    residuals: Mapping[Isobars, float] | None = None,
) -> dict[Isobars, Solved]:
    """Each group at its own draws, of shape (draws, parameters), to its own residual if any."""
    residuals = dict.fromkeys(draws, DENSITY_RESIDUAL) | dict(residuals or {})
    tasks = [
        _Task(centre, group, rows[first : first + _DRAWS_PER_TASK], residuals[group])
        for group, rows in draws.items()
        for first in range(0, len(rows), _DRAWS_PER_TASK)
    ]
    tasks.sort(key=lambda task: -task.cost // len(task.draws))
    done = list(zip(tasks, runner.remembered(_solve_group, tasks, label), strict=True))
    return {
        group: Solved.from_records([record for task, record in done if task.group == group])
        for group in draws
    }


def exact_outputs(
    centre: Interaction, targets: Targets, draws: Floats, runner: Runner, label: str
) -> Floats:
    """Shape (draws, outputs)."""
    return targets.outputs(
        solve_exactly(centre, dict.fromkeys(targets.groups, draws), runner, label)
    )


def is_core(centre: Interaction, group: Isobars) -> bool:
    """Whether there are no valence nucleons, so that there is nothing to emulate."""
    return group.hosts == {centre.space.core}


@dataclass(frozen=True, eq=False)
class _Task:
    centre: Interaction
    group: Isobars
    draws: Floats
    residual: float

    @property
    def cost(self) -> int:
        return len(self.draws) * sum(effort(self.centre.space, host) for host in self.group.hosts)

    @property
    def memory(self) -> int:
        space, states = self.centre.space, max(state.rank for state in self.group.states)
        return max(memory_needed(space, host, states) for host in self.group.hosts)


def _solve_group(task: _Task) -> Record:
    centre, group = task.centre, task.group
    solved = Solved.zeros(centre.space, group, len(task.draws))
    tolerance = task.residual if group.links else ENERGY_RESIDUAL
    found: dict[Block, list[Floats]] = {}
    is_centre = np.array_equal(task.draws, centre.values[None])
    for wanted in solves_for(centre, group.states):
        moved = start = solve(centre, wanted, tolerance=tolerance if is_centre else ENERGY_RESIDUAL)
        for row, values in enumerate(task.draws):
            if not is_centre:
                moved = solve(centre.with_values(values), wanted, tolerance=tolerance, near=start)
            moved.require_physical()
            for block in wanted.blocks:
                found.setdefault(block, []).append(moved.vectors[block.two_j])
            for column, state in enumerate(group.states):
                if Block.of(state) in wanted.blocks:
                    two_j, k = state.two_j, state.rank - 1
                    solved.energies[row, column] = moved.energies[two_j][k]
                    overlap = moved.vectors[two_j][:, k] @ start.vectors[two_j][:, k]
                    solved.overlaps[row, column] = overlap**2

    # One pass over the basis serves all draws: their vectors stand side by side.
    stacked = {
        key: Stretched.from_coupled(centre.space, key, np.hstack(found[key]))
        for key in {block for channel in group.channels for block in channel[:2]}
    }
    for channel in group.channels:
        initial, final = stacked[channel[0]], stacked[channel[1]]
        operator = DensityOperator(initial.basis, final.basis, channel[2], centre.conserves_isospin)
        between = operator.between(final.amplitudes, initial.amplitudes)
        for column, link in enumerate(group.links):
            if link.channel == channel:
                rows, columns = (
                    np.arange(len(task.draws)) * found[Block.of(s)][0].shape[1] + s.rank - 1
                    for s in (link.final, link.initial)
                )
                solved.densities[:, column] = np.moveaxis(between[..., rows, columns], -1, 0)
    return solved._asdict()
