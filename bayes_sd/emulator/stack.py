"""All the blocks of an emulator, stacked so that one evaluation is a few large products."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from bayes_sd.arrays import Floats, Integers
from bayes_sd.emulator.block import ReducedBlock
from bayes_sd.emulator.jacobi import lowest_eigenvalues
from bayes_sd.shellmodel.simd import empty_lanes

_BATCH = 64


class Stack:
    """The energies of all levels of `blocks`, in their order, in float32.

    Tails are linear in the products zᵢzⱼ of the region's coordinates z = axes⁻¹ δ. Those products
    that together move the levels by under `negligible` MeV rms are replaced by their means.
    """

    def __init__(
        self, blocks: Sequence[ReducedBlock], axes: Floats, negligible: float = 0.0
    ) -> None:
        sizes, levels = np.array([(block.size, block.levels) for block in blocks]).T
        elements = sizes * (sizes + 1) // 2
        table = np.column_stack(
            [np.cumsum(elements) - elements, sizes, levels, np.cumsum(levels) - levels]
        )
        # Matrices that share the lanes should be alike in size.
        self._blocks = table[np.lexsort((levels, sizes))]
        self._zero = np.repeat([block.energies[0] for block in blocks], levels)
        self._linear = np.concatenate([block.operators for block in blocks])
        self._constant = np.concatenate(
            [np.diag(b.energies - b.energies[0])[np.triu_indices(b.size)] for b in blocks],
            dtype=np.float32,
        )
        self._tail_rows = np.concatenate(
            [
                start + _triangle_index(b.size, *b.pairs.T)
                for start, b in zip(table[:, 0], blocks, strict=True)
            ]
        )

        self._whiten = np.linalg.pinv(axes)
        i, j = np.triu_indices(axes.shape[1])
        axes = axes.astype(np.float32)
        quadratic = np.concatenate([(axes.T @ block.tails @ axes)[:, i, j] for block in blocks])
        quadratic[:, i != j] *= 2
        variance = np.mean(quadratic**2, axis=0) * np.where(i == j, 2, 1)
        order = np.argsort(variance)
        kept = np.ones(len(i), bool)
        kept[order] = np.cumsum(variance[order]) >= negligible**2
        self._constant[self._tail_rows] += quadratic[:, ~kept & (i == j)].sum(axis=1)
        self._quadratic, self._i, self._j = (
            np.ascontiguousarray(quadratic[:, kept]),
            i[kept],
            j[kept],
        )

    def energies(self, shifts: Floats) -> Floats:
        """Shape (draws, levels), for δ of shape (draws, parameters)."""
        batches = [shifts[first : first + _BATCH] for first in range(0, len(shifts), _BATCH)]
        return np.concatenate([self._diagonalise(batch, False)[0] for batch in batches])

    def pull_back(self, shift: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """The energies at one δ, and the function w ↦ ∇(w·E), by Feynman-Hellmann."""
        energies, vectors = self._diagonalise(shift[None], True)
        level, element, a, b, multiplicity = self._density_index
        amplitudes = vectors.ravel()
        products = amplitudes[a] * amplitudes[b] * multiplicity

        def gradient(weights: Floats) -> Floats:
            density = np.bincount(element, weights[level] * products).astype(np.float32)
            slopes, z = density[self._tail_rows] @ self._quadratic, self._whiten @ shift
            by_z = np.bincount(self._i, slopes * z[self._j], len(z)) + np.bincount(
                self._j, slopes * z[self._i], len(z)
            )
            return density @ self._linear + by_z @ self._whiten

        return energies[0], gradient

    def _diagonalise(self, shifts: Floats, with_vectors: bool) -> tuple[Floats, Floats]:
        z = (self._whiten @ shifts.T).astype(np.float32)
        triangles = self._linear @ shifts.T.astype(np.float32)
        triangles += self._constant[:, None]
        triangles[self._tail_rows] += self._quadratic @ (z[self._i] * z[self._j])
        largest = self._blocks[-1, 1]
        energies = np.empty((len(self._zero), len(shifts)), np.float32)
        vectors = np.empty((len(self._zero), largest * with_vectors, len(shifts)), np.float32)
        lowest_eigenvalues(
            self._blocks, triangles, empty_lanes(2 * largest**2 + 4), energies, vectors
        )
        return energies.T + self._zero, vectors

    @cached_property
    def _density_index(self) -> tuple[Integers, Integers, Integers, Integers, Floats]:
        """For each level and element (a, b) of its block: both, where ψ_a and ψ_b are, and 2 −
        δ_ab."""
        largest, parts = self._blocks[-1, 1], []
        for start, size, levels, first in self._blocks:
            a, b = np.triu_indices(size)
            for level in range(first, first + levels):
                where = level * largest
                parts.append(
                    [np.full_like(a, level), start + np.arange(len(a)), where + a, where + b]
                )
        level, element, a, b = np.hstack(parts)
        return level, element, a, b, np.where(a == b, 1, 2).astype(np.float32)


def _triangle_index(size: int, a: Integers, b: Integers) -> Integers:
    return a * size - a * (a + 1) // 2 + b
