"""H_pp or H_nn, by removing pairs.

With A_p = a_β a_α for the pair p = (α < β), and |r⟩ the determinants of two nucleons fewer,

    Σ_pq W_pq A†_p A_q = Σ_r Σ_pq A†_p |r⟩ W_pq ⟨r| A_q:

one small dense block for each *remainder* r. Which determinants lead to r does not depend on H, so
a new H costs only its table W. Past half filling it is cheaper to add pairs, by

    Σ_pq W_pq A†_p A_q = Σ_pq W_pq A_q A†_p + Σ_α U_α (n_α − ½),    U_α = Σ_β W_αβαβ.

Where many spectators reuse it, the blocks are summed into one sparse matrix.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_sd.arrays import Booleans, Floats, Integers, starts_of
from bayes_sd.shellmodel.product.basis import MSchemeBasis
from bayes_sd.shellmodel.product.contractions import contract_diagonal, contract_pairs, unsigned
from bayes_sd.shellmodel.product.determinants import Species, kept_for_species
from bayes_sd.shellmodel.product.elements import (
    like_table,
    like_tables,
    monopole_weights,
    pair_slots,
)
from bayes_sd.shellmodel.product.kernels import Slabs, SparseRows, apply_pairs, apply_sparse
from bayes_sd.shellmodel.simd import LANES, kernel
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.shellmodel.terms import terms_by_kinds
from bayes_sd.shellmodel.threads import share_out, thread_count

_IN_CACHE = 8000
"""The amplitudes that are worked on at a time, in x and in y: a megabyte in all."""
_MANY_SPECTATORS, _SMALL_MATRIX = 8, 1000
"""The matrix is built if a determinant has so many spectators, or there are so few determinants."""


@dataclass(frozen=True, eq=False)
class Removals:
    """The entries of block b begin at starts[b], and the blocks of family f at family_starts[f].

    An entry is a determinant and a signed pair: the pairs are numbered again for −A_p.
    """

    starts: Integers
    determinants: Integers
    pairs: Integers
    family_starts: Integers

    @cached_property
    def elements(self) -> int:
        """In all the blocks together."""
        return int(np.sum(np.diff(self.starts) ** 2))

    @cached_property
    def by_determinant(self) -> tuple[Integers, Integers]:
        """The block and the signed pair of each entry, in the order of their determinants."""
        order = np.argsort(self.determinants, kind="stable")
        block = np.repeat(np.arange(len(self.starts) - 1, dtype=np.uint32), np.diff(self.starts))
        return block[order], self.pairs[order]


class LikeOperator:
    """The single-particle energies and the pairs' interaction of one kind, less a shift in MeV."""

    def __init__(
        self, basis: MSchemeBasis, kind: int, coefficients: Floats, shift: float, blocks: Booleans
    ) -> None:
        self._basis, self._kind, own = basis, kind, basis.species[kind]
        occupations, energies = one_body(own, basis.space.whole, kind)
        by_partition = occupations @ (energies @ coefficients) - shift
        diagonal = by_partition.astype(np.float32)[own.partition]

        table = like_table(basis.space, kind, coefficients)
        slots = np.where(np.tile(table.any(axis=1), 2), _signed_slots(own), -1)
        signed = np.hstack([table, -table], dtype=np.float32)
        span = basis.span(kind, blocks)
        found, table = removals(own, span), np.vstack([signed, -signed])
        layout = (found.starts, found.determinants, found.pairs, slots, table)
        has_spectators = basis.dimension > _MANY_SPECTATORS * len(own) or len(own) < _SMALL_MATRIX
        room = len(own) + found.elements
        if has_spectators and not basis.is_of_one_kind and room <= np.iinfo(np.uint32).max:
            self._blocks = None
            self._matrix = SparseRows(
                *_summed(*own.determinants_of(span), diagonal, *found.by_determinant, *layout, room)
            )
        else:
            self._blocks, rows = layout, np.arange(len(own) + 1, dtype=np.uint32)
            self._matrix = SparseRows(rows, rows[:-1], diagonal)
            self._family_starts = found.family_starts

    def add(self, x: Floats, y: Floats, blocks: Booleans, *, overwrite: bool = False) -> None:
        """y += H x in these blocks."""
        slabs, family = self._basis.slabs(self._kind, blocks)
        share_out(apply_sparse, slabs, self._matrix, x, y, overwrite)
        if self._blocks:
            scratch = np.empty((thread_count(), 3, len(self._blocks[3]) + 4), np.int64)
            of_blocks = _of_blocks(slabs, family, self._family_starts)
            share_out(apply_pairs, of_blocks, *self._blocks, x, y, scratch)


def like_terms_between(
    basis: MSchemeBasis, kind: int, bra: Floats, ket: Floats, blocks: Booleans
) -> Floats:
    """bra · (term ket) within the blocks, shape (terms, LANES), and 0 for all but this kind's."""
    own, (slabs, family) = basis.species[kind], basis.slabs(kind, blocks)
    by_partition = np.zeros((len(own.partitions), LANES))
    contract_diagonal(slabs, own.partition, bra, ket, by_partition)
    found, slots = removals(own, basis.span(kind, blocks)), _signed_slots(own)
    sums = np.zeros((len(slots), slots.max() + 1, LANES))
    of_blocks = _of_blocks(slabs, family, found.family_starts)
    contract_pairs(of_blocks, found.starts, found.determinants, found.pairs, slots, bra, ket, sums)
    of_pairs = like_tables(basis.space.whole, kind).T @ unsigned(sums)
    occupations, energies = one_body(own, basis.space.whole, kind)
    return np.asarray(of_pairs + energies.T @ (occupations.T @ by_partition))


def _one_body(own: Species, space: ValenceSpace, kind: int) -> tuple[Floats, Floats]:
    """Two matrices, whose product is the one-body part of each term in each partition."""
    means, sizes = monopole_weights(space, (kind, kind)), np.diff(own.first_bits)
    energies = np.zeros((len(sizes), means.shape[1]))
    energies[:, terms_by_kinds(space)[kind,]] = np.eye(len(sizes))
    if not _adds_pairs(own):
        return own.partitions.astype(float), energies
    means = means.reshape(len(sizes), len(sizes), -1)
    field = sizes @ means - means.diagonal().T
    return np.hstack([own.partitions, own.partitions - sizes / 2]), np.vstack([energies, field])


one_body = kept_for_species(_one_body, 2)


def _signed_slots(kind: Species) -> Integers:
    slots = pair_slots(kind.orbits)
    return np.r_[slots, slots + slots.max() + 1]


def _of_blocks(slabs: Slabs, family: Integers, family_starts: Integers) -> Slabs:
    """As `apply_pairs` takes them."""
    first, count, zero, _, *spectators = slabs.table.T
    known = starts_of(slabs.addresses >= 0)
    together = _IN_CACHE // (known[zero + first + count] - known[zero + first]) // 2 * 2 + 2
    begin, end = family_starts[[family, family + 1]]
    return Slabs(
        np.column_stack([begin, end - begin, together, zero, *spectators]), slabs.addresses
    )


def _adds_pairs(kind: Species) -> bool:
    return 2 * kind.particles > kind.size


def _removals(kind: Species, span: range) -> Removals:
    """The families outside `span` get no blocks."""
    moved = kind.size - kind.particles if _adds_pairs(kind) else kind.particles
    i, j = np.triu_indices(moved, 1)
    first, second = np.triu_indices(kind.size, 1)
    number = np.zeros((kind.size, kind.size), np.uint16)
    number[first, second] = np.arange(len(first))
    masks, found = (1 << first) | (1 << second), []
    for begin, end in kind.family_starts[np.add.outer(span, [0, 1])]:
        bits = kind.bits[begin:end, None]
        is_moved = np.unpackbits(bits.view(np.uint8), 1, kind.size, "little") != _adds_pairs(kind)
        places = np.nonzero(is_moved)[1].astype(np.int8).reshape(len(bits), moved)
        pairs = number[places[:, i], places[:, j]]
        # The sign counts the filled substates between the two.
        between = (j - i - 1).astype(np.int8)
        is_negative = (
            places[:, j] - places[:, i] - 1 - between if _adds_pairs(kind) else between
        ) & 1
        order, sizes = _grouped((bits ^ masks[pairs]).ravel())
        signed = (pairs + len(first) * is_negative.astype(np.uint16)).ravel()[order]
        order //= max(len(i), 1)
        order += begin
        found.append((sizes, order.astype(np.uint32), signed))
    sizes, determinants, pairs = map(np.concatenate, zip(*found, strict=True))
    counts = np.zeros(len(kind.family_starts) - 1, int)
    counts[span] = [len(own[0]) for own in found]
    return Removals(starts_of(sizes), determinants, pairs, starts_of(counts))


removals = kept_for_species(_removals, 2)


def _grouped(keys: Integers) -> tuple[Integers, Integers]:
    """The order that sorts the keys, and the size of each run of equal ones.

    They are sorted in place, as they are the largest array of a nucleus with one kind of nucleon.
    """
    order = np.argsort(keys)
    keys.sort()
    is_edge = np.ones(len(keys) + 1, bool)
    np.not_equal(keys[1:], keys[:-1], out=is_edge[1:-1])
    return order, np.diff(np.flatnonzero(is_edge))


@kernel
def _summed(
    first: int,
    last: int,
    diagonal: Floats,
    own_blocks: Integers,
    own_pairs: Integers,
    starts: Integers,
    determinants: Integers,
    pairs: Integers,
    slots: Integers,
    table: Floats,
    room: int,
) -> tuple[Integers, Integers, Floats]:
    """The CSR arrays of the diagonal plus all blocks, in the rows from `first` to `last`."""
    rows, each, size = len(diagonal), len(own_blocks) // (last - first), 0
    row_starts, where = np.zeros(rows + 1, np.uint32), np.full(rows, -1)
    columns, values = np.empty(room, np.uint32), np.empty(room, np.float32)
    for row in range(first, last):
        if diagonal[row] != 0:
            where[row], columns[size], values[size] = size, row, diagonal[row]
            size += 1
        for own in range((row - first) * each, (row - first + 1) * each):
            if slots[own_pairs[own]] < 0:
                continue
            for k in range(starts[own_blocks[own]], starts[own_blocks[own] + 1]):
                column, slot = determinants[k], slots[pairs[k]]
                if slot < 0 or table[own_pairs[own], slot] == 0:
                    continue
                if where[column] < row_starts[row]:
                    where[column], columns[size], values[size] = size, column, 0
                    size += 1
                values[where[column]] += table[own_pairs[own], slot]
        row_starts[row + 1] = size
    row_starts[last:] = size
    return row_starts, columns[:size], values[:size]
