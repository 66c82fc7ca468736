"""Wave functions of good J, and how one M-scheme product serves every J at once.

The eigensolver keeps its vectors as amplitudes of |(α J_p)(β J_n); J⟩, where α and β are proton and
neutron multiplets. These are several times shorter than M-scheme vectors, pure in J, and the same
for every M. `packing.py` says how they share M-scheme products.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property

import numpy as np

from bayes_sd.arrays import Booleans, Floats
from bayes_sd.shellmodel.jscheme.coupling import Coupling
from bayes_sd.shellmodel.jscheme.diagonal import approximate_diagonal
from bayes_sd.shellmodel.jscheme.lanes import Batch, Sums, expand, project, scratch_rows
from bayes_sd.shellmodel.jscheme.multiplets import multiplets
from bayes_sd.shellmodel.jscheme.packing import Halved, Packing, Paired, Single, Whole
from bayes_sd.shellmodel.jscheme.rotation import rotate
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.product.basis import MSchemeBasis
from bayes_sd.shellmodel.product.determinants import FEW_DETERMINANTS
from bayes_sd.shellmodel.product.hamiltonian import Hamiltonian, terms_between
from bayes_sd.shellmodel.simd import LANES, empty_lanes
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.shellmodel.terms import (
    isospin_squared,
    term_places,
    terms_by_kinds,
    to_proton_neutron,
)
from bayes_sd.shellmodel.threads import for_each, share_out, thread_count

Vectors = Mapping[int, Floats]
"""For each 2J, float32 columns of shape (states with that J, vectors)."""
_EXPANSION = 0.2
"""The cost of the way into the M scheme, in whole products."""
_LOW_SPIN = 14
"""Up to this 2J, the lowest M has few more states, and needs fewer of its blocks."""
_OVERHEAD = 1500
"""Python's part in a batch takes as long as a whole product of this dimension."""


class CoupledBasis:
    """The states of a nucleus with this parity and these 2J, tied to one M-scheme basis. If it is
    `stretched`, M is the lowest J. Operators are given by coefficients in the proton-neutron form.
    """

    def __init__(
        self,
        space: ValenceSpace,
        nucleus: Nucleus,
        parity: int,
        spins: Iterable[int],
        *,
        stretched: bool = False,
    ) -> None:
        self.space, self.nucleus, self.spins = space, nucleus, tuple(sorted(spins))
        two_m = self.spins[0]
        if not stretched and two_m <= _LOW_SPIN and all(space.valence(nucleus)):
            two_m %= 2
        self.mscheme = MSchemeBasis(space, nucleus, two_m, parity)
        self._coupling = Coupling(self.mscheme, self.spins)
        self._whole, self._single = Whole(self._coupling), Single(self._coupling)
        self._packings: list[Packing] = [self._whole]
        self._for_few = self._packings
        if self.mscheme.dimension > _OVERHEAD and not self.mscheme.is_of_one_kind:
            self._for_few = [Paired(self._coupling), self._single]
            self._packings = [self._whole, Halved(self._coupling), *self._for_few]
        species = enumerate(self.mscheme.species)
        self._multiplets = {kind: multiplets(own) for kind, own in species if own.particles}
        # Each step leads from the first of these to the second, and then swaps them.
        self._work = [empty_lanes(self.mscheme.dimension) for _ in range(2)]

    def operator(
        self, coefficients: Floats, shift: float = 0.0, *, few: bool = False
    ) -> Hamiltonian:
        """One for a `few` vectors at a time, up to about 2 × LANES, may have smaller tables."""
        is_large = max(map(len, self.mscheme.species)) > FEW_DETERMINANTS
        packings = self._for_few if few and is_large else [self._whole]
        blocks = np.any([own.blocks for own in packings], axis=0)
        return Hamiltonian(self.mscheme, coefficients, shift, blocks)

    @cached_property
    def t_squared(self) -> Hamiltonian:
        return self.operator(to_proton_neutron(self.space) @ isospin_squared(self.space), few=True)

    def approximate_diagonal(self, coefficients: Floats) -> dict[int, Floats]:
        return approximate_diagonal(self.mscheme, self._coupling, coefficients)

    def apply(self, operator: Hamiltonian, vectors: Vectors) -> dict[int, Floats]:
        """The operator times each vector."""
        packing, batches = self._cheapest(vectors, _EXPANSION, operator.blocks)
        flat, products = self._flat(vectors)
        for batch in batches:
            self._expand(flat, batch)
            operator.multiply(*self._step(), packing.blocks)
            self._project(flat, batch, packing)
        return products

    def apply_each(self, vectors: Vectors, operators: Floats) -> Iterator[tuple[int, Vectors]]:
        """Yield i and the products with operators[i], unless those must vanish.

        The products are views that the next step overwrites.
        """
        packing, batches = self._cheapest(vectors, _EXPANSION / 4, self._whole.blocks)
        flat, products = self._flat(vectors)
        expanded = [empty_lanes(self.mscheme.dimension) for _ in batches]
        for batch, own in zip(batches, expanded, strict=True):
            own[:] = self._expand(flat, batch)
        count, acts = self.space.valence(self.nucleus), np.zeros(len(operators), bool)
        for kinds, terms in terms_by_kinds(self.space).items():
            if all(kinds.count(kind) <= count[kind] for kind in kinds):
                acts |= operators[:, terms].any(axis=1)
        # Those of the same orbits come together, as they share their lists of jumps.
        orbits = {k: term[1:5] for term, k in term_places(self.space).items()}
        leading = np.abs(operators).argmax(axis=1).tolist()
        for i in sorted(np.flatnonzero(acts).tolist(), key=lambda i: orbits.get(leading[i], ())):
            operator = Hamiltonian(self.mscheme, operators[i], 0.0, packing.blocks)
            for batch, own in zip(batches, expanded, strict=True):
                operator.multiply(own, self._work[0], packing.blocks)
                self._project(flat, batch, packing)
            yield i, products

    def terms_between(self, bras: Vectors, kets: Vectors) -> dict[int, Floats]:
        """⟨bra|term|ket⟩ of each two columns in the same place, shape (vectors, terms).

        One pass gives every term. The bras go through the transpose of `_project`.
        """
        widths, packing = self._widths(kets), self._single
        left, right = self._flat(bras)[0], self._flat(kets)[0]
        ket, found = empty_lanes(self.mscheme.dimension), []
        for batch in packing.batches(widths):
            ket[:] = self._expand(right, batch)
            bra = self._expand(left, batch, packing)
            found.append(terms_between(self.mscheme, bra, ket, packing.blocks))
        by_spin = np.split(np.hstack(found).T, np.cumsum(widths))
        return {two_j: by_spin[self.spins.index(two_j)] for two_j in kets}

    def to_mscheme(self, two_j: int, columns: Floats) -> Floats:
        """The M-scheme amplitudes of vectors of one J, shape (M-scheme dimension, vectors)."""
        amplitudes = np.empty((self.mscheme.dimension, columns.shape[1]), np.float32)
        flat, _ = self._flat({two_j: columns})
        for k, batch in enumerate(self._whole.batches(self._widths({two_j: columns}))):
            own = amplitudes[:, k * LANES : (k + 1) * LANES]
            own[:] = self._expand(flat, batch)[:, : own.shape[1]]
        return amplitudes

    def from_mscheme(self, two_j: int, amplitudes: Floats) -> Floats:
        """The part of M-scheme vectors that has this J, shape (states with that J, vectors)."""
        size = self._coupling.sizes[self.spins.index(two_j)]
        rows = np.empty((amplitudes.shape[1], size), np.float32)
        for k, batch in enumerate(self._whole.batches(self._widths({two_j: amplitudes}))):
            own = amplitudes[:, k * LANES : (k + 1) * LANES]
            self._work[0].fill(0)
            self._work[0][:, : own.shape[1]] = own
            self._project(rows.ravel(), batch, self._whole)
        return rows.T

    def _widths(self, vectors: Vectors) -> list[int]:
        return [vectors[j].shape[1] if j in vectors else 0 for j in self.spins]

    def _cheapest(
        self, vectors: Vectors, expansion: float, blocks: Booleans
    ) -> tuple[Packing, list[Batch]]:
        widths, fixed = self._widths(vectors), expansion + _OVERHEAD / self.mscheme.dimension
        usable = [own for own in self._packings if blocks[own.blocks].all()]
        packing = min(usable, key=lambda own: (own.share + fixed) * (own.count(widths) or 1))
        return packing, packing.batches(widths)

    def _flat(self, vectors: Vectors) -> tuple[Floats, dict[int, Floats]]:
        """A copy of them all end to end, by rising J, and each J's view of it."""
        flat, end = np.empty(sum(own.size for own in vectors.values()), np.float32), 0
        views = dict(vectors)
        for two_j, own in sorted(vectors.items()):
            views[two_j] = flat[end : end + own.size].reshape(own.shape, order="F")
            end += own.size
        for_each(lambda two_j: np.copyto(views[two_j], vectors[two_j]), vectors)
        return flat, views

    def _step(self) -> tuple[Floats, Floats]:
        self._work.reverse()
        return self._work[1], self._work[0]

    def _expand(self, flat: Floats, batch: Batch, packing: Packing | None = None) -> Floats:
        """Into the M scheme, in the first work array. With the single `packing`, it is instead the
        transpose of that one's `_project`."""
        packing = packing or self._whole
        self._sum(expand, packing.sums, batch._replace(partners=0 * batch.spins), flat)
        for kind, own in self._multiplets.items():
            slabs, _ = self.mscheme.slabs(kind, packing.blocks)
            rotate(slabs, own.to_determinants, *self._step())
        return self._work[0]

    def _project(self, flat: Floats, batch: Batch, packing: Packing) -> None:
        """From the first work array back to each J, in the place of the batch's vectors."""
        for kind, own in self._multiplets.items():
            slabs, _ = self.mscheme.slabs(kind, packing.blocks)
            rotate(slabs, own.from_determinants, *self._step())
        self._sum(project, packing.sums, batch, flat)

    def _sum(self, kernel: Callable[..., None], sums: Sums, batch: Batch, flat: Floats) -> None:
        threads = thread_count()
        scratch = empty_lanes(threads * scratch_rows(sums, batch)).reshape(threads, -1, LANES)
        lists = np.empty((threads, len(batch.spins) + 8), int)
        share_out(kernel, sums, batch, flat, self._work[0], scratch, lists)
