"""Clebsch-Gordan coupling of the row species' multiplets α to the column species' multiplets β.

The amplitudes of |(α J_α)(β J_β); J⟩ follow from those of |α M_α⟩|β M_β⟩ by a sum over M_α. If a
vector is known to hold only every other J, half of the M_α are enough to recover them. So when
half of the lanes are spare, neighbouring J take different lanes, and a product is computed only
for M_α ≤ M: it is *halved*.

A *cell* is one α with all the β of one grade and one J_β, which are spectators to the sum.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayes_sd.arrays import Booleans, Floats, Integers, ranges, starts_of
from bayes_sd.shellmodel.angular import coupling_table
from bayes_sd.shellmodel.jscheme.multiplets import multiplets
from bayes_sd.shellmodel.product.basis import MSchemeBasis
from bayes_sd.shellmodel.product.kernels import Slabs, SparseRows

_MAX_AMPLIFICATION = 4.0
"""Halving is used only if it magnifies rounding errors by less than this."""


class Projection(NamedTuple):
    """From products of multiplets in these `blocks`, to states of good J."""

    slabs: Slabs
    matrix: SparseRows
    blocks: Booleans


class Coupling:
    """The coupled states of each J in `spins`, one J after another. `rows` has each 2J's place.

    Within a J, their order does not depend on M or on the other J.
    """

    def __init__(self, basis: MSchemeBasis, spins: tuple[int, ...]) -> None:
        self._basis, self._spins = basis, np.array(spins)
        rows, columns = multiplets(basis.rows), multiplets(basis.columns)
        row_sector, column_sector, offset, stride = basis.blocks
        block_m = basis.rows.sector_m[row_sector]
        self._row_m, self._block_m = np.unique(block_m, return_inverse=True)

        # The runs of β with one grade and one J, and the pairs of grades that have any block.
        run_starts = np.union1d(np.flatnonzero(np.diff(columns.two_j)) + 1, columns.grade_starts)
        runs_of = np.searchsorted(run_starts, columns.grade_starts)
        grades = (basis.rows.sector_grade[row_sector], basis.columns.sector_grade[column_sector])
        (row_grade, column_grade), of_block = np.unique(grades, axis=1, return_inverse=True)
        block_at = np.full((len(row_grade), len(self._row_m)), -1)
        block_at[of_block.ravel(), self._block_m] = np.arange(len(offset))

        pair, alpha = ranges(rows.grade_starts[row_grade], np.diff(rows.grade_starts)[row_grade])
        owner, run = ranges(runs_of[column_grade[pair]], np.diff(runs_of)[column_grade[pair]])
        pair, self._alpha, self._beta = pair[owner], alpha[owner], run_starts[run]
        self._lengths = np.diff(run_starts)[run]
        row_j, column_j = rows.two_j[self._alpha, None], columns.two_j[self._beta, None]

        # Each cell's address at each J, and then at each M_α.
        self._couples = (abs(row_j - column_j) <= self._spins) & (self._spins <= row_j + column_j)
        starts = starts_of((self._lengths[:, None] * self._couples).T.ravel())
        ends = starts[:: len(pair)].tolist()
        self.rows = {two_j: slice(ends[k], ends[k + 1]) for k, two_j in enumerate(spins)}
        coupled = np.where(self._couples, starts[:-1].reshape(len(spins), -1).T, -1)
        block = block_at[pair]
        place = (
            offset[block]
            + (self._alpha - rows.grade_starts[row_grade[pair]])[:, None] * stride[block]
        )
        place += (self._beta - columns.grade_starts[column_grade[pair]])[:, None]
        exists = (abs(self._row_m) <= row_j) & (abs(basis.two_m - self._row_m) <= column_j)
        self._addresses = np.hstack([coupled, np.where(exists, place, -1)]).astype(np.int32)

        (spins_a, kind_a), (spins_b, kind_b) = (
            np.unique(own.ravel(), return_inverse=True) for own in (row_j, column_j)
        )
        self._kinds = kind_a * len(spins_b) + kind_b
        table = coupling_table(spins_a, spins_b, self._spins, self._row_m, basis.two_m)
        self._table = table.reshape(-1, *table.shape[2:])

    def states(self, two_j: int) -> tuple[Integers, Integers]:
        """α and β of each state with this J."""
        cells = self._couples[:, self._spins.tolist().index(two_j)]
        owner, beta = ranges(self._beta[cells], self._lengths[cells])
        return self._alpha[cells][owner], beta

    @cached_property
    def whole(self) -> Projection:
        return Projection(*self._summing(self._table, 0, len(self._spins)), self._block_m >= 0)

    @cached_property
    def expansion(self) -> tuple[Slabs, SparseRows]:
        """From states of good J to products of multiplets: the transpose of `whole`."""
        return self._summing(self._table.swapaxes(1, 2), len(self._spins), 0)

    @cached_property
    def halved(self) -> Projection | None:
        """For vectors that hold every other J, or None if half of the M_α do not determine them."""
        is_kept = self._row_m <= self._basis.two_m
        half = self._table[..., is_kept]
        inverse = np.zeros_like(half)
        for parity in (0, 1):
            spins = self._spins // 2 % 2 == parity
            inverse[:, spins] = np.linalg.pinv(half[:, spins], 1e-8).swapaxes(1, 2)
        recovered = np.isclose(np.sum(inverse * half, axis=2), np.sum(self._table**2, axis=2)).all()
        if not recovered or np.linalg.norm(inverse, axis=2).max() > _MAX_AMPLIFICATION:
            return None
        inverse = np.where((np.abs(inverse) > 1e-12) & half.any(axis=1, keepdims=True), inverse, 0)
        return Projection(*self._summing(inverse, 0, len(self._spins)), is_kept[self._block_m])

    def _summing(self, table: Floats, targets: int, sources: int) -> tuple[Slabs, SparseRows]:
        """Each cell applies table[its kind], between these columns of its addresses."""
        cells, count = self._addresses.shape[1] * np.arange(len(self._kinds)), table.shape[1]
        first, ones = self._kinds * count, np.ones_like(cells)
        slabs = (first, count * ones, cells + targets - first, cells + sources, self._lengths, ones)
        matrix = SparseRows.from_matrix(sparse.csr_array(table.reshape(-1, table.shape[2])))
        return Slabs(np.column_stack(slabs), self._addresses.ravel()), matrix
