"""Reduced one-body transition densities ρ, defined so that for any one-body tensor

    ⟨f‖O_K‖i⟩ = Σ_ab ⟨a‖o_K‖b⟩ ρ_ab.

They are computed between the members M = J and T_z = T of each multiplet, where no Clebsch-Gordan
coefficient vanishes, and the Wigner-Eckart theorem carries them to any isobar. T_z = (N − Z)/2.
The isovector has components τ₀ = n†n − p†p, τ₊₁ = −√2 n†p and τ₋₁ = √2 p†n.
"""

from dataclasses import dataclass
from math import sqrt
from typing import Self

import numpy as np

from bayes_sd.arrays import Floats, Integers
from bayes_sd.shellmodel.angular import clebsch_gordan
from bayes_sd.shellmodel.coupled import CoupledBasis
from bayes_sd.shellmodel.determinants import fermion_sign
from bayes_sd.shellmodel.mscheme import MSchemeBasis
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.onebody import OneBodyOperator
from bayes_sd.shellmodel.space import ValenceSpace

_PROTON, _NEUTRON = 0, 1


@dataclass(frozen=True, eq=False)
class Stretched:
    """Vectors with M = J and T_z = T. `amplitudes` has shape (M-scheme dimension, vectors)."""

    basis: MSchemeBasis
    amplitudes: Floats

    @classmethod
    def from_coupled(cls, space: ValenceSpace, host: Nucleus, two_j: int, columns: Floats) -> Self:
        basis = CoupledBasis(space, host, [two_j])
        return cls(basis.mscheme, basis.to_mscheme(two_j, columns))

    @property
    def two_j(self) -> int:
        return self.basis.two_m

    @property
    def two_t(self) -> int:
        return self.basis.neutrons.particles - self.basis.protons.particles


def isospin_densities(initial: Stretched, final: Stretched, rank: int) -> Floats:
    """The isoscalar ρ, and the isovector ρ divided by ⟨T_i T_zi, 1 μ|T_f T_zf⟩.

    Neither depends on the isobar. Shape (2, orbits, orbits, final vectors, initial vectors).
    """
    step = final.two_t - initial.two_t
    geometry = clebsch_gordan(initial.two_t, initial.two_t, 2, step, final.two_t)
    if step == 0:
        protons, neutrons = (_density(initial, final, rank, k, k) for k in (_PROTON, _NEUTRON))
        # T = 0 states have no isovector density between them.
        return np.stack([neutrons + protons, (neutrons - protons) * (geometry and 1 / geometry)])
    kinds = (_NEUTRON, _PROTON) if step > 0 else (_PROTON, _NEUTRON)
    isovector = _density(initial, final, rank, *kinds) * (-step / sqrt(2) / geometry)
    return np.stack([np.zeros_like(isovector), isovector])


def reduced_element(
    operator: OneBodyOperator, initial: State, final: State, densities: Floats
) -> Floats:
    """⟨f‖O‖i⟩ in the states' own nuclei, from `densities` of shape (..., 2, orbits, orbits)."""
    two_tz, final_two_tz = (s.nucleus.neutrons - s.nucleus.protons for s in (initial, final))
    step = final_two_tz - two_tz
    isoscalar = densities[..., 0, :, :]
    isovector = densities[..., 1, :, :] * clebsch_gordan(
        initial.two_t, two_tz, 2, step, final.two_t
    )
    if step:
        parts = [(operator.exchange, isovector * (-step / sqrt(8)))]
    else:
        parts = [
            (operator.proton, (isoscalar - isovector) / 2),
            (operator.neutron, (isoscalar + isovector) / 2),
        ]
    terms = (np.tensordot(rho, elements, 2) for elements, rho in parts if elements is not None)
    return sum(terms, np.zeros(densities.shape[:-3]))


def _density(initial: Stretched, final: Stretched, rank: int, made: int, removed: int) -> Floats:
    """ρ_ab for a nucleon of kind `removed` leaving orbit b, and one of kind `made` entering a."""
    space = initial.basis.protons.space
    two_q = final.two_j - initial.two_j
    sizes = (len(space.orbits),) * 2 + (final.amplitudes.shape[1], initial.amplitudes.shape[1])
    density = np.zeros(sizes, np.float32)
    for alpha, (a, two_ma) in enumerate(space.substates):
        for beta, (b, two_mb) in enumerate(space.substates):
            two_ja, two_jb = space.orbits[a].two_j, space.orbits[b].two_j
            weight = clebsch_gordan(two_jb, two_mb, 2 * rank, two_q, two_ja) / sqrt(two_ja + 1)
            if two_ma == two_mb + two_q and weight:
                source, target, sign = _hop(initial.basis, final.basis, made, alpha, removed, beta)
                moved = initial.amplitudes[source]
                moved *= (weight * sign[:, None]).astype(np.float32)
                density[a, b] += final.amplitudes[target].T @ moved
    geometry = clebsch_gordan(initial.two_j, initial.two_j, 2 * rank, two_q, final.two_j)
    return density * (sqrt(final.two_j + 1) / geometry)


def _hop(
    initial: MSchemeBasis, final: MSchemeBasis, made: int, alpha: int, removed: int, beta: int
) -> tuple[Integers, Integers, Integers]:
    """a†_α a_β |source⟩ = sign |target⟩, for all the basis states that it does not destroy."""
    indices, signs = [], []
    kinds = ((initial.protons, final.protons), (initial.neutrons, final.neutrons))
    for kind, (before, after) in enumerate(kinds):
        bits, sign = before.bits, np.ones(len(before), int)
        if kind == removed:
            sign = sign * fermion_sign(bits, beta) * (bits >> beta & 1)
            bits = bits ^ (1 << beta)
        if kind == made:
            sign = sign * fermion_sign(bits, alpha) * (~bits >> alpha & 1)
            bits = bits | (1 << alpha)
        index = np.zeros(len(before), int)
        index[sign != 0] = after.index(bits[sign != 0])
        indices.append(index)
        signs.append(sign)
    protons, neutrons = initial.determinants
    sign = signs[_PROTON][protons] * signs[_NEUTRON][neutrons]
    if made != removed:
        # The neutron operator passes the protons that both nuclei have.
        sign *= (-1) ** min(initial.protons.particles, final.protons.particles)
    source = np.flatnonzero(sign)
    width = len(final.neutrons)
    wanted = indices[_PROTON][protons[source]] * width + indices[_NEUTRON][neutrons[source]]
    target = np.searchsorted(final.determinants[0] * width + final.determinants[1], wanted)
    return source, target, sign[source]
