"""The Coulomb force between valence protons, in oscillator orbits of length b = 1 fm:

    e²/r₁₂ = e² Σ_K (r_<^K / r_>^(K+1)) (4π / (2K + 1)) Y_K(1) · Y_K(2).

Energies are in MeV, and fall as 1/b.
"""

from functools import cache
from math import pi

import numpy as np
from scipy.integrate import cumulative_simpson, simpson
from scipy.special import eval_genlaguerre

from bayes_sd.arrays import Floats, Integers
from bayes_sd.shellmodel import onebody
from bayes_sd.shellmodel.product.elements import couple
from bayes_sd.shellmodel.space import ValenceSpace, substates
from bayes_sd.shellmodel.terms import PP, Pair

E_SQUARED = 1.439965
"""e²/4πε₀, in MeV fm."""


@cache
def coulomb_elements(space: ValenceSpace, kinds: Pair = PP) -> Floats:
    """Its coefficients in the proton-neutron form. With NN they are those of the mirror nucleus."""
    orbit = np.array([index for index, _ in substates(space.orbits)])
    ranks = range(2 * max(each.ell for each in space.orbits) + 1)
    radial = [4 * pi / (2 * rank + 1) * _slater_integrals(space, rank) for rank in ranks]
    angular = [onebody.between_substates(space, k, onebody.harmonic(space, k)) for k in ranks]

    def force(a: Integers, b: Integers, c: Integers, d: Integers) -> Floats:
        multipoles = [
            slater[orbit[a], orbit[b], orbit[c], orbit[d]] * np.sum(y[:, a, c] * y[:, d, b], axis=0)
            for slater, y in zip(radial, angular, strict=True)
        ]
        return E_SQUARED * np.sum(multipoles, axis=0)

    return couple(space, kinds, force)


def _slater_integrals(space: ValenceSpace, rank: int) -> Floats:
    """R^K_abcd = ∫∫ u_a u_c(r₁) (r_<^K / r_>^(K+1)) u_b u_d(r₂) dr₁ dr₂, with u = r R(r)."""
    r = np.linspace(1e-6, 9, 1801)
    u = np.array(
        [r ** (o.ell + 1) * eval_genlaguerre(o.nodes, o.ell + 0.5, r**2) for o in space.orbits]
    ) * np.exp(-(r**2) / 2)
    u /= np.sqrt(simpson(u**2, x=r))[:, None]
    density = u[:, None] * u
    inside = cumulative_simpson(density * r**rank, x=r, initial=0) / r ** (rank + 1)
    second_inside = simpson(density[:, None, :, None] * inside[None, :, None, :], x=r)
    return second_inside + second_inside.transpose(1, 0, 3, 2)
