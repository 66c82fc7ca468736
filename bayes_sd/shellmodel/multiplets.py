"""States of good J for one kind of nucleon, as combinations of its determinants."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse

from bayes_sd.arrays import Floats, Integers
from bayes_sd.shellmodel.angular import raising_factor
from bayes_sd.shellmodel.determinants import Species
from bayes_sd.shellmodel.space import ValenceSpace


@dataclass(frozen=True, eq=False)
class Multiplets:
    """The multiplets of a species, by falling J, so that a sector holds the first few of them.

    Each has definite orbit `occupations`, which keeps `to_determinants` sparse. Its column
    sector_starts[sector] + k is multiplet k at that sector's M, in Condon-Shortley phases.
    """

    two_j: Integers
    occupations: Integers
    to_determinants: sparse.csr_array


def raising_operator(space: ValenceSpace) -> Floats:
    """j₊ between single-particle states."""
    factors = [raising_factor(space.orbits[orbit].two_j, m) for orbit, m in space.substates]
    return np.diag(factors[:-1], -1)


@cache
def multiplets(species: Species) -> Multiplets:
    lowering = species.one_body(raising_operator(species.space).T)
    starts = species.sector_starts
    partition = np.unique(species.occupations, axis=0, return_inverse=True)[1].ravel()
    two_j: list[int] = []
    occupations, blocks = [], []
    states = np.zeros((0, 0))
    for sector in reversed(range(len(starts) - 1)):
        here = slice(starts[sector], starts[sector + 1])
        two_m = int(species.two_m[here.start])
        alive = [raising_factor(j, two_m) for j in two_j if j >= -two_m]
        step = lowering[here, here.stop : here.stop + len(states)].toarray()
        states = step @ states[:, : len(alive)] / alive
        if two_m >= 0:
            # What lowering does not reach has J = M.
            for label in np.unique(partition[here]):
                new = _complement(states, np.flatnonzero(partition[here] == label))
                states = np.hstack([states, new])
                two_j += [two_m] * new.shape[1]
                occupations += [species.occupations[np.argmax(partition == label)]] * new.shape[1]
        blocks.append(sparse.csr_array(np.where(np.abs(states) > 1e-12, states, 0)))
    matrix = sparse.csr_array(sparse.block_diag(blocks[::-1], format="csr"))
    return Multiplets(np.array(two_j), np.array(occupations), matrix)


def _complement(states: Floats, rows: Integers) -> Floats:
    """Orthonormal vectors on `rows` that are orthogonal to the orthonormal `states`."""
    weights, vectors = np.linalg.eigh(states[rows] @ states[rows].T)
    new = np.zeros((len(states), np.count_nonzero(weights < 0.5)))
    new[rows] = vectors[:, weights < 0.5]
    return new
