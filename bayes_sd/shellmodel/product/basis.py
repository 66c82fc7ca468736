"""The M-scheme basis of a nucleus, and where each of its states is in a wave function.

A state is |proton determinant⟩|neutron determinant⟩, with all protons to the left. The kind with
fewer determinants gives the *rows* and the other the *columns*. Each allowed pair of a row sector
and a column sector is a dense *block*, in which |r, c⟩ is at `offset + r × stride + c`. So the
length of a wave function is the truncated dimension.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_sd.arrays import Booleans, Integers, ranges, starts_of
from bayes_sd.shellmodel.counting import Grade, allowed_grades, determinants_by_m
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.product.determinants import (
    FEW_DETERMINANTS,
    Species,
    large_species,
    small_species,
)
from bayes_sd.shellmodel.product.kernels import Slabs
from bayes_sd.shellmodel.space import KINDS, NEUTRON, PROTON, ValenceSpace


class Blocks(NamedTuple):
    """Sorted by row sector, and so by the rows' M."""

    row_sector: Integers
    column_sector: Integers
    offset: Integers
    stride: Integers


@dataclass(frozen=True, eq=False)
class MSchemeBasis:
    """The states of one M and one parity."""

    space: ValenceSpace
    nucleus: Nucleus
    two_m: int
    parity: int

    @cached_property
    def _totals(self) -> list[float]:
        by_kind = (determinants_by_m(self.space, self.nucleus, kind) for kind in KINDS)
        return [sum(by_m.sum() for by_m in own.values()) for own in by_kind]

    @cached_property
    def row_kind(self) -> int:
        """A kind without valence nucleons is the rows even beside a full one."""
        protons, neutrons = zip(self._totals, self.space.valence(self.nucleus), strict=True)
        return PROTON if protons <= neutrons else NEUTRON

    @cached_property
    def _sector_pairs(self) -> list[tuple[tuple[int, Grade], tuple[int, Grade]]]:
        """The protons' and the neutrons' sector of each block."""
        protons, neutrons = (determinants_by_m(self.space, self.nucleus, kind) for kind in KINDS)
        return [
            ((two_m, p), (self.two_m - two_m, n))
            for p, n in allowed_grades(self.space, self.nucleus, self.parity)
            for two_m in range(1 - len(protons[p]), len(protons[p]), 2)
            if abs(self.two_m - two_m) < len(neutrons[n])
        ]

    @cached_property
    def species(self) -> tuple[Species, ...]:
        """Of the protons and of the neutrons. If they are alike, they are one object."""
        found = []
        for kind, particles in enumerate(self.space.valence(self.nucleus)):
            make, sectors = large_species, {pair[kind] for pair in self._sector_pairs}
            if self._totals[kind] <= FEW_DETERMINANTS:
                every = determinants_by_m(self.space, self.nucleus, kind).items()
                make = small_species
                sectors = {
                    (m, grade) for grade, own in every for m in range(1 - len(own), len(own), 2)
                }
            given = (self.space.by_kind[kind], particles, self.space.weights[kind])
            found.append(make(*given, tuple(sorted(sectors))))
        return tuple(found)

    @property
    def rows(self) -> Species:
        return self.species[self.row_kind]

    @property
    def columns(self) -> Species:
        return self.species[1 - self.row_kind]

    @property
    def is_of_one_kind(self) -> bool:
        return not self.rows.particles

    @cached_property
    def blocks(self) -> Blocks:
        numbers = [{own: k for k, own in enumerate(kind.sectors)} for kind in self.species]
        order = (self.row_kind, 1 - self.row_kind)
        row, column = np.array(
            sorted([numbers[kind][pair[kind]] for kind in order] for pair in self._sector_pairs)
        ).T
        width, height = (
            np.diff(self.columns.sector_starts)[column],
            np.diff(self.rows.sector_starts),
        )
        # The blocks of one row sector stand side by side.
        stride, left = np.bincount(row, width, len(height)).astype(int), starts_of(width)
        offset = starts_of(stride * height)[row] + left[:-1] - left[np.searchsorted(row, row)]
        return Blocks(row, column, offset, stride[row])

    @cached_property
    def block_sizes(self) -> Integers:
        row, column, _, _ = self.blocks
        return np.diff(self.rows.sector_starts)[row] * np.diff(self.columns.sector_starts)[column]

    @cached_property
    def dimension(self) -> int:
        return int(self.block_sizes.sum())

    @cached_property
    def block_of(self) -> Integers:
        """By row sector and column sector, with −1 where there is none."""
        table = np.full((len(self.rows.sectors), len(self.columns.sectors)), -1)
        table[self.blocks[:2]] = np.arange(len(self.blocks.offset))
        return table

    @cached_property
    def neighbours(self) -> tuple[Integers, ...]:
        """The target and the source of each two blocks that one jump of each kind joins."""
        joined = np.ones((len(self.blocks.offset),) * 2, bool)
        for kind, sector in zip((self.rows, self.columns), self.blocks[:2], strict=True):
            reaches = np.zeros((len(kind.sectors), len(kind.sectors) + 1), bool)
            reaches[np.arange(len(reaches))[:, None, None], kind.sector_after] = True
            joined &= reaches[sector][:, sector]
        return np.nonzero(joined)

    def index(self, proton: Integers, neutron: Integers) -> Integers:
        """The basis states of these determinants, with −1 for a pair that is not allowed."""
        row, column = (proton, neutron) if self.row_kind == PROTON else (neutron, proton)
        block = self.block_of[self.rows.sector[row], self.columns.sector[column]]
        place = self.blocks.offset[block] + self.rows.position[row] * self.blocks.stride[block]
        return np.where(block < 0, -1, place + self.columns.position[column])

    def span(self, kind: int, blocks: Booleans) -> range:
        """The families of one kind that tables must list, for products in these blocks. A small
        species lists all, so that other bases can share its tables."""
        own = self.species[kind]
        is_small = len(own) <= FEW_DETERMINANTS
        family = own.family if is_small else own.family[self.blocks[kind != self.row_kind][blocks]]
        return range(family.min(), family.max() + 1)

    def slabs(self, kind: int, blocks: Booleans) -> tuple[Slabs, Integers]:
        """Where a matrix among one kind's determinants acts, if it keeps to their families, and the
        family of each slab. `blocks` must hold all or none of those with one M of the rows."""
        (table, addresses), family, block = self._slabs[kind]
        return Slabs(table[blocks[block]], addresses), family[blocks[block]]

    @cached_property
    def _slabs(self) -> list[tuple[Slabs, Integers, Integers]]:
        """One for each sector of the spectators."""
        found: list[tuple[Slabs, Integers, Integers]] = []
        for kind, own in enumerate(self.species):
            is_rows, other = kind == self.row_kind, self.species[1 - kind]
            sector, others = self.blocks[:2][:: 1 if is_rows else -1]
            spectators, block = np.unique(others, return_index=True)
            family = own.family[sector[block]]
            first, count = own.family_starts[family], np.diff(own.family_starts)[family]
            slab, acting = ranges(first, count)
            pair = (acting, other.sector_starts[spectators][slab])
            addresses = self.index(*pair[:: 1 if kind == PROTON else -1]).astype(np.int32)
            zero = starts_of(count)[:-1] - first
            step = np.ones_like(block) if is_rows else self.blocks.stride[block]
            table = (first, count, zero, zero, np.diff(other.sector_starts)[spectators], step)
            found.append((Slabs(np.column_stack(table), addresses), family, block))
        return found
