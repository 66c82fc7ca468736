"""The Coulomb force between valence protons, in oscillator orbits of length b = 1 fm:

    e²/r₁₂ = e² Σ_K (r_<^K / r_>^(K+1)) (4π / (2K + 1)) Y_K(1) · Y_K(2).

Energies are in MeV, and fall as 1/b.
"""

from functools import cache
from itertools import product
from math import pi, sqrt

import numpy as np
from scipy import sparse
from scipy.integrate import cumulative_simpson, simpson
from scipy.special import eval_genlaguerre

from bayes_sd.arrays import Floats
from bayes_sd.shellmodel import onebody
from bayes_sd.shellmodel.angular import clebsch_gordan
from bayes_sd.shellmodel.product.elements import Elements
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.shellmodel.transitions.densities import Stretched

E_SQUARED = 1.439965
"""e²/4πε₀, in MeV fm."""


@cache
def coulomb_elements(space: ValenceSpace) -> Elements:
    """⟨αβ|e²/r₁₂|γδ⟩ between substates."""
    orbit = np.array([index for index, _ in space.substates])
    two_body = np.zeros((space.size,) * 4)
    for rank in range(0, 2 * max(each.ell for each in space.orbits) + 1, 2):
        radial = _slater_integrals(space, rank)[np.ix_(orbit, orbit, orbit, orbit)]
        harmonics = _harmonics(space, rank)
        angular = np.einsum("qac,qdb->abcd", harmonics, harmonics)
        two_body += E_SQUARED * 4 * pi / (2 * rank + 1) * radial * angular
    return Elements(np.zeros(space.size), two_body)


def neutrons_less_protons(states: Stretched, elements: Elements) -> Floats:
    """⟨H_nn − H_pp⟩ of each state. In its mirror, that is ⟨H_pp⟩ less the state's own ⟨H_pp⟩."""
    basis = states.basis
    protons, neutrons = (
        kind.hamiltonian(elements, basis.sectors[kind]) for kind in (basis.protons, basis.neutrons)
    )
    shape = (len(basis.protons), len(basis.neutrons))
    matrices = (sparse.csr_array((v, basis.determinants), shape) for v in states.amplitudes.T)
    return np.array([(x * (x @ neutrons - protons @ x)).sum() for x in matrices])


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


def _harmonics(space: ValenceSpace, rank: int) -> Floats:
    """⟨α|Y_Kq|γ⟩, shape (2K + 1, substates, substates)."""
    reduced = onebody.harmonic(space, rank)
    elements = np.zeros((2 * rank + 1, space.size, space.size))
    for (alpha, (a, two_ma)), (gamma, (c, two_mc)) in product(enumerate(space.substates), repeat=2):
        if abs(two_q := two_ma - two_mc) <= 2 * rank:
            two_ja, two_jc = space.orbits[a].two_j, space.orbits[c].two_j
            geometry = clebsch_gordan(two_jc, two_mc, 2 * rank, two_q, two_ja) / sqrt(two_ja + 1)
            elements[rank + two_q // 2, alpha, gamma] = geometry * reduced[a, c]
    return elements
