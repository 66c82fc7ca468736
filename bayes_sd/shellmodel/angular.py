"""Angular-momentum algebra in the Condon-Shortley convention. All arguments are doubled."""

from functools import cache
from math import factorial, prod, sqrt


def triangle(two_j1: int, two_j2: int, two_j: int) -> bool:
    """Whether j1 and j2 can couple to j."""
    return abs(two_j1 - two_j2) <= two_j <= two_j1 + two_j2 and (two_j1 + two_j2 + two_j) % 2 == 0


@cache
def clebsch_gordan(two_j1: int, two_m1: int, two_j2: int, two_m2: int, two_j: int) -> float:
    """⟨j1 m1, j2 m2|j, m1 + m2⟩, by Racah's sum."""
    pairs = ((two_j1, two_m1), (two_j2, two_m2), (two_j, two_m1 + two_m2))
    if not triangle(two_j1, two_j2, two_j) or any(abs(m) > j or (j + m) % 2 for j, m in pairs):
        return 0.0
    total = (two_j1 + two_j2 + two_j) // 2
    sides = (total - two_j, total - two_j2, total - two_j1)
    falling = (sides[0], (two_j1 - two_m1) // 2, (two_j2 + two_m2) // 2)
    rising = (0, (two_j - two_j2 + two_m1) // 2, (two_j - two_j1 - two_m2) // 2)
    series = sum(
        (-1) ** k
        / prod(factorial(f - k) * factorial(r + k) for f, r in zip(falling, rising, strict=True))
        for k in range(-min(rising), min(falling) + 1)
    )
    norm = (two_j + 1) * prod(map(factorial, sides)) / factorial(total + 1)
    norm *= prod(factorial((j + m) // 2) * factorial((j - m) // 2) for j, m in pairs)
    return sqrt(norm) * series


def raising_factor(two_j: int, two_m: int) -> float:
    """⟨j, m + 1|J₊|j, m⟩."""
    return sqrt((two_j - two_m) * (two_j + two_m + 2)) / 2
