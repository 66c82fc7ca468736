"""The product of a Hamiltonian with wave functions in the M scheme. No matrix of it is stored."""

import numpy as np

from bayes_sd.arrays import Booleans, Floats
from bayes_sd.shellmodel.product.basis import MSchemeBasis
from bayes_sd.shellmodel.product.elements import monopoles, single_particle_energies
from bayes_sd.shellmodel.product.jumps import ProtonNeutronOperator
from bayes_sd.shellmodel.product.pairs import LikeOperator
from bayes_sd.shellmodel.space import substates
from bayes_sd.shellmodel.terms import PN, proton_neutron_terms


class Hamiltonian:
    """H_pp + H_nn + H_pn − shift, from `coefficients` of the proton-neutron form, in MeV."""

    def __init__(self, basis: MSchemeBasis, coefficients: Floats, shift: float = 0.0) -> None:
        kinds = [kind for kind, own in enumerate(basis.species) if own.particles]
        nucleons = sum(own.particles for own in basis.species)
        if shift and len(kinds) == 2:
            coefficients, shift = _without_mean_pn(basis, coefficients, shift)
        # Spread over the nucleons, the shift keeps each float32 sum small.
        self._like = [
            LikeOperator(basis, k, coefficients, shift * basis.species[k].particles / nucleons)
            for k in kinds
        ]
        self._between = ProtonNeutronOperator(basis, coefficients) if len(kinds) == 2 else None
        self._shift = shift

    def multiply(self, x: Floats, y: Floats, blocks: Booleans) -> None:
        """y = H x in these blocks, for float32 arrays of shape (dimension, LANES)."""
        if not self._like:
            y[:] = -self._shift * x
        for number, like in enumerate(self._like):
            like.add(x, y, blocks, overwrite=not number)
        if self._between:
            self._between.add(x, y, blocks)


def _without_mean_pn(
    basis: MSchemeBasis, coefficients: Floats, shift: float
) -> tuple[Floats, float]:
    """The same H − shift, with the mean pn energy of the lowest filling moved into the shift.

    Summed in float32, hundreds of pn pairs would otherwise lose 1e-4 MeV.
    """
    space, shares = basis.space, []
    for kind, own in enumerate(basis.species):
        energies = single_particle_energies(space, kind, coefficients)
        orbits = sorted((k for k, _ in substates(space.by_kind[kind])), key=energies.__getitem__)
        shares.append(np.bincount(orbits[: own.particles], minlength=len(energies)))
    total = float(shares[0] @ monopoles(space, PN, coefficients) @ shares[1])
    is_diagonal = [t.kinds == PN and t[1:3] == t[3:5] for t in proton_neutron_terms(space)]
    pairs = np.pad(is_diagonal, (len(coefficients) - len(is_diagonal), 0))
    return coefficients - pairs * total / np.outer(*shares).sum(), shift - total
