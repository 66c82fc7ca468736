"""How far the states that a basis lacks push its uncorrelated states down.

A draw δ lowers the outer states and the far buffer states by second-order energies too, through
states that the basis lacks. By the linked-cluster theorem these are about the levels' own,
e(δ) = δᵀ level_form δ. So each such state is moved by

    κ [(1 − s) ⟨e⟩ + s e(δ)],

where ⟨e⟩ is the mean over the region. Without it, that is most of the error in a wide region.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.emulator.block import ReducedBlock
from bayes_sd.emulator.region import Region

_FAR = 12.0
"""MeV: a fourth-order energy is about the square of the second-order one, divided by this."""
_LINKED = 0.85
"""κ, where it is not fitted. The Pauli principle blocks a part of the second order: exact solves
give 0.6 for the calcium isotopes, and 1 for vanadium."""
_FOLLOWS = 0.45
"""s. An outer state responds partly to other parameters than a level does. Exact solves of pf
nuclei give 0.35 to 0.6. Snapshots hold the part that follows the draw, so with them s is 0."""
_WORTH_FITTING = 5e-4
"""MeV: the fourth-order energy from which κ is fitted."""
Blocks = Mapping[int, ReducedBlock]
Exact = Callable[[Floats, Mapping[int, Floats]], Mapping[int, Floats]]
"""The levels' energies at one λ, by 2J, given the low eigenvectors of the blocks there."""


def fourth_order(second_order: float) -> float:
    """MeV: roughly what a basis of response vectors alone misses."""
    return second_order**2 / _FAR


def worst_fourth_order(blocks: Iterable[ReducedBlock], region: Region) -> float:
    return max((fourth_order(region.mean_of(own.level_form)) for own in blocks), default=0.0)


def pushed(
    blocks: Blocks, region: Region, exact: Exact, draws: int, *, has_snapshots: bool
) -> dict[int, ReducedBlock]:
    """The blocks of one nucleus, with κ fitted to so many `draws`. Snapshots bring an unknown share
    of the missing states into each basis, so that each block then has a κ of its own."""
    follows = 0.0 if has_snapshots else _FOLLOWS
    if worst_fourth_order(blocks.values(), region) < _WORTH_FITTING:
        strengths = np.full(len(blocks), 0 if has_snapshots else _LINKED)
    else:
        measured = _measured(blocks, region, exact, follows, draws)
        strengths = np.full(len(blocks), np.median(measured, axis=0 if has_snapshots else None))
    pairs = zip(blocks.items(), np.clip(strengths, 0, 2 * _LINKED).tolist(), strict=True)
    return {two_j: _lowered(block, region, strength, follows) for (two_j, block), strength in pairs}


def _measured(blocks: Blocks, region: Region, exact: Exact, follows: float, count: int) -> Floats:
    """The κ that removes each block's error at seeded draws, shape (draws, blocks). To first order,
    a level moves by the push times its weight in the states that are pushed."""
    strengths = np.zeros((count, len(blocks)))
    for row, values in enumerate(region.draw(count, np.random.default_rng(1))):
        shift = values - region.centre.values
        found = {j: np.linalg.eigh(own.matrices(shift[None])[0]) for j, own in blocks.items()}
        true = exact(values, {j: found[j][1][:, : own.low] for j, own in blocks.items()})
        for column, (two_j, block) in enumerate(blocks.items()):
            energies, vectors = (part[..., : block.levels] for part in found[two_j])
            form = block.level_form
            push = (1 - follows) * region.mean_of(form) + follows * shift @ form @ shift
            if moved := push * np.sum(vectors[block.uncorrelated] ** 2):
                strengths[row, column] = np.sum(true[two_j] - energies) / moved
    return strengths


def _lowered(block: ReducedBlock, region: Region, strength: float, follows: float) -> ReducedBlock:
    """No state goes more than a quarter of its way to the last level, but for the part that
    follows the draw, which lowers the levels too."""
    if block.size == block.low:
        return block
    energies, states = block.energies.copy(), block.uncorrelated
    gaps = energies[states] - energies[block.levels - 1]
    mean = strength * (1 - follows) * region.mean_of(block.level_form)
    energies[states] += np.maximum(mean, -gaps / 4)
    return replace(block, energies=energies, push=strength * follows)
