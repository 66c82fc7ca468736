"""The emulator of one (nucleus, J, T), evaluated plainly in float64."""

from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from typing import Self

import numpy as np
from scipy import linalg

from bayes_sd.arrays import Floats, Integers, Record

MIN_GAP = 0.05
"""MeV. It keeps an accidental degeneracy at the edge of the low states finite."""
_CLOSE = 1.0
"""MeV. A block of low states couples them at second order only if they are as close as this."""


@dataclass(frozen=True, eq=False)
class ReducedBlock:
    """H(λ) in a small basis that is diagonal at the centre λ₀. With δ = λ − λ₀,

        H_ab = energies_a δ_ab + Σᵢ δᵢ ⟨a|Oᵢ|b⟩ + δᵀ second_order_ab δ.

    The first two terms are eigenvector continuation. The last is the second-order energy of the
    response vectors that were left out of the basis, and is kept only for some `pairs` (a ≤ b).
    The diagonal of the `uncorrelated` states has push × δᵀ level_form δ in its place.

    Attributes:
        energies: MeV, shape (size,), ascending.
        operators: the upper triangles of sᵢ(A) Oᵢ, row by row, shape (triangle, parameters).
        pairs: shape (pairs, 2).
        second_order: 1/MeV, shape (pairs, parameters, parameters).
        level_form: 1/MeV: the whole second-order energy of a level, as a mean over the levels.
        push: see `push.py`.
        levels: how many of the lowest eigenvalues are emulated.
        low: how many basis states are exact eigenstates at the centre.
    """

    energies: Floats
    operators: Floats
    pairs: Integers
    second_order: Floats
    level_form: Floats
    push: float
    levels: int
    low: int

    @property
    def size(self) -> int:
        return len(self.energies)

    @cached_property
    def uncorrelated(self) -> Integers:
        """The outer states, and those buffer states that have no response vectors of their own."""
        return np.setdiff1d(np.arange(self.size), self.pairs[:, 0])

    @property
    def forms(self) -> Floats:
        """The `second_order` of each pair, and then the push."""
        return np.concatenate([self.second_order, self.push * self.level_form[None]])

    @cached_property
    def places(self) -> tuple[Integers, Integers]:
        """The elements of the upper triangle that have one of the `forms`, and which it is."""
        a, b = (np.r_[side, self.uncorrelated] for side in self.pairs.T)
        return a * self.size - a * (a + 1) // 2 + b, np.minimum(np.arange(len(a)), len(self.pairs))

    def matrices(self, shifts: Floats) -> Floats:
        """H for each δ: shape (draws, size, size), from shape (draws, parameters)."""
        triangles, (elements, which) = shifts @ self.operators.T, self.places
        triangles[:, elements] += np.einsum("pid,di->dp", self.forms @ shifts.T, shifts)[:, which]
        return self.unpack(triangles) + np.diag(self.energies)

    def derivatives(self, shift: Floats) -> tuple[Floats, Floats]:
        """The levels' energies, and their Feynman-Hellmann Jacobian."""
        energies, vectors = np.linalg.eigh(self.matrices(shift[None])[0])
        low, (elements, which) = vectors[:, : self.levels].T, self.places
        density = self.density(low, low)
        by_forms = density[:, elements] @ (2 * self.forms @ shift)[which]
        return energies[: self.levels], density @ self.operators + by_forms

    def density(self, left: Floats, right: Floats) -> Floats:
        """The derivative of left · H right by the elements of the upper triangle, for rows."""
        a, b = upper_triangle(self.size)
        both = left[..., a] * right[..., b] + left[..., b] * right[..., a]
        return both * np.where(a == b, 0.5, 1)

    def of_low_states(self) -> "ReducedBlock":
        """A cheaper block of the low states alone, coupled at second order only if close."""
        is_close = np.diff(self.energies[self.pairs]).ravel() < _CLOSE
        fewer = replace(self, pairs=self.pairs[is_close], second_order=self.second_order[is_close])
        return fewer.within(np.empty((self.size - self.low, 0)))

    def outer_directions(self, shifts: Floats) -> tuple[Floats, Floats]:
        """The combinations of the states above the low ones that the levels take in at these δ:
        the mean energy that each carries, in MeV and ascending, and their columns."""
        vectors = np.linalg.eigh(self.matrices(shifts))[1][:, self.low :, : self.levels]
        gaps = self.energies[self.low :] - self.energies[self.levels - 1]
        return weightiest_directions(np.concatenate(vectors, axis=1) / len(shifts) ** 0.5, gaps)

    def within(self, directions: Floats) -> "ReducedBlock":
        """A cheaper block of the low states and these `outer_directions`. All the others move into
        second order."""
        low, outer = np.split(self.energies, [self.low])
        span = np.linalg.qr(directions)[0]
        kept, mixing = np.linalg.eigh(span.T * outer @ span)
        basis = linalg.block_diag(np.eye(self.low), span @ mixing).astype(np.float32)
        whole = self.unpack(self.operators.T)
        reduced, unperturbed = basis.T @ whole @ basis, unperturbed_energies(low, self.levels)
        of_whole, of_kept = (
            second_order(operators[:, self.low :, : self.low], above, unperturbed, self.pairs)
            for operators, above in ((whole, outer), (reduced, kept))
        )
        return replace(
            self,
            energies=np.r_[low, kept],
            operators=np.ascontiguousarray(reduced[:, *upper_triangle(basis.shape[1])].T),
            second_order=self.second_order + of_whole - of_kept,
        )

    def to_record(self, prefix: str) -> Record:
        return {f"{prefix}/{f.name}": np.asarray(getattr(self, f.name)) for f in fields(self)}

    @classmethod
    def from_record(cls, record: Record, prefix: str) -> Self:
        energies, operators, pairs, forms, level_form, push, levels, low = (
            record[f"{prefix}/{f.name}"] for f in fields(cls)
        )
        return cls(
            energies, operators, pairs, forms, level_form, float(push), int(levels), int(low)
        )

    def unpack(self, triangles: Floats) -> Floats:
        rows, columns = upper_triangle(self.size)
        square = np.empty((len(triangles), self.size, self.size), triangles.dtype)
        square[:, rows, columns] = square[:, columns, rows] = triangles
        return square


class Perturbed:
    """The eigenvectors c of a block at δ, and their derivatives by perturbation theory:

        ∂c_a/∂λᵢ = R_a Hᵢ c_a,    Hᵢ = ∂H/∂λᵢ,    R_a = Σ_{k ≠ a} c_k c_kᵀ / (E_a − E_k).

    `broadening`, in MeV, rounds off avoided crossings as an average over nearby λ would.
    """

    def __init__(self, block: ReducedBlock, shift: Floats, broadening: float) -> None:
        self._block, self._forms, self._broadening = block, block.forms, broadening
        self._energies, self._vectors = np.linalg.eigh(block.matrices(shift[None])[0])
        slopes, (elements, which) = block.operators.astype(float), block.places
        slopes[elements] += (2 * self._forms @ shift)[which]
        self._slopes = block.unpack(slopes.T)

    def with_slopes(self, level: int) -> Floats:
        """c in row 0, and ∂c/∂λᵢ in row 1 + i."""
        vector = self._vectors[:, level]
        return np.vstack([vector, self._resolve(level, self._slopes @ vector)])

    def energy_curvature(self, level: int) -> Floats:
        """∂²E/∂λᵢ∂λⱼ = 2 c·Hᵢ ∂ⱼc + c·Hᵢⱼ c."""
        rows = self.with_slopes(level)
        return 2 * (self._slopes @ rows[0]) @ rows[1:].T + self._second(rows[0], rows[0])

    def element_curvature(
        self, level: int, matrix: Floats, initial: "Perturbed", initial_level: int
    ) -> Floats:
        """∂²/∂λᵢ∂λⱼ of c_fᵀ matrix c_i, with this block's `level` as the final state."""
        last, first = self.with_slopes(level), initial.with_slopes(initial_level)
        cross = last[1:] @ matrix @ first[1:].T
        return (
            cross
            + cross.T
            + self._projected_curvature(level, last, matrix @ first[0])
            + initial._projected_curvature(initial_level, first, last[0] @ matrix)
        )

    def _projected_curvature(self, level: int, rows: Floats, onto: Floats) -> Floats:
        """onto · ∂ᵢ∂ⱼc, with ∂ᵢ∂ⱼc = R [(Hᵢ − ∂ᵢE) ∂ⱼc + (i ↔ j) + Hᵢⱼ c] − (∂ᵢc·∂ⱼc) c."""
        vector, slopes, adjoint = rows[0], rows[1:], self._resolve(level, onto)
        gradient = self._slopes @ vector @ vector
        half = (self._slopes @ adjoint - np.outer(gradient, adjoint)) @ slopes.T
        return half + half.T + self._second(adjoint, vector) - onto @ vector * slopes @ slopes.T

    def _resolve(self, level: int, rows: Floats) -> Floats:
        """R_a on each row."""
        gaps = self._energies[level] - self._energies
        inverse = gaps / (gaps**2 + self._broadening**2 + 1e-20)
        return rows @ self._vectors * inverse @ self._vectors.T

    def _second(self, left: Floats, right: Floats) -> Floats:
        """left · ∂²H/∂λᵢ∂λⱼ right."""
        elements, which = self._block.places
        weights = np.bincount(which, self._block.density(left, right)[elements], len(self._forms))
        return 2 * np.tensordot(weights, self._forms, 1)


def unperturbed_energies(low: Floats, levels: int) -> Floats:
    """The E_a in each low state's denominators. A buffer state matters only as part of the last
    level, and so takes that level's."""
    return np.minimum(low, low[levels - 1])


@cache
def upper_triangle(size: int) -> tuple[Integers, Integers]:
    return np.triu_indices(size)


def weightiest_directions(columns: Floats, gaps: Floats) -> tuple[Floats, Floats]:
    """The principal components of vectors over states that lie `gaps` above a level, by the energy
    ⟨H − E⟩ that they carry: those energies, ascending, and their columns."""
    metric = np.sqrt(np.maximum(gaps, MIN_GAP))[:, None]
    energies, directions = np.linalg.eigh((metric * columns) @ (metric * columns).T)
    return energies, directions / metric


def second_order(coupling: Floats, outer: Floats, unperturbed: Floats, pairs: Integers) -> Floats:
    """K_ab,ij = Σ_q ⟨a|Oᵢ|q⟩⟨q|Oⱼ|b⟩ · ½[1/(E_a − ε_q) + 1/(E_b − ε_q)], symmetrised in i and j.

    `coupling` is ⟨q|Oᵢ|a⟩ with shape (parameters, outer, low), `outer` is ε, and `unperturbed` is
    E.
    """
    inverse = -1 / np.maximum(outer[:, None] - unperturbed, MIN_GAP)
    terms = np.array(
        [
            coupling[:, :, a] * (inverse[:, a] + inverse[:, b]) @ coupling[:, :, b].T
            for a, b in pairs
        ]
    )
    return ((terms + terms.transpose(0, 2, 1)) / 4).astype(np.float32)
