"""One-body operators that turn a neutron into a proton or back, applied to wave functions."""

from collections.abc import Sequence

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.shellmodel.eigen.solver import Block
from bayes_sd.shellmodel.jscheme.coupled import CoupledBasis
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.onebody import OneBodyOperator, scalar
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.shellmodel.transitions.densities import Stretched, density_hops
from bayes_sd.shellmodel.transitions.hops import apply_hops


def exchanged(
    initial: Stretched, operators: Sequence[OneBodyOperator], final: Block
) -> list[Floats]:
    """For each operator, the vectors Σ_f |f⟩⟨f‖o t±‖i⟩ over the states of the final block.

    The operators have one rank. Each result has shape (states with that J, initial vectors).
    """
    basis = CoupledBasis(
        initial.basis.space, final.host, final.parity, [final.two_j], stretched=True
    )
    makes_neutron = int(final.host.neutrons > initial.basis.nucleus.neutrons)
    hops = density_hops(
        initial.basis, basis.mscheme, operators[0].rank, makes_neutron, 1 - makes_neutron
    )
    results = []
    for operator in operators:
        weights = hops.weights * np.asarray(operator.exchange).ravel()[hops.slots]
        summed = hops._replace(weights=weights, slots=0 * hops.slots)
        products = apply_hops(summed, initial.basis, basis.mscheme, initial.amplitudes)
        results.append(basis.from_mscheme(final.two_j, products[:, 0]))
    return results


def in_own_nucleus(space: ValenceSpace, state: State, columns: Floats) -> Stretched:
    """Vectors with the state's J and T, carried from its host to its nucleus by T₋."""
    lowering = fermi_operator(space)
    block = Block.of(state)
    while block.host != state.nucleus:
        assert state.two_t is not None
        lower = block._replace(host=Nucleus(block.host.protons + 1, block.host.neutrons - 1))
        (columns,) = exchanged(Stretched.from_coupled(space, block, columns), [lowering], lower)
        columns /= ((state.two_j + 1) * fermi_strength(state.two_t, block.host, lower.host)) ** 0.5
        block = lower
    return Stretched.from_coupled(space, block, columns)


def fermi_operator(space: ValenceSpace) -> OneBodyOperator:
    """Σ t±."""
    return OneBodyOperator(0, exchange=scalar(space, np.ones(len(space.orbits))))


def fermi_strength(two_t: int, initial: Nucleus, final: Nucleus) -> float:
    """B_F = T(T + 1) − T_zi T_zf, between isobaric analogues in neighbouring nuclei."""
    first, last = (nucleus.neutrons - nucleus.protons for nucleus in (initial, final))
    return (two_t * (two_t + 2) - first * last) / 4
