"""The lowest eigenvalues of many nearly diagonal matrices, `LANES` at a time, with derivatives.

Jacobi rotations clear only the first few rows, each putting the lower eigenvalue first. Every
rotation lowers the leading diagonal elements, so the sweeps converge to the lowest eigenvalues in
order. `ReducedBlock` is the slow twin.
"""

# mypy: disable-error-code="call-arg, var-annotated"

import numpy as np
from numba import njit

from bayes_sd.arrays import Floats, Integers
from bayes_sd.shellmodel.simd import LANES, inlined, kernel, load, multiply_add, store, zeros

_SETTLED = 5e-5
"""MeV. The sweep after one that moves the levels by less than this would move them far less."""
_FAR_ABOVE = 1e4
_HERE = (0,)


@inlined
def _rotate(work: Floats, first: int, second: int, angle: Floats) -> None:
    """(u, v) ← (c u − s v, s u + c v), with the rows of `angle` holding c, s, −s, c."""
    total = multiply_add(zeros((0, 1)), load(angle, (0, 1), 0), load(work, _HERE, first))
    total = multiply_add(total, load(angle, (0, 1), 2), load(work, _HERE, second))
    store(work, (first, second), 0, total)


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
        angle[0, lane], angle[1, lane], angle[2, lane], angle[3, lane] = cosine, sine, -sine, cosine


@inlined
def _set_diagonal(work: Floats, first: int, size: int, value: float) -> None:
    for a in range(size):
        for b in range(size):
            for lane in range(LANES):
                work[first + a * size + b, lane] = value if a == b else 0.0


@kernel
def lowest_eigenvalues(
    blocks: Integers, triangles: Floats, work: Floats, energies: Floats, vectors: Floats
) -> None:
    """Fill `energies` (levels, draws), and `vectors` (levels, size, draws) unless it is empty.

    A row of `blocks` is: first row in `triangles`, size, levels, first level. `triangles` holds
    the upper triangles, shape (elements, draws). `work` has 2 × (largest size)² + 5 lane vectors.
    """
    draws = triangles.shape[1]
    angle, moved = work[-5:-1], work[-1]
    for first in range(0, len(blocks) * draws, LANES):
        lanes = min(LANES, len(blocks) * draws - first)
        size, active = 0, 0
        for block in range(first // draws, (first + lanes - 1) // draws + 1):
            size, active = max(size, blocks[block, 1]), max(active, blocks[block, 2] + 1)
        # Element (a, b) with a ≤ b is at a × size + b, and the eigenvectors follow the matrix.
        square = size * size
        if first % draws + LANES <= draws:
            element = blocks[first // draws, 0]
            for a in range(size):
                for b in range(a, size):
                    for lane in range(LANES):
                        work[a * size + b, lane] = triangles[element, first % draws + lane]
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
            for a in range(min(active, size)):
                for b in range(a + 1, size):
                    _clear(work, a * size + a, a * size + b, b * size + b, angle, moved)
                    for k in range(a):
                        _rotate(work, k * size + a, k * size + b, angle)
                    for k in range(a + 1, b):
                        _rotate(work, a * size + k, k * size + b, angle)
                    for k in range(b + 1, size):
                        _rotate(work, a * size + k, b * size + k, angle)
                    for k in range(size if vectors.size else 0):
                        _rotate(work, square + a * size + k, square + b * size + k, angle)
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


@kernel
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
