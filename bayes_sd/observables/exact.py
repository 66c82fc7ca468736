"""Energies and densities from the exact solver, draw by draw."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayes_sd.arrays import Floats, Record
from bayes_sd.observables.solutions import Block, Group, Samples, block_of, channel_densities
from bayes_sd.shellmodel.energies import hosts
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.solver import ENERGY_RESIDUAL, solve
from bayes_sd.tasks import Runner

DENSITY_RESIDUAL = 3e-4
"""MeV. A density's error is first order in the residual, and it must be able to judge emulators."""
_DRAWS_PER_TASK = 16


def solve_exactly(
    centre: Interaction, draws: Mapping[Group, Floats], runner: Runner, label: str
) -> dict[Group, Samples]:
    """The samples of each group at its own draws, which have shape (draws, parameters)."""
    tasks = [
        _Task(centre, group, rows[first : first + _DRAWS_PER_TASK])
        for group, rows in draws.items()
        for first in range(0, len(rows), _DRAWS_PER_TASK)
    ]
    done = list(zip(tasks, runner.remembered(_exact_samples, tasks, label), strict=True))
    return {
        group: Samples.from_records([record for task, record in done if task.group == group])
        for group in draws
    }


def is_core(centre: Interaction, group: Group) -> bool:
    """Whether there are no valence nucleons, so that there is nothing to solve."""
    return not any(centre.space.valence(group.states[0].nucleus))


@dataclass(frozen=True, eq=False)
class _Task:
    centre: Interaction
    group: Group
    draws: Floats


def _exact_samples(task: _Task) -> Record:
    centre, group = task.centre, task.group
    samples = Samples.zeros(centre.space, group, len(task.draws))
    if is_core(centre, group):
        samples.overlaps[:] = 1
        return samples._asdict()

    tolerance = DENSITY_RESIDUAL if group.links else ENERGY_RESIDUAL
    found: dict[Block, list[Floats]] = {}
    for host, counts in hosts(centre.space, group.states).items():
        start = solve(centre, host, counts, tolerance=ENERGY_RESIDUAL)
        for row, values in enumerate(task.draws):
            moved = solve(centre.with_values(values), host, counts, tolerance=tolerance, near=start)
            for two_j, vectors in moved.vectors.items():
                found.setdefault((host, two_j), []).append(vectors)
            for column, state in enumerate(group.states):
                if state.nucleus == host:
                    two_j, k = state.two_j, state.rank - 1
                    samples.energies[row, column] = moved.energies[two_j][k]
                    overlap = moved.vectors[two_j][:, k] @ start.vectors[two_j][:, k]
                    samples.overlaps[row, column] = overlap**2

    # One pass over the basis serves all draws: their vectors stand side by side.
    stacked = {block: np.hstack(parts) for block, parts in found.items()}
    between = channel_densities(centre.space, stacked, group.channels)
    for column, link in enumerate(group.links):
        final, initial = (
            np.arange(len(task.draws)) * found[block_of(state)][0].shape[1] + state.rank - 1
            for state in (link.final, link.initial)
        )
        densities = between[group.channels.index(link.channel)][..., final, initial]
        samples.densities[:, column] = np.moveaxis(densities, -1, 0)
    return samples._asdict()
