"""Wave functions of good J, and how one M-scheme product serves every J at once.

The eigensolver keeps its vectors as amplitudes of |(α J_p)(β J_n); J⟩, where α and β are proton and
neutron multiplets. These are several times shorter than M-scheme vectors, pure in J, and the same
for every M. Since H commutes with J, vectors of different J are added into one M-scheme vector,
multiplied together, and separated again by the projection back.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.shellmodel.jscheme.coupling import Coupling, Projection
from bayes_sd.shellmodel.jscheme.diagonal import approximate_diagonal
from bayes_sd.shellmodel.jscheme.multiplets import multiplets
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.product.basis import MSchemeBasis
from bayes_sd.shellmodel.product.hamiltonian import Hamiltonian
from bayes_sd.shellmodel.product.kernels import apply_sparse
from bayes_sd.shellmodel.simd import LANES, empty_lanes
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.shellmodel.terms import isospin_squared, terms_by_kinds, to_proton_neutron
from bayes_sd.shellmodel.threads import for_each, share_out

Vectors = Mapping[int, Floats]
"""For each 2J, float32 columns of shape (states with that J, vectors)."""


class _Batch(NamedTuple):
    """The columns of every J that share one product."""

    columns: slice
    projection: Projection
    is_halved: bool

    def lanes(self, two_j: int, vectors: Floats) -> slice:
        first = LANES // 2 * (two_j // 2 % 2) if self.is_halved else 0
        return slice(first, first + vectors[:, self.columns].shape[1])


def _copy(target_and_source: tuple[Floats, Floats]) -> None:
    np.copyto(*target_and_source)


class CoupledBasis:
    """The states of a nucleus with this parity and these 2J, tied to the M-scheme basis of the
    lowest of them. Operators are given by their coefficients in the proton-neutron form."""

    def __init__(
        self, space: ValenceSpace, nucleus: Nucleus, parity: int, spins: Iterable[int]
    ) -> None:
        self.space, self.nucleus, self.spins = space, nucleus, tuple(sorted(spins))
        self.mscheme = MSchemeBasis(space, nucleus, self.spins[0], parity)
        self._coupling = Coupling(self.mscheme, self.spins)
        self._multiplets = [multiplets(kind) for kind in self.mscheme.species]
        # Each step leads from the first of these to the second, and then swaps them.
        self._work = [empty_lanes(self.mscheme.dimension) for _ in range(2)]

    def operator(self, coefficients: Floats, shift: float = 0.0) -> Hamiltonian:
        return Hamiltonian(self.mscheme, coefficients, shift)

    @cached_property
    def t_squared(self) -> Hamiltonian:
        return self.operator(to_proton_neutron(self.space) @ isospin_squared(self.space))

    def approximate_diagonal(self, coefficients: Floats) -> dict[int, Floats]:
        return approximate_diagonal(self.mscheme, self._coupling, coefficients)

    def apply(self, operator: Hamiltonian, vectors: Vectors) -> dict[int, Floats]:
        """The operator times each vector."""
        products = {two_j: np.empty_like(columns) for two_j, columns in vectors.items()}
        for batch in self._batches(vectors):
            self._expand(vectors, batch)
            operator.multiply(*self._step(), batch.projection.blocks)
            lanes = self._project(vectors, batch)
            for_each(_copy, [(products[j][:, batch.columns], lanes[j]) for j in lanes])
        return products

    def apply_each(
        self, vectors: Vectors, operators: Floats
    ) -> Iterator[tuple[int, slice, Vectors]]:
        """Yield i, some columns, and their products with operators[i], unless those must vanish.

        The products are views that the next step overwrites.
        """
        batches = []
        for batch in self._batches(vectors):
            batches.append((batch, empty_lanes(self.mscheme.dimension)))
            batches[-1][1][:] = self._expand(vectors, batch)
        count, acts = self.space.valence(self.nucleus), np.zeros(len(operators), bool)
        for kinds, terms in terms_by_kinds(self.space).items():
            if all(kinds.count(kind) <= count[kind] for kind in kinds):
                acts |= operators[:, terms].any(axis=1)
        for i in np.flatnonzero(acts).tolist():
            operator = self.operator(operators[i])
            for batch, expanded in batches:
                operator.multiply(expanded, self._work[0], batch.projection.blocks)
                yield i, batch.columns, self._project(vectors, batch)

    def to_mscheme(self, two_j: int, columns: Floats) -> Floats:
        """The M-scheme amplitudes of vectors of one J, shape (M-scheme dimension, vectors)."""
        amplitudes = np.empty((self.mscheme.dimension, columns.shape[1]), np.float32)
        for batch in self._whole_batches(columns):
            expanded = self._expand({two_j: columns}, batch)
            amplitudes[:, batch.columns] = expanded[:, batch.lanes(two_j, columns)]
        return amplitudes

    def from_mscheme(self, two_j: int, amplitudes: Floats) -> Floats:
        """The part of M-scheme vectors that has this J, shape (states with that J, vectors)."""
        rows = self._coupling.rows[two_j]
        columns = np.empty((rows.stop - rows.start, amplitudes.shape[1]), np.float32)
        for batch in self._whole_batches(columns):
            self._work[0].fill(0)
            self._work[0][:, batch.lanes(two_j, columns)] = amplitudes[:, batch.columns]
            columns[:, batch.columns] = self._project({two_j: columns}, batch)[two_j]
        return columns

    def _whole_batches(self, columns: Floats) -> list[_Batch]:
        starts = range(0, columns.shape[1], LANES)
        return [_Batch(slice(k, k + LANES), self._coupling.whole, False) for k in starts]

    def _batches(self, vectors: Vectors) -> list[_Batch]:
        widest = max(vectors.values(), key=lambda columns: columns.shape[1])
        batches = self._whole_batches(widest)
        if 0 < widest.shape[1] % LANES <= LANES // 2 and self._coupling.halved:
            batches[-1] = _Batch(batches[-1].columns, self._coupling.halved, True)
        return batches

    def _step(self) -> tuple[Floats, Floats]:
        self._work.reverse()
        return self._work[1], self._work[0]

    def _expand(self, vectors: Vectors, batch: _Batch) -> Floats:
        """Into the M scheme, in the first work array."""

        def place(two_j: int) -> None:
            rows = self._work[0][self._coupling.rows[two_j]]
            rows.fill(0)
            if (columns := vectors.get(two_j)) is not None:
                rows[:, batch.lanes(two_j, columns)] = columns[:, batch.columns]

        for_each(place, self.spins)
        share_out(apply_sparse, *self._coupling.expansion, *self._step(), True)
        for kind, own in enumerate(self._multiplets):
            slabs, _ = self.mscheme.slabs(kind, self._coupling.whole.blocks)
            for matrix in own.to_determinants:
                share_out(apply_sparse, slabs, matrix, *self._step(), True)
        return self._work[0]

    def _project(self, like: Vectors, batch: _Batch) -> Vectors:
        """From the first work array back to each J, as views of the lanes that `like` fills."""
        for kind, own in enumerate(self._multiplets):
            slabs, _ = self.mscheme.slabs(kind, batch.projection.blocks)
            for matrix in own.from_determinants:
                share_out(apply_sparse, slabs, matrix, *self._step(), True)
        share_out(
            apply_sparse, batch.projection.slabs, batch.projection.matrix, *self._step(), True
        )
        rows = self._coupling.rows
        return {j: self._work[0][rows[j], batch.lanes(j, columns)] for j, columns in like.items()}
