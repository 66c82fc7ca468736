"""The product of a Hamiltonian with wave functions in the M scheme. No matrix of it is stored."""

from functools import cache

import numpy as np

from bayes_sd.arrays import Booleans, Floats
from bayes_sd.shellmodel.product.basis import MSchemeBasis
from bayes_sd.shellmodel.product.elements import lowest_filling, monopoles, single_particle_energies
from bayes_sd.shellmodel.product.jumps import ProtonNeutronOperator, proton_neutron_terms_between
from bayes_sd.shellmodel.product.pairs import LikeOperator, like_terms_between
from bayes_sd.shellmodel.simd import LANES
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.shellmodel.terms import PN, proton_neutron_names, term_places, terms_by_kinds


class Hamiltonian:
    """H_pp + H_nn + H_pn − shift, from `coefficients` of the proton-neutron form, in MeV.

    Its products can be computed only within `blocks`.
    """

    def __init__(
        self, basis: MSchemeBasis, coefficients: Floats, shift: float, blocks: Booleans
    ) -> None:
        self.blocks = blocks
        if shift and not basis.is_of_one_kind:
            coefficients, shift = _without_mean_pn(basis, coefficients, shift)
        nucleons, space = sum(own.particles for own in basis.species), basis.space
        acting = {
            kinds for kinds, terms in terms_by_kinds(space).items() if coefficients[terms].any()
        }
        # Spread over the nucleons, the shift keeps each float32 sum small.
        self._like = [
            LikeOperator(basis, kind, coefficients, shift * own.particles / nucleons, blocks)
            for kind, own in enumerate(basis.species)
            if own.particles and (shift or acting & {(kind,), (kind, kind)})
        ]
        is_between = PN in acting and not basis.is_of_one_kind
        self._between = ProtonNeutronOperator(basis, coefficients, blocks) if is_between else None
        self._shift = shift

    def multiply(self, x: Floats, y: Floats, blocks: Booleans) -> None:
        """y = H x in these blocks, for float32 arrays of shape (dimension, LANES)."""
        if not self._like:
            y[:] = -self._shift * x if self._shift else 0
        for number, like in enumerate(self._like):
            like.add(x, y, blocks, overwrite=not number)
        if self._between:
            self._between.add(x, y, blocks)


def terms_between(basis: MSchemeBasis, bra: Floats, ket: Floats, blocks: Booleans) -> Floats:
    """bra · (term ket) within the blocks, for every term at once: shape (terms, LANES)."""
    found = np.zeros((len(proton_neutron_names(basis.space)), LANES))
    for kind, own in enumerate(basis.species):
        if own.particles:
            found += like_terms_between(basis, kind, bra, ket, blocks)
    if not basis.is_of_one_kind:
        found += proton_neutron_terms_between(basis, bra, ket, blocks)
    return found


def _without_mean_pn(
    basis: MSchemeBasis, coefficients: Floats, shift: float
) -> tuple[Floats, float]:
    """The same H − shift, with the mean pn energy of the lowest filling moved into the shift.

    Summed in float32, hundreds of pn pairs would otherwise lose 1e-4 MeV.
    """
    space, shares = basis.space, []
    for kind, own in enumerate(basis.species):
        energies = single_particle_energies(space, kind, coefficients)
        shares.append(lowest_filling(own.orbits, energies, own.particles))
    total = float(shares[0] @ monopoles(space, PN, coefficients) @ shares[1])
    return coefficients - _pn_pairs(space) * total / np.outer(*shares).sum(), shift - total


@cache
def _pn_pairs(space: ValenceSpace) -> Booleans:
    """The coefficients of the number of pn pairs: 1 for each diagonal pn term."""
    places = [k for t, k in term_places(space).items() if t.kinds == PN and t[1:3] == t[3:5]]
    return np.isin(np.arange(len(proton_neutron_names(space))), places)
