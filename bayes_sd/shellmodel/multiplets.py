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
    lowering = species.one_body(raising_operator(species.space).T).tocoo()
    partition = np.unique(species.occupations, axis=0, return_inverse=True)[1].ravel()
    # J₋ keeps the occupations, so each run of determinants with one M and partition is a block.
    edges = np.flatnonzero(
        np.diff(species.sector * len(species) + partition, prepend=-1, append=-1)
    )
    entries = np.searchsorted(lowering.row, edges)
    two_j: list[int] = []
    occupations, rows, columns, values = [], [], [], []
    above: dict[int, tuple[int, Floats, list[int]]] = {}
    for run in reversed(range(len(edges) - 1)):
        first, size = edges[run], edges[run + 1] - edges[run]
        two_m, own = int(species.two_m[first]), slice(*entries[run : run + 2])
        start, states, members = above.get(partition[first], (0, np.zeros((0, 0)), []))
        members = [k for k in members if two_j[k] >= -two_m]
        step = np.zeros((size, len(states)))
        step[lowering.row[own] - first, lowering.col[own] - start] = lowering.data[own]
        norms = np.array([raising_factor(two_j[k], two_m) for k in members])
        states = step @ states[:, : len(members)] / norms
        if new := size - len(members):
            # What lowering does not reach has J = M.
            states = np.hstack([states, np.linalg.eigh(states @ states.T)[1][:, :new]])
            members += range(len(two_j), len(two_j) + new)
            two_j += [two_m] * new
            occupations += [species.occupations[first]] * new
        above[partition[first]] = (first, states, members)
        row, column = np.nonzero(np.abs(states) > 1e-12)
        rows.append(first + row)
        columns.append(species.sector_starts[species.sector[first]] + np.array(members)[column])
        values.append(states[row, column])
    data = (np.concatenate(values), (np.concatenate(rows), np.concatenate(columns)))
    return Multiplets(
        np.array(two_j), np.array(occupations), sparse.csr_array(data, (len(species),) * 2)
    )
