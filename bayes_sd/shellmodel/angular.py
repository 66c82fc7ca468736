"""Angular-momentum algebra in the Condon-Shortley convention. All arguments are doubled."""

from math import sqrt

import numpy as np

from bayes_sd.arrays import Floats, Integers
from bayes_sd.shellmodel.simd import kernel

_FACTORIAL = np.cumprod(np.r_[1.0, np.arange(1, 171)])


def triangle(two_j1: int, two_j2: int, two_j: int) -> bool:
    """Whether j1 and j2 can couple to j."""
    return abs(two_j1 - two_j2) <= two_j <= two_j1 + two_j2 and (two_j1 + two_j2 + two_j) % 2 == 0


@kernel
def clebsch_gordan(two_j1: int, two_m1: int, two_j2: int, two_m2: int, two_j: int) -> float:
    """⟨j1 m1, j2 m2|j, m1 + m2⟩, by Racah's sum."""
    total = (two_j1 + two_j2 + two_j) // 2
    if min(total - two_j, total - two_j1, total - two_j2) < 0:
        return 0.0
    norm = (two_j + 1) / _FACTORIAL[total + 1]
    for j, m in ((two_j1, two_m1), (two_j2, two_m2), (two_j, two_m1 + two_m2)):
        if abs(m) > j or (j + m) % 2:
            return 0.0
        norm *= _FACTORIAL[total - j] * _FACTORIAL[(j + m) // 2] * _FACTORIAL[(j - m) // 2]
    a, b, c = total - two_j, (two_j1 - two_m1) // 2, (two_j2 + two_m2) // 2
    d, e = (two_j - two_j2 + two_m1) // 2, (two_j - two_j1 - two_m2) // 2
    series = 0.0
    for k in range(max(0, -d, -e), min(a, b, c) + 1):
        falling = _FACTORIAL[a - k] * _FACTORIAL[b - k] * _FACTORIAL[c - k]
        series += (1 - 2 * (k % 2)) / (
            falling * _FACTORIAL[k] * _FACTORIAL[d + k] * _FACTORIAL[e + k]
        )
    value = sqrt(norm) * series
    return value if abs(value) > 1e-12 else 0.0


@kernel
def coupling_table(
    first: Integers, second: Integers, totals: Integers, two_m1: Integers, two_m: int
) -> Floats:
    """⟨j1 m1, j2 m − m1|j m⟩ for all those values, with the axes (j1, j2, j, m1)."""
    table = np.empty((len(first), len(second), len(totals), len(two_m1)))
    for a, b, c, d in np.ndindex(table.shape):
        two_j1, two_j2, two_j, part = int(first[a]), int(second[b]), int(totals[c]), int(two_m1[d])
        table[a, b, c, d] = clebsch_gordan(two_j1, part, two_j2, two_m - part, two_j)
    return table


def raising_factor(two_j: int, two_m: int) -> float:
    """⟨j, m + 1|J₊|j, m⟩."""
    return sqrt((two_j - two_m) * (two_j + two_m + 2)) / 2
