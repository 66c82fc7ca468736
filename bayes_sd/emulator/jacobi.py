"""The lowest eigenvalues of many nearly diagonal matrices, `LANES` at a time, with derivatives.

Jacobi rotations clear only the first few rows, each putting the lower eigenvalue first. Every
rotation lowers the leading diagonal elements, so the sweeps converge to the lowest eigenvalues in
order. `ReducedBlock` is the slow twin.
"""

# mypy: disable-error-code="call-arg, var-annotated"

import numpy as np
from numba import njit

from bayes_sd.arrays import Floats, Integers
from bayes_sd.shellmodel.simd import LANES, in_place, inlined, load, multiply_add, store, zeros

_SETTLED = 5e-5
"""MeV. The sweep after one that moves the levels by less than this would move them far less."""
_FAR_ABOVE = 1e4
_HERE, _FOUR = (0,), (0, 1, 2, 3)
Places = tuple[int, ...]


@inlined
def _rotate(
    work: Floats, us: Places, vs: Places, first: int, size: int, count: int, angles: Floats
) -> None:
    """(u, v) ← (c u − s v, s u + c v), for the u of so many rows in turn, each by its own angle.
    Three rows of `angles` hold its c, s and −s."""
    v, zero = load(work, vs, 0), zeros(us)
    for a in range(count):
        u, c = load(work, us, first + a * size), load(angles, _HERE, 3 * a)
        turned = multiply_add(multiply_add(zero, u, c), v, load(angles, _HERE, 3 * a + 2))
        store(work, us, first + a * size, turned)
        v = multiply_add(multiply_add(zero, u, load(angles, _HERE, 3 * a + 1)), v, c)
    store(work, vs, 0, v)


@inlined
def _rotate_columns(
    work: Floats, first: int, last: int, start: int, step: int, size: int, rows: int, angles: Floats
) -> None:
    """Columns k of the leading `rows`, with the row that has its elements at start + k × step."""
    rest = last - (last - first) % 4
    for k in range(first, rest, 4):
        v = start + k * step
        _rotate(work, _FOUR, (v, v + step, v + 2 * step, v + 3 * step), k, size, rows, angles)
    for k in range(rest, last):
        _rotate(work, _HERE, (start + k * step,), k, size, rows, angles)


@njit(forceinline=True, fastmath=True, error_model="numpy")
def _clear(work: Floats, aa: int, ab: int, bb: int, angle: Floats, moved: Floats) -> None:
    half, one = np.float32(0.5), np.float32(1)
    for lane in range(LANES):
        gap, coupling = (work[bb, lane] - work[aa, lane]) * half, work[ab, lane]
        slope = coupling / (abs(gap) + np.sqrt(gap * gap + coupling * coupling) + np.float32(1e-20))
        large = one / np.sqrt(one + slope * slope)
        swap = gap < 0
        cosine, sine = (slope * large, large) if swap else (large, slope * large)
        drop = slope * coupling + abs(gap) - gap
        work[aa, lane] -= drop
        work[bb, lane] += drop
        work[ab, lane] = 0
        moved[lane] += drop
        angle[0, lane], angle[1, lane], angle[2, lane] = cosine, sine, -sine


@inlined
def _set_diagonal(work: Floats, first: int, size: int, value: float) -> None:
    for a in range(size):
        for b in range(size):
            for lane in range(LANES):
                work[first + a * size + b, lane] = value if a == b else 0.0


@in_place
def lowest_eigenvalues(
    blocks: Integers, triangles: Floats, work: Floats, energies: Floats, vectors: Floats
) -> None:
    """Fill `energies` (levels, draws), and `vectors` (levels, size, draws) unless it is empty.

    A row of `blocks` is: first row in `triangles`, size, levels, first level. `triangles` holds
    the upper triangles, shape (elements, draws). `work` has 2 n² + 3 n + 1 lane vectors, for the
    largest size n.
    """
    draws = triangles.shape[1]
    moved = work[-1]
    for first in range(0, len(blocks) * draws, LANES):
        lanes = min(LANES, len(blocks) * draws - first)
        size, active = 0, 0
        for block in range(first // draws, (first + lanes - 1) // draws + 1):
            size, active = max(size, blocks[block, 1]), max(active, blocks[block, 2] + 1)
        # Element (a, b) with a ≤ b is at a × size + b, and the eigenvectors follow the matrix.
        square = size * size
        angles = work[2 * square :]
        if first % draws + LANES <= draws:
            element = blocks[first // draws, 0]
            for a in range(size):
                for b in range(a, size):
                    own = triangles[element, first % draws :]
                    store(work, _HERE, a * size + b, load(own, _HERE, 0))
                    element += 1
        else:
            _set_diagonal(work, 0, size, _FAR_ABOVE)
            for lane in range(lanes):
                block, draw = divmod(first + lane, draws)
                element = blocks[block, 0]
                for a in range(blocks[block, 1]):
                    for b in range(a, blocks[block, 1]):
                        work[a * size + b, lane] = triangles[element, draw]
                        element += 1
        if vectors.size:
            _set_diagonal(work, square, size, 1.0)

        for _ in range(200):
            store(moved, _HERE, 0, zeros(_HERE))
            for b in range(1, size):
                rows = min(active, b)
                for a in range(rows):
                    angle = angles[3 * a :]
                    _clear(work, a * size + a, a * size + b, b * size + b, angle, moved)
                    for k in range(a):
                        _rotate(work, _HERE, (k * size + b,), k * size + a, size, 1, angle)
                    for k in range(a + 1, rows):
                        _rotate(work, _HERE, (k * size + b,), a * size + k, size, 1, angle)
                # The rest of row b meets all these rotations in one pass, which spares the memory.
                _rotate_columns(work, rows, b, b, size, size, rows, angles)
                _rotate_columns(work, b + 1, size, b * size, 1, size, rows, angles)
                if vectors.size:
                    _rotate_columns(work, square, square + size, b * size, 1, size, rows, angles)
            unsettled = False
            for lane in range(LANES):
                unsettled |= moved[lane] > _SETTLED
            if not unsettled:
                break

        for lane in range(lanes):
            block, draw = divmod(first + lane, draws)
            for a in range(blocks[block, 2]):
                energies[blocks[block, 3] + a, draw] = work[a * size + a, lane]
                for k in range(blocks[block, 1] if vectors.size else 0):
                    vectors[blocks[block, 3] + a, k, draw] = work[square + a * size + k, lane]


@in_place
def add_density(blocks: Integers, vectors: Floats, weights: Floats, triangles: Floats) -> None:
    """Add ∂(w·E)/∂H_ab = Σ w ψ_a ψ_b (2 − δ_ab) to `triangles`, for the first draw's `vectors`."""
    for block in range(len(blocks)):
        size, first = blocks[block, 1], blocks[block, 3]
        for level in range(first, first + blocks[block, 2]):
            element = blocks[block, 0]
            for a in range(size):
                left = weights[level] * vectors[level, a, 0]
                for b in range(a, size):
                    triangles[element] += left * vectors[level, b, 0] * (1 if a == b else 2)
                    element += 1
