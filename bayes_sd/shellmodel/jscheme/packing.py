"""Which vectors share a lane of an M-scheme product, and which blocks must then be computed.

H commutes with J, so vectors of different J can be added, multiplied together, and separated again.
The fewer J a lane holds, the fewer M_α it takes to separate them:

    whole     a lane holds every J, and needs every M_α;
    halved    it holds every other J, and needs M_α ≤ M;
    paired    it holds one even and one odd J, and at the lowest M needs only two M_α;
    single    it holds one J, and then one M_α will often do.

Many vectors of every J go best whole, and a few go best paired or single.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from bayes_sd.arrays import Booleans, Floats, Integers
from bayes_sd.shellmodel.jscheme.coupling import Coupling
from bayes_sd.shellmodel.jscheme.lanes import Batch, Sums
from bayes_sd.shellmodel.simd import LANES

_MAX_AMPLIFICATION = 150.0
"""Of rounding errors, in the worst cell. That has a high J_α and tiny amplitudes: the rms is 5."""
Places = list[tuple[int, int]]
"""For each J, its layer and its first lane, counting on from one batch into the next."""


class Packing(ABC):
    """`widths` are the numbers of vectors of each J, in the order of the coupling's spins."""

    def __init__(self, coupling: Coupling) -> None:
        self._coupling = coupling
        self._is_odd = (coupling.spins // 2 % 2).tolist()

    @abstractmethod
    def places(self, widths: Sequence[int]) -> Places: ...

    @abstractmethod
    def _inverse(self) -> tuple[Booleans, Floats]:
        """The M_α that are kept, and the `table` of `Sums` that leads from them back to each J."""

    def _partners(self, spins: Integers) -> Integers:
        return np.zeros_like(spins)

    @cached_property
    def _back(self) -> tuple[Booleans, Floats]:
        return self._inverse()

    @cached_property
    def sums(self) -> Sums:
        return self._coupling.sums(*self._back)

    @cached_property
    def blocks(self) -> Booleans:
        return self._coupling.blocks(self._back[0])

    @cached_property
    def share(self) -> float:
        """Of the dimension, in the `blocks`. Infinite if they do not determine the vectors."""
        kept, inverse = self._back
        return self._coupling.shares[kept].sum() if self._recovers(kept, inverse) else np.inf

    def count(self, widths: Sequence[int]) -> int:
        """Of the batches that they take."""
        ends = (first + n for (_, first), n in zip(self.places(widths), widths, strict=True))
        return -(-max(ends) // LANES)

    def batches(self, widths: Sequence[int]) -> list[Batch]:
        places, offset = self.places(widths), 0
        shape = (max(places)[0] + 1, LANES * self.count(widths))
        spins, starts = np.full(shape, -1), np.zeros(shape, int)
        for spin, (n, size) in enumerate(zip(widths, self._coupling.sizes, strict=True)):
            layer, first = places[spin]
            spins[layer, first : first + n] = spin
            starts[layer, first : first + n] = offset + size * np.arange(n)
            offset += n * size
        every = (spins, starts, self._partners(spins))
        lanes = range(0, shape[1], LANES)
        return [Batch(*(own[:, k : k + LANES].copy() for own in every)) for k in lanes]

    def _fewest(self, invert: Callable[[Floats], Floats]) -> tuple[Booleans, Floats]:
        """The fewest M_α from whose coefficients `invert` finds the way back.

        A cell with J_α = 0 has only M_α = 0, and one with J_β = 0 only M_α = M.
        """
        row_m = self._coupling.row_m
        order = np.argsort(np.minimum(abs(row_m), abs(row_m - self._coupling.two_m)), kind="stable")
        for count in range(len(order)):
            kept = np.argsort(order) <= count
            if self._recovers(kept, inverse := invert(self._coupling.table[:, :, None, kept])):
                break
        return kept, inverse

    def _recovers(self, kept: Booleans, inverse: Floats) -> bool:
        table = self._coupling.table[:, :, None]
        overlaps = np.vecdot(inverse, table[..., kept])
        is_stable = np.vecdot(inverse, inverse).max() < _MAX_AMPLIFICATION**2
        return bool(is_stable and np.abs(overlaps - np.vecdot(table, table)).max() < 1e-8)


class Whole(Packing):
    def places(self, widths: Sequence[int]) -> Places:
        return [(layer, 0) for layer in range(len(widths))]

    def _inverse(self) -> tuple[Booleans, Floats]:
        return self._coupling.shares > 0, self._coupling.table[:, :, None]


class Halved(Packing):
    def places(self, widths: Sequence[int]) -> Places:
        even = max(n * (not odd) for n, odd in zip(widths, self._is_odd, strict=True))
        return [(self._is_odd[:k].count(odd), odd * even) for k, odd in enumerate(self._is_odd)]

    def _inverse(self) -> tuple[Booleans, Floats]:
        kept = self._coupling.row_m <= self._coupling.two_m
        half = self._coupling.table[..., kept]
        inverse = np.zeros_like(half)
        for odd in (0, 1):
            spins = np.equal(self._is_odd, odd)
            # The small diagonal is for the J that a kind does not couple to.
            overlaps = half[:, spins] @ half[:, spins].mT + 1e-13 * np.eye(spins.sum())
            inverse[:, spins] = np.linalg.solve(overlaps, half[:, spins])
        return kept, inverse[:, :, None]


class Paired(Packing):
    def places(self, widths: Sequence[int]) -> Places:
        filled, places = [0, 0], []
        for n, odd in zip(widths, self._is_odd, strict=True):
            places.append((odd, filled[odd]))
            filled[odd] += n
        return places

    def _partners(self, spins: Integers) -> Integers:
        return np.where(spins[::-1] < 0, spins, spins[::-1])

    def _inverse(self) -> tuple[Booleans, Floats]:
        may_share = np.not_equal.outer(self._is_odd, self._is_odd)[..., None]

        def beside_partners(own: Floats) -> Floats:
            partner = own.swapaxes(1, 2) * may_share
            return _dual(own - np.vecdot(own, partner)[..., None] * _dual(partner))

        return self._fewest(beside_partners)


class Single(Packing):
    def places(self, widths: Sequence[int]) -> Places:
        return [(0, sum(widths[:k])) for k in range(len(widths))]

    def _inverse(self) -> tuple[Booleans, Floats]:
        return self._fewest(_dual)


def _dual(rows: Floats) -> Floats:
    """v / |v|², or 0."""
    return rows / np.maximum(np.vecdot(rows, rows), 1e-20)[..., None]
