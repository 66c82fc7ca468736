"""The compiled change from one kind's multiplets to its determinants, or back.

It is a chain of sparse matrices, all of which keep to a partition. So a *piece* of a few partitions
goes through the whole chain while it is in the cache, and the wave function is passed over once.
"""

# mypy: disable-error-code="call-arg, var-annotated"
# (An intrinsic is defined with a typing context that its callers do not pass.)

from typing import NamedTuple

import numpy as np

from bayes_sd.arrays import Floats, Integers
from bayes_sd.shellmodel.product.kernels import Places, Slabs, SparseRows, share_of
from bayes_sd.shellmodel.simd import (
    LANES,
    broadcast,
    empty_lanes,
    in_place,
    inlined,
    load,
    multiply_add,
    prefetch,
    store,
    zeros,
)
from bayes_sd.shellmodel.threads import share_out, thread_count

_HERE = (0,)
_WIDE, _NARROW = tuple(range(6)), tuple(range(2))
"""The spectators that go together."""


class Rotation(NamedTuple):
    """`steps` holds the square matrices one below another, in the order in which they act.

    Row k is read from state sources[k] of the species, and is written to state targets[k].
    `pieces` holds the first row of each, and then the number of rows. None spans two sectors.
    """

    steps: SparseRows
    sources: Integers
    targets: Integers
    pieces: Integers


def rotate(slabs: Slabs, rotation: Rotation, x: Floats, y: Floats) -> None:
    """y = (R ⊗ 1) x in each slab."""
    rows, threads = len(_WIDE) * int(np.diff(rotation.pieces).max()), thread_count()
    scratch = empty_lanes(threads * 2 * rows).reshape(threads, 2, rows, LANES)
    ends = np.searchsorted(rotation.pieces, slabs.table[:, :2].cumsum(axis=1))
    share_out(_rotate, slabs, ends, rotation, x, y, scratch)


@inlined
def _piece(
    rotation: Rotation,
    piece: int,
    addresses: Integers,
    slab: Places,
    x: Floats,
    y: Floats,
    scratch: Floats,
    places: Places,
    tile: Places,
) -> None:
    """For the spectators at these `places`, which lie side by side in the scratch, as a `tile`."""
    (starts, columns, values), sources, targets, pieces = rotation
    first, end, rows = pieces[piece], pieces[piece + 1], len(sources)
    old, new, width = scratch[0], scratch[1], len(tile)
    slab_first, count, zero, stride = slab
    coming, ahead, due = end, 0, 0
    for row in range(first, end):
        source = addresses[np.uint64(zero + sources[np.uint64(row)])]
        store(old, tile, (row - first) * width, load(x, places, source))
    for step in range(0, len(starts) - 1, rows):
        for row in range(first, end):
            # The next piece is fetched meanwhile, at an even pace over the steps.
            due += rows
            if due == len(starts) - 1:
                if coming == slab_first + count:
                    coming, ahead = slab_first, stride * width
                prefetch(x, places, addresses[np.uint64(zero + sources[np.uint64(coming)])] + ahead)
                prefetch(y, places, addresses[np.uint64(zero + targets[np.uint64(coming)])] + ahead)
                coming, due = coming + 1, 0
            total = zeros(tile)
            k, stop = np.uint64(starts[np.uint64(step + row)]), starts[np.uint64(step + row + 1)]
            while k < stop:
                term = load(old, tile, (columns[k] - first) * width)
                total = multiply_add(total, term, broadcast(values, _HERE, k))
                k += np.uint64(1)
            if step + rows < len(starts) - 1:
                store(new, tile, (row - first) * width, total)
            else:
                store(y, places, addresses[np.uint64(zero + targets[np.uint64(row)])], total)
        old, new = new, old


@in_place
def _rotate(
    slabs: Slabs,
    ends: Integers,
    rotation: Rotation,
    x: Floats,
    y: Floats,
    scratch: Floats,
    thread: int,
    threads: int,
) -> None:
    """`ends` is each slab's range of pieces. The threads share those, or else the spectators."""
    table, addresses = slabs
    for s in range(len(table)):
        zero, begin, end, step = table[s, 2], 0, table[s, 4], table[s, 5]
        slab = (table[s, 0], table[s, 1], zero, step)
        first, last = 0, ends[s, 1] - ends[s, 0]
        if end > last:
            begin, end = share_of(end, s, thread, threads)
        else:
            first, last = share_of(last, s, thread, threads)
        while begin < end:
            left, a = end - begin, begin * step
            width = len(_WIDE) if left >= len(_WIDE) else min(left, len(_NARROW))
            places = (a, a + step, a + 2 * step, a + 3 * step, a + 4 * step, a + 5 * step)
            for piece in range(ends[s, 0] + first, ends[s, 0] + last):
                if addresses[zero + rotation.pieces[piece]] < 0:
                    continue
                given = (rotation, piece, addresses, slab, x, y, scratch[thread])
                if width == len(_WIDE):
                    _piece(*given, places, _WIDE)
                elif width == len(_NARROW):
                    _piece(*given, places[:2], _NARROW)
                else:
                    _piece(*given, places[:1], _HERE)
            begin += width
