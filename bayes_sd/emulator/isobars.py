"""The emulator of some isobars: their reduced blocks, and the densities between those bases.

With c(δ) the eigenvectors of the reduced blocks, the density between levels i and f is

    ρ(δ) = c_fᵀ ρ_basis c_i + c_f[f] c_i[i] (slopes · δ).

`slopes` is the first-order share of the response that the bases dropped. Its two factors are the
overlaps with the states at the centre, and give it the eigenvectors' sign.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayes_sd.arrays import Floats, Record
from bayes_sd.emulator.block import Perturbed, ReducedBlock
from bayes_sd.emulator.region import Region
from bayes_sd.emulator.stack import Stack
from bayes_sd.emulator.training import Basis, Cutoff, Training, memory_to_train, train
from bayes_sd.shellmodel.eigen.energies import effort
from bayes_sd.shellmodel.eigen.solver import Block, Wanted
from bayes_sd.shellmodel.nucleus import State
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.shellmodel.transitions.densities import DensityOperator, Stretched
from bayes_sd.shellmodel.transitions.targets import Isobars, Link, Solved

_BATCH = 64


@dataclass(frozen=True, eq=False)
class IsobarTraining:
    """Everything that the emulator of some isobars depends on. It is what the cache is keyed by."""

    region: Region
    solves: Sequence[Wanted]
    links: Sequence[Link]
    cutoff: Cutoff

    @property
    def cost(self) -> int:
        return sum(effort(self.region.centre.space, wanted.host) for wanted in self.solves)

    @property
    def memory(self) -> int:
        return max(memory_to_train(self.region.centre, wanted) for wanted in self.solves)


def train_isobars(task: IsobarTraining) -> Record:
    space = task.region.centre.space
    bases = {
        Block(wanted.host, wanted.parity, two_j): basis
        for wanted in task.solves
        for two_j, basis in train(Training(task.region, wanted, task.cutoff)).items()
    }
    record: Record = {}
    for key, basis in bases.items():
        record |= basis.block.to_record(_name(key))
    linked = {state for link in task.links for state in (link.initial, link.final)}
    vectors = {
        k: Stretched.from_coupled(space, k, bases[k].vectors) for k in set(map(Block.of, linked))
    }
    dropped = {state: _dropped(space, state, bases[Block.of(state)]) for state in linked}
    for number, channel in enumerate(sorted({link.channel for link in task.links})):
        initial, final = vectors[channel[0]], vectors[channel[1]]
        operator = DensityOperator(
            initial.basis, final.basis, channel[2], task.region.centre.conserves_isospin
        )
        record[f"densities/{number}"] = operator.between(final.amplitudes, initial.amplitudes)
        for k, link in enumerate(task.links):
            if link.channel == channel:
                first = initial.amplitudes[:, [link.initial.rank - 1]]
                last = final.amplitudes[:, [link.final.rank - 1]]
                record[f"slopes/{k}"] = (
                    operator.between(last, dropped[link.initial])[..., 0, :]
                    + operator.between(dropped[link.final], first)[..., 0]
                )
    return record


@dataclass(frozen=True, eq=False)
class ReducedIsobars:
    """For each link, `densities` has shape (2, orbits, orbits, final basis, initial basis), and
    `slopes` (2, orbits, orbits, parameters)."""

    space: ValenceSpace
    group: Isobars
    blocks: Mapping[Block, ReducedBlock]
    densities: Sequence[Floats]
    slopes: Sequence[Floats]

    @classmethod
    def from_record(cls, space: ValenceSpace, group: Isobars, record: Record) -> Self:
        keys, channels = sorted(set(map(Block.of, group.states))), group.channels
        return cls(
            space,
            group,
            {key: ReducedBlock.from_record(record, _name(key)) for key in keys},
            [record[f"densities/{channels.index(link.channel)}"] for link in group.links],
            [record[f"slopes/{k}"] for k in range(len(group.links))],
        )

    @cached_property
    def rows(self) -> dict[State, int]:
        """Where each state is among the levels of all blocks."""
        starts = np.cumsum([0] + [block.levels for block in self.blocks.values()]).tolist()
        first = dict(zip(self.blocks, starts, strict=False))
        return {state: first[Block.of(state)] + state.rank - 1 for state in self.group.states}

    def solve(self, shifts: Floats, *, with_vectors: bool = True) -> Solved:
        """At δ of shape (draws, parameters). Without vectors there are only energies."""
        solved, rows = Solved.zeros(self.space, self.group, len(shifts)), list(self.rows.values())
        for first in range(0, len(shifts), _BATCH):
            draws = slice(first, first + _BATCH)
            energies, vectors, _ = self._stack.diagonalise(shifts[draws], with_vectors)
            solved.energies[draws] = energies[:, rows]
            if not with_vectors:
                continue
            own = {s: vectors[row, : self.blocks[Block.of(s)].size] for s, row in self.rows.items()}
            overlap = {state: vector[state.rank - 1] for state, vector in own.items()}
            solved.overlaps[draws] = np.column_stack(list(overlap.values())) ** 2
            for k, (initial, final, _) in enumerate(self.group.links):
                basis = self.densities[k]
                moved = (basis.reshape(-1, basis.shape[-1]) @ own[initial]).reshape(
                    *basis.shape[:-1], -1
                )
                density = np.einsum("tabfd,fd->dtab", moved, own[final])
                restored = self.slopes[k] @ (shifts[draws].T * overlap[initial] * overlap[final])
                solved.densities[draws, k] = density + np.moveaxis(restored, -1, 0)
        return solved

    def linearise(self, shift: Floats) -> Solved:
        """The slow twin of `solve`, at one δ. Row 0 holds the values, and row 1 + i their ∂/∂λᵢ."""
        solved = Solved.zeros(self.space, self.group, 1 + len(shift))
        derivatives = {key: block.derivatives(shift) for key, block in self.blocks.items()}
        for k, state in enumerate(self.group.states):
            energies, jacobian = derivatives[Block.of(state)]
            solved.energies[:, k] = np.r_[energies[state.rank - 1], jacobian[state.rank - 1]]
        perturbed = self.perturbed(shift) if self.group.links else {}
        for k, (initial, final, _) in enumerate(self.group.links):
            first, last = (perturbed[Block.of(s)].with_slopes(s.rank - 1) for s in (initial, final))
            density = self.densities[k] @ first[0] @ last.T
            density[..., 1:] += last[0] @ self.densities[k] @ first[1:].T
            signs = first[:, initial.rank - 1], last[:, final.rank - 1]
            factor = signs[0] * signs[1][0]
            factor[1:] += signs[0][0] * signs[1][1:]
            density += (self.slopes[k] @ shift)[..., None] * factor
            density[..., 1:] += factor[0] * self.slopes[k]
            solved.densities[:, k] = np.moveaxis(density, -1, 0)
        return solved

    def perturbed(self, shift: Floats, broadening: float = 0.0) -> dict[Block, Perturbed]:
        return {key: Perturbed(block, shift, broadening) for key, block in self.blocks.items()}

    @cached_property
    def _stack(self) -> Stack:
        return Stack(list(self.blocks.values()))


def _name(block: Block) -> str:
    return "_".join(map(str, block))


def _dropped(space: ValenceSpace, state: State, basis: Basis) -> Floats:
    """The M-scheme amplitudes of the response that this level's basis lacks, by parameter."""
    columns = basis.outer @ basis.dropped[state.rank - 1]
    return Stretched.from_coupled(space, Block.of(state), columns).amplitudes
