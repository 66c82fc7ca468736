"""Compiled Clebsch-Gordan sums, in which each lane has its own J.

Vectors of good J lie end to end in one flat array. A lane of an M-scheme product holds the sum of
one vector from each *layer*. `coupling.py` says what a cell is.
"""

# mypy: disable-error-code="call-arg, var-annotated"
# (An intrinsic is defined with a typing context that its callers do not pass.)

from typing import NamedTuple

import numpy as np

from bayes_sd.arrays import Floats, Integers
from bayes_sd.shellmodel.simd import (
    LANES,
    in_place,
    inlined,
    load,
    multiply_add,
    prefetch,
    store,
    zeros,
)

CHUNK = 32
"""So many states of a cell are turned into lanes at a time, which the level-1 cache holds."""
_HERE = (0,)


class Batch(NamedTuple):
    """The vectors of one product. Each array has the shape (layers, LANES).

    `spins` numbers each vector's J, with −1 for none, and `starts` is its place in the flat array.
    `partners` is the other J in its lane, where the way back depends on that, and else 0.
    """

    spins: Integers
    starts: Integers
    partners: Integers


class Sums(NamedTuple):
    """For each cell: its kind, its length, and where it is at each J and at each M_α, or −1.

    `table` has the axes (kind, J, partner, M_α). Cells of one kind are neighbours.
    """

    kinds: Integers
    lengths: Integers
    coupled: Integers
    uncoupled: Integers
    table: Floats


def scratch_rows(sums: Sums, batch: Batch) -> int:
    """Of lanes for each thread: a chunk of each layer, and then the factors."""
    return len(batch.spins) * (CHUNK + sums.table.shape[3])


@inlined
def _factors(sums: Sums, batch: Batch, cell: int, scratch: Floats, layers: Integers) -> int:
    """List the layers that this cell has a part in, and write their factors at each M_α."""
    count, places = 0, sums.table.shape[3]
    for layer in range(len(batch.spins)):
        first, is_used = len(batch.spins) * CHUNK + count * places, False
        for m in range(places):
            store(scratch, _HERE, first + m, zeros(_HERE))
        for lane in range(LANES):
            spin, partner = batch.spins[layer, lane], batch.partners[layer, lane]
            if spin >= 0 and sums.coupled[cell, spin] >= 0:
                is_used = True
                for m in range(places):
                    scratch[first + m, lane] = sums.table[sums.kinds[cell], spin, partner, m]
        layers[count] = layer
        count += is_used
    return count


@inlined
def _coming(
    sums: Sums, batch: Batch, flat: Floats, cell: int, done: int, threads: int
) -> tuple[int, int]:
    """The cell and the first state of this thread's next chunk, whose part of `flat` is fetched.
    Cells lie scattered, so the processor cannot see them coming."""
    done += CHUNK
    if done >= sums.lengths[cell]:
        cell, done = min(cell + threads, len(sums.kinds) - 1), 0
    for layer in range(len(batch.spins)):
        for lane in range(LANES):
            spin = batch.spins[layer, lane]
            if spin >= 0 and sums.coupled[cell, spin] >= 0:
                first = batch.starts[layer, lane] + sums.coupled[cell, spin] + done
                prefetch(flat, (0, 1, 2), first // LANES)
    return cell, done


@inlined
def _transpose(
    sums: Sums,
    batch: Batch,
    cell: int,
    layer: int,
    done: int,
    size: int,
    flat: Floats,
    scratch: Floats,
    row: int,
    into_lanes: bool,
) -> None:
    """Copy `size` states of a cell between a layer's vectors and the scratch lanes from `row`."""
    for lane in range(LANES):
        spin = batch.spins[layer, lane]
        if spin >= 0 and sums.coupled[cell, spin] >= 0:
            first = np.uint64(batch.starts[layer, lane] + sums.coupled[cell, spin] + done)
            for k in range(np.uint64(size)):
                if into_lanes:
                    scratch[np.uint64(row) + k, lane] = flat[first + k]
                else:
                    flat[first + k] = scratch[np.uint64(row) + k, lane]


@in_place
def expand(
    sums: Sums,
    batch: Batch,
    flat: Floats,
    x: Floats,
    scratches: Floats,
    lists: Integers,
    thread: int,
    threads: int,
) -> None:
    """x[α M_α, β] = Σ_J table[J, M_α] flat[α β J], for this thread's share of the cells."""
    scratch, layers, places = scratches[thread], lists[thread], sums.table.shape[3]
    factors, kind, count = len(batch.spins) * CHUNK, -1, 0
    # A lane that a cell has no part in keeps its last number, times a factor of 0.
    for row in range(factors):
        store(scratch, _HERE, row, zeros(_HERE))
    for cell in range(thread, len(sums.kinds), threads):
        if sums.kinds[cell] != kind:
            kind, count = sums.kinds[cell], _factors(sums, batch, cell, scratch, layers)
        for done in range(0, sums.lengths[cell], CHUNK):
            size = min(CHUNK, sums.lengths[cell] - done)
            next_cell, next_done = _coming(sums, batch, flat, cell, done, threads)
            for n in range(count):
                _transpose(sums, batch, cell, layers[n], done, size, flat, scratch, n * CHUNK, True)
            for m in range(places):
                target, coming = sums.uncoupled[cell, m], sums.uncoupled[next_cell, m] + next_done
                for k in range(size if target >= 0 else 0):
                    prefetch(x, _HERE, coming + k)
                    total, n = zeros(_HERE), 0
                    while n < count:
                        factor = load(scratch, _HERE, factors + n * places + m)
                        total = multiply_add(total, load(scratch, _HERE, n * CHUNK + k), factor)
                        n += 1
                    store(x, _HERE, target + done + k, total)


@in_place
def project(
    sums: Sums,
    batch: Batch,
    flat: Floats,
    y: Floats,
    scratches: Floats,
    lists: Integers,
    thread: int,
    threads: int,
) -> None:
    """flat[α β J] = Σ_M_α table[J, M_α] y[α M_α, β], for this thread's share of the cells."""
    scratch, layers, places = scratches[thread], lists[thread], sums.table.shape[3]
    factors, kind, count = len(batch.spins) * CHUNK, -1, 0
    for cell in range(thread, len(sums.kinds), threads):
        if sums.kinds[cell] != kind:
            kind, count = sums.kinds[cell], _factors(sums, batch, cell, scratch, layers)
        for done in range(0, sums.lengths[cell], CHUNK):
            size = min(CHUNK, sums.lengths[cell] - done)
            next_cell, next_done = _coming(sums, batch, flat, cell, done, threads)
            for n in range(count):
                for k in range(size):
                    store(scratch, _HERE, k, zeros(_HERE))
                for m in range(places):
                    source, coming = sums.uncoupled[cell, m], sums.uncoupled[next_cell, m]
                    factor = load(scratch, _HERE, factors + n * places + m)
                    for k in range(size if source >= 0 else 0):
                        prefetch(y, _HERE, coming + next_done + k)
                        term = load(y, _HERE, source + done + k)
                        store(
                            scratch, _HERE, k, multiply_add(load(scratch, _HERE, k), term, factor)
                        )
                _transpose(sums, batch, cell, layers[n], done, size, flat, scratch, 0, False)
