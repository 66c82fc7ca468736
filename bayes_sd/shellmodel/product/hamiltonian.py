"""The product of a Hamiltonian with wave functions in the M scheme. No matrix of it is stored."""

from bayes_sd.arrays import Booleans, Floats
from bayes_sd.shellmodel.product.basis import MSchemeBasis
from bayes_sd.shellmodel.product.jumps import ProtonNeutronOperator
from bayes_sd.shellmodel.product.pairs import LikeOperator


class Hamiltonian:
    """H_pp + H_nn + H_pn − shift, from `coefficients` of the proton-neutron form, in MeV."""

    def __init__(self, basis: MSchemeBasis, coefficients: Floats, shift: float = 0.0) -> None:
        kinds = [kind for kind, own in enumerate(basis.species) if own.particles]
        nucleons = sum(own.particles for own in basis.species)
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
