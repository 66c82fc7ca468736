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
from scipy import sparse

from bayes_sd.arrays import Floats, Integers
from bayes_sd.shellmodel.angular import clebsch_gordan
from bayes_sd.shellmodel.eigen.solver import Block
from bayes_sd.shellmodel.jscheme.coupled import CoupledBasis
from bayes_sd.shellmodel.nucleus import State
from bayes_sd.shellmodel.onebody import OneBodyOperator
from bayes_sd.shellmodel.product.basis import MSchemeBasis
from bayes_sd.shellmodel.product.determinants import fermion_sign
from bayes_sd.shellmodel.space import NEUTRON, PROTON, ValenceSpace, substates
from bayes_sd.shellmodel.transfer import Transfer


@dataclass(frozen=True, eq=False)
class Stretched:
    """Vectors with M = J and T_z = T. `amplitudes` has shape (M-scheme dimension, vectors)."""

    basis: MSchemeBasis
    amplitudes: Floats

    @classmethod
    def from_coupled(cls, space: ValenceSpace, block: Block, columns: Floats) -> Self:
        basis = CoupledBasis(space, block.host, block.parity, [block.two_j])
        return cls(basis.mscheme, basis.to_mscheme(block.two_j, columns))


class DensityOperator:
    """ρ_ab of rank K between two stretched bases, as one sparse matrix for each element.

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
        self._matrices = [density_matrices(initial, final, rank, *pair) for pair in kinds]
        self._orbits = len(initial.space.orbits)

    def between(self, final: Floats, initial: Floats) -> Floats:
        """For columns of M-scheme amplitudes: shape (2, orbits, orbits, final, initial)."""
        sizes = (len(self._matrices), self._orbits, self._orbits, final.shape[1], initial.shape[1])
        densities = np.zeros(sizes, np.float32)
        for own, matrices in zip(densities, self._matrices, strict=True):
            for orbits, matrix in matrices.items():
                # The sparse product is the dear one, so it gets the side with fewer columns.
                if initial.shape[1] <= final.shape[1]:
                    own[orbits] = final.T @ (matrix @ initial)
                else:
                    own[orbits] = (matrix.T @ final).T @ initial
        return np.tensordot(self._to_isospin.astype(np.float32), densities, 1)


def reduced_element(
    space: ValenceSpace,
    operator: OneBodyOperator | Transfer,
    initial: State,
    final: State,
    densities: Floats,
) -> Floats:
    """⟨f‖O‖i⟩ in the states' own nuclei, from `densities` of shape (..., 2, orbits, orbits)."""
    two_tz, final_two_tz = (s.nucleus.neutrons - s.nucleus.protons for s in (initial, final))
    step = final_two_tz - two_tz
    isoscalar = densities[..., 0, :, :]
    isovector = densities[..., 1, :, :] * _isospin_geometry(
        initial.two_t, two_tz, step, final.two_t
    )
    if isinstance(operator, Transfer):
        return isovector.diagonal(0, -2, -1)[..., space.orbits.index(operator.orbit)]
    if step:
        parts = [(operator.exchange, isovector * (-step / sqrt(8)))]
    else:
        parts = [
            (operator.proton, (isoscalar - isovector) / 2),
            (operator.neutron, (isoscalar + isovector) / 2),
        ]
    terms = (np.tensordot(rho, elements, 2) for elements, rho in parts if elements is not None)
    return sum(terms, np.zeros(densities.shape[:-3]))


def _isospin_geometry(two_t: int | None, two_tz: int, step: int, final_two_t: int | None) -> float:
    """⟨T_i T_zi, t μ|T_f T_zf⟩ with 2μ = `step`, where t is ½ for a transfer and otherwise 1."""
    if two_t is None or final_two_t is None:
        return 1.0
    return clebsch_gordan(two_t, two_tz, 1 if step % 2 else 2, step, final_two_t)


def density_matrices(
    initial: MSchemeBasis, final: MSchemeBasis, rank: float, made: int, removed: int | None
) -> dict[tuple[int, int], sparse.csr_array]:
    """ρ_ab for a nucleon of kind `made` entering orbit a, and one of kind `removed`, if any,
    leaving b."""
    space, two_k, two_q = initial.space, round(2 * rank), final.two_m - initial.two_m
    geometry = clebsch_gordan(initial.two_m, initial.two_m, two_k, two_q, final.two_m)
    entries: dict[tuple[int, int], list[tuple[Integers, Integers, Floats]]] = {}
    ends = (space.by_kind[made], space.by_kind[made if removed is None else removed])
    for (alpha, (a, two_ma)), (beta, (b, two_mb)) in product(
        *(enumerate(substates(e)) for e in ends)
    ):
        a, b = space.orbits.index(ends[0][a]), space.orbits.index(ends[1][b])
        two_ja, two_jb = space.orbits[a].two_j, space.orbits[b].two_j
        parity = space.orbits[a].parity * (1 if removed is None else space.orbits[b].parity)
        if removed is None:
            weight = float(alpha == beta and (two_ja, two_ma) == (two_k, two_q))
        else:
            weight = clebsch_gordan(two_jb, two_mb, two_k, two_q, two_ja) / sqrt(two_ja + 1)
            weight *= two_ma == two_mb + two_q
        if weight and parity == initial.parity * final.parity:
            source, target, sign = _hop(initial, final, made, alpha, removed, beta)
            values = sign * (weight * sqrt(final.two_m + 1) / geometry)
            entries.setdefault((a, b), []).append((source, target, values.astype(np.float32)))
    matrices = {}
    for orbits, hops in entries.items():
        source, target, values = map(np.concatenate, zip(*hops, strict=True))
        shape = (final.dimension, initial.dimension)
        matrices[orbits] = sparse.csr_array((values, (target, source)), shape)
    return matrices


def _hop(
    initial: MSchemeBasis,
    final: MSchemeBasis,
    made: int,
    alpha: int,
    removed: int | None,
    beta: int,
) -> tuple[Integers, Integers, Integers]:
    """a†_α a_β |source⟩ = sign |target⟩, for all the basis states that it does not destroy.
    If no kind is `removed`, the operator is a†_α alone."""
    indices, signs = [], []
    for kind, (before, after) in enumerate(zip(initial.species, final.species, strict=True)):
        bits, sign = before.bits, np.ones(len(before), int)
        if kind == removed:
            sign = sign * fermion_sign(bits, beta) * (bits >> beta & 1)
            bits = bits ^ (1 << beta)
        if kind == made:
            sign = sign * fermion_sign(bits, alpha) * (~bits >> alpha & 1)
            bits = bits | (1 << alpha)
        indices.append(after.index(bits))
        signs.append(sign * (indices[-1] >= 0))
    protons, neutrons = initial.determinants
    sign = signs[PROTON][protons] * signs[NEUTRON][neutrons]
    if (made == NEUTRON) != (removed == NEUTRON):
        # The neutron operator passes the protons that both nuclei have.
        sign *= (-1) ** min(basis.species[PROTON].particles for basis in (initial, final))
    source = np.flatnonzero(sign)
    target = final.index(indices[PROTON][protons[source]], indices[NEUTRON][neutrons[source]])
    return source[target >= 0], target[target >= 0], sign[source[target >= 0]]
