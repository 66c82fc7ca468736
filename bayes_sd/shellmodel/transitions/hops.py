"""Sums of a†_α a_β, or of a†_α alone, applied to M-scheme wave functions.

A *hop* is one such term. It moves each kind's determinants by itself, and takes a whole block of
one basis to one block of the other. So it needs no table that is as long as a wave function.
"""

from typing import NamedTuple

import numpy as np

from bayes_sd.arrays import Floats, Integers
from bayes_sd.shellmodel.product.basis import MSchemeBasis
from bayes_sd.shellmodel.product.determinants import find
from bayes_sd.shellmodel.simd import inlined, kernel


class Hops(NamedTuple):
    """One row for each hop.

    Attributes:
        made, removed: for the protons and for the neutrons, the bit of α and that of β, or 0.
        weights: with the sign that a neutron operator gets from passing the protons.
        slots: which of several operators each is a term of.
    """

    made: Integers
    removed: Integers
    weights: Floats
    slots: Integers

    @property
    def adjoint(self) -> "Hops":
        return self._replace(made=self.removed, removed=self.made)

    def of_slots(self, first: int, count: int) -> "Hops":
        """Those of so many operators, counted from the first."""
        own = Hops(*(column[(self.slots - first) // count == 0] for column in self))
        return own._replace(slots=own.slots - first)


def apply_hops(hops: Hops, source: MSchemeBasis, target: MSchemeBasis, vectors: Floats) -> Floats:
    """Each operator times the columns, with shape (target dimension, operators, columns)."""
    order = [source.row_kind, 1 - source.row_kind]
    species = [
        (
            *(before.bits, before.sector_starts),
            *(after.bits, after.hash_table, after.sector, after.position),
        )
        for before, after in ((source.species[kind], target.species[kind]) for kind in order)
    ]
    block_of, (_, _, offset, stride) = target.block_of, target.blocks
    steps = [stride, np.ones_like(stride)]
    if target.row_kind != source.row_kind:
        block_of, steps = np.ascontiguousarray(block_of.T), steps[::-1]
    shape = (target.dimension, hops.slots.max(initial=0) + 1, vectors.shape[1])
    products = np.zeros(shape, np.float32)
    _add_hops(
        np.column_stack([hops.made[:, order], hops.removed[:, order], hops.slots]).copy("C"),
        hops.weights.astype(np.float32),
        *species,
        np.column_stack(source.blocks),
        block_of,
        np.column_stack([offset, *steps]),
        np.ascontiguousarray(vectors, np.float32),
        products,
    )
    return products


@inlined
def _is_odd(bits: int) -> int:
    for shift in (32, 16, 8, 4, 2, 1):
        bits ^= bits >> shift
    return bits & 1


@inlined
def _list_moves(
    kind: tuple[Integers, ...], made: int, removed: int, moves: Integers, starts: Integers
) -> None:
    """A move is a place in its sector, the place and the sector that it leads to, and its sign.
    Those from sector s begin at starts[s]."""
    bits, sector_starts, final_bits, hash_table, final_sector, final_position = kind
    count, below = 0, (made - (made > 0)) ^ (removed - (removed > 0))
    for sector in range(len(sector_starts) - 1):
        for own in range(sector_starts[sector], sector_starts[sector + 1]):
            rest = bits[own] ^ removed
            if rest & (removed | made):
                continue
            index = find(hash_table, final_bits, rest | made)
            if index < 0:
                continue
            passed = rest & below
            moves[count, 0], moves[count, 1] = own - sector_starts[sector], final_position[index]
            moves[count, 2], moves[count, 3] = final_sector[index], 1 - 2 * _is_odd(passed)
            count += 1
        starts[sector + 1] = count


@kernel
def _add_hops(
    hops: Integers,
    weights: Floats,
    row_kind: tuple[Integers, ...],
    column_kind: tuple[Integers, ...],
    blocks: Integers,
    final_block_of: Integers,
    final_blocks: Integers,
    x: Floats,
    y: Floats,
) -> None:
    rows, row_starts = np.empty((len(row_kind[0]), 4), np.int64), np.zeros_like(row_kind[1])
    columns = np.empty((len(column_kind[0]), 4), np.int64)
    column_starts = np.zeros_like(column_kind[1])
    for h in range(len(hops)):
        _list_moves(row_kind, hops[h, 0], hops[h, 2], rows, row_starts)
        _list_moves(column_kind, hops[h, 1], hops[h, 3], columns, column_starts)
        slot = hops[h, 4]
        for b in range(len(blocks)):
            first_row, last_row = row_starts[blocks[b, 0]], row_starts[blocks[b, 0] + 1]
            first, last = column_starts[blocks[b, 1]], column_starts[blocks[b, 1] + 1]
            if first_row == last_row or first == last:
                continue
            block = final_block_of[rows[first_row, 2], columns[first, 2]]
            if block < 0:  # The truncation leaves it out.
                continue
            for r in range(first_row, last_row):
                source = blocks[b, 2] + rows[r, 0] * blocks[b, 3]
                target = final_blocks[block, 0] + rows[r, 1] * final_blocks[block, 1]
                for c in range(first, last):
                    weight = weights[h] * np.float32(rows[r, 3] * columns[c, 3])
                    i, f = source + columns[c, 0], target + columns[c, 1] * final_blocks[block, 2]
                    for k in range(x.shape[1]):
                        y[f, slot, k] += weight * x[i, k]
