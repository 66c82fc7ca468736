"""Linear algebra on a few long vectors, which are the rows of C-contiguous float32 arrays.

BLAS would first copy them into a layout of its own, which takes longer than the sums.
"""

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.shellmodel.simd import in_any_order

_CHUNK = 2048
"""So much of each vector is worked on at a time, which the level-1 cache holds."""
_MANY = 16
"""With more vectors than this on each side, BLAS's copies pay."""


def overlaps(left: Floats, right: Floats) -> Floats:
    """left @ right.T, in float64."""
    if min(len(left), len(right)) > _MANY:
        return (left @ right.T).astype(float)
    sums = np.zeros((len(left) + 1, len(right) + 3))
    _overlaps(left, right, sums)
    return sums[:-1, :-3]


def combine(mixing: Floats, rows: Floats, out: Floats, *, add: bool = False) -> Floats:
    """out = mixing @ rows, or out += that. `out` may be some of the `rows`."""
    if min(mixing.shape) > _MANY:
        product = mixing.astype(np.float32) @ rows
        out[:] = np.add(product, out, out=product) if add else product
        return out
    padded = np.zeros((len(out) + 1, len(rows) + 3), np.float32)
    padded[:-1, :-3] = mixing
    _combine(padded, rows, out, add, np.empty((len(padded), _CHUNK), np.float32))
    return out


def orthonormalise_rows(rows: Floats, against: Floats) -> Floats:
    """Overwrite the first rows with an orthonormal basis of what all of them add to the orthonormal
    `against`, and return those."""
    scale = 1 / np.maximum(np.sqrt(np.vecdot(rows, rows)), 1e-30)[:, None]
    for _ in range(3):
        if len(against):
            combine(-overlaps(rows, against), against, rows, add=True)
        weights, mixing = np.linalg.eigh(scale * overlaps(rows, rows) * scale.T)
        # Below this, float32 cannot tell a direction from rounding.
        kept = weights > 1e-6 * weights.max(initial=1)
        weights = weights[kept]
        rows = combine((scale * mixing[:, kept] / np.sqrt(weights)).T, rows, rows[: len(weights)])
        if weights.min(initial=1) > 0.1:
            break
        scale = np.ones((len(rows), 1))
    return rows


@in_any_order
def _overlaps(left: Floats, right: Floats, sums: Floats) -> None:
    """Two rows by four at a time. A row past the end repeats the last, into a margin of `sums`."""
    last = len(right) - 1
    for begin in range(0, left.shape[1], _CHUNK):
        part = slice(begin, begin + _CHUNK)
        for j in range(0, len(right), 4):
            a, b = right[j][part], right[min(j + 1, last)][part]
            c, d = right[min(j + 2, last)][part], right[min(j + 3, last)][part]
            for i in range(0, len(left), 2):
                u, v = left[i][part], left[min(i + 1, len(left) - 1)][part]
                ua = ub = uc = ud = va = vb = vc = vd = np.float32(0)
                for k in range(len(u)):
                    ua, ub, uc, ud = (
                        ua + u[k] * a[k],
                        ub + u[k] * b[k],
                        uc + u[k] * c[k],
                        ud + u[k] * d[k],
                    )
                    va, vb, vc, vd = (
                        va + v[k] * a[k],
                        vb + v[k] * b[k],
                        vc + v[k] * c[k],
                        vd + v[k] * d[k],
                    )
                for n, total in enumerate((ua, ub, uc, ud, va, vb, vc, vd)):
                    sums[i + n // 4, j + n % 4] += total


@in_any_order
def _combine(mixing: Floats, rows: Floats, out: Floats, add: bool, sums: Floats) -> None:
    """Four rows into two at a time. A row past the end meets the zeros in a margin of `mixing`."""
    last = len(rows) - 1
    for begin in range(0, rows.shape[1], _CHUNK):
        part, size = slice(begin, begin + _CHUNK), min(_CHUNK, rows.shape[1] - begin)
        for i in range(len(sums)):
            for k in range(size):
                sums[i, k] = 0
        for j in range(0, len(rows), 4):
            a, b = rows[j][part], rows[min(j + 1, last)][part]
            c, d = rows[min(j + 2, last)][part], rows[min(j + 3, last)][part]
            for i in range(0, len(out), 2):
                u, v, p, q = sums[i], sums[i + 1], mixing[i, j:], mixing[i + 1, j:]
                ua, ub, uc, ud, va, vb, vc, vd = p[0], p[1], p[2], p[3], q[0], q[1], q[2], q[3]
                for k in range(size):
                    first = ua * a[k] + ub * b[k] + uc * c[k] + ud * d[k]
                    v[k] += va * a[k] + vb * b[k] + vc * c[k] + vd * d[k]
                    u[k] += first
        for i in range(len(out)):
            u, v = out[i][part], sums[i]
            for k in range(size):
                u[k] = u[k] + v[k] if add else v[k]
