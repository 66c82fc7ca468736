"""Roughly the diagonal of H among states of good J, which preconditions the solvers:

    Σ_a ε_a n_a + Σ_{a≤b} V̄_ab (pairs in a and b) + Σ_a (the splitting of orbit a's multiplets),

where V̄ are the monopoles, over the orbits of both kinds.
"""

from functools import cache

import numpy as np

from bayes_sd.arrays import Floats, Integers, starts_of
from bayes_sd.shellmodel.jscheme.coupling import Coupling
from bayes_sd.shellmodel.jscheme.multiplets import multiplets
from bayes_sd.shellmodel.jscheme.one_orbit import pair_energies
from bayes_sd.shellmodel.product.basis import MSchemeBasis
from bayes_sd.shellmodel.product.elements import monopoles, single_particle_energies
from bayes_sd.shellmodel.space import PROTON, ValenceSpace
from bayes_sd.shellmodel.terms import PN, term_places


def approximate_diagonal(
    basis: MSchemeBasis, coupling: Coupling, coefficients: Floats
) -> dict[int, Floats]:
    """In MeV, for each 2J."""
    protons, neutrons = (kind.partitions for kind in basis.species)
    between = protons @ monopoles(basis.space, PN, coefficients) @ neutrons.T
    between = between if basis.row_kind == PROTON else between.T
    of_rows, of_columns = (
        _like_energies(basis, kind, coefficients) for kind in (basis.row_kind, 1 - basis.row_kind)
    )
    row, column = multiplets(basis.rows).partition, multiplets(basis.columns).partition
    states = {two_j: coupling.states(two_j) for two_j in coupling.spins.tolist()}
    return {
        two_j: of_rows[alpha] + of_columns[beta] + between[row[alpha], column[beta]]
        for two_j, (alpha, beta) in states.items()
    }


def _like_energies(basis: MSchemeBasis, kind: int, coefficients: Floats) -> Floats:
    """Of each multiplet of one kind."""
    species, mean = basis.species[kind], monopoles(basis.space, (kind, kind), coefficients)
    n, own = species.partitions, multiplets(species)
    single = single_particle_energies(basis.space, kind, coefficients) - mean.diagonal() / 2
    energies = np.sum((n @ mean / 2 + single) * n, axis=1)[own.partition]
    for index, orbit in enumerate(species.orbits):
        by_j = coefficients[_within_orbit(basis.space, kind, index)]
        counts, which = np.unique(n[:, index], return_inverse=True)
        splittings = [pair_energies(orbit.two_j, int(count), by_j) for count in counts]
        first = starts_of(np.array([len(each) for each in splittings]))[which]
        energies += np.concatenate(splittings)[first[own.partition] + own.members[:, index]]
    return energies


@cache
def _within_orbit(space: ValenceSpace, kind: int, orbit: int) -> Integers:
    """Where V(aa, aa; J) is among the coefficients, by rising J."""
    terms = term_places(space).items()
    return np.array([k for term, k in terms if term[:5] == ((kind, kind), *[orbit] * 4)])
