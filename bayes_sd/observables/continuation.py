"""Energies and densities by eigenvector continuation.

Each block's states are combinations c(λ) of a fixed small basis, so ρ(λ) = c_fᵀ ρ_basis c_i. Only
the projected Hamiltonian and ρ_basis are cached. Neither depends on an operator or on the draws.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from bayes_sd.arrays import Floats, Record
from bayes_sd.emulator.block import ReducedBlock
from bayes_sd.emulator.region import Region
from bayes_sd.emulator.training import Fineness, Training, train
from bayes_sd.observables.solutions import (
    Block,
    Channel,
    Group,
    Samples,
    block_of,
    channel_densities,
)
from bayes_sd.shellmodel.energies import Counts, hosts
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.tasks import Runner

FOR_ENERGIES = Fineness(tail=3e-4, lost=3e-5)
FOR_DENSITIES = Fineness(window=1.2, tail=1e-6, lost=3e-7)
"""What a basis leaves to the tail still counts in an energy, but is missing from a density."""
_DRAWS_PER_TASK = 250
_DRAWS_PER_BATCH = 50


def emulate(
    region: Region,
    growths: Mapping[Group, int],
    draws: Floats,
    runner: Runner,
    fineness: Fineness | None = None,
) -> dict[Group, tuple[Samples, Floats]]:
    """Each group's samples from a basis grown so many times, and the strain of each draw.

    The strain, shape (draws,), is the most weight that any state has outside the eigenstates kept
    at the centre. The basis is poorest where it is largest.
    """
    trainings = [_training(region, group, n, fineness) for group, n in growths.items()]
    records = runner.remembered(_continuation, trainings, "Training wave functions")
    shifts = draws - region.centre.values
    tasks = [
        _Evaluation(region, group, record, shifts[first : first + _DRAWS_PER_TASK])
        for group, record in zip(growths, records, strict=True)
        for first in range(0, len(draws), _DRAWS_PER_TASK)
    ]
    done = list(zip(tasks, runner.map(_evaluate, tasks, "Emulating draws"), strict=True))
    parts = {group: [record for task, record in done if task.group == group] for group in growths}
    return {
        group: (Samples.from_records(own), np.concatenate([part["strain"] for part in own]))
        for group, own in parts.items()
    }


def widening(region: Region, draws: Floats) -> float:
    """How many times further from the centre the draws lie than the region's own, at least 1."""
    spread = np.mean(np.sum((draws - region.centre.values) ** 2, axis=1))
    return max(float(np.sqrt(spread / np.sum(region.axes**2))), 1.0)


def region_covering(region: Region, draws: Floats) -> Region:
    """The region, stretched to draws that are much wider or that leave the span of its axes.

    It stretches by powers of two, so that like sets of draws share one training.
    """
    missing = linalg.null_space(region.axes.T)
    shifts = draws - region.centre.values
    outside = shifts @ missing
    inside = draws - outside @ missing.T
    axes = region.axes * 2 ** np.floor(np.log2(widening(region, inside)) + 0.25)
    if outside.size and np.abs(outside).max() > 1e-6:
        width = 2 ** np.ceil(np.log2(np.sqrt(np.mean(outside**2))))
        axes = np.hstack([axes, width * missing])
    return Region(region.centre, axes)


@dataclass(frozen=True, eq=False)
class _Training:
    region: Region
    counts: dict[Nucleus, Counts]
    channels: list[Channel]
    fineness: Fineness


@dataclass(frozen=True, eq=False)
class _Evaluation:
    region: Region
    group: Group
    trained: Record
    shifts: Floats


def _training(region: Region, group: Group, growth: int, fineness: Fineness | None) -> _Training:
    fineness = fineness or (FOR_DENSITIES if group.links else FOR_ENERGIES)
    for _ in range(growth):
        fineness = fineness.grown()
    return _Training(region, hosts(region.centre.space, group.states), group.channels, fineness)


def _prefix(block: Block) -> str:
    return f"{block[0]}-{block[1]}"


def _continuation(task: _Training) -> Record:
    record: Record = {}
    vectors = {}
    for host, counts in task.counts.items():
        trained = train(Training(task.region, host, counts, task.fineness))
        for two_j, block in trained.blocks.items():
            record |= block.to_record(_prefix((host, two_j)))
            vectors[host, two_j] = trained.vectors[two_j]
    between = channel_densities(task.region.centre.space, vectors, task.channels)
    return record | {f"densities/{k}": densities for k, densities in enumerate(between)}


def _evaluate(task: _Evaluation) -> Record:
    group = task.group
    samples = Samples.zeros(task.region.centre.space, group, len(task.shifts))
    strain = np.zeros(len(task.shifts))
    blocks = {
        key: ReducedBlock.from_record(task.trained, _prefix(key))
        for key in set(map(block_of, group.states))
    }
    solved = {key: _eigenstates(block, task.shifts) for key, block in blocks.items()}
    mixing = {}
    for column, state in enumerate(group.states):
        energies, vectors = solved[block_of(state)]
        mixing[state] = vectors[:, :, state.rank - 1]
        samples.energies[:, column] = energies[:, state.rank - 1]
        samples.overlaps[:, column] = mixing[state][:, state.rank - 1] ** 2
        outer = mixing[state][:, blocks[block_of(state)].low :]
        strain = np.maximum(strain, np.sum(outer**2, axis=1))
    for column, link in enumerate(group.links):
        between = task.trained[f"densities/{group.channels.index(link.channel)}"]
        moved = np.tensordot(mixing[link.initial], between, (1, -1))
        samples.densities[:, column] = np.einsum("dtabf,df->dtab", moved, mixing[link.final])
    return samples._asdict() | {"strain": strain}


def _eigenstates(block: ReducedBlock, shifts: Floats) -> tuple[Floats, Floats]:
    """Shapes (draws, levels) and (draws, size, levels)."""
    pairs = [
        linalg.eigh(matrix, subset_by_index=(0, block.levels - 1), check_finite=False)
        for first in range(0, len(shifts), _DRAWS_PER_BATCH)
        for matrix in block.matrices(shifts[first : first + _DRAWS_PER_BATCH])
    ]
    return np.array([pair[0] for pair in pairs]), np.array([pair[1] for pair in pairs])
