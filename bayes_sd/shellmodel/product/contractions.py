"""The reverse of the products in `kernels.py`: ∂(bra · H ket)/∂(each element of H's table).

Each lane has its own sums. They are float64, as millions of tiny terms add to each.
"""

# mypy: disable-error-code="call-arg, var-annotated"
# (An intrinsic is defined with a typing context that its callers do not pass.)

import numpy as np

from bayes_sd.arrays import Floats, Integers
from bayes_sd.shellmodel.product.kernels import SLOT_BITS, TILE, Slabs
from bayes_sd.shellmodel.simd import accumulate, in_place, inlined, load, multiply_add, zeros

_HERE = (0,)


def unsigned(sums: Floats) -> Floats:
    """From a table whose rows and whose columns are listed again with a minus sign."""
    rows = np.subtract(*np.split(sums, 2))
    return np.subtract(*np.split(rows, 2, axis=1)).reshape(-1, sums.shape[2])


@in_place
def contract_proton_neutron(
    routes: Integers, tiles: Integers, jumps: Integers, bra: Floats, ket: Floats, sums: Floats
) -> None:
    """sums[row operator, column operator] += bra[r', c'] ket[r, c], over all pairs of jumps."""
    for r in range(len(routes)):
        for t in range(routes[r, 4], routes[r, 5]):
            source_row = routes[r, 0] + tiles[t, 0] * routes[r, 1]
            for n in range(tiles[t, 1]):
                target_row = routes[r, 2] + tiles[t, 2 + n] * routes[r, 3]
                operator, target = tiles[t, 2 + TILE + n], 0
                for k in range(np.uint64(routes[r, 6]), np.uint64(routes[r, 7])):
                    word = np.int64(jumps[k, 1])
                    target = max(target, int(word >> SLOT_BITS))
                    left = load(bra, _HERE, target_row + target - 1)
                    right = load(ket, _HERE, source_row + jumps[k, 0])
                    term = multiply_add(zeros(_HERE), left, right)
                    accumulate(sums, _HERE, operator + (word & (1 << SLOT_BITS) - 1), term)


@inlined
def _add_overlap(
    bra: Floats, ket: Floats, left: int, right: int, count: int, step: int, sums: Floats, place: int
) -> None:
    if left >= 0 and right >= 0:
        total, k = zeros(_HERE), 0
        while k < count * step:
            total = multiply_add(total, load(bra, _HERE, left + k), load(ket, _HERE, right + k))
            k += step
        accumulate(sums, _HERE, place, total)


@in_place
def contract_diagonal(
    slabs: Slabs, partition: Integers, bra: Floats, ket: Floats, sums: Floats
) -> None:
    """sums[partition] += bra · ket, over one kind's determinants in that partition."""
    for s in range(len(slabs.table)):
        first, count, zero = slabs.table[s, 0], slabs.table[s, 1], slabs.table[s, 2]
        spectators, step = slabs.table[s, 4], slabs.table[s, 5]
        for row in range(first, first + count):
            place = slabs.addresses[zero + row]
            _add_overlap(bra, ket, place, place, spectators, step, sums, partition[row])


@in_place
def contract_pairs(
    slabs: Slabs,
    starts: Integers,
    determinants: Integers,
    pairs: Integers,
    slots: Integers,
    bra: Floats,
    ket: Floats,
    sums: Floats,
) -> None:
    """sums[p, slot of q] += bra · A†_p A_q ket, with the slabs and blocks of `apply_pairs`."""
    for s in range(len(slabs.table)):
        first, count, together = slabs.table[s, 0], slabs.table[s, 1], slabs.table[s, 2]
        zero, spectators, step = slabs.table[s, 3], slabs.table[s, 4], slabs.table[s, 5]
        for spectator in range(0, spectators, together):
            some = min(together, spectators - spectator)
            own_bra, own_ket = bra[spectator * step :], ket[spectator * step :]
            for block in range(first, first + count):
                for p in range(starts[block], starts[block + 1]):
                    left, row = slabs.addresses[zero + determinants[p]], pairs[p] * sums.shape[1]
                    for q in range(starts[block], starts[block + 1]):
                        right, place = (
                            slabs.addresses[zero + determinants[q]],
                            row + slots[pairs[q]],
                        )
                        _add_overlap(own_bra, own_ket, left, right, some, step, sums, place)
