"""The Slater determinants of one kind of nucleon, and operators that act among them.

A determinant is an integer whose bit k says that substate k is filled. It stands for
a†_k1 a†_k2 … |core⟩ with k1 < k2 < …, so a†_k and a_k carry (−1)^(filled bits below k).
"""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from scipy import sparse

from bayes_sd.arrays import Booleans, Floats, Integers
from bayes_sd.shellmodel.product.elements import Elements
from bayes_sd.shellmodel.simd import inlined, kernel
from bayes_sd.shellmodel.space import ValenceSpace

_BINOMIAL = np.array([[comb(k, n) for n in range(64)] for k in range(63)])


class Jumps(NamedTuple):
    """a†_α a_γ |source⟩ = sign |target⟩, where α is `created` and γ `removed`."""

    source: Integers
    target: Integers
    created: Integers
    removed: Integers
    sign: Integers


@dataclass(frozen=True, eq=False)
class Species:
    """All determinants of `particles` like nucleons, sorted by M and then by orbit occupations.

    Those of one M are a *sector*. `filled` has shape (determinants, size).
    """

    space: ValenceSpace
    particles: int
    bits: Integers
    filled: Integers
    two_m: Integers
    occupations: Integers

    def __len__(self) -> int:
        return len(self.bits)

    @cached_property
    def sector(self) -> Integers:
        """Each determinant's sector, counted from the lowest M."""
        return (self.two_m - self.two_m[0]) // 2

    @cached_property
    def sector_starts(self) -> Integers:
        return np.searchsorted(self.sector, np.arange(self.sector[-1] + 2))

    @cached_property
    def position(self) -> Integers:
        """Each determinant's place within its sector."""
        return np.arange(len(self)) - self.sector_starts[self.sector]

    @cached_property
    def _by_bits(self) -> Integers:
        return np.argsort(self.bits)

    def index(self, bits: Integers) -> Integers:
        return self._by_bits[np.searchsorted(self.bits[self._by_bits], bits)]

    def jumps(self, used: Booleans) -> Jumps:
        """Those of the operators with used[α, γ], in the order of their sources."""
        created, removed = np.nonzero(used)
        filled = self.filled.astype(bool)
        source, which = np.nonzero(
            filled[:, removed] & (~filled[:, created] | (created == removed))
        )
        created, removed = created[which], removed[which]
        hole = self.bits[source] ^ (1 << removed)
        sign = fermion_sign(hole, removed) * fermion_sign(hole, created)
        return Jumps(source, self.index(hole | (1 << created)), created, removed, sign)

    def one_body(self, matrix: Floats) -> sparse.csr_array:
        """Σ matrix[α, γ] a†_α a_γ."""
        source, target, created, removed, sign = self.jumps(matrix != 0)
        values = sign * matrix[created, removed]
        return sparse.csr_array((values, (target, source)), (len(self),) * 2)

    def hamiltonian(self, elements: Elements, sectors: Integers) -> sparse.csr_array:
        """The single-particle energies plus H_pp, which is also H_nn, in these sectors alone."""
        first, second = np.triu_indices(self.space.size, 1)
        pairs = (elements.two_body[first, second] - elements.two_body[second, first])[
            :, first, second
        ]
        rows, columns = np.nonzero(np.abs(pairs) > 1e-12)
        data = _like_particle_rows(
            self.bits,
            self._by_bits,
            np.isin(self.sector, sectors),
            self.filled @ elements.one_body,
            (1 << first) | (1 << second),
            (1 << second) - (2 << first),
            np.searchsorted(rows, np.arange(len(first) + 1)),
            np.ascontiguousarray(columns),
            pairs[rows, columns],
        )
        return sparse.csr_array(data, shape=(len(self),) * 2)


@cache
def species(space: ValenceSpace, particles: int) -> Species:
    masks = [1 << k for k in range(space.size)]
    bits = np.array([sum(chosen) for chosen in combinations(masks, particles)], dtype=np.int64)
    filled = (bits[:, None] >> np.arange(space.size)) & 1
    orbit, two_m = np.array(space.substates).T
    occupations = filled @ (orbit[:, None] == np.arange(len(space.orbits))).astype(int)
    total = filled @ two_m
    order = np.lexsort((bits, *occupations.T, total))
    return Species(space, particles, bits[order], filled[order], total[order], occupations[order])


def fermion_sign(bits: Integers, substate: Integers | int) -> Integers:
    """The sign that a†_substate or a_substate picks up on these determinants."""
    return 1 - 2 * (np.bitwise_count(bits & ((1 << substate) - 1)) & 1).astype(np.int64)


@inlined
def _rank(bits: int) -> int:
    """How many determinants of as many particles are smaller integers: Σₙ C(kₙ, n)."""
    rank = particles = 0
    while bits:
        particles += 1
        rank += _BINOMIAL[trailing_zeros(bits), particles]  # type: ignore[call-arg, index]
        bits &= bits - 1
    return rank


@inlined
def _parity(bits: int) -> int:
    for shift in (32, 16, 8, 4, 2, 1):
        bits ^= bits >> shift
    return bits & 1


@kernel
def _like_particle_rows(
    bits: Integers,
    by_bits: Integers,
    wanted: Booleans,
    diagonal: Floats,
    pair_bits: Integers,
    between_bits: Integers,
    starts: Integers,
    partners: Integers,
    values: Floats,
) -> tuple[Floats, Integers, Integers]:
    """CSR arrays of a pair-to-pair operator. A pair's sign counts the bits between its two."""
    columns, data = [0] * 0, [0.0] * 0
    row_starts = np.zeros(len(bits) + 1, np.int64)
    slot = np.full(len(bits), -1)
    for row in range(len(bits)):
        if not wanted[row]:
            row_starts[row + 1] = len(data)
            continue
        if diagonal[row] != 0:
            slot[row] = len(data)
            columns.append(row)
            data.append(diagonal[row])
        for pair in range(len(pair_bits)):
            if bits[row] & pair_bits[pair] != pair_bits[pair]:
                continue
            rest = bits[row] ^ pair_bits[pair]
            for k in range(starts[pair], starts[pair + 1]):
                if rest & pair_bits[partners[k]]:
                    continue
                column = by_bits[_rank(rest | pair_bits[partners[k]])]
                if slot[column] < row_starts[row]:
                    slot[column] = len(data)
                    columns.append(column)
                    data.append(0.0)
                flips = _parity(rest & (between_bits[pair] ^ between_bits[partners[k]]))
                data[slot[column]] += (1 - 2 * flips) * values[k]
        row_starts[row + 1] = len(data)
    return np.array(data), np.array(columns), row_starts
