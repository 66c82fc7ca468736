"""Clebsch-Gordan coupling of proton and neutron multiplets, as sparse matrices.

The amplitudes of |(α J_p)(β J_n); J⟩ follow from those of |α M_p⟩|β M_n⟩ by a sum over M_p. If a
vector is known to hold only every other J, half of the M_p are enough to recover them. So when
half of the lanes are spare, neighbouring J take different lanes, and a product is computed only
for M_p ≤ M: it is *halved*.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayes_sd.arrays import Floats, Integers
from bayes_sd.shellmodel.angular import coupling_table
from bayes_sd.shellmodel.jscheme.multiplets import multiplets
from bayes_sd.shellmodel.product.mscheme import MSchemeBasis, SparseRows
from bayes_sd.shellmodel.simd import kernel

_MAX_AMPLIFICATION = 4.0
"""Halving is used only if it magnifies rounding errors by less than this."""


class Projection(NamedTuple):
    """From the first `blocks` blocks of products of multiplets, to states of good J."""

    matrix: SparseRows
    blocks: int


class Coupling:
    """The coupled states of each J in `spins`, one J after another.

    Attributes:
        rows: where each 2J's states are.
        alpha, beta: the proton and the neutron multiplet of each state.
    """

    def __init__(self, basis: MSchemeBasis, spins: tuple[int, ...]) -> None:
        self._basis, self._spins = basis, np.array(spins)
        self._proton_m = basis.protons.two_m[0] + 2 * basis.blocks.proton_sector
        spins_p, kind_p = np.unique(multiplets(basis.protons).two_j, return_inverse=True)
        spins_n, kind_n = np.unique(multiplets(basis.neutrons).two_j, return_inverse=True)
        self._table = coupling_table(spins_p, spins_n, self._spins, self._proton_m, basis.two_m)
        allowed = np.count_nonzero(self._table, axis=3).transpose(2, 0, 1) > 0
        spin, self.alpha, self.beta = np.nonzero(allowed[:, kind_p][:, :, kind_n])
        self._kinds = np.ravel_multi_index(
            (kind_p[self.alpha], kind_n[self.beta], spin), self._table.shape[:3]
        )
        ends = np.searchsorted(spin, np.arange(len(spins) + 1))
        self.rows = {two_j: slice(ends[k], ends[k + 1]) for k, two_j in enumerate(spins)}

    @cached_property
    def whole(self) -> Projection:
        return self._projection(self._table)

    @cached_property
    def expansion(self) -> SparseRows:
        """From states of good J to products of multiplets: the transpose of `whole`."""
        starts, columns, values = self.whole.matrix
        shape = (len(self.alpha), self._basis.dimension)
        return SparseRows.from_matrix(sparse.csr_array((values, columns, starts), shape).T.tocsr())

    @cached_property
    def halved(self) -> Projection | None:
        """For vectors that hold every other J, or None if half of the M_p do not determine them."""
        half = self._table[..., self._proton_m <= self._basis.two_m]
        inverse = np.zeros_like(half)
        for parity in (0, 1):
            spins = self._spins // 2 % 2 == parity
            own = half[:, :, spins]
            inverse[:, :, spins] = np.linalg.pinv(own, 1e-8).swapaxes(2, 3)
        recovered = np.isclose(np.sum(inverse * half, axis=3), np.sum(self._table**2, axis=3)).all()
        if not recovered or np.linalg.norm(inverse, axis=3).max() > _MAX_AMPLIFICATION:
            return None
        return self._projection(
            np.where((np.abs(inverse) > 1e-12) & half.any(axis=2, keepdims=True), inverse, 0)
        )

    def _projection(self, table: Floats) -> Projection:
        blocks, count = self._basis.blocks, table.shape[3]
        flat = np.ascontiguousarray(table.reshape(-1, count), np.float32)
        starts = np.r_[0, np.cumsum(np.count_nonzero(flat, axis=1)[self._kinds])].astype(np.uint32)
        matrix = SparseRows(
            starts, np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.float32)
        )
        _fill(
            flat,
            self._kinds,
            self.alpha.copy(),
            self.beta.copy(),
            blocks.offset,
            blocks.columns,
            *matrix[1:],
        )
        return Projection(matrix, count)


@kernel
def _fill(
    table: Floats,
    kinds: Integers,
    alpha: Integers,
    beta: Integers,
    offset: Integers,
    width: Integers,
    columns: Integers,
    values: Floats,
) -> None:
    entry = 0
    for row in range(len(kinds)):
        for block in range(table.shape[1]):
            if table[kinds[row], block] != 0:
                columns[entry] = offset[block] + alpha[row] * width[block] + beta[row]
                values[entry] = table[kinds[row], block]
                entry += 1
