"""The Slater determinants of one kind of nucleon.

A determinant is an integer whose bit k says that substate k is filled. It stands for
a†_k1 a†_k2 … |core⟩ with k1 < k2 < …, so a†_k and a_k carry (−1)^(filled bits below k).

A *partition* is a set of orbit occupations. The determinants of one M and one `Grade` are a
*sector*: a space's rules keep or drop it as a whole.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bayes_sd.arrays import Integers, ranges
from bayes_sd.shellmodel.counting import Grade, Weights
from bayes_sd.shellmodel.simd import inlined, kernel
from bayes_sd.shellmodel.space import Orbits, substates

FEW_DETERMINANTS = 5000
"""Up to here a species holds every M, so that all bases share it, and its tables are all kept."""
Result = TypeVar("Result")


class Patterns(NamedTuple):
    """The determinants of a single orbit, by their number of nucleons and then by M.

    `key` sorts them so. `place` and `two_m` are looked up by a determinant's bits.
    """

    bits: Integers
    key: Integers
    place: Integers
    two_m: Integers

    @staticmethod
    def key_of(particles: Any, two_m: Any) -> Any:
        return 4096 * particles + two_m


@cache
def patterns(two_j: int) -> Patterns:
    every = np.arange(2 << two_j)
    two_m = (every[:, None] >> np.arange(two_j + 1) & 1) @ np.arange(-two_j, two_j + 1, 2)
    key = Patterns.key_of(np.bitwise_count(every).astype(int), two_m)
    bits = np.argsort(key, kind="stable")
    return Patterns(bits, key[bits], np.argsort(bits), two_m)


@dataclass(frozen=True, eq=False)
class Species:
    """The determinants of `particles` like nucleons in these `sectors`, each a 2M and a grade.

    They are sorted by sector, then by partition, and then by the orbits' own determinants, of which
    the first in `coupling_order` changes fastest.
    """

    orbits: Orbits
    particles: int
    weights: Weights
    sectors: tuple[tuple[int, Grade], ...]

    def __len__(self) -> int:
        return len(self.bits)

    @cached_property
    def first_bits(self) -> Integers:
        """Where each orbit's substates begin, and then the number of substates."""
        return np.cumsum([0] + [orbit.two_j + 1 for orbit in self.orbits])

    @property
    def size(self) -> int:
        return int(self.first_bits[-1])

    @property
    def coupling_order(self) -> list[int]:
        return sorted(range(len(self.orbits)), key=lambda orbit: -self.orbits[orbit].two_j)

    @cached_property
    def grades(self) -> list[Grade]:
        return sorted({grade for _, grade in self.sectors})

    @cached_property
    def sector_m(self) -> Integers:
        return np.array([two_m for two_m, _ in self.sectors])

    @cached_property
    def sector_grade(self) -> Integers:
        """As an index into `grades`."""
        return np.array([self.grades.index(grade) for _, grade in self.sectors])

    @cached_property
    def family(self) -> Integers:
        """For each sector, which run of one M and one parity it is in. H_pp keeps to a family."""
        parity = np.array([grade.parity for _, grade in self.sectors])
        return np.unique(4 * self.sector_m + parity, return_inverse=True)[1]

    @cached_property
    def family_starts(self) -> Integers:
        """The first determinant of each."""
        return self.sector_starts[np.searchsorted(self.family, np.arange(self.family[-1] + 2))]

    def determinants_of(self, families: range) -> tuple[int, int]:
        """The first of them, and the one after the last."""
        return int(self.family_starts[families.start]), int(self.family_starts[families.stop])

    @cached_property
    def _graded_partitions(self) -> tuple[Integers, Integers]:
        found = np.zeros((1, 0), int)
        for index, orbit in enumerate(self.orbits):
            left = self.particles - found.sum(axis=1)
            least = np.maximum(left - (self.size - self.first_bits[index + 1]), 0)
            owner, count = ranges(least, np.minimum(left, orbit.two_j + 1) - least + 1)
            found = np.column_stack([found[owner], count])
        odd = found @ np.array([orbit.ell for orbit in self.orbits], int) % 2
        counts = found @ np.array(self.weights, int).reshape(len(self.weights), found.shape[1]).T
        number = {(parity, *own): k for k, (parity, own) in enumerate(self.grades)}
        keys = np.column_stack([1 - 2 * odd, counts]).tolist()
        grade = np.array([number.get(tuple(key), -1) for key in keys])
        order = np.argsort(grade, kind="stable")[np.count_nonzero(grade < 0) :]
        return found[order], grade[order]

    @property
    def partitions(self) -> Integers:
        """Shape (partitions, orbits), sorted by grade."""
        return self._graded_partitions[0]

    @property
    def partition_grade(self) -> Integers:
        return self._graded_partitions[1]

    @cached_property
    def _determinants(self) -> tuple[Integers, Integers, Integers]:
        by_grade = np.searchsorted(self.partition_grade, np.arange(len(self.grades) + 1))
        sector, partition = ranges(
            by_grade[self.sector_grade], np.diff(by_grade)[self.sector_grade]
        )
        highest = self.partitions * (np.diff(self.first_bits) - self.partitions)
        reach, left, bits = highest.sum(axis=1), self.sector_m[sector], np.zeros_like(sector)
        for orbit in reversed(self.coupling_order):
            # Only those that leave an M which the other orbits can still reach.
            own, reach = patterns(self.orbits[orbit].two_j), reach - highest[:, orbit]
            aim = own.key_of(self.partitions[partition, orbit], left)
            first = np.searchsorted(own.key, aim - reach[partition])
            owner, k = ranges(first, np.searchsorted(own.key, aim + reach[partition] + 1) - first)
            sector, partition = sector[owner], partition[owner]
            left = left[owner] - own.two_m[own.bits[k]]
            bits = bits[owner] | own.bits[k] << self.first_bits[orbit]
        return bits[left == 0], sector[left == 0], partition[left == 0]

    @property
    def bits(self) -> Integers:
        return self._determinants[0]

    @property
    def sector(self) -> Integers:
        return self._determinants[1]

    @property
    def partition(self) -> Integers:
        return self._determinants[2]

    @cached_property
    def sector_starts(self) -> Integers:
        return np.searchsorted(self.sector, np.arange(len(self.sectors) + 1))

    @cached_property
    def position(self) -> Integers:
        """Each determinant's place within its sector."""
        return np.arange(len(self)) - self.sector_starts[self.sector]

    @cached_property
    def hash_table(self) -> Integers:
        """For `find`."""
        return _hash_table(self.bits, np.full(4 << len(self).bit_length(), -1, np.int32))

    def index(self, bits: Integers) -> Integers:
        """Of these determinants, with −1 for one that is not here."""
        return _find_all(self.hash_table, self.bits, bits)

    @cached_property
    def sector_after(self) -> Integers:
        """The sector that a†_α a_γ leads to, or −1 if it is not here, with axes (sector, α, γ)."""
        orbit, two_m = np.array(substates(self.orbits), int).reshape(-1, 2).T
        number = {grade: k for k, grade in enumerate(self.grades)}
        grade_after = np.full((len(self.grades), *(len(self.orbits),) * 2), -1)
        for g, a, c in np.ndindex(grade_after.shape):
            parity, counts = self.grades[g]
            parity *= self.orbits[a].parity * self.orbits[c].parity
            counts = tuple(n + w[a] - w[c] for n, w in zip(counts, self.weights, strict=True))
            grade_after[g, a, c] = number.get(Grade(parity, counts), -1)
        # The last row and column stand for all that is not here.
        step = (self.sector_m - self.sector_m[0]) // 2
        lookup = np.full((step[-1] + 2, len(self.grades) + 1), -1, np.int32)
        lookup[step, self.sector_grade] = np.arange(len(step))
        moved = np.clip(step[:, None, None] + (two_m[:, None] - two_m) // 2, -1, step[-1] + 1)
        return lookup[moved, grade_after[self.sector_grade][:, orbit][:, :, orbit]]


def kept_for_species(function: Callable[..., Result], large: int) -> Callable[..., Result]:
    """Cache a function whose first argument is a species: for many small and some large ones."""
    many, few = lru_cache(2048)(function), lru_cache(large)(function)
    return lambda kind, *rest: (many if len(kind) <= FEW_DETERMINANTS else few)(kind, *rest)


small_species, large_species = lru_cache(512)(Species), lru_cache(4)(Species)
"""Bases share a species, and so its tables."""


def fermion_sign(bits: Integers, substate: Integers | int) -> Integers:
    """The sign that a†_substate or a_substate picks up on these determinants."""
    return 1 - 2 * (np.bitwise_count(bits & ((1 << substate) - 1)) & 1).astype(np.int64)


@inlined
def _slot(table: Integers, every: Integers, bits: int) -> int:
    """Open addressing, in a table whose length is a power of 2."""
    slot = (bits * 0x1E3779B97F4A7C15 >> 33) & (len(table) - 1)
    while table[slot] >= 0 and every[table[slot]] != bits:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@inlined
def find(table: Integers, every: Integers, bits: int) -> int:
    """The index of a determinant in `every`, or −1."""
    return int(table[_slot(table, every, bits)])


@kernel
def _hash_table(every: Integers, table: Integers) -> Integers:
    for index in range(len(every)):
        table[_slot(table, every, every[index])] = index
    return table


@kernel
def _find_all(table: Integers, every: Integers, bits: Integers) -> Integers:
    found = np.empty(len(bits), np.int64)
    for k in range(len(bits)):
        found[k] = find(table, every, bits[k])
    return found
