"""Compiled products of sparse operators with `LANES` wave functions at once.

`basis.py` lays the wave functions out. Each kernel adds its result to y, unless it is told to
overwrite. `dense.py` is their slow twin.
"""

# mypy: disable-error-code="call-arg, var-annotated"
# (An intrinsic is defined with a typing context that its callers do not pass.)

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from bayes_sd.arrays import Floats, Integers
from bayes_sd.shellmodel.simd import (
    broadcast,
    in_place,
    inlined,
    load,
    multiply_add,
    prefetch,
    store,
    zeros,
)

TILE = 6
"""Targets held in registers at once: twelve of AVX2's sixteen."""
SLOT_BITS = 10
"""The low bits of a column jump's second word, which hold its signed slot."""
_HERE = (0,)
_AHEAD = 8
Places = tuple[int, ...]


class SparseRows(NamedTuple):
    """A CSR matrix in the types that the kernels are compiled for."""

    starts: Integers
    columns: Integers
    values: Floats

    @classmethod
    def from_matrix(cls, matrix: sparse.csr_array) -> Self:
        indices = (each.astype(np.uint32) for each in (matrix.indptr, matrix.indices))
        return cls(*indices, matrix.data.astype(np.float32, copy=False))


class Slabs(NamedTuple):
    """Where in a wave function a small matrix acts, alike for many *spectators*.

    A row of `table` is: the matrix's first row and how many rows act; where in `addresses` the
    matrix's row 0 and its column 0 are; and the spectators' number and stride. An address is that
    of the first spectator, or −1 for a state that the basis lacks.
    """

    table: Integers
    addresses: Integers


@inlined
def _four(numbers: Integers, first: int) -> Places:
    """Numba's `to_fixed_tuple` would pass them through memory, one after another."""
    k = np.uint64(first)
    return (
        numbers[k],
        numbers[k + np.uint64(1)],
        numbers[k + np.uint64(2)],
        numbers[k + np.uint64(3)],
    )


@inlined
def share_of(spectators: int, slab: int, thread: int, threads: int) -> tuple[int, int]:
    """A thread's range. Those left over go to each thread in turn."""
    first = spectators * thread + slab % threads
    return first // threads, (first + spectators) // threads


@inlined
def _sparse_rows(
    matrix: SparseRows,
    slab: Places,
    addresses: Integers,
    x: Floats,
    y: Floats,
    overwrite: bool,
    places: Places,
    ahead: int,
) -> None:
    starts, columns, values = matrix
    first, count, targets, sources = slab
    for row in range(first, first + count):
        target = addresses[np.uint64(targets + row)]
        begin, end = starts[np.uint64(row)], starts[np.uint64(row + 1)]
        if target < 0 or (begin == end and not overwrite):
            continue
        prefetch(x, places, target + ahead)
        prefetch(y, places, target + ahead)
        total = zeros(places) if overwrite else load(y, places, target)
        for k in range(begin, end):
            source = addresses[np.uint64(sources + columns[k])]
            if source >= 0:
                total = multiply_add(total, load(x, places, source), broadcast(values, _HERE, k))
        store(y, places, target, total)


@in_place
def apply_sparse(
    slabs: Slabs,
    matrix: SparseRows,
    x: Floats,
    y: Floats,
    overwrite: bool,
    thread: int,
    threads: int,
) -> None:
    """y += (A ⊗ 1) x in each slab, for this thread's share of the spectators."""
    table, addresses = slabs
    for s in range(len(table)):
        slab, step = _four(table[s], 0), table[s, 5]
        begin, end = share_of(table[s, 4], s, thread, threads)
        a, left, given = begin * step, end - begin, (matrix, slab, addresses, x, y, overwrite)
        while left:
            if left >= 5:
                done = 5
                places = (a, a + step, a + 2 * step, a + 3 * step, a + 4 * step)
                _sparse_rows(*given, places, done * step)
            elif left >= 2:
                done = 2
                _sparse_rows(*given, (a, a + step), done * step)
            else:
                done = 1
                _sparse_rows(*given, (a,), 0 * step)
            left -= done
            a += done * step


@inlined
def _dense_block(
    places: Integers,
    rows: Integers,
    columns: Integers,
    size: int,
    table: Floats,
    x: Floats,
    y: Floats,
    first: int,
    second: int | None,
) -> None:
    """For the spectators at these offsets. Two share each element that is loaded."""
    for t in range(0, size, 4):
        targets, operators = _four(places, t), _four(rows, t)
        total = other = load(y, targets, first)
        if second is not None:
            other = load(y, targets, second)
        c = np.uint64(0)
        while c < np.uint64(size):
            elements = broadcast(table, operators, columns[c])
            total = multiply_add(total, elements, load(x, _HERE, places[c] + first))
            if second is not None:
                other = multiply_add(other, elements, load(x, _HERE, places[c] + second))
            c += np.uint64(1)
        store(y, targets, first, total)
        if second is not None:
            store(y, targets, second, other)


@in_place
def apply_pairs(
    slabs: Slabs,
    starts: Integers,
    determinants: Integers,
    pairs: Integers,
    slots: Integers,
    table: Floats,
    x: Floats,
    y: Floats,
    scratch: Integers,
    thread: int,
    threads: int,
) -> None:
    """y += (A ⊗ 1) x, where A is a sum of the dense blocks that `pairs.py` lays out.

    A slab counts those blocks in place of rows, and its third number says how many spectators go
    together. `slots` is −1 for a pair without any element. `scratch` has three long rows a thread.
    """
    places, rows, columns = scratch[thread, 0], scratch[thread, 1], scratch[thread, 2]
    width = table.shape[1]
    for s in range(len(slabs.table)):
        first, count, together, sources = _four(slabs.table[s], 0)
        (begin, end), step = share_of(slabs.table[s, 4], s, thread, threads), slabs.table[s, 5]
        for spectator in range(begin, end, together):
            for block in range(first, first + count):
                size = 0
                for k in range(starts[block], starts[block + 1]):
                    places[size] = slabs.addresses[np.uint64(sources + determinants[k])]
                    rows[size], columns[size] = pairs[k] * width, slots[pairs[k]]
                    prefetch(x, _HERE, places[size] + spectator * step)
                    prefetch(y, _HERE, places[size] + spectator * step)
                    size += (places[size] | columns[size]) >= 0
                # A tile that overhangs repeats the last target, and so stores its sum twice.
                for extra in range(size, size + 3):
                    places[extra], rows[extra] = places[size - 1], rows[size - 1]
                given = places, rows, columns, size, table, x, y
                last = min(spectator + together, end)
                for own in range(spectator, last - 1, 2):
                    _dense_block(*given, own * step, (own + 1) * step)
                if (last - spectator) % 2:
                    _dense_block(*given, (last - 1) * step, None)


@inlined
def _row_tile(
    targets: Places,
    operators: Places,
    jumps: Integers,
    table: Floats,
    x: Floats,
    y: Floats,
    source_row: int,
    next_row: int,
    begin: int,
    end: int,
) -> None:
    # A flag starts each run of jumps: given a count, LLVM would unroll loops too short to gain.
    k = np.uint64(begin)
    word = np.int64(jumps[k, 1])
    while k < np.uint64(end):
        column = (word >> SLOT_BITS) - 1
        word &= (1 << SLOT_BITS) - 1
        total = load(y, targets, column)
        # Sources are read in no order, so the processor cannot see the next row coming.
        prefetch(x, _HERE, next_row + column)
        prefetch(y, targets, column + _AHEAD)
        while word < 1 << SLOT_BITS:
            source = load(x, _HERE, source_row + jumps[k, 0])
            total = multiply_add(total, broadcast(table, operators, word), source)
            k += np.uint64(1)
            word = np.int64(jumps[k, 1])
        store(y, targets, column, total)


@inlined
def _first_into(jumps: Integers, begin: int, end: int, column: int) -> int:
    """The first jump of this range whose target is `column` or a later one, by bisection."""
    while begin < end:
        middle = (begin + end) // 2
        while jumps[middle, 1] >> SLOT_BITS == 0:
            middle -= 1
        if jumps[middle, 1] >> SLOT_BITS > column:
            end = middle
        else:
            begin = middle + 1
            while jumps[begin, 1] >> SLOT_BITS == 0:
                begin += 1
    return begin


@in_place
def apply_proton_neutron(
    routes: Integers,
    cuts: Integers,
    tiles: Integers,
    jumps: Integers,
    table: Floats,
    x: Floats,
    y: Floats,
    thread: int,
    threads: int,
) -> None:
    """y[r', c'] += table[row operator, column operator] x[r, c], over all pairs of jumps.

    A row of `routes` joins two blocks: the source's offset and stride, the target's offset and
    stride, and the ranges of row `tiles` and column `jumps`, which `jumps.py` lays out. Its `cuts`
    are the first target column of each thread, and then the number of them.
    Each source amplitude is loaded once for all the targets of a tile.
    """
    for r in range(len(routes)):
        offset, count = routes[r, 2], routes[r, 3]
        first, last = cuts[r, thread], cuts[r, thread + 1]
        if first == last:
            continue
        begin = _first_into(jumps, routes[r, 6], routes[r, 7], first)
        end = _first_into(jumps, begin, routes[r, 7], last)
        for t in range(routes[r, 4], routes[r, 5]):
            source_row, width = routes[r, 0] + tiles[t, 0] * routes[r, 1], tiles[t, 1]
            next_row = source_row + routes[r, 1]
            rest = (jumps, table, x, y, source_row, next_row, begin, end)
            (a, b, c, d), e, f = _four(tiles[t], 2), tiles[t, 6], tiles[t, 7]
            rows = (a * count + offset, b * count + offset, c * count + offset)
            more = (d * count + offset, e * count + offset, f * count + offset)
            targets, operators = rows + more, (*_four(tiles[t], 8), tiles[t, 12], tiles[t, 13])
            if width == 1:
                _row_tile(targets[:1], operators[:1], *rest)
            elif width == 2:
                _row_tile(targets[:2], operators[:2], *rest)
            elif width == 3:
                _row_tile(targets[:3], operators[:3], *rest)
            elif width == 4:
                _row_tile(targets[:4], operators[:4], *rest)
            elif width == 5:
                _row_tile(targets[:5], operators[:5], *rest)
            else:
                _row_tile(targets, operators, *rest)
