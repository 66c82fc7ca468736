"""States of good J for one kind of nucleon, as combinations of its determinants.

The orbits are coupled one after another: |((J₁ J₂) J₁₂ J₃) J₁₂₃ …⟩. Each step is an orthogonal
matrix with few elements in a row, where their product would be dense within a partition. A step
renumbers nothing: the k-th multiplet of the orbits so far takes, at each M, the place of their k-th
determinant. Multiplets are sorted by falling J, so those that reach an M are the first few.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayes_sd.arrays import Floats, Integers, ranges, starts_of
from bayes_sd.shellmodel.angular import clebsch_gordan
from bayes_sd.shellmodel.jscheme.one_orbit import orbit_multiplets
from bayes_sd.shellmodel.jscheme.rotation import Rotation
from bayes_sd.shellmodel.product.determinants import Species, kept_for_species, patterns
from bayes_sd.shellmodel.product.kernels import SparseRows
from bayes_sd.shellmodel.simd import kernel

_COST_OF_A_STEP = 3
"""A further step takes as long as so many more elements in each row."""
_PIECE = 32
"""The partitions that begin within so many determinants are rotated together."""


@dataclass(frozen=True, eq=False)
class Multiplets:
    """By grade and then by falling J, so that a sector holds the first few of its grade.

    Attributes:
        members: which of `orbit_multiplets` each orbit is in, shape (multiplets, orbits).
        to_determinants, from_determinants: they act within each sector.
    """

    two_j: Integers
    partition: Integers
    members: Integers
    grade_starts: Integers
    to_determinants: Rotation
    from_determinants: Rotation


class _Coupled(NamedTuple):
    """The multiplets of the orbits so far, by partition and then by falling J."""

    partition: Integers
    two_j: Integers
    members: Integers


def _multiplets(kind: Species) -> Multiplets:
    every, rows = np.arange(len(kind.partitions)), np.arange(len(kind))
    coupled = _Coupled(every, 0 * every, np.zeros((len(every), len(kind.orbits)), np.int16))
    group = kind.sector * len(every) + kind.partition
    two_m: Integers = 0 * rows
    place, first, done = 0 * rows, rows, 0
    steps = [sparse.eye_array(len(kind), dtype=np.float32, format="csr")]
    for orbit in kind.coupling_order:
        # A run of determinants differs only in the orbits so far.
        done |= (2 << kind.orbits[orbit].two_j) - 1 << int(kind.first_bits[orbit])
        starts = np.flatnonzero(np.diff(group, prepend=-1) | np.diff(kind.bits & ~done, prepend=0))
        sizes = np.diff(starts, append=len(kind))
        first = np.repeat(starts, sizes)
        coupled, two_m, step = _couple(kind, orbit, coupled, place, two_m, first)
        place = rows - first
        if np.sum(sizes**2) < steps[-1].nnz + step.nnz + _COST_OF_A_STEP * len(kind):
            step = steps.pop() @ step
        steps.append(step)

    grade = kind.partition_grade[coupled.partition]
    order = np.lexsort((-coupled.two_j, grade))
    grade_starts = np.searchsorted(grade, np.arange(len(kind.grades) + 1))
    rank = np.argsort(order) - grade_starts[grade]
    own = np.searchsorted(coupled.partition, every)[kind.partition] + place
    places = (kind.sector_starts[kind.sector] + rank[own]).astype(np.uint32)
    # After the last orbit, a run is a whole partition.
    stretch = kind.sector * len(kind) + kind.position[first] // _PIECE
    pieces = np.flatnonzero(np.diff(stretch, prepend=-1, append=-1))
    forth = SparseRows.from_matrix(sparse.vstack(steps[::-1], "csr"))
    back = SparseRows.from_matrix(sparse.vstack([step.T.tocsr() for step in steps], "csr"))
    return Multiplets(
        coupled.two_j[order],
        coupled.partition[order],
        coupled.members[order],
        grade_starts,
        Rotation(forth, places, rows.astype(np.uint32), pieces),
        Rotation(back, rows.astype(np.uint32), places, pieces),
    )


multiplets = kept_for_species(_multiplets, 2)


def _couple(
    kind: Species, orbit: int, before: _Coupled, place: Integers, two_m: Integers, first: Integers
) -> tuple[_Coupled, Integers, sparse.csr_array]:
    """With one more orbit: the multiplets, each determinant's M so far, and the step's matrix.

    A determinant had this `place` in its old run, and its new run begins at `first`.
    """
    two_j = kind.orbits[orbit].two_j
    counts, which = np.unique(kind.partitions[:, orbit], return_inverse=True)
    tables = [orbit_multiplets(two_j, int(count)) for count in counts]
    widths = np.array([len(table.two_j) for table in tables])

    # Each old multiplet meets each of the orbit's, and such a pair gives one multiplet for each J.
    kinds = which[before.partition]
    parent, member = ranges(0 * kinds, widths[kinds])
    added = np.concatenate([t.two_j for t in tables])[starts_of(widths)[kinds[parent]] + member]
    children = np.minimum(before.two_j[parent], added) + 1
    pair, k = ranges(0 * parent, children)
    spins, partition = (before.two_j[parent] + added)[pair] - 2 * k, before.partition[parent[pair]]
    order = np.lexsort((-spins, partition))
    rank = np.argsort(order) - np.searchsorted(partition, partition)
    members = before.members[parent[pair[order]]]
    members[:, orbit] = member[pair[order]]

    own, kinds = patterns(two_j), which[kind.partition]
    bits = kind.bits >> kind.first_bits[orbit] & (2 << two_j) - 1
    rows = own.place[bits] - np.array([table.first for table in tables])[kinds]
    offsets = starts_of(np.array([table.amplitudes.size for table in tables]))
    parents = np.searchsorted(before.partition, kind.partition) + place
    pair_starts = np.searchsorted(parent, np.arange(len(before.two_j) + 1))
    child_starts = starts_of(children)
    data = _step(
        np.column_stack(
            [parents, two_m, own.two_m[bits], offsets[kinds] + rows * widths[kinds], first]
        ),
        np.concatenate([table.amplitudes.ravel() for table in tables]),
        before.two_j,
        pair_starts,
        added,
        child_starts,
        rank,
        int(np.diff(child_starts[pair_starts])[parents].sum()),
    )
    step = sparse.csr_array(data, shape=(len(kind),) * 2)
    return _Coupled(partition[order], spins[order], members), two_m + own.two_m[bits], step


@kernel
def _step(
    rows: Integers,
    amplitudes: Floats,
    parent_j: Integers,
    pair_starts: Integers,
    added_j: Integers,
    child_starts: Integers,
    rank: Integers,
    room: int,
) -> tuple[Floats, Integers, Integers]:
    """CSR arrays of ⟨determinant|α m⟩ ⟨J M, J_α m|J′⟩, for the old multiplet J and the orbit's α.

    A row is: its old multiplet, 2M, 2m, where its amplitudes begin, and where its new run begins.
    """
    values, columns = np.empty(room, np.float32), np.empty(room, np.int32)
    starts, size = np.zeros(len(rows) + 1, np.int32), 0
    for row in range(len(rows)):
        parent, two_m, added_m, offset, first = rows[row]
        for pair in range(pair_starts[parent], pair_starts[parent + 1]):
            amplitude = amplitudes[offset + pair - pair_starts[parent]]
            two_j = parent_j[parent] + added_j[pair]
            for child in range(child_starts[pair], child_starts[pair + 1]):
                if amplitude == 0 or two_j < abs(two_m + added_m):
                    break
                geometry = clebsch_gordan(parent_j[parent], two_m, added_j[pair], added_m, two_j)
                values[size], columns[size] = amplitude * geometry, first + rank[child]
                size += geometry != 0
                two_j -= 2
        starts[row + 1] = size
    return values[:size].copy(), columns[:size].copy(), starts
