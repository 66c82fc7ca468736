"""Wave functions of good J, and how one M-scheme product serves every J at once.

The eigensolver keeps its vectors as amplitudes of |(α J_p)(β J_n); J⟩, where α and β are proton and
neutron multiplets. These are several times shorter than M-scheme vectors, pure in J, and the same
for every M. Since H commutes with J, vectors of different J are added into one M-scheme vector,
multiplied together, and separated again by the projection back.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

import numpy as np
from scipy import sparse

from bayes_sd.arrays import Floats, Integers
from bayes_sd.shellmodel import kernels
from bayes_sd.shellmodel.angular import clebsch_gordan, triangle
from bayes_sd.shellmodel.elements import uncouple
from bayes_sd.shellmodel.mscheme import MSchemeBasis, MSchemeOperator, SparseRows
from bayes_sd.shellmodel.multiplets import multiplets
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.simd import LANES, empty_lanes
from bayes_sd.shellmodel.space import ValenceSpace

Vectors = Mapping[int, Floats]
"""For each 2J, float32 columns of shape (states with that J, vectors)."""


class CoupledBasis:
    """The states of a nucleus with the given 2J, tied to the M-scheme basis of M = lowest J."""

    def __init__(self, space: ValenceSpace, nucleus: Nucleus, spins: Iterable[int]) -> None:
        self.space, self.nucleus, self.spins = space, nucleus, tuple(sorted(spins))
        self.mscheme = MSchemeBasis.from_nucleus(space, nucleus, self.spins[0])
        self._protons = multiplets(self.mscheme.protons)
        self._neutrons = multiplets(self.mscheme.neutrons)
        self._pairs, projection = self._couple()
        ends = np.cumsum([0] + [len(self._pairs[two_j][0]) for two_j in self.spins])
        self._rows = {two_j: slice(ends[k], ends[k + 1]) for k, two_j in enumerate(self.spins)}
        self._project = SparseRows.from_matrix(projection)
        self._expand = SparseRows.from_matrix(projection.T.tocsr())
        self._coupled = empty_lanes(ends[-1])
        self._work = [empty_lanes(self.mscheme.dimension) for _ in range(2)]

    def dimension(self, two_j: int) -> int:
        return len(self._pairs[two_j][0])

    def operator(self, coefficients: Floats, shift: float = 0.0) -> MSchemeOperator:
        return MSchemeOperator(self.mscheme, coefficients, shift)

    def apply(self, operator: MSchemeOperator, vectors: Vectors) -> dict[int, Floats]:
        """The operator times each vector."""
        products = {two_j: np.empty_like(columns) for two_j, columns in vectors.items()}
        for lanes in _batches(vectors):
            self._to_mscheme(vectors, lanes, self._work[0])
            operator.multiply(self._work[0], self._work[1])
            self._from_mscheme(products, lanes)
        return products

    def apply_each(self, vectors: Vectors, coefficients: Floats) -> Iterator[dict[int, Floats]]:
        """Yield the products with the operator of each row of `coefficients`, in reused arrays."""
        batches = [(lanes, empty_lanes(self.mscheme.dimension)) for lanes in _batches(vectors)]
        for lanes, expanded in batches:
            self._to_mscheme(vectors, lanes, expanded)
        products = {two_j: np.empty_like(columns) for two_j, columns in vectors.items()}
        for row in coefficients:
            operator = self.operator(row)
            for lanes, expanded in batches:
                operator.multiply(expanded, self._work[1])
                self._from_mscheme(products, lanes)
            yield products

    def to_mscheme(self, two_j: int, columns: Floats) -> Floats:
        """The M-scheme amplitudes of vectors of one J, shape (M-scheme dimension, vectors)."""
        amplitudes = np.empty((self.mscheme.dimension, columns.shape[1]), np.float32)
        for lanes in _batches({two_j: columns}):
            self._to_mscheme({two_j: columns}, lanes, self._work[0])
            amplitudes[:, lanes] = self._work[0][:, : amplitudes[:, lanes].shape[1]]
        return amplitudes

    def from_mscheme(self, two_j: int, amplitudes: Floats) -> Floats:
        """The part of M-scheme vectors that has this J."""
        columns = {two_j: np.empty((self.dimension(two_j), amplitudes.shape[1]), np.float32)}
        for lanes in _batches(columns):
            self._work[1][:] = 0
            self._work[1][:, : amplitudes[:, lanes].shape[1]] = amplitudes[:, lanes]
            self._from_mscheme(columns, lanes)
        return columns[two_j]

    def approximate_diagonal(self, coefficients: Floats) -> dict[int, Floats]:
        """⟨H_pp⟩ + ⟨H_nn⟩ + the monopole part of H_pn for each basis state, in MeV."""
        elements = uncouple(self.space, coefficients)
        orbit = np.array([orbit for orbit, _ in self.space.substates])
        average = (orbit[:, None] == np.arange(orbit[-1] + 1)) / np.bincount(orbit)
        monopole = average.T @ np.einsum("abab->ab", elements.two_body) @ average
        energy = self._protons.occupations @ monopole @ self._neutrons.occupations.T
        own = []
        for kind in (self.mscheme.protons, self.mscheme.neutrons):
            middle = slice(*kind.sector_starts[len(kind.sector_starts) // 2 - 1 :][:2])
            states = multiplets(kind).to_determinants[:, middle]
            own.append((states * (kind.hamiltonian(elements) @ states)).sum(axis=0))
        energy += own[0][:, None] + own[1]
        return {two_j: energy[pairs] for two_j, pairs in self._pairs.items()}

    def _couple(self) -> tuple[dict[int, tuple[Integers, Integers]], sparse.csr_array]:
        """Each J's (α, β), and the ⟨J_p M_p, J_n M_n|J M⟩ from products of multiplets to them."""
        basis = self.mscheme
        proton_m = basis.protons.two_m[0] + 2 * basis.blocks.proton_sector
        spins_p, kind_p = np.unique(self._protons.two_j, return_inverse=True)
        spins_n, kind_n = np.unique(self._neutrons.two_j, return_inverse=True)
        pairs: dict[int, tuple[Integers, Integers]] = {}
        counts, columns, values = [], [], []
        for two_j in self.spins:
            table = np.zeros((len(spins_p), len(spins_n), len(proton_m)), np.float32)
            for p, two_jp in enumerate(spins_p.tolist()):
                for n, two_jn in enumerate(spins_n.tolist()):
                    if triangle(two_jp, two_jn, two_j):
                        table[p, n] = [
                            clebsch_gordan(two_jp, m, two_jn, basis.two_m - m, two_j)
                            for m in proton_m.tolist()
                        ]
            table[np.abs(table) < 1e-12] = 0
            alpha, beta = np.nonzero(np.count_nonzero(table, axis=2)[np.ix_(kind_p, kind_n)])
            pairs[two_j] = (alpha, beta)
            amplitudes = table[kind_p[alpha], kind_n[beta]]
            kept = amplitudes != 0
            places = basis.blocks.offset + alpha[:, None] * basis.blocks.columns + beta[:, None]
            counts.append(np.count_nonzero(kept, axis=1))
            columns.append(places[kept])
            values.append(amplitudes[kept])
        starts = np.r_[0, np.cumsum(np.concatenate(counts))]
        data = (np.concatenate(values), np.concatenate(columns), starts)
        return pairs, sparse.csr_array(data, shape=(len(starts) - 1, basis.dimension))

    @cached_property
    def _rotations(self) -> list[SparseRows]:
        """Multiplets to determinants, and back: for protons, then for neutrons."""
        return [
            SparseRows.from_matrix(matrix, kind)
            for kind in (self.mscheme.protons, self.mscheme.neutrons)
            for matrix in (
                multiplets(kind).to_determinants,
                multiplets(kind).to_determinants.T.tocsr(),
            )
        ]

    def _to_mscheme(self, vectors: Vectors, lanes: slice, out: Floats) -> None:
        for two_j, rows in self._rows.items():
            part = vectors[two_j][:, lanes] if two_j in vectors else self._coupled[rows, :0]
            if part.shape[1] < LANES:
                self._coupled[rows] = 0
            self._coupled[rows, : part.shape[1]] = part
        basis, work = self.mscheme, self._work[1]
        kernels.multiply(*self._expand, self._coupled, out)
        kernels.apply_to_one_species(*self._rotations[0], basis.along_protons, out, work, True)
        kernels.apply_to_one_species(*self._rotations[2], basis.along_neutrons, work, out, True)

    def _from_mscheme(self, products: Vectors, lanes: slice) -> None:
        """Project the second work array into `products`."""
        basis, (work, source) = self.mscheme, self._work
        kernels.apply_to_one_species(*self._rotations[1], basis.along_protons, source, work, True)
        kernels.apply_to_one_species(*self._rotations[3], basis.along_neutrons, work, source, True)
        kernels.multiply(*self._project, source, self._coupled)
        for two_j, columns in products.items():
            columns[:, lanes] = self._coupled[self._rows[two_j], : columns[:, lanes].shape[1]]


def _batches(vectors: Vectors) -> list[slice]:
    widest = max(columns.shape[1] for columns in vectors.values())
    return [slice(first, first + LANES) for first in range(0, widest, LANES)]
