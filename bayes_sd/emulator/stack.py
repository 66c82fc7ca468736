"""Blocks of an emulator, stacked so that one evaluation is a few large products."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.emulator.block import ReducedBlock, upper_triangle
from bayes_sd.emulator.jacobi import add_density, lowest_eigenvalues
from bayes_sd.shellmodel.simd import empty_lanes

_BATCH = 64
_NEGLIGIBLE = 1e-6


class Stack:
    """The energies of all levels of `blocks`, in their order, in float32.

    The blocks' second-order terms are combinations of quadratic forms: Σ_k mixing_k δᵀ forms_k δ.
    Each has a form of its own unless the stack is `compressed`.
    """

    def __init__(self, blocks: Sequence[ReducedBlock]) -> None:
        sizes, levels = np.array([(block.size, block.levels) for block in blocks]).T
        elements = sizes * (sizes + 1) // 2
        table = np.column_stack(
            [np.cumsum(elements) - elements, sizes, levels, np.cumsum(levels) - levels]
        )
        # Matrices that share the lanes should be alike in size.
        self._blocks = table[np.lexsort((levels, sizes))]
        self._zero = np.repeat([block.energies[0] for block in blocks], levels)
        linear = np.concatenate([block.operators for block in blocks])
        # Half the parameters have T = 0, and do not act in nuclei with one kind of nucleon.
        self._acts = np.abs(linear).max(axis=0) > _NEGLIGIBLE
        self._linear = np.ascontiguousarray(linear[:, self._acts])
        self._constant = np.concatenate(
            [np.diag(b.energies - b.energies[0])[upper_triangle(b.size)] for b in blocks],
            dtype=np.float32,
        )
        # Which elements have a form, and which form that is.
        counts = np.array([len(block.pairs) + 1 for block in blocks])
        firsts = np.column_stack([table[:, 0], np.cumsum(counts) - counts])
        places = [first[:, None] + b.places for first, b in zip(firsts, blocks, strict=True)]
        self._elements, self._which = np.hstack(places)
        forms = np.concatenate([block.forms for block in blocks])
        self._forms = np.ascontiguousarray(forms[:, self._acts][:, :, self._acts])
        self._mixing = np.eye(len(self._forms), dtype=np.float32)

    @classmethod
    def compressed(
        cls, blocks: Sequence[ReducedBlock], axes: Floats, weights: Floats, rank: int
    ) -> Self:
        """Keep `rank` combinations of second-order terms; replace the rest by their means over the
        Gaussian δ = axes · z. The first is the one that w·E feels, the others those that vary most.
        """
        stack, axes = cls(blocks), axes.astype(np.float32)
        if rank >= len(stack._forms):
            return stack
        white = axes[stack._acts].T @ stack._forms @ axes[stack._acts]
        vectors = stack.diagonalise(np.zeros((1, len(axes))), True)[1]
        felt = np.linalg.qr(stack._by_form(stack._density(vectors, weights))[:, None])[0]
        flat = white.reshape(len(white), -1)
        others = flat - felt @ (felt.T @ flat)
        by_variance = np.linalg.eigh(others @ others.T)[1][:, ::-1]
        mixing = np.linalg.qr(np.hstack([felt, by_variance[:, : rank - 1]]))[0]
        means = np.einsum("kii->k", white)
        stack._mixing, stack._forms = mixing, np.tensordot(mixing.T, stack._forms, 1)
        stack._constant[stack._elements] += (means - means @ mixing @ mixing.T)[stack._which]
        return stack

    def energies(self, shifts: Floats) -> Floats:
        """Shape (draws, levels), for δ of shape (draws, parameters)."""
        batches = [shifts[first : first + _BATCH] for first in range(0, len(shifts), _BATCH)]
        return np.concatenate([self.diagonalise(batch, False)[0] for batch in batches])

    def pull_back(self, shift: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """The energies at one δ, and the function w ↦ ∇(w·E), by Feynman-Hellmann."""
        energies, vectors, half_slopes = self.diagonalise(shift[None], True)

        def gradient(weights: Floats) -> Floats:
            density = self._density(vectors, weights)
            by_form = self._by_form(density) @ self._mixing
            by_shift = np.zeros(len(shift))
            by_shift[self._acts] = density @ self._linear + 2 * by_form @ half_slopes[:, :, 0]
            return by_shift

        return energies[0], gradient

    def diagonalise(self, shifts: Floats, with_vectors: bool) -> tuple[Floats, Floats, Floats]:
        """The energies (draws, levels), their eigenvectors (levels, size, draws), and forms · δ."""
        columns = shifts.T[self._acts].astype(np.float32)
        half_slopes = self._forms.reshape(len(self._forms) * len(columns), len(columns)) @ columns
        half_slopes = half_slopes.reshape(len(self._forms), *columns.shape)
        triangles = self._linear @ columns
        triangles += self._constant[:, None]
        second_order = self._mixing @ np.einsum("kid,id->kd", half_slopes, columns)
        triangles[self._elements] += second_order[self._which]
        largest = int(self._blocks[-1, 1])
        energies = np.empty((len(self._zero), len(shifts)), np.float32)
        vectors = np.empty((len(self._zero), largest * with_vectors, len(shifts)), np.float32)
        lowest_eigenvalues(
            self._blocks,
            triangles,
            empty_lanes((2 * largest + 1) * (largest + 1)),
            energies,
            vectors,
        )
        return energies.T + self._zero, vectors, half_slopes

    def _density(self, vectors: Floats, weights: Floats) -> Floats:
        """∂(w·E)/∂H_ab for every element, from the eigenvectors at one δ."""
        density = np.zeros_like(self._constant)
        add_density(self._blocks, vectors, weights, density)
        return density

    def _by_form(self, density: Floats) -> Floats:
        sums = np.bincount(self._which, density[self._elements], len(self._mixing))
        return sums.astype(np.float32)
