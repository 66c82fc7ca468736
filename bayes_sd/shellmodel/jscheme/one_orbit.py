"""The states of good J and seniority of like nucleons in a single orbit."""

from functools import cache
from typing import NamedTuple

import numpy as np

from bayes_sd.arrays import Floats, Integers
from bayes_sd.shellmodel.angular import raising_factor
from bayes_sd.shellmodel.product.determinants import fermion_sign, patterns


class OrbitMultiplets(NamedTuple):
    """By falling J, with Condon-Shortley phases.

    Attributes:
        pairs: each one's number of pairs that are coupled to J = 0.
        amplitudes: ⟨determinant|multiplet, at that determinant's M⟩. The rows are the orbit's
            `patterns`, from the place `first`.
    """

    two_j: Integers
    pairs: Floats
    amplitudes: Floats
    first: int


@cache
def orbit_multiplets(two_j: int, particles: int) -> OrbitMultiplets:
    own, top = patterns(two_j), particles * (two_j + 1 - particles)
    edges = np.searchsorted(own.key, own.key_of(particles, np.arange(-top, top + 3, 2)))
    amplitudes = np.zeros((edges[-1] - edges[0], np.diff(edges).max()))
    spins: list[int] = []
    pairs: list[float] = []
    lowered = np.zeros((1, 0))
    for step in reversed(range(top + 1)):
        two_m, bits = 2 * step - top, own.bits[edges[step] : edges[step + 1]]
        kept = min(len(bits), len(spins))
        states = lowered[:, :kept] / [raising_factor(spin, two_m) for spin in spins[:kept]]
        if new := len(bits) - kept:
            # What lowering does not reach has J = M.
            rest = np.linalg.qr(states, "complete")[0][:, -new:]
            removed = _pair_removal(two_j, bits) @ rest
            counts, mixing = np.linalg.eigh(removed.T @ removed)
            states = np.hstack([states, rest @ mixing])
            spins += [two_m] * new
            pairs += counts.tolist()
        amplitudes[edges[step] - edges[0] : edges[step + 1] - edges[0], : len(bits)] = states
        if step:
            source, k = np.nonzero(bits[:, None] >> np.arange(two_j) & 3 == 2)
            lowering = np.zeros((edges[step] - edges[step - 1], len(bits)))
            target = own.place[bits[source] ^ 3 << k] - edges[step - 1]
            lowering[target, source] = np.sqrt((two_j - k) * (k + 1))
            lowered = lowering @ states
    amplitudes[np.abs(amplitudes) < 1e-10] = 0
    return OrbitMultiplets(np.array(spins), np.array(pairs), amplitudes, int(edges[0]))


def pair_energies(two_j: int, particles: int, by_j: Floats) -> Floats:
    """Roughly each multiplet's interaction energy less the monopole, given V(J) for the even J.

    It is exact for a force a + b δ_J0 + c J(J + 1), and so for any force if j ≤ 5/2.
    """
    own, j = orbit_multiplets(two_j, particles), np.arange(0, two_j, 2)
    shapes, weights = np.column_stack([np.ones(len(j)), j == 0, j * (j + 1)]), np.sqrt(2 * j + 1)
    mean = np.average(by_j, weights=2 * j + 1)
    a, b, c = np.linalg.lstsq(weights[:, None] * shapes, weights * (by_j - mean))[0]
    squares = (own.two_j * (own.two_j + 2) + particles * (particles - 2) * two_j * (two_j + 2)) / 4
    return a * particles * (particles - 1) / 2 + b * own.pairs + c * squares


def _pair_removal(two_j: int, bits: Integers) -> Floats:
    """Σ_{m>0} (−1)^(j−m) a_m a_−m / √(j + ½) on these determinants, with a row for each result."""
    low = np.arange((two_j + 1) // 2)
    masks = 1 << low | 1 << two_j - low
    source, k = np.nonzero(bits[:, None] & masks == masks)
    rest = bits[source] ^ masks[k]
    results, target = np.unique(rest, return_inverse=True)
    matrix = np.zeros((len(results), len(bits)))
    matrix[target, source] = (-1.0) ** k * fermion_sign(rest, k) * fermion_sign(rest, two_j - k)
    return matrix / np.sqrt(len(low))
