"""The emulator of one (nucleus, J, T), evaluated plainly in float64."""

from dataclasses import dataclass, fields
from functools import cache
from typing import Self

import numpy as np

from bayes_sd.arrays import Floats, Integers, Record

_CLOSE = 1.0
"""MeV. A folded block keeps off-diagonal tails only between states as close as this."""


@dataclass(frozen=True, eq=False)
class ReducedBlock:
    """H(λ) in a small basis that is diagonal at the centre λ₀. With δ = λ − λ₀,

        H_ab = energies_a δ_ab + Σᵢ δᵢ ⟨a|Oᵢ|b⟩ + δᵀ tails_ab δ.

    The first two terms are eigenvector continuation. The last is the second-order energy of the
    response vectors that were left out of the basis, and is kept only for some `pairs` (a ≤ b).

    Attributes:
        energies: MeV, shape (size,), ascending.
        operators: the upper triangles of sᵢ(A) Oᵢ, row by row, shape (triangle, parameters).
        pairs: shape (pairs, 2).
        tails: 1/MeV, shape (pairs, parameters, parameters).
        levels: how many of the lowest eigenvalues are emulated.
        low: how many basis states are exact eigenstates at the centre.
    """

    energies: Floats
    operators: Floats
    pairs: Integers
    tails: Floats
    levels: int
    low: int

    @property
    def size(self) -> int:
        return len(self.energies)

    def matrices(self, shifts: Floats) -> Floats:
        """H for each δ: shape (draws, size, size), from shape (draws, parameters)."""
        matrices = self._unpack(shifts @ self.operators.T) + np.diag(self.energies)
        tails = np.einsum("pid,di->dp", self.tails @ shifts.T, shifts)
        a, b = self.pairs.T
        matrices[:, a, b] += tails
        matrices[:, b, a] = matrices[:, a, b]
        return matrices

    def derivatives(self, shift: Floats) -> tuple[Floats, Floats]:
        """The levels' energies, and their Feynman-Hellmann Jacobian."""
        energies, vectors = np.linalg.eigh(self.matrices(shift[None])[0])
        low = vectors[:, : self.levels]
        rows, columns = upper_triangle(self.size)
        density = low[rows].T * low[columns].T * np.where(rows == columns, 1, 2)
        return energies[: self.levels], density @ self.operators + self._pair_weights(low) @ (
            2 * self.tails @ shift
        )

    def curvatures(self, shift: Floats, broadening: float = 0.0) -> Floats:
        """∂²E/∂λᵢ∂λⱼ by perturbation theory, shape (levels, parameters, parameters).

        `broadening`, in MeV, rounds off avoided crossings as an average over nearby λ would.
        """
        energies, vectors = np.linalg.eigh(self.matrices(shift[None])[0])
        result = np.tensordot(2 * self._pair_weights(vectors[:, : self.levels]), self.tails, 1)
        slopes = self._unpack(self.operators.T.astype(float))
        a, b = self.pairs.T
        slopes[:, a, b] += 2 * (self.tails @ shift).T
        slopes[:, b, a] = slopes[:, a, b]
        for level in range(self.levels):
            coupling = slopes @ vectors[:, level] @ vectors
            gaps = energies[level] - energies
            result[level] += 2 * coupling * (gaps / (gaps**2 + broadening**2 + 1e-20)) @ coupling.T
        return result

    def folded(self) -> "ReducedBlock":
        """A cheaper block of the low states alone: all the others move into the tails."""
        rows, columns = upper_triangle(self.size)
        coupling = self._unpack(self.operators.T)[:, self.low :, : self.low]
        anchors = np.minimum(self.energies[: self.low], self.energies[self.levels - 1])
        close = np.diff(self.energies[self.pairs]).ravel() < _CLOSE
        pairs, kept = self.pairs[close], (rows < self.low) & (columns < self.low)
        tails = self.tails[close] + second_order(
            coupling, self.energies[self.low :], anchors, pairs
        )
        return ReducedBlock(
            self.energies[: self.low], self.operators[kept], pairs, tails, self.levels, self.low
        )

    def to_record(self, prefix: str) -> Record:
        return {f"{prefix}/{f.name}": np.asarray(getattr(self, f.name)) for f in fields(self)}

    @classmethod
    def from_record(cls, record: Record, prefix: str) -> Self:
        energies, operators, pairs, tails, levels, low = (
            record[f"{prefix}/{f.name}"] for f in fields(cls)
        )
        return cls(energies, operators, pairs, tails, int(levels), int(low))

    def _unpack(self, triangles: Floats) -> Floats:
        rows, columns = upper_triangle(self.size)
        square = np.empty((len(triangles), self.size, self.size), triangles.dtype)
        square[:, rows, columns] = square[:, columns, rows] = triangles
        return square

    def _pair_weights(self, vectors: Floats) -> Floats:
        """∂E/∂H_ab for each eigenvector and pair."""
        a, b = self.pairs.T
        return vectors[a].T * vectors[b].T * np.where(a == b, 1, 2)


@cache
def upper_triangle(size: int) -> tuple[Integers, Integers]:
    return np.triu_indices(size)


def second_order(coupling: Floats, outer: Floats, anchors: Floats, pairs: Integers) -> Floats:
    """K_ab,ij = Σ_q ⟨a|Oᵢ|q⟩⟨q|Oⱼ|b⟩ · ½[1/(E_a − ε_q) + 1/(E_b − ε_q)], symmetrised in i and j.

    `coupling` is ⟨q|Oᵢ|a⟩ with shape (parameters, outer, low), `outer` is ε, and `anchors` is E.
    """
    # The floor keeps an accidental degeneracy at the edge of the low states finite.
    inverse = -1 / np.maximum(outer[:, None] - anchors, 0.05)
    terms = np.array(
        [
            coupling[:, :, a] * (inverse[:, a] + inverse[:, b]) @ coupling[:, :, b].T
            for a, b in pairs
        ]
    )
    return ((terms + terms.transpose(0, 2, 1)) / 4).astype(np.float32)
