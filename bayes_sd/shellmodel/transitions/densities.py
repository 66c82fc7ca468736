"""Reduced one-body transition densities ρ, defined so that for any one-body tensor

    ⟨f‖O_K‖i⟩ = Σ_ab ⟨a‖o_K‖b⟩ ρ_ab.

They are computed between the members M = J and T_z = T of each multiplet, where no Clebsch-Gordan
coefficient vanishes, and the Wigner-Eckart theorem carries them to any isobar. T_z = (N − Z)/2.
Where isospin is broken, each nucleus has densities of its own, and no such factor is taken out.
The isovector has components τ₀ = n†n − p†p, τ₊₁ = −√2 n†p and τ₋₁ = √2 p†n.

A half-integer rank j means a transfer, with ⟨f‖a†_a‖i⟩ in place of ρ_aa for the orbits a of that j.
Its isospinor has the components n† and p†, with t_z = +½ and −½.
"""

from dataclasses import dataclass
from itertools import product
from math import sqrt
from typing import Self

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.shellmodel.angular import clebsch_gordan
from bayes_sd.shellmodel.eigen.solver import Block
from bayes_sd.shellmodel.jscheme.coupled import CoupledBasis
from bayes_sd.shellmodel.nucleus import State
from bayes_sd.shellmodel.onebody import OneBodyOperator
from bayes_sd.shellmodel.product.basis import MSchemeBasis
from bayes_sd.shellmodel.space import NEUTRON, PROTON, ValenceSpace, substates
from bayes_sd.shellmodel.transfer import Transfer
from bayes_sd.shellmodel.transitions.hops import Hops, apply_hops

_COLUMNS_AT_ONCE = 48


@dataclass(frozen=True, eq=False)
class Stretched:
    """Vectors with M = J and T_z = T. `amplitudes` has shape (M-scheme dimension, vectors)."""

    basis: MSchemeBasis
    amplitudes: Floats

    @classmethod
    def from_coupled(cls, space: ValenceSpace, block: Block, columns: Floats) -> Self:
        basis = CoupledBasis(space, block.host, block.parity, [block.two_j], stretched=True)
        return cls(basis.mscheme, basis.to_mscheme(block.two_j, columns))


class DensityOperator:
    """ρ_ab of rank K between two stretched bases.

    Its first index is isoscalar, and then isovector divided by ⟨T_i T_zi, 1 μ|T_f T_zf⟩. Neither of
    those depends on the isobar. A transfer has only the second part, divided by
    ⟨T_i T_zi, ½ t_z|T_f T_zf⟩.
    """

    def __init__(
        self, initial: MSchemeBasis, final: MSchemeBasis, rank: float, has_isospin: bool
    ) -> None:
        two_t, final_two_t = (b.nucleus.neutrons - b.nucleus.protons for b in (initial, final))
        step = final_two_t - two_t
        geometry = _isospin_geometry(two_t if has_isospin else None, two_t, step, final_two_t)
        kinds: list[tuple[int, int | None]]
        if step % 2:
            kinds = [(NEUTRON if step > 0 else PROTON, None)]
            self._to_isospin = np.array([[0], [1 / geometry]])
        elif step == 0:
            kinds = [(PROTON, PROTON), (NEUTRON, NEUTRON)]
            # T = 0 states have no isovector density between them.
            self._to_isospin = np.array([[1, 1], [-1, 1]]) * [[1], [geometry and 1 / geometry]]
        else:
            kinds = [(NEUTRON, PROTON) if step > 0 else (PROTON, NEUTRON)]
            self._to_isospin = np.array([[0], [-step / sqrt(2) / geometry]])
        self._hops = [density_hops(initial, final, rank, *pair) for pair in kinds]
        self._bases = initial, final

    def between(self, final: Floats, initial: Floats) -> Floats:
        """For columns of M-scheme amplitudes: shape (2, orbits, orbits, final, initial)."""
        (source, target), acted, other = self._bases, initial, final
        # The hops are the dear part, so they get the side with fewer columns.
        if is_reversed := initial.shape[1] > final.shape[1]:
            source, target, acted, other = target, source, final, initial
        orbits, width = len(source.space.orbits), acted.shape[1]
        densities = np.zeros((len(self._hops), orbits**2, other.shape[1], width), np.float32)
        for own, hops in zip(densities, self._hops, strict=True):
            pairs, slots = np.unique(hops.slots, return_inverse=True)
            hops = (hops.adjoint if is_reversed else hops)._replace(slots=slots)
            count = max(_COLUMNS_AT_ONCE // width, 1)
            for first in range(0, len(pairs), count):
                products = apply_hops(hops.of_slots(first, count), source, target, acted)
                overlaps = other.T @ products.reshape(len(other), -1)
                by_slot = overlaps.reshape(len(overlaps), -1, width).swapaxes(0, 1)
                own[pairs[first : first + count]] = by_slot
        densities = densities.swapaxes(-1, -2) if is_reversed else densities
        densities = np.tensordot(self._to_isospin.astype(np.float32), densities, 1)
        return densities.reshape(2, orbits, orbits, final.shape[1], initial.shape[1])


def density_weights(
    space: ValenceSpace, operator: OneBodyOperator | Transfer, initial: State, final: State
) -> Floats:
    """⟨f‖O‖i⟩ in the states' own nuclei is the sum of these times the densities. Both have shape
    (2, orbits, orbits)."""
    two_tz, final_two_tz = (s.nucleus.neutrons - s.nucleus.protons for s in (initial, final))
    step = final_two_tz - two_tz
    geometry = _isospin_geometry(initial.two_t, two_tz, step, final.two_t)
    zero = np.zeros((len(space.orbits),) * 2)
    if isinstance(operator, Transfer):
        return np.array([zero, np.diag([geometry * (o == operator.orbit) for o in space.orbits])])
    parts = (operator.proton, operator.neutron, operator.exchange)
    proton, neutron, exchange = (zero if part is None else np.asarray(part) for part in parts)
    if step:
        return np.array([zero, -step / sqrt(8) * geometry * exchange])
    return np.array([neutron + proton, geometry * (neutron - proton)]) / 2


def _isospin_geometry(two_t: int | None, two_tz: int, step: int, final_two_t: int | None) -> float:
    """⟨T_i T_zi, t μ|T_f T_zf⟩ with 2μ = `step`, where t is ½ for a transfer and otherwise 1."""
    if two_t is None or final_two_t is None:
        return 1.0
    return clebsch_gordan(two_t, two_tz, 1 if step % 2 else 2, step, final_two_t)


def density_hops(
    initial: MSchemeBasis, final: MSchemeBasis, rank: float, made: int, removed: int | None
) -> Hops:
    """ρ_ab for a nucleon of kind `made` entering orbit a, and one of kind `removed`, if any,
    leaving b. Its slot is its place in the flattened matrix."""
    space, two_k, two_q = initial.space, round(2 * rank), final.two_m - initial.two_m
    factor = sqrt(final.two_m + 1) / clebsch_gordan(
        initial.two_m, initial.two_m, two_k, two_q, final.two_m
    )
    if (made == NEUTRON) != (removed == NEUTRON):
        # The neutron operator passes the protons that both nuclei have.
        factor *= (-1) ** min(basis.species[PROTON].particles for basis in (initial, final))
    entered, left = (space.by_kind[kind] for kind in (made, made if removed is None else removed))
    terms = []
    for (alpha, (a, two_ma)), (beta, (b, two_mb)) in product(
        enumerate(substates(entered)), enumerate(substates(left))
    ):
        two_ja, two_jb, parity = entered[a].two_j, left[b].two_j, entered[a].parity
        if removed is None:
            weight = float(alpha == beta and (two_ja, two_ma) == (two_k, two_q))
        elif two_ma == two_mb + two_q:
            weight = clebsch_gordan(two_jb, two_mb, two_k, two_q, two_ja) / sqrt(two_ja + 1)
            parity *= left[b].parity
        else:
            continue
        if weight and parity == initial.parity * final.parity:
            slot = space.orbits.index(entered[a]) * len(space.orbits) + space.orbits.index(left[b])
            terms.append((alpha, beta, slot, factor * weight))
    *numbers, weights = np.reshape(terms, (-1, 4)).T
    alphas, betas, slots = np.array(numbers, int)
    bits = [
        np.outer(1 << own, [kind == PROTON, kind == NEUTRON])
        for own, kind in ((alphas, made), (betas, removed))
    ]
    return Hops(bits[0], bits[1], weights, slots)
