"""Clebsch-Gordan coupling of the row species' multiplets α to the column species' multiplets β.

The amplitudes of |(α J_α)(β J_β); J⟩ follow from those of |α M_α⟩|β M_β⟩ by a sum over M_α.

A *cell* is one α with all the β of one grade and one J_β, which are spectators to the sum.
Its *kind* is its J_α and J_β.
"""

import numpy as np

from bayes_sd.arrays import Booleans, Floats, Integers, ranges
from bayes_sd.shellmodel.angular import coupling_table
from bayes_sd.shellmodel.jscheme.lanes import Sums
from bayes_sd.shellmodel.jscheme.multiplets import multiplets
from bayes_sd.shellmodel.product.basis import MSchemeBasis


class Coupling:
    """The coupled states of each J. Their order does not depend on M or on the other J.

    Attributes:
        sizes: the number of states of each of the `spins`.
        row_m, shares: each 2M_α, and its share of the M-scheme dimension.
        table: ⟨J_α M_α, J_β M − M_α|J M⟩, with the axes (kind, J, M_α).
    """

    def __init__(self, basis: MSchemeBasis, spins: tuple[int, ...]) -> None:
        self.spins, self.two_m = np.array(spins), basis.two_m
        rows, columns = multiplets(basis.rows), multiplets(basis.columns)
        row_sector, column_sector, offset, stride = basis.blocks
        block_m = basis.rows.sector_m[row_sector]
        self.row_m, self._block_m = np.unique(block_m, return_inverse=True)
        self.shares = np.bincount(self._block_m, basis.block_sizes) / basis.dimension

        # The runs of β with one grade and one J, and the pairs of grades that have any block.
        run_starts = np.union1d(np.flatnonzero(np.diff(columns.two_j)) + 1, columns.grade_starts)
        runs_of = np.searchsorted(run_starts, columns.grade_starts)
        grades = (basis.rows.sector_grade[row_sector], basis.columns.sector_grade[column_sector])
        (row_grade, column_grade), of_block = np.unique(grades, axis=1, return_inverse=True)
        block_at = np.full((len(row_grade), len(self.row_m)), -1)
        block_at[of_block.ravel(), self._block_m] = np.arange(len(offset))

        pair, alpha = ranges(rows.grade_starts[row_grade], np.diff(rows.grade_starts)[row_grade])
        owner, run = ranges(runs_of[column_grade[pair]], np.diff(runs_of)[column_grade[pair]])
        pair, self._alpha, self._beta = pair[owner], alpha[owner], run_starts[run]
        self._lengths = np.diff(run_starts)[run]
        row_j, column_j = rows.two_j[self._alpha, None], columns.two_j[self._beta, None]

        # Each cell's address at each J, and then at each M_α.
        self._couples = (abs(row_j - column_j) <= self.spins) & (self.spins <= row_j + column_j)
        ends = np.cumsum(self._lengths[:, None] * self._couples, axis=0)
        self.sizes: list[int] = ends[-1].tolist()
        coupled = np.where(self._couples, ends - self._lengths[:, None], -1)
        block = block_at[pair]
        place = (
            offset[block]
            + (self._alpha - rows.grade_starts[row_grade[pair]])[:, None] * stride[block]
        )
        place += (self._beta - columns.grade_starts[column_grade[pair]])[:, None]
        exists = (abs(self.row_m) <= row_j) & (abs(basis.two_m - self.row_m) <= column_j)

        (spins_a, kind_a), (spins_b, kind_b) = (
            np.unique(own.ravel(), return_inverse=True) for own in (row_j, column_j)
        )
        used, kinds = np.unique(kind_a * len(spins_b) + kind_b, return_inverse=True)
        table = coupling_table(spins_a, spins_b, self.spins, self.row_m, basis.two_m)
        self.table = table.reshape(-1, *table.shape[2:])[used]
        order = np.argsort(kinds, kind="stable")
        cells = (kinds, self._lengths, coupled, np.where(exists, place, -1))
        self._cells = [own[order].astype(np.int32) for own in cells]

    def states(self, two_j: int) -> tuple[Integers, Integers]:
        """α and β of each state with this J."""
        cells = self._couples[:, self.spins.tolist().index(two_j)]
        owner, beta = ranges(self._beta[cells], self._lengths[cells])
        return self._alpha[cells][owner], beta

    def blocks(self, kept: Booleans) -> Booleans:
        """Those of the basis that have one of the `kept` M_α."""
        return kept[self._block_m]

    def sums(self, kept: Booleans, table: Floats) -> Sums:
        kinds, lengths, coupled, uncoupled = self._cells
        uncoupled = np.ascontiguousarray(uncoupled[:, kept])
        return Sums(kinds, lengths, coupled, uncoupled, np.ascontiguousarray(table, np.float32))
